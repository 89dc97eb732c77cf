"""The end of an invocation, whichever step ends it."""

from langchain_core.messages import AIMessage

from ..checkpoints.past import check_whole
from ..checkpoints.running import mark_running
from ..context.editing.groups import groups
from ..context.stash.copies import follow_copy
from ..core.events import EndEvent
from ..core.messages import text_of
from ..core.thread import LimitReached, Thread
from .dropped import keeping_spend
from .harness import END, Harness, Step
from .verdicts import carry_out


async def finish(thread: Thread, harness: Harness) -> str:
    """The reviewer said to terminate."""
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
        edge, thread.status = END, reached.limit
    if edge == END and not thread.state.get("steer"):
        _announce(thread, harness)
    thread.ledger.route(edge)
    return edge


def _announce(thread: Thread, harness: Harness) -> None:
    status = thread.status = thread.status or "done"
    accepted = thread.ledger.answered and status in ("done", "success")
    turn = next((g for g in reversed(groups(thread.messages)) if isinstance(g[0], AIMessage)), None)
    event = EndEvent(type="end", turn=thread.ledger.turn, status=status, answer=None, message_id=None)
    event["estimated_saving"] = thread.saving
    if accepted and turn:
        event["answer"], event["message_id"] = text_of(turn[-1]), turn[-1].id
        if harness.answer_format:
            thread.writes["structured_response"] = harness.answer_format.answer_in(turn)
    thread.emit(event)
