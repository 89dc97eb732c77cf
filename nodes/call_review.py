"""The gate's three steps. A reply's calls run after a pass, and after nothing else.

Paying a model and asking a person are separate steps, since a step that interrupts runs again.
"""

from langchain_core.messages import ToolCall

from ..context.editing.previews import clip
from ..core.messages import call_text, calls_of, error_result, latest_reply
from ..core.thread import Thread
from ..review import Allow, Ask, Block, ContextItem, Verdict
from ..review.choices import choices_for
from ..review.gate.decision import Decision, Stop
from ..review.rewriting import turn_ranges
from ..review.schedule import BEFORE, ROLE
from ..review.verdict import Opinion, Unusable
from .corrections import check_correction
from .gate import NOT_CHECKED, check, supervisors, waiting_calls
from .harness import END, Harness
from .host import Host
from .intake import take_in
from .people import ask_person
from .records import record, record_checks, withdraw_reply

_MOST_BLOCKS = 3
_LIMIT = "A limit is reached."


async def call_review(thread: Thread, harness: Harness) -> str:
    """Ask the rules, and then the outer model."""
    decision = await check(thread, harness, waiting_calls(thread))
    if isinstance(decision.result, Allow) and not decision.opinions:
        thread.ledger.record_pass(decision.calls, decision.checked, reviewed=bool(decision.checked))
        return "tools"
    decision = with_appeal(thread, harness, decision)
    thread.ledger.set_pending(decision.model_dump())
    return "call_approval" if isinstance(decision.result, Ask) else "call_decision"


def with_appeal(thread: Thread, harness: Harness, decision: Decision) -> Decision:
    """With `approve`, hand the decision to a person where the model's opinion would end the invocation."""
    if not decision.opinions or not any(s.review and s.review.approve for s in supervisors(thread, harness)):
        return decision
    last, is_stuck = decision.opinions[-1], decision.result in (Stop("unreviewed"), Stop("blocked"))
    if (
        isinstance(decision.result, Block)
        and last.by == "model"
        and last.verdict
        and not last.verdict.corrects
    ):
        is_stuck = thread.ledger.blocks + 1 >= _MOST_BLOCKS
    return decision.model_copy(update={"result": Ask()}) if is_stuck else decision


async def call_approval(thread: Thread, harness: Harness) -> str:
    """Ask a person."""
    decision = Decision.model_validate(thread.ledger.pending)
    models = [one for one in decision.opinions if one.by == "model" and not one.observes and not one.passes]
    doubts = [f"The reviewer objects: {one.verdict.reason}" if one.verdict else one.problem for one in models]
    asked = [one.rule.decision for one in decision.opinions if one.rule]
    question = "\n".join(one.question for one in asked if isinstance(one, Ask))
    verdict = ask_person(thread, BEFORE, waiting_calls(thread), next(iter(doubts), None), question)
    opinion = Opinion(verdict=verdict, by="person", trigger=BEFORE, informed=not harness.reviewer)
    decision.opinions.append(opinion)
    decision.result, decision.may_edit = Allow() if opinion.passes else Block(verdict.for_the_agent), True
    thread.ledger.set_pending(decision.model_dump())
    return "call_decision"


async def call_decision(thread: Thread, harness: Harness) -> str:
    """Record the decision. If it is no pass, stop the calls and name the edit that follows."""
    ledger, decision = thread.ledger, Decision.model_validate(thread.ledger.pending)
    ledger.set_pending(None)
    if isinstance(decision.result, Allow):
        ledger.record_pass(decision.calls, decision.checked, any(o.by != "rule" for o in decision.opinions))
        await record_checks(thread, decision.opinions)
        return "tools"

    stopped = _stop_calls(thread, harness.host, decision)
    ledger.record_block()
    await take_in(thread, harness)
    # With no opinion, a limit has stopped a correction, or calls that waited for a person.
    *earlier, last = decision.opinions or [Opinion(verdict=None, by="model", trigger=BEFORE, problem=_LIMIT)]
    blocked, withdrawn = [clip(call_text(call), 100) for call in stopped], withdraw_reply(thread)
    await record_checks(thread, earlier, blocked)
    last = last.model_copy(update={"blocked": blocked, "withdrawn": withdrawn})
    if isinstance(decision.result, Stop):
        await record_checks(thread, [last], blocked)
        thread.end(decision.result.status)
        if thread.status == "unreviewed":
            thread.warn(ROLE, f"No call was run, as the review failed. {last.problem}")
        return END
    return await _after_block(thread, harness, last, decision.may_edit)


