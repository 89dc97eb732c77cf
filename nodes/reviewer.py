"""Gets a verdict on turns or on an answer, from the outer model or a person, and sends it along its edge."""

from contextlib import suppress

from ..context.editing.groups import span
from ..core.errors import SculptError
from ..core.messages import note
from ..core.thread import LimitReached, Thread
from ..models import ModelError
from ..review import ContextItem, Review, Verdict
from ..review.answers import is_decision, judge_answer
from ..review.choices import choices_for
from ..review.reviewer import Reviewer
from ..review.schedule import ANSWER, IF_DECISION, ROLE, ROUTINE, trigger
from ..review.verdict import Opinion, Unusable
from .corrections import check_correction
from .harness import END, Harness
from .people import ask_person
from .records import record

_DOWN_FOR_GOOD = 3
_SENT_BACK = "Check your answer against your instructions and what the tools returned."


async def reviewer(thread: Thread, harness: Harness) -> str:
    ledger, review = thread.ledger, harness.review or Review()
    why = trigger(thread, review) or (ANSWER if ledger.answered else ROUTINE)
    observes = harness.reviewer is not None and not review.verdicts
    try:
        if why == IF_DECISION and not await is_decision(thread, harness.frame.model):
            return END
        why = ANSWER if ledger.answered else why
        if harness.reviewer:
            opinion = await _ask_model(thread, harness, harness.reviewer, why)
        else:
            opinion = Opinion(verdict=ask_person(thread, why), by="person", trigger=why, informed=True)
    except LimitReached:
        if observes and ledger.answered:
            return END
        raise

    verdict = opinion.verdict
    acts = verdict is not None and not (opinion.passes or opinion.problem or observes)
    if verdict:  # else the review is still due, once its back-off is over
        ledger.record_review(why == ROUTINE, false_alarm=not acts and why not in (ANSWER, ROUTINE))
    if ledger.answered and not observes:
        ledger.record_doubt("unreviewed" if not verdict else "rejected" if acts else None)
    if verdict and acts:
        return await _send_on(thread, harness, opinion, verdict)
    if not verdict:
        await record(thread, opinion, "failed")
    elif observes:
        await record(thread, opinion, "observed")
    else:
        await record(thread, opinion, "not_applied" if opinion.problem else "passed")
    return END if ledger.answered else "pass_through"


async def _send_on(thread: Thread, harness: Harness, opinion: Opinion, verdict: Verdict) -> str:
    if thread.ledger.answered:
        try:
            verdict = await _on_answer(thread, harness, verdict, opinion.by == "model")
        except Unusable as problem:
            if verdict.status == "success" and verdict.action == "terminate":  # that is no objection
                thread.ledger.record_doubt(None)
            elif verdict.for_the_agent:
                thread.messages.append(note("notice", verdict.for_the_agent, thread.ledger.turn + 1))
            await record(thread, opinion, "rejected" if thread.ledger.doubt else "not_applied", str(problem))
            return END
    thread.ledger.set_pending(opinion.model_copy(update={"verdict": verdict}).model_dump())
    return verdict.action


async def _on_answer(thread: Thread, harness: Harness, verdict: Verdict, by_model: bool) -> Verdict:
    """The objection as it can be applied: as given, or else as a remark that sends the answer back."""
    choices = choices_for(thread, harness.review if by_model else None)
    if verdict.action == "terminate":
        choices.check_action(verdict)
        return verdict.model_copy(update={"status": verdict.status or "failure"})
    with suppress(Unusable):
        if verdict.corrects:
            await check_correction(thread, harness, verdict, by_model)
        else:
            choices.check(thread, verdict)
        return verdict
    first, last = span(thread.messages)
    context = [ContextItem(turns=f"{first}-{last}"), ContextItem(text=verdict.for_the_agent or _SENT_BACK)]
    remark = Verdict(
        action="rewrite_context",
        reason=verdict.reason,
        strategy_notes=verdict.strategy_notes,
        context=context,
    )
    choices.check(thread, remark)
    return remark


async def _ask_model(thread: Thread, harness: Harness, reviewer: Reviewer, why: str) -> Opinion:
    error, choices, evidence = None, choices_for(thread, reviewer.options), harness.evidence(thread)
    try:
        if why == ANSWER:
            opinion = await judge_answer(thread, reviewer, evidence, choices)
        else:
            opinion = await reviewer.judge_turns(thread, evidence, choices, why)
    except ModelError as failure:
        opinion, error = Opinion(verdict=None, by="model", trigger=why, problem=str(failure)), failure
    # One that insists on what the limits bar is working; one that cannot fill in a verdict is not.
    if (verdict := opinion.verdict) and (not opinion.problem or verdict.action in choices.barred):
        thread.ledger.record_success(ROLE)
        return opinion

    failures, options = thread.ledger.record_failure(ROLE, first_wait=1).count, reviewer.options
    # No later review can make up for that of an answer.
    missed_answer = thread.ledger.answered and (error is not None or options.required)
    if not (failures >= _DOWN_FOR_GOOD or missed_answer or (error is not None and error.permanent)):
        thread.warn(ROLE, f"A review failed, and the run goes on. {opinion.problem}")
    elif options.verdicts and (
        harness.workspace is not None if options.required is None else options.required
    ):
        await record(thread, opinion, "failed")
        raise SculptError(
            f"The run stopped because its reviewer is down. {opinion.problem} Resume it once that is "
            "fixed, or set review.required to false to go on unsupervised."
        ) from error
    else:
        thread.warn(
            ROLE, f"THE RUN IS NOT SUPERVISED: the reviewer is down. {opinion.problem}", "reviewer_down"
        )
    return opinion
