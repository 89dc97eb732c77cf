"""The figures for one way of playing some recordings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from ...core.usage import Spend, known_dollars
from .meter import Meter


@dataclass(frozen=True)
class Score:
    runs: int
    finished: int
    turns: int
    refused: int
    """Requests that were too long or invalid."""
    cost_usd: float | None
    """Of every model. None where a price is unknown."""
    ratio: float | None
    """To the cost of the same turns unmanaged, so that a run that stops early saves nothing by it."""
    input_tokens: int
    cached_tokens: int
    peak_tokens: int
    task: float
    """Per cent of requests that held the task word for word."""
    terms: float
    """Of the paths, identifiers and numbers that a call reused, the per cent that were in view."""
    quotes: float
    """The same for whole lines."""
    summaries: int
    reviews: int
    unreviewed: int
    """The longest stretch of turns with no review."""

    @classmethod
    def of(cls, meters: Sequence[Meter], model: str) -> Self:
        def in_view(kind: str) -> float:
            missed, needed = sum(m.missed[kind] for m in meters), sum(m.needed[kind] for m in meters)
            return round(100 - 100 * missed / max(1, needed), 1)

        spends = _spends(meters)
        cost = None if any(spend["cost_usd"] is None for spend in spends) else known_dollars(spends)
        unmanaged = known_dollars(_spends([meter.unmanaged(model, meter.turn) for meter in meters]))
        return cls(
            runs=len(meters),
            finished=sum(meter.finished for meter in meters),
            turns=sum(meter.turn for meter in meters),
            refused=sum(meter.refused for meter in meters),
            cost_usd=None if cost is None else round(cost, 6),
            ratio=round(cost / unmanaged, 3) if cost is not None and unmanaged else None,
            input_tokens=sum(spend["input_tokens"] for spend in spends),
            cached_tokens=sum(spend["cached_tokens"] for spend in spends),
            peak_tokens=max(meter.peak for meter in meters),
            task=in_view("task"),
            terms=in_view("term"),
            quotes=in_view("quote"),
            summaries=sum(m.usage["summarizer"]["calls"] for m in meters if "summarizer" in m.usage),
            reviews=sum(len(meter.reviews) for meter in meters),
            unreviewed=max(b - a for m in meters for a, b in pairwise([0, *m.reviews, m.turn])),
        )


def _spends(meters: Sequence[Meter]) -> list[Spend]:
    return [spend for meter in meters for spend in meter.usage.values()]
