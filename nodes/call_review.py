"""The review before a reply's calls. They run after a pass, and after nothing else.

Paying a model and asking a person are separate steps, since a step that interrupts runs again.
"""

from langchain_core.messages import ToolCall, ToolMessage

from ..context.editing.previews import clip
from ..core.events import ResultEvent
from ..core.messages import call_text, calls_of, tagged
from ..core.thread import GRAPH, LimitReached, Thread
from ..core.tokens import message_tokens
from ..models import ModelError
from ..review import ContextItem, Verdict
from ..review.calls import judge_calls
from ..review.choices import choices_for
from ..review.rewriting import turn_ranges
from ..review.schedule import BEFORE, ROLE
from ..review.verdict import EDITS, Unusable
from .gate import NOT_REVIEWED, Supervisor, supervisor_for, supervisors, waiting_calls
from .harness import END, Harness
from .intake import call_key, take_in
from .reviewer import ask_person
from .verdicts import Pending, record

_MOST_BLOCKS = 3


async def call_review(thread: Thread, harness: Harness) -> str:
    ruling = await ask_model(thread, harness)
    if not needs_person(thread, harness, ruling):
        return await settle(thread, harness, ruling)
    thread.ledger.set_pending(ruling.model_dump())
    return "call_approval"


async def call_approval(thread: Thread, harness: Harness) -> str:
    ruling = Pending.model_validate(thread.ledger.pending)
    thread.ledger.set_pending(None)
    return await settle(thread, harness, overrule(thread, ruling))


async def ask_model(thread: Thread, harness: Harness) -> Pending:
    """It changes nothing in the thread but the spend."""
    calls = waiting_calls(thread)
    keys = {call["id"] or "": call_key(harness, call) for call in calls}
    ruling = Pending(verdict=None, by="model", trigger=BEFORE, calls=keys)
    supervisor = supervisor_for(thread, harness, calls)
    if not supervisor:  # the settings changed while the thread waited
        ruling.verdict = Verdict(action="pass_through")
    elif reviewer := supervisor.harness.reviewer:
        above = [(one.harness.frame, one.messages) for one in reversed(thread.caller.supervisors)]
        try:
            ruling.verdict = await judge_calls(thread, reviewer, harness.evidence(), calls, above)
        except (ModelError, Unusable) as failure:
            ruling.stop, ruling.problem = "unreviewed", str(failure)
        except LimitReached as reached:
            ruling.stop, ruling.problem = reached.limit, f"The limit {reached.limit} is reached."
        if ruling.verdict and not ruling.passes and thread.ledger.blocks + 1 >= _MOST_BLOCKS:
            ruling.stop = "blocked"
    return ruling


def needs_person(thread: Thread, harness: Harness, ruling: Pending) -> bool:
    supervisor = supervisor_for(thread, harness, waiting_calls(thread))
    stuck = ruling.stop in ("blocked", "unreviewed")
    return bool(supervisor and (not supervisor.harness.reviewer or (stuck and supervisor.review.approve)))


def overrule(thread: Thread, ruling: Pending) -> Pending:
    """A person decides."""
    objection = ruling.verdict and f"The reviewer objects: {ruling.verdict.reason}"
    verdict = ask_person(thread, BEFORE, waiting_calls(thread), objection or ruling.problem)
    return Pending(verdict=verdict, by="person", trigger=BEFORE, calls=ruling.calls)


async def settle(thread: Thread, harness: Harness, ruling: Pending) -> str:
    ledger = thread.ledger
    if ruling.passes:
        ledger.record_pass(ruling.calls)
        record(thread, ruling)
        return "tools"

    blocked = block(thread, ruling)
    ruling.blocked = [clip(call_text(call), 100) for call in blocked]
    ledger.record_block()
    await take_in(thread, harness)
    if ruling.stop or not ruling.verdict:
        thread.status = ruling.stop or "unreviewed"
        record(thread, ruling, ruling.problem or f"Calls were blocked {_MOST_BLOCKS} times in a row.")
        if thread.status == "unreviewed":
            thread.warn(ROLE, f"No call was run, as the reviewer is down. {ruling.problem}")
        return END

    own = next((one for one in supervisors(thread, harness) if one.harness is harness), None)
    if own and ruling.by == "model":
        ledger.escalate(own.review.escalate)
    if ruling.verdict.action == "rollback" and ruling.verdict.turn is None:  # only a block
        record(thread, ruling)
        return "offloader"
    try:
        ruling.verdict = _as_edit(thread, own, ruling, ruling.verdict)
    except Unusable as problem:
        record(thread, ruling, f"The calls were only blocked. {problem}")
        return "offloader"
    ledger.set_pending(ruling.model_dump())
    return ruling.verdict.action


def block(thread: Thread, ruling: Pending) -> list[ToolCall]:
    """Give each call a result that says that it did not run, where the host has not done so."""
    made = next((calls for message in reversed(thread.messages) if (calls := calls_of(message))), [])
    calls = [call for call in made if call["id"] in ruling.calls]
    for call in calls:
        thread.ledger.refuse(call["id"] or "", refusal_for(ruling))
    for call in made if thread.host is GRAPH else ():
        text = thread.ledger.refused.get(call["id"] or "", NOT_REVIEWED)
        result = ToolMessage(text, tool_call_id=call["id"] or "", name=call["name"], status="error")
        thread.messages.append(result := tagged(result, turn=(turn := thread.ledger.turn)))
        event = ResultEvent(
            type="result", turn=turn, tool=call["name"], failed=True, tokens=message_tokens(result)
        )
        thread.emit(event, result=[result])
    return calls


def refusal_for(ruling: Pending) -> str:
    """Of the reviewer's words, only those that were meant for the agent."""
    verdict = ruling.verdict
    said = [verdict.note, *(item.text for item in verdict.context or [])] if verdict else []
    usual = "Check it against your instructions and what the tools returned." if verdict else ""
    return f"This call was not run, and nothing was changed. {' '.join(filter(None, said)) or usual}".strip()


def _as_edit(thread: Thread, own: Supervisor | None, ruling: Pending, verdict: Verdict) -> Verdict:
    """The verdict, made to tell of the calls if it takes them out of the context. Raises `Unusable`."""
    if not own:
        raise Unusable("A sub-agent's context is its own.")
    if verdict.action == "terminate":
        verdict = verdict.model_copy(update={"status": verdict.status or "failure"})
    choices_for(thread, own.review if ruling.by == "model" else None).check(thread, verdict)
    told = "\n".join(
        ["You tried these calls. They were not run:", *ruling.blocked, verdict.note or ""]
    ).strip()
    kept = [span for item in verdict.context or [] if item.turns for span in turn_ranges(item.turns)]
    if verdict.action not in EDITS:
        return verdict
    if verdict.action == "rollback":
        return verdict.model_copy(update={"note": told})
    shown = any(first <= thread.ledger.turn <= last for first, last in kept)
    return verdict.model_copy(
        update={"context": [*(verdict.context or []), *[ContextItem(text=told)] * (not shown)]}
    )
