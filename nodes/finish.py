"""The end of an invocation, whichever step ends it. Only here does it get the status `done`."""

from typing import get_args

from ..checkpoints.past import check_whole
from ..checkpoints.running import mark_running
from ..context.editing.groups import latest_turn
from ..context.stash.copies import follow_copy
from ..core.events import STANDING, EndEvent, Limit, Status
from ..core.io import call_back
from ..core.messages import encodable, note, text_of
from ..core.thread import LimitReached, Thread
from ..review import Ending
from ..review.ending import default_reply, fallback_message
from ..tools.answer import storable_answer
from .dropped import keeping_spend
from .gate import calling_agent
from .harness import END, Harness, Step
from .records import withdraw_reply
from .verdicts import carry_out

_NOT_ACCEPTED = "Your last answer was not accepted, so the user has not read it."


async def finish(thread: Thread, harness: Harness) -> str:
    """Carry out a verdict to terminate."""
    await carry_out(thread, harness)
    return END


async def take_step(step: Step, thread: Thread, harness: Harness) -> str:
    """Run a step. A limit that it meets ends the invocation, and keeps what the step had done."""
    try:
        mark_running(thread)
        await check_whole(thread)
        await follow_copy(thread)
        async with keeping_spend(thread):
            edge = await step(thread, harness)
    except LimitReached as reached:
        edge = END
        thread.end(reached.limit)
    if edge == END and not thread.state.get("steer"):
        await _announce(thread, harness)
    if (caller := calling_agent()) and not thread.caller.agent:  # `as_tool` does this for its own
        _report_to(caller.thread, thread, edge == END)
    thread.ledger.route(edge)
    return edge


def _report_to(caller: Thread, thread: Thread, ends: bool) -> None:
    """Tell the agent above what cannot be undone, and whether a blocked call was left undone."""
    caller.delegated += [
        call for turn, call in thread.irreversible() if turn and call not in caller.delegated
    ]
    caller.blocked_below |= ends and bool(thread.ledger.stopped)


async def _announce(thread: Thread, harness: Harness) -> None:
    ledger = thread.ledger
    thread.end(status := thread.status or ledger.answer_status)
    event = EndEvent(type="end", turn=ledger.turn, status=status, answer=None, message_id=None)
    event["estimated_saving"] = thread.saving
    turn = latest_turn(thread.messages)
    awaits_review = ledger.answered and status in get_args(Limit)  # it gets one if the thread goes on
    if ledger.answered and status in STANDING and turn:
        event["answer"], event["message_id"] = text_of(turn[-1]), turn[-1].id
        if harness.answer_format:
            answer = harness.answer_format.answer_in(turn)
            thread.writes["structured_response"] = storable_answer(answer, thread.config)
    else:
        if ledger.answered and not awaits_review:
            event["withdrawn"] = withdraw_reply(thread)
            thread.messages.append(note("notice", _NOT_ACCEPTED, ledger.turn + 1))
            ledger.record_answer(False)
            if harness.structured:  # another agent has set it before the review
                thread.writes["structured_response"] = None
        if not thread.caller.agent and (words := await _fallback(thread, harness, status)):
            event["fallback_reply"], message = words, fallback_message(thread, words)
            if not awaits_review:
                harness.host.tell_user(thread, message)
    thread.emit(event)


async def _fallback(thread: Thread, harness: Harness, status: Status) -> str | None:
    if calling_agent():  # a model reads this, and no user
        return f"The agent stopped without an answer ({status})."
    reply, ending = harness.fallback_reply, Ending(status, list(thread.messages), thread.runtime.context)
    if not callable(reply):
        return reply
    try:
        words = await call_back(reply, ending)
        return encodable(words.strip()) or default_reply(ending)
    except Exception as error:
        thread.warn("review", f"fallback_reply gave no text, so the default is used: {error!r}")
        return default_reply(ending)
