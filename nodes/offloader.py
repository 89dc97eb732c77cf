"""Takes in a turn's results, runs the strategies that cost nothing, and picks what comes next."""

from ..core.thread import Thread
from ..review.schedule import trigger
from .harness import END, Harness
from .intake import take_in


async def offloader(thread: Thread, harness: Harness) -> str:
    ledger = thread.ledger
    await take_in(thread, harness)
    if thread.status:
        return END
    manager = None if ledger.answered else harness.manager
    ledger.hand_over(manager and await manager.run(await harness.draft(thread), may_pay=False))
    if harness.review and trigger(thread, harness.review):
        return "reviewer"
    if ledger.answered:
        return END
    return "inner" if ledger.strategy is None else "summarizer"
