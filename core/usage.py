"""Tokens and dollars, by role."""

from collections.abc import Iterable
from typing import NotRequired

from typing_extensions import TypedDict


class Spend(TypedDict):
    model: str
    calls: int
    input_tokens: int
    """All input, the cached and the cache-written included."""
    cached_tokens: int
    cache_write_tokens: int
    output_tokens: int
    cost_usd: float | None
    """None where the price is unknown."""
    assumed_usd: NotRequired[float]
    """What the calls with no known price count toward `max_cost_usd`."""


Usage = dict[str, Spend]
"""By role: `inner`, `outer`, `summarizer`, `advisor`, `escalation`, and `<sub-agent>/<role>`."""


class Saving(TypedDict):
    """What context management saved, less what it cost. An estimate, which may be negative."""

    tokens: int
    cost_usd: float | None
    """None where a price is unknown."""
    assumes: str


def saving(tokens: int, dollars: float | None) -> Saving:
    return Saving(tokens=tokens, cost_usd=dollars and round(dollars, 9), assumes="the same turns")


def as_loss(spend: Spend) -> Saving:
    """The negative saving of a call that only context management made."""
    return saving(-spend["input_tokens"] - spend["output_tokens"], spend["cost_usd"] and -spend["cost_usd"])


def add_saving(old: Saving | None, new: Saving) -> Saving:
    if not old:
        return new
    a, b = old["cost_usd"], new["cost_usd"]
    return saving(old["tokens"] + new["tokens"], None if a is None or b is None else a + b)


def add_usage(old: Usage, new: Usage) -> Usage:
    return {**old, **{role: _add(old[role], spend) if role in old else spend for role, spend in new.items()}}


def known_dollars(spends: Iterable[Spend]) -> float:
    return sum(spend["cost_usd"] or 0.0 for spend in spends)


def counted_dollars(spends: Iterable[Spend]) -> float:
    """What counts toward a limit: the known cost, and the assumed one where the price is unknown."""
    return sum((spend["cost_usd"] or 0.0) + spend.get("assumed_usd", 0.0) for spend in spends)


def _add(a: Spend, b: Spend) -> Spend:
    unpriced = a["cost_usd"] is None and b["cost_usd"] is None
    total = Spend(
        model=", ".join(dict.fromkeys([*a["model"].split(", "), *b["model"].split(", ")])),
        calls=a["calls"] + b["calls"],
        input_tokens=a["input_tokens"] + b["input_tokens"],
        cached_tokens=a["cached_tokens"] + b["cached_tokens"],
        cache_write_tokens=a["cache_write_tokens"] + b["cache_write_tokens"],
        output_tokens=a["output_tokens"] + b["output_tokens"],
        cost_usd=None if unpriced else known_dollars([a, b]),
    )
    if assumed := a.get("assumed_usd", 0.0) + b.get("assumed_usd", 0.0):
        total["assumed_usd"] = assumed
    return total
