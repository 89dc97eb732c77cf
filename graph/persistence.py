"""Where a thread is kept."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

CheckpointerSetting = Annotated[
    Any,
    PlainValidator(lambda value: value, json_schema_input_type=str | None),
    PlainSerializer(lambda _: None),
]
StoreSetting = Any


def persistence(checkpointer: CheckpointerSetting, store: StoreSetting) -> tuple[Any, Any]:
    return checkpointer, store
