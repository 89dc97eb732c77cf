"""What the same turns would have cost with nothing shortened, removed or rewritten."""

from collections.abc import Callable
from functools import cache

from ..core.messages import turn_of
from ..core.thread import Thread
from ..core.tokens import schema_tokens
from ..core.usage import Saving, Spend, saving
from .editing.sizes import Frame
from .manager import ContextManager

InputPrice = Callable[[int, int, int], float | None]
"""The dollars for so many input tokens, of which so many are read from the cache and written to it."""


def record_saving(thread: Thread, frame: Frame, manager: ContextManager | None) -> int:
    """Record what a request saved, and return the tokens that it was spared.

    Call it after the reply, before its turn begins.
    """
    ledger, spend = thread.ledger, thread.last_spend
    assert spend
    if ledger.head and all(turn_of(message) > ledger.head for message in thread.messages):
        ledger.set_trimmed(0)  # the caller cleared the conversation
    own = _own_tools(manager.stash, manager.agentic) if manager else ()
    spared = ledger.trimmed - schema_tokens(
        [t for t in frame.tools if t.get("function", {}).get("name") in own]
    )
    caches = any(
        s["cached_tokens"] or s["cache_write_tokens"]
        for s in thread.usage.values()
        if s["model"] == spend["model"]
    )
    lost_cache = caches and ledger.edited == ledger.turn
    thread.add_saving(request_saving(spend, spared, ledger.last_request, lost_cache, frame.model.input_price))
    ledger.record_request(spend["input_tokens"], spared)
    return spared


def request_saving(
    spend: Spend, spared: int, last: tuple[int, int], lost_cache: bool, price: InputPrice
) -> Saving:
    """What one request saved. `last` is the request before: its size, and what it was spared.

    The unmanaged request only grows, so it keeps the cache that an edit loses. It misses the cache where the
    real one missed it for another reason.
    """
    sent, cached, written = spend["input_tokens"], spend["cached_tokens"], spend["cache_write_tokens"]
    if not spared and not last[1]:
        return saving(0, 0.0)
    whole = max(0, sent + spared)
    reused = max(0, min(whole, sum(last) if lost_cache else cached and cached + last[1]))
    more_fresh = (whole - reused) - (sent - cached)
    unmanaged, real = (
        price(whole, reused, written and max(0, written + more_fresh)),
        price(sent, cached, written),
    )
    return saving(whole - sent, None if unmanaged is None or real is None else unmanaged - real)


@cache
def _own_tools(stash: bool, agentic: bool) -> frozenset[str]:
    """The names of the manager's tools.

    Their schemas are in each request, which is part of what management costs.
    """
    return frozenset(tool.name for tool in ContextManager(stash=stash, agentic=agentic).tools())
