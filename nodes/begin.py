"""The start of each invocation: take in the input, and start counting toward the limits."""

from langchain_core.messages import BaseMessage
from langgraph.types import Overwrite

from ..core.errors import SculptError
from ..core.messages import calls_of, tag_of
from ..core.state import Allowance
from ..core.thread import Thread
from ..review.choices import awaits_reply
from ..review.ending import fallbacks_in
from ..review.view import follow_input
from .harness import END, Harness
from .intake import take_in
from .steer import steer
from .verdicts import drop_pending

_HOW = 'Give a message: {"messages": [{"role": "user", "content": "..."}]}'


async def begin(thread: Thread, harness: Harness) -> str:
    ledger, awaiting_review = thread.ledger, thread.awaits_review
    first, turn = ledger.used == Allowance(), ledger.turn
    if thread.caller.as_node and thread.status:
        thread.usage, thread.writes["usage"] = {}, Overwrite({})
    fallbacks = fallbacks_in(thread.messages, harness.fallback_reply)
    thread.messages = [m for at, m in enumerate(thread.messages) if at not in fallbacks and not _is_unread(m)]
    _check_input(thread)
    await harness.host.recover(thread)
    await drop_pending(thread, "New input came before it was carried out.")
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
    thread.reopen()
    if harness.answer_format:
        thread.writes["structured_response"] = None
    return "offloader"


def _is_unread(message: BaseMessage) -> bool:
    """Whether it is a withdrawn answer that comes back as input, without the notes that said so."""
    tag = tag_of(message)
    is_answer = message.type == "ai" and not calls_of(message)
    return is_answer and tag.get("withdrawn", False) and "turn" not in tag


def _check_input(thread: Thread) -> None:
    """Raise if the input gives nothing to do.

    A bad message is saved already. So that the thread can go on, it is an error only while it is last.
    """
    if thread.state.get("steer"):
        if not thread.messages:
            raise SculptError(f"The thread {thread.id!r} has nothing to change. Check the thread_id.")
    elif not thread.messages:
        raise SculptError(f"There is nothing to do. {_HOW}")
    elif thread.messages[-1].type == "invalid":
        raise SculptError(f"This is not a message: {thread.messages[-1].text}\n{_HOW}")