async def _after_block(thread: Thread, harness: Harness, opinion: Opinion, may_edit: bool) -> str:
    ledger, verdict, problem = thread.ledger, opinion.verdict, opinion.problem
    if harness.review and may_edit and opinion.by == "model":
        ledger.escalate(harness.review.escalate)
    is_last = opinion.by != "person" and ledger.blocks >= _MOST_BLOCKS
    wants_edit = verdict and (verdict.action, verdict.turn) != ("rollback", None)
    if verdict and wants_edit and (verdict.corrects or not is_last):
        try:
            if not may_edit:
                raise Unusable("A sub-agent's context is its own.")
            edit = await _as_edit(thread, harness, opinion, verdict)
            ledger.set_pending(opinion.model_copy(update={"verdict": edit}).model_dump())
            return edit.action
        except Unusable as unusable:
            problem = f"The calls were only blocked. {unusable}"
    if is_last:
        thread.end("blocked")
        problem = problem or f"Calls were blocked {_MOST_BLOCKS} times in a row."
    await record(thread, opinion, "blocked" if verdict or opinion.rule else "failed", problem)
    return END if is_last else "offloader"


async def _as_edit(thread: Thread, harness: Harness, opinion: Opinion, verdict: Verdict) -> Verdict:
    """The verdict, made to tell of the calls if it takes them out of the context. Raises `Unusable`."""
    if verdict.corrects:
        await check_correction(thread, harness, verdict, opinion.by == "model")
        return verdict
    if verdict.action == "terminate":
        if verdict.status == "success" and opinion.by == "model":
            raise Unusable("The run cannot end as a success before the agent has answered.")
        verdict = verdict.model_copy(update={"status": verdict.status or "failure"})
    choices_for(thread, harness.review if opinion.by == "model" else None).check(thread, verdict)
    told = "\n".join(
        ["You tried these calls. They were not run:", *opinion.blocked, verdict.note or ""]
    ).strip()
    if verdict.action == "rollback":
        return verdict.model_copy(update={"note": told})
    kept = [span for item in verdict.context or [] if item.turns for span in turn_ranges(item.turns)]
    if verdict.action == "terminate" or any(first <= thread.ledger.turn <= last for first, last in kept):
        return verdict
    return verdict.model_copy(update={"context": [*(verdict.context or []), ContextItem(text=told)]})


def drop_waiting_calls(thread: Thread, host: Host) -> None:
    """Stop the calls that were at the gate when new input came. None of them has begun."""
    if thread.ledger.next in ("call_review", "call_approval", "call_decision"):
        thread.ledger.set_pending(None)
        waiting = {call["id"] or "": "" for call in waiting_calls(thread)}
        _stop_calls(thread, host, Decision(calls=waiting, result=Stop("blocked")))


def _stop_calls(thread: Thread, host: Host, decision: Decision) -> list[ToolCall]:
    """Give each call of the reply a result that says that it did not run. Returns those of the decision."""
    ledger, reply = thread.ledger, latest_reply(thread.messages)
    made = calls_of(reply) if reply else []
    stopped = [call for call in made if call["id"] in decision.calls]
    for call in stopped:
        ledger.refuse(call["id"] or "", decision.refusal(call["id"] or ""))
        if call["id"] in (decision.notes or decision.checked or decision.calls):  # not one that was beside it
            ledger.record_stopped(call["name"])
    texts = [(call, ledger.refused.get(call["id"] or "", NOT_CHECKED)) for call in made]
    host.answer_calls(thread, [error_result(call, text) for call, text in texts])
    return stopped
