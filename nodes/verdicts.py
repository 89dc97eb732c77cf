"""Carries a verdict out, with a person's approval where that is asked for, and records it."""

from typing import Any, Literal

from langgraph.types import interrupt
from pydantic import BaseModel

from ..context import Draft
from ..context.editing.edits import commit_edit
from ..context.editing.previews import clip
from ..context.editing.transcript import transcript
from ..core.config.values import word
from ..core.events import Status, VerdictEvent
from ..core.thread import Thread
from ..review import Verdict
from ..review.choices import choices_for
from ..review.rewriting import rewrite
from ..review.schedule import BEFORE
from ..review.verdict import EDITS, Unusable, read_verdict
from ..review.view import add_edit_to_digest
from .harness import Harness
from .rollback import draft_rollback, roll_back

STEER = "steer"
_REMEMBERED_VERDICTS = 6


class Pending(BaseModel):
    """A verdict, with what its record needs."""

    verdict: Verdict | None
    by: Literal["model", "person"]
    trigger: str
    calls: dict[str, str] = {}
    """In a review before calls: each one's id, with the hash of what was reviewed."""
    blocked: list[str] = []
    stop: Status | None = None
    """The invocation ends so, with the calls not run."""
    problem: str | None = None

    @property
    def passes(self) -> bool:
        return self.verdict is not None and self.verdict.action == "pass_through"


async def carry_out(thread: Thread, harness: Harness) -> str:
    """The rewrite, rollback and finish nodes. It pays no model, so an interrupt may run it again."""
    pending = Pending.model_validate(thread.ledger.pending)
    thread.ledger.set_pending(None)
    try:
        if harness.review and harness.review.approve and pending.by == "model":
            pending = await _approved(thread, harness, pending)
        await enact(thread, harness, pending)
    except Unusable as problem:
        record(thread, pending, str(problem))
    return "offloader"


async def enact(thread: Thread, harness: Harness, pending: Pending, force: bool = False) -> None:
    ledger, verdict = thread.ledger, pending.verdict
    assert verdict
    if verdict.action not in EDITS:
        thread.status = verdict.status if verdict.action == "terminate" else thread.status
        record(thread, pending)
        return
    draft = await _drafted(thread, harness, verdict)
    record(thread, pending)
    if verdict.action == "rollback":
        what, text = f"the run was rolled back to turn {verdict.turn}: the turns since are abandoned", ""
        await roll_back(draft, harness, verdict, force)
    else:
        items = verdict.context or []
        what = "the context was rewritten to this"
        text = "\n".join(filter(None, (x for i in items for x in (i.turns and f"(turns {i.turns})", i.text))))
        await commit_edit(draft, "rewrite", "verdict")
    if thread.digest:
        add_edit_to_digest(thread, what, text)
    ledger.record_steering(pending.by == "model")
    if harness.review and pending.trigger != STEER:
        ledger.escalate(harness.review.escalate)
    thread.status = None
    if harness.answer_format:
        thread.writes["structured_response"] = None


async def _drafted(thread: Thread, harness: Harness, verdict: Verdict) -> Draft:
    draft = await harness.draft(thread)
    if verdict.action == "rollback":
        await draft_rollback(draft, verdict)
    else:
        rewrite(draft, verdict.context or [])
    return draft


async def _approved(thread: Thread, harness: Harness, pending: Pending) -> Pending:
    verdict, problem = pending.verdict, None
    if not verdict or verdict.action not in EDITS:
        return pending
    question: dict[str, Any] = {
        "type": "approval",
        "turn": thread.ledger.turn,
        "verdict": verdict.model_dump(),
        "before": transcript(thread.messages),
        "after": transcript((await _drafted(thread, harness, verdict)).messages),
    }
    while True:
        answer = word(interrupt(question | {"problem": problem}))
        if answer in (True, "accept", "approve", "yes"):
            return pending
        if answer in (False, "refuse", "reject", "no"):
            raise Unusable("A person refused it.")
        try:
            changed = read_verdict(verdict.model_dump() | answer if isinstance(answer, dict) else answer)
            choices_for(thread, None).check(thread, changed)
            return pending.model_copy(update={"verdict": changed, "by": "person"})
        except Unusable as unusable:
            problem = f'{unusable} Answer "accept", "refuse", or the fields of the verdict to change.'


def record(thread: Thread, pending: Pending, problem: str | None = None) -> None:
    ledger, verdict = thread.ledger, pending.verdict
    action = verdict.action if verdict and (not problem or pending.blocked) else "pass_through"
    if verdict:
        notes = ledger.notes if verdict.strategy_notes is None else clip(verdict.strategy_notes, 2_000)
        outcome = " (calls blocked)" if pending.blocked else " (not applied)" * bool(problem)
        line = f"turn {ledger.turn}: {verdict.action}{outcome}: {clip(verdict.reason, 40)}"
        # A pass is soon of no interest, so only the latest is remembered.
        earlier = [old for old in ledger.verdicts if old.split(": ")[1] != "pass_through"]
        ledger.remember(notes, [*earlier, line][-_REMEMBERED_VERDICTS:])
    event = VerdictEvent(
        type="verdict",
        turn=ledger.turn,
        action=action,
        proposed=verdict.action if verdict else None,
        reason=verdict.reason if verdict else "",
        notes=ledger.notes,
        by=pending.by,
        trigger=pending.trigger,
        problem=problem,
    )
    if pending.trigger == BEFORE:
        event["blocked"] = pending.blocked
    thread.emit(event)
