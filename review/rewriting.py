"""Turns a rewrite's list into a context."""

import re
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage

from ..context.editing.draft import Draft
from ..context.editing.groups import span, span_text
from ..core.messages import from_user, note, tagged
from .verdict import ContextItem, Unusable


def check_rewrite(messages: Sequence[BaseMessage], items: Sequence[ContextItem] | None) -> None:
    if not any(item.turns or (item.text or "").strip() for item in items or []):
        raise Unusable("rewrite_context needs a `context`: the turns to keep and the text to add.")
    for item in items or []:
        if item.turns and item.turns.strip() != "0" and not of_turns(messages, item.turns):
            raise Unusable(f"Turns {item.turns} are not in the context, which has {span_text(messages)}.")


def turn_ranges(turns: str) -> list[tuple[int, int]]:
    """Reads `3`, `5-8` or `1, 4-6`."""
    bounds = [
        re.fullmatch(r"\s*(\d{1,9})(?:\s*[-\u2013]\s*(\d{1,9}))?\s*", part) for part in turns.split(",")
    ]
    wanted = [(int(match[1]), int(match[2] or match[1])) for match in bounds if match]
    if len(wanted) < len(bounds) or any(first > last for first, last in wanted):
        raise Unusable(f'{turns[:40]!r} is not a range of turns such as "3" or "5-8".')
    return wanted


def of_turns(messages: Sequence[BaseMessage], turns: str) -> list[BaseMessage]:
    """The messages of these turns, with any note that stands for one of them."""
    wanted = turn_ranges(turns)

    def is_wanted(message: BaseMessage) -> bool:
        start, end = span([message])
        return any(start <= last and end >= first for first, last in wanted)

    return list(filter(is_wanted, messages))


def rewrite(draft: Draft, items: Sequence[ContextItem]) -> None:
    """Make the draft hold what the items name.

    Kept turns stay in their order. Text goes before the next kept turns that the list names, or else last.
    """
    old = draft.messages
    position = {message.id: index for index, message in enumerate(old)}
    earliest = next((index + 1 for index, message in enumerate(old) if from_user(message)), 0)
    kept: set[str | None] = set()
    texts: dict[int, list[BaseMessage]] = {}
    waiting: list[BaseMessage] = []
    for item in items:
        if named := of_turns(old, item.turns) if item.turns else []:
            kept.update(message.id for message in named)
            texts.setdefault(max(earliest, position[named[0].id]), []).extend(waiting)
            waiting = []
        if item.text and item.text.strip():
            waiting.append(_written(item.role, item.text, draft.thread.ledger.turn))
    texts.setdefault(len(old), []).extend(waiting)

    draft.become(m for index in range(len(old) + 1) for m in [*texts.get(index, []), *old[index : index + 1]])
    draft.remove(message for message in old if message.id not in kept)


def _written(role: str | None, text: str, turn: int) -> BaseMessage:
    if role == "assistant":
        return tagged(AIMessage(text), note="rewrite", turn=turn)
    return note("rewrite", text, turn)
