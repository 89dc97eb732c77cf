"""The figures for one way of playing some recordings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from ...core.usage import Spend, known_dollars
from .meter import Meter


@dataclass(frozen=True)
class Score:
    """Cost, and what stayed in view. A share is in per cent, and None if there was nothing to score."""

    runs: int
    finished: int
    turns: int
    refused: int
    """Requests that were too long or invalid."""
    cost_usd: float | None
    """The cost of all models. None where a price is unknown."""
    ratio: float | None
    """The cost over that of the same turns unmanaged, so a run that stops early saves nothing by it."""
    input_tokens: int
    cached_tokens: int
    peak_tokens: int
    task: float | None
    """Requests that held the task word for word."""
    terms: float | None
    """Of the paths, identifiers and numbers that a call or an answer reused, those that were in view."""
    quotes: float | None
    """The same for whole lines."""
    summaries: int
    reviews: int
    unreviewed: int
    """The longest stretch of turns with no review."""
    charged: float | None
    """The ratio, with one more turn to look things up for each turn that was short."""
    short: float | None
    """Turns that reused something that was not in view."""
    edits: float | None
    """Exact-match edits whose old text was in view."""
    outer_alone: float | None
    """The ratio if the reviewer's model took the same turns, unmanaged. None with no reviewer."""

    @classmethod
    def of(cls, meters: Sequence[Meter], model: str) -> Self:
        def in_view(kind: str) -> float | None:
            needed = sum(meter.needed[kind] for meter in meters)
            return _share(needed - sum(meter.missed[kind] for meter in meters), needed)

        def unmanaged(model: str) -> float | None:
            return _dollars(_spends([meter.unmanaged(model, meter.turn) for meter in meters]))

        def ratio(dollars: float | None) -> float | None:
            return round(dollars / baseline, 3) if dollars is not None and baseline else None

        spends, baseline = _spends(meters), unmanaged(model)
        look_ups = [spend for meter in meters for spend in meter.look_ups]
        cost, turns = _dollars(spends), sum(meter.turn for meter in meters)
        outer = next((meter.outer for meter in meters if meter.outer), None)
        return cls(
            runs=len(meters),
            finished=sum(meter.finished for meter in meters),
            turns=turns,
            refused=sum(meter.refused for meter in meters),
            cost_usd=None if cost is None else round(cost, 6),
            ratio=ratio(cost),
            input_tokens=sum(spend["input_tokens"] for spend in spends),
            cached_tokens=sum(spend["cached_tokens"] for spend in spends),
            peak_tokens=max(meter.peak for meter in meters),
            task=in_view("task"),
            terms=in_view("term"),
            quotes=in_view("quote"),
            summaries=sum(m.usage["summarizer"]["calls"] for m in meters if "summarizer" in m.usage),
            reviews=sum(len(meter.reviews) for meter in meters),
            unreviewed=max(b - a for m in meters for a, b in pairwise([0, *m.reviews, m.turn])),
            charged=ratio(_dollars([*spends, *look_ups])),
            short=_share(len(look_ups), turns),
            edits=in_view("edit"),
            outer_alone=ratio(unmanaged(outer)) if outer else None,
        )


def _spends(meters: Sequence[Meter]) -> list[Spend]:
    return [spend for meter in meters for spend in meter.usage.values()]


def _dollars(spends: Sequence[Spend]) -> float | None:
    return None if any(spend["cost_usd"] is None for spend in spends) else known_dollars(spends)


def _share(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 1) if whole else None
