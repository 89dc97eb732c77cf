"""Many chat clients send the whole conversation each time. What the thread has had already is left out."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver

from ..checkpoints.writes import stored_past
from ..core.channels import as_messages
from ..core.messages import tag_of, text_of
from ..review.ending import fallbacks_in
from .history import messages_in


async def without_resent(given: Any, saver: BaseCheckpointSaver[Any], at: RunnableConfig) -> Any:
    """The input without the messages that the thread has had.

    One that has left the context would join it again, at its end.
    """
    items = given.get("messages") if isinstance(given, dict) else None
    if not isinstance(items, list) or len(items) < 2:
        return given
    messages = as_messages(items)
    if any(message.type == "remove" for message in messages):  # the caller is replacing the context
        return given
    if not any(message.id or message.type in ("ai", "tool") for message in messages):
        return given  # all are new, so the thread need not be read
    writes = (await stored_past(saver, at)).messages
    said = {message.id: message for message in messages_in(writes) if "form" not in tag_of(message)}
    old = _known_by_id(messages, said) | _known_by_text(messages, said)
    return {**given, "messages": [item for index, item in enumerate(items) if index not in old]}


def _known_by_id(messages: Sequence[BaseMessage], said: dict[str | None, BaseMessage]) -> set[int]:
    """The resent messages that are unchanged, or that the harness wrote or shortened.

    An edited one is input.
    """
    if not any(message.id in said for message in messages):
        return set()

    def is_old(message: BaseMessage) -> bool:
        tag = tag_of(message)
        if not (before := said.get(message.id)):
            return "note" in tag and "turn" in tag
        newly_pinned = tag.get("pinned") and not tag_of(before).get("pinned")
        return not newly_pinned and ("form" in tag or message.content in (before.content, text_of(before)))

    return {index for index, message in enumerate(messages) if is_old(message)}


def _known_by_text(messages: Sequence[BaseMessage], said: dict[str | None, BaseMessage]) -> set[int]:
    """Find resent messages by their text.

    With no ids to go by: the thread's own beginning, in order and up to a reply. Gaps are allowed.
    """

    def key(message: BaseMessage) -> tuple[str, str]:
        return message.type, text_of(message).strip()

    def task(conversation: Sequence[BaseMessage]) -> tuple[str, str] | None:
        return next((key(message) for message in conversation if message.type == "human"), None)

    if task(messages) != task(list(said.values())):
        return set()
    remaining, end, fallbacks = map(key, said.values()), 0, fallbacks_in(messages)
    for index, message in enumerate(messages):
        if message.id in said or "note" in tag_of(message):
            continue
        # The thread lacks a fallback reply that only an event gave. `in` uses them up, as far as the match.
        if index not in fallbacks and key(message) not in remaining:
            break
        end = index + 1 if message.type in ("ai", "tool") else end
    # A question with no id, before a reply that has one, was also answered.
    for index, message in enumerate(messages):
        end = max(end, index) if message.id in said and message.type == "ai" else end
    texts = set(map(key, said.values()))
    old = {i for i, message in enumerate(messages[:end]) if message.id not in said and key(message) in texts}
    return old | fallbacks
