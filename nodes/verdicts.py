"""Carries a verdict out, with a person's approval where that is asked for."""

from ..context import Draft
from ..context.editing.edits import commit_edit
from ..core.messages import tagged
from ..core.thread import Thread
from ..review import Verdict
from ..review.rewriting import rewrite
from ..review.verdict import EDITS, Opinion, Unusable
from ..review.view import add_edit_to_digest
from .corrections import Correction, check_correction, remove_reply, step_of
from .harness import Harness
from .people import ask_approval
from .records import record, withdraw_reply
from .rollback import draft_rollback, roll_back

STEER = "steer"


async def carry_out(thread: Thread, harness: Harness) -> str:
    """Carry out the verdict that waits. It pays no model, so an interrupt may run it again."""
    opinion = Opinion.model_validate(thread.ledger.pending)
    thread.ledger.set_pending(None)
    try:
        if harness.review and harness.review.approve and opinion.by == "model":
            opinion = await _approved(thread, harness, opinion)
        await enact(thread, harness, opinion)
    except Unusable as problem:
        await _record_unapplied(thread, opinion, str(problem))
    return "offloader"


async def drop_pending(thread: Thread, problem: str) -> None:
    """Record a verdict that still waits as one that was not carried out."""
    if pending := thread.ledger.pending:
        thread.ledger.set_pending(None)
        await _record_unapplied(thread, Opinion.model_validate(pending), problem)


async def _record_unapplied(thread: Thread, opinion: Opinion, problem: str) -> None:
    outcome = "rejected" if thread.ledger.doubt == "rejected" else "not_applied"
    await record(thread, opinion, "blocked" if opinion.blocked else outcome, problem)


async def enact(thread: Thread, harness: Harness, opinion: Opinion, force: bool = False) -> None:
    """Apply a verdict, and record it. Raises `Unusable` before it changes anything."""
    ledger, verdict = thread.ledger, opinion.verdict
    assert verdict
    if verdict.action not in EDITS:
        if verdict.status and verdict.action == "terminate":
            thread.end(verdict.status)
        ledger.record_doubt(None)
        await record(thread, opinion, "passed" if opinion.passes else "applied")
        return
    sent_back = ledger.answered and opinion.trigger != STEER
    draft = await _drafted(thread, harness, verdict)
    if sent_back:
        opinion = opinion.model_copy(update={"withdrawn": (ids := withdraw_reply(thread))})
        draft.become(tagged(m, withdrawn=True) if m.id in ids else m for m in draft.messages)
    stays = [m.id for m in draft.messages if m.id in opinion.withdrawn]  # the edit's event names the others
    opinion = opinion.model_copy(update={"withdrawn": stays})
    await record(thread, opinion, "corrected" if verdict.corrects else "applied")
    if verdict.action == "rollback":
        await roll_back(draft, harness, verdict, force)
    else:
        await commit_edit(draft, "rewrite", "correction" if verdict.corrects else "verdict")
    add_edit_to_digest(thread, *_described(verdict))
    if verdict.corrects:
        step = Verdict(action=verdict.action, calls=verdict.calls, reply=verdict.reply)
        correction = Correction(verdict=step, vouched=opinion.informed)
        ledger.record_correction(correction.model_dump(exclude_none=True), opinion.by == "model")
    else:
        ledger.record_steering(opinion.by == "model")
    if harness.review and opinion.trigger != STEER:
        ledger.escalate(harness.review.escalate)
    thread.reopen()
    if harness.answer_format:
        thread.writes["structured_response"] = None


def _described(verdict: Verdict) -> tuple[str, str]:
    if verdict.action == "rollback":
        return f"the run was rolled back to turn {verdict.turn}: the turns since are abandoned", ""
    if verdict.corrects:
        return "that turn was withdrawn, and your correction took its place", ""
    lines = (
        text for item in verdict.context or [] for text in (item.turns and f"(turns {item.turns})", item.text)
    )
    return "the context was rewritten to this", "\n".join(filter(None, lines))


async def _drafted(thread: Thread, harness: Harness, verdict: Verdict) -> Draft:
    draft = await harness.draft(thread)
    if verdict.action == "rollback":
        await draft_rollback(draft, verdict)
    elif verdict.corrects:
        remove_reply(draft)
    else:
        rewrite(draft, verdict.context or [])
    return draft


async def _approved(thread: Thread, harness: Harness, opinion: Opinion) -> Opinion:
    verdict = opinion.verdict
    if not verdict or verdict.action not in EDITS:
        return opinion
    after = list((await _drafted(thread, harness, verdict)).messages)
    if verdict.corrects:
        after.append(tagged(step_of(verdict), turn=thread.ledger.turn + 1))
    if (changed := ask_approval(thread, verdict, after)) is verdict:
        return opinion
    if changed is None or (changed.action == "pass_through" and opinion.blocked):
        thread.ledger.record_doubt(None)  # the person overrules an objection to an answer
        raise Unusable("A person refused it.")
    if changed.corrects:
        await check_correction(thread, harness, changed, by_model=False)
    return opinion.model_copy(update={"verdict": changed, "by": "person", "informed": False})
