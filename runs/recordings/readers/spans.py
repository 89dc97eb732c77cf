"""A trace as runs: the requests of its main agent, without those that were made inside a tool."""

from collections.abc import Sequence
from typing import NamedTuple

from .chains import Request, chained
from .transcript import Transcript


class Span(NamedTuple):
    id: str
    parent: str
    aside: bool
    """It is a tool's or a helper model's, so no request in it is a turn of the main agent."""
    request: Request | None


def start_key(time: object) -> str:
    """A sort key for a start time, which is an ISO time or a count since 1970."""
    return text.zfill(20) if (text := str(time or "")).isdigit() else text


def runs_in(spans: Sequence[Span]) -> list[Transcript]:
    """Join the main agent's requests into runs. The spans must be in the order in which they began."""
    by_id = {span.id: span for span in spans}

    def is_aside(span: Span | None) -> bool:
        seen: set[str] = set()
        while span and not span.aside and span.id not in seen:
            seen.add(span.id)
            span = by_id.get(span.parent)
        return bool(span and span.aside)

    requests = [span.request for span in spans if span.request]
    own = [span.request for span in spans if span.request and not is_aside(span)] or requests
    runs = chained(own)
    runs[0].left_out["requests of sub-agents and helper models"] += len(requests) - len(own)
    return runs
