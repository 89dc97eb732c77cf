"""Tools as settings name them."""

from collections.abc import Sequence
from typing import Annotated, Any, get_args

from langchain_core.tools import BaseTool, tool
from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from ..core.imports import imported
from ..core.state import Effects


def _tool(value: Any, info: ValidationInfo) -> BaseTool:
    found: Any = imported(value, info) if isinstance(value, str) else value
    if not isinstance(found, BaseTool) and not callable(found):
        raise ValueError("expected a tool, a function, or the import path of one, such as my_tools:search")
    made: Any = found if isinstance(found, BaseTool) else tool(found)
    if (effects := (made.metadata or {}).get("effects", "unknown")) not in get_args(Effects):
        raise ValueError(f"{made.name} has the effects {effects!r}. Use none, workspace or irreversible")
    return made


ToolSetting = Annotated[
    BaseTool, PlainValidator(_tool, json_schema_input_type=str), PlainSerializer(lambda made: made.name)
]


def load_tools(settings: Sequence[ToolSetting]) -> list[BaseTool]:
    return list(settings)
