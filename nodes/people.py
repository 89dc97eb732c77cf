"""The questions for a person. Each is an interrupt, which comes again until its answer can be used."""

from collections.abc import Sequence
from typing import Any, get_args

from langchain_core.messages import BaseMessage, ToolCall
from langgraph.types import interrupt

from ..context.editing.transcript import transcript
from ..core.config.values import word
from ..core.events import Action
from ..core.messages import call_text
from ..core.thread import Thread
from ..review import Verdict
from ..review.choices import choices_for
from ..review.reviewer import status
from ..review.schedule import ANSWER
from ..review.verdict import Unusable, read_verdict
from ..review.view import full_view

_YES, _NO = (True, "accept", "approve", "yes"), (False, "refuse", "reject", "no")
_PERSON_READS = 30_000


def ask_person(
    thread: Thread, why: str, calls: Sequence[ToolCall] = (), problem: str | None = None, question: str = ""
) -> Verdict:
    """Get a person's verdict. If `calls` wait for it, yes and no will do, and any objection counts."""
    choices = choices_for(thread, None)
    lines = [status(thread, choices, why), *(f"Waiting: {call_text(call)}" for call in calls), question]
    asked: dict[str, Any] = {
        "type": "verdict",
        "turn": thread.ledger.turn,
        "status": "\n".join(lines).strip(),
        "context": "\n".join(full_view(thread.messages, _PERSON_READS)),
        "actions": choices.allowed,
        "rollback_points": choices.points,
    }
    if calls:
        asked |= {"calls": list(calls), "actions": list(get_args(Action)), "question": question or None}
    while True:
        answer = interrupt(asked | {"problem": problem})
        if calls and word(answer) in (*_YES, *_NO):
            return Verdict(action="pass_through" if word(answer) in _YES else "rollback")
        try:
            verdict = read_verdict(answer)
            if not calls and not (verdict.corrects and why == ANSWER):
                choices.check(thread, verdict)
            return verdict
        except Unusable as unusable:
            problem = str(unusable)


def ask_approval(thread: Thread, verdict: Verdict, after: Sequence[BaseMessage]) -> Verdict | None:
    """Get a person's word on a model's edit: the very verdict, a changed one, or None for a refusal."""
    question: dict[str, Any] = {
        "type": "approval",
        "turn": thread.ledger.turn,
        "verdict": verdict.model_dump(),
        "before": transcript(thread.messages),
        "after": transcript(after),
    }
    problem = None
    while True:
        answer = word(interrupt(question | {"problem": problem}))
        if answer in (*_YES, *_NO):
            return verdict if answer in _YES else None
        try:
            changed = read_verdict(verdict.model_dump() | answer if isinstance(answer, dict) else answer)
            if not (verdict.corrects and changed.corrects):
                choices_for(thread, None).check(thread, changed)
            return changed
        except Unusable as unusable:
            problem = f'{unusable} Answer "accept", "refuse", or the fields of the verdict to change.'
