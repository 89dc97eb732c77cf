"""The start of each invocation: take in the input, and start counting toward the limits."""

from langgraph.types import Overwrite

from ..core.errors import SculptError
from ..core.state import Allowance
from ..core.thread import GRAPH, Thread
from ..review.choices import awaits_reply
from ..review.schedule import BEFORE
from ..review.view import follow_input
from .call_review import block
from .dropped import recover_dropped
from .gate import waiting_calls
from .harness import END, Harness
from .intake import take_in
from .steer import steer
from .verdicts import Pending, record

_HOW = 'Give a message: {"messages": [{"role": "user", "content": "..."}]}'


async def begin(thread: Thread, harness: Harness) -> str:
    ledger = thread.ledger
    awaiting_review = ledger.answered and thread.status not in ("done", "success", "failure", "unachievable")
    first, turn = ledger.used == Allowance(), ledger.turn
    if thread.caller.as_node and thread.status:
        thread.usage, thread.writes["usage"] = {}, Overwrite({})
    _check_input(thread)
    if thread.host is GRAPH:  # a host's messages get them earlier
        thread.messages += await recover_dropped(thread, thread.messages)
    if thread.host is GRAPH and ledger.next in ("call_review", "call_approval"):  # no call has begun
        waiting = {call["id"] or "": "" for call in waiting_calls(thread)}
        block(thread, Pending(verdict=None, by="model", trigger=BEFORE, calls=waiting))
    if ledger.pending:
        record(thread, Pending.model_validate(ledger.pending), "New input came before it was carried out.")
        ledger.set_pending(None)
    follow_input(thread)
    await take_in(thread, harness)
    await harness.snapshot(thread, by_agent=False)
    if request := thread.state.get("steer"):
        await steer(thread, harness, request)
        return END

    if first or not thread.caller.cumulative:
        thread.renew_allowance()
    answered = awaiting_review and ledger.turn == turn and thread.messages[-1].type != "human"
    ledger.begin_invocation(answered, new_question=awaits_reply(thread))
    thread.status = None
    if harness.answer_format:
        thread.writes["structured_response"] = None
    return "offloader"


def _check_input(thread: Thread) -> None:
    """A bad message is saved already. So that the thread can go on, it is an error only while it is last."""
    if thread.state.get("steer"):
        if not thread.messages:
            raise SculptError(f"The thread {thread.id!r} has nothing to change. Check the thread_id.")
    elif not thread.messages:
        raise SculptError(f"There is nothing to do. {_HOW}")
    elif thread.messages[-1].type == "invalid":
        raise SculptError(f"This is not a message: {thread.messages[-1].text}\n{_HOW}")
