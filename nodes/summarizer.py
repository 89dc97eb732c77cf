"""Runs the strategies from the first that calls a model. A review before it may make it needless."""

from ..core.thread import Thread
from .harness import Harness


async def summarizer(thread: Thread, harness: Harness) -> str:
    start = thread.ledger.strategy
    thread.ledger.hand_over(None)
    if harness.manager and start is not None:
        thread.check_limits(for_turn=True)
        await harness.manager.run(await harness.draft(thread), start)
    return "inner"
