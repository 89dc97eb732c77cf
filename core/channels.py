"""The state's reducers: how a step's write is folded into each key."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NotRequired

from langchain_core.messages import BaseMessage, RemoveMessage, convert_to_messages
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from typing_extensions import TypedDict

from .messages import tag_of, tagged, turn_of


class Replacement(TypedDict):
    """A write that replaces the context, or its end. An id stands for the message that is there now.

    Unlike a list of messages, it is small to store and stays out of the `messages` stream.
    """

    replace: list[BaseMessage | str]
    after: NotRequired[str]
    """The id of the last message that stays as it is."""


def fold_messages(old: Sequence[Any], writes: Sequence[Any]) -> list[BaseMessage]:
    """Append, replace by id, remove, or replace everything.

    It reruns over saved writes on every read, so it is pure, indifferent to batching and never raises.
    """
    kept = {message.id or "": message for message in as_messages(list(old))}
    for write in writes:
        if isinstance(write, dict) and isinstance(write.get("replace"), list):
            found = (kept.get(item) if isinstance(item, str) else item for item in write["replace"])
            new, after = as_messages([m for m in found if m is not None]), write.get("after")
            if after is None:
                kept.clear()
            while after in kept and next(reversed(kept)) != after:
                kept.popitem()
            kept.update((message.id or "", message) for message in new)
            continue
        for message in as_messages(write if isinstance(write, list) else [write]):
            if message.id == REMOVE_ALL_MESSAGES:
                kept.clear()
            elif isinstance(message, RemoveMessage):
                kept.pop(message.id or "", None)
            else:
                seed = f"{next(reversed(kept), '')}{message.type}{'' if message.id else message.content}"
                key = message.id or hashlib.sha256(seed.encode(errors="replace")).hexdigest()[:32]
                if key in kept and not tag_of(message) and tag_of(kept[key]):
                    message = tagged(message, turn=turn_of(kept[key]))
                kept[key] = message if message.id else message.model_copy(update={"id": key})
    return list(kept.values())


def as_messages(items: Sequence[Any]) -> list[BaseMessage]:
    def convert(item: Any) -> BaseMessage:
        try:
            return convert_to_messages([item])[0]
        except (ValueError, NotImplementedError, TypeError, KeyError) as error:
            # The write is saved already: to raise here would make the thread unreadable for good.
            return BaseMessage(f"{item!r:.200}: {str(error).splitlines()[0]}", type="invalid")

    return [item if isinstance(item, BaseMessage) else convert(item) for item in items]


def fold_items(old: Mapping[str, Any], writes: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Add or replace by key; None deletes."""
    items = dict(old)
    for write in writes:
        for key, value in write.items():
            if value is None:
                items.pop(key, None)
            else:
                items[key] = value
    return items


def fold_list(old: Sequence[Any], writes: Sequence[Sequence[Any]]) -> list[Any]:
    return [*old, *(item for write in writes for item in write)]


def merge(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return {**old, **new}
