"""The start of each invocation: take in the input, and start counting toward the limits."""

from langgraph.types import Overwrite

from ..core.errors import SculptError
from ..core.state import Allowance
from ..core.thread import Thread
from .harness import END, Harness
from .intake import take_in
from .steer import steer


async def begin(thread: Thread, harness: Harness) -> str:
    ledger = thread.ledger
    awaiting_review = ledger.answered and thread.status not in ("done", "success", "failure", "unachievable")
    first, turn = ledger.used == Allowance(), ledger.turn
    if thread.caller.as_node and thread.status:
        thread.usage, thread.writes["usage"] = {}, Overwrite({})
    await take_in(thread, harness)
    await harness.snapshot(thread, by_agent=False)
    if not thread.messages:
        raise SculptError(
            'There is nothing to do. Give a message: {"messages": [{"role": "user", "content": "..."}]}'
        )
    if request := thread.state.get("steer"):
        await steer(thread, harness, request)
        return END

    if first or not thread.caller.cumulative:
        thread.renew_allowance()
    ledger.answered = awaiting_review and ledger.turn == turn and thread.messages[-1].type != "human"
    thread.status, ledger.nudges = None, 0
    if harness.answer_format:
        thread.writes["structured_response"] = None
    return "offloader"
