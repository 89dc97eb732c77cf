"""When to review. A signal only brings a review forward: it decides nothing."""

import re
from collections.abc import Sequence

from langchain_core.messages import BaseMessage, ToolMessage

from ..core.messages import call_text, calls_of, text_of
from ..core.thread import Thread, fingerprint
from .options import Review

ROLE = "outer"
ANSWER, ROUTINE, BEFORE = "final answer", "routine", "before a call"
IF_DECISION = "final answer, if it is a decision"

_LONGEST_CYCLE = 5
_REMEMBERED = 60
# An id, a time or a counter. A percentage is progress, so it is left as it is.
_CHANGING = re.compile(r"\b(?![\d.]{1,8} ?%)[^\W\d]{0,40}\d[\w.:-]*")
_COMPARED = 20_000  # characters of a result


def with_turn(recent: list[tuple[str, bool]], group: Sequence[BaseMessage]) -> list[tuple[str, bool]]:
    """The recent turns with one more. Each is a fingerprint, and whether all its calls failed."""
    reply, *results = group
    said = (_CHANGING.sub("0", text_of(message)[:_COMPARED]) for message in results or [reply])
    text = "\n".join([*map(call_text, calls_of(reply)), *said])
    failed = bool(results) and all(isinstance(r, ToolMessage) and r.status == "error" for r in results)
    key = fingerprint(text, 8)
    # Every checkpoint holds the list, so it is cut short after a new turn, which ends any loop or errors.
    new = not failed and all(key != other for other, _ in recent[-_LONGEST_CYCLE:])
    return [*recent, (key, failed)][-(_LONGEST_CYCLE if new else _REMEMBERED) :]


def trigger(thread: Thread, review: Review) -> str | None:
    """Why a review is due now, if one is."""
    ledger = thread.ledger
    if ledger.reviewed >= ledger.turn or ledger.head != ledger.turn:
        return None
    if ledger.answered and review.answers:
        suspect = ledger.stopped or ledger.objected or (review.answers == "after_effects" and ledger.acted)
        if review.answers is True or suspect:
            return ANSWER
        if review.answers == "decisions":
            return IF_DECISION if ledger.whole else ANSWER
    if ledger.backs_off(ROLE) or ledger.answered:
        return None
    every = {"every_turn": 1, "adaptive": review.every}.get(review.schedule)
    if every and ledger.turn - ledger.reviewed >= every and ledger.gated != ledger.turn:
        return ROUTINE
    # Polling looks like a loop, so each false alarm doubles what it takes to raise the next.
    patience = 2 ** min(ledger.false_alarms, 3)
    return _signal(ledger.recent, review.repeats * patience, review.errors * patience)


def _signal(recent: Sequence[tuple[str, bool]], repeats: int, errors: int) -> str | None:
    turns = [turn for turn, _ in recent]
    for length in range(1, _LONGEST_CYCLE + 1):
        if 0 < length * repeats <= len(turns) and turns[-length * repeats :] == turns[-length:] * repeats:
            what = "the same call and result" if length == 1 else f"a cycle of {length} turns"
            return f"{what}, {repeats} times"
    if errors and len(recent) >= errors and all(failed for _, failed in recent[-errors:]):
        return f"{errors} failed turns in a row"
    return None
