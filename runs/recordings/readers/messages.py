"""A list of messages, or a message a line. Items of OpenAI's Responses API may be among them."""

from collections.abc import Iterable
from typing import Any

from langchain_core.messages import BaseMessage

from ....core.errors import SettingsError
from ..formats import as_list, fields_of, read_message
from . import responses
from .transcript import Items, Transcript, at, numbered


def fits(item: Any) -> bool:
    return fields_of(item) is not None or responses.is_item(item)


def read(items: Items) -> list[Transcript]:
    run = Transcript()
    for place, record in items:
        if not fits(record):
            raise SettingsError(f'{place} is not a message. Expected an object with "role" and "content".')
        with at(place):
            add(run, record)
    return [run]


def read_list(records: Iterable[Any]) -> Transcript:
    return read(numbered("message", records))[0]


def messages_in(records: Iterable[Any]) -> list[BaseMessage]:
    return read_list(records).messages


def add(run: Transcript, record: Any) -> None:
    if responses.is_item(record):
        responses.add(run, record)
    elif fields := fields_of(record):
        run.messages += read_message(fields)
        kinds = (block.get("type") for block in as_list(fields.get("content")) if isinstance(block, dict))
        run.left_out[responses.BY_PROVIDER] += sum(
            kind in ("server_tool_use", "mcp_tool_use") for kind in kinds
        )
        metadata = fields.get("response_metadata")
        served = isinstance(metadata, dict) and metadata.get("model_name")
        run.model = run.model or fields.get("model") or served
