"""Gets a verdict, from the outer model or from a person, and sends it along its edge."""

from collections.abc import Sequence
from typing import get_args

from langchain_core.messages import ToolCall
from langgraph.types import interrupt

from ..core.errors import SculptError
from ..core.events import Action
from ..core.messages import call_text
from ..core.thread import Thread
from ..models import ModelError
from ..review import Review, Verdict
from ..review.choices import choices_for
from ..review.reviewer import Judgement, Reviewer, status
from ..review.schedule import ANSWER, ROLE, ROUTINE, trigger
from ..review.verdict import Unusable, read_verdict
from ..review.view import full_view
from .harness import END, Harness
from .verdicts import Pending, record

_DOWN_FOR_GOOD = 3
_PERSON_READS = 30_000


async def reviewer(thread: Thread, harness: Harness) -> str:
    ledger, review = thread.ledger, harness.review or Review()
    why = trigger(thread, review) or ROUTINE
    if harness.reviewer:
        judgement = await _ask_model(thread, harness, harness.reviewer, why)
    else:
        judgement = Judgement(ask_person(thread, why))
    verdict, problem = judgement.verdict, judgement.problem
    if verdict and verdict.action != "pass_through" and not review.verdicts and harness.reviewer:
        problem = "The reviewer only observes."
    pending = Pending(verdict=verdict, by="model" if harness.reviewer else "person", trigger=why)

    acts = verdict is not None and not problem and verdict.action != "pass_through"
    if verdict:  # else the review is still due, once its back-off is over
        ledger.record_review(why == ROUTINE, false_alarm=not acts and why not in (ANSWER, ROUTINE))
    if verdict and acts:
        ledger.set_pending(pending.model_dump())
        return verdict.action
    record(thread, pending, problem)
    return END if ledger.answered else "pass_through"


async def _ask_model(thread: Thread, harness: Harness, reviewer: Reviewer, why: str) -> Judgement:
    error, choices = None, choices_for(thread, reviewer.options)
    try:
        judgement = await reviewer.judge(thread, harness.evidence(), choices, why)
    except ModelError as failure:
        judgement, error = Judgement(None, str(failure)), failure
    # One that insists on what the limits bar is working; one that cannot fill in a verdict is not.
    if (verdict := judgement.verdict) and (not judgement.problem or verdict.action in choices.barred):
        thread.ledger.record_success(ROLE)
        if judgement.problem and thread.ledger.answered:
            thread.warn(ROLE, f"The answer stands, though the reviewer objects to it. {judgement.problem}")
        return judgement

    failures = thread.ledger.record_failure(ROLE, first_wait=1).count
    # No later review can make up for that of an answer.
    required = reviewer.options.required
    missed_answer = thread.ledger.answered and (error is not None or required)
    down = failures >= _DOWN_FOR_GOOD or missed_answer or (error is not None and error.permanent)
    if down and (harness.workspace is not None if required is None else required):
        raise SculptError(
            f"The run stopped because its reviewer is down. {judgement.problem} Resume it once that is "
            "fixed, or set review.required to false to go on unsupervised."
        ) from error
    state = (
        "THE RUN IS NOT SUPERVISED: the reviewer is down" if down else "A review failed, and the run goes on"
    )
    thread.warn(ROLE, f"{state}. {judgement.problem}")
    return judgement


def ask_person(
    thread: Thread, why: str, calls: Sequence[ToolCall] = (), problem: str | None = None
) -> Verdict:
    """`calls` wait for the verdict. Any objection blocks them, even one whose edit cannot be made."""
    choices = choices_for(thread, None)
    question = {
        "type": "verdict",
        "turn": thread.ledger.turn,
        "status": "\n".join(
            [status(thread, choices, why), *(f"Waiting: {call_text(call)}" for call in calls)]
        ),
        "context": "\n".join(full_view(thread.messages, _PERSON_READS)),
        "actions": choices.allowed,
        "rollback_points": choices.points,
    }
    if calls:
        question |= {"calls": list(calls), "actions": list(get_args(Action))}
    while True:
        try:
            verdict = read_verdict(interrupt(question | {"problem": problem}))
            if not calls:
                choices.check(thread, verdict)
            return verdict
        except Unusable as unusable:
            problem = str(unusable)
