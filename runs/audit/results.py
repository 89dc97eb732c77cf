"""What an audit found. It is stored as `audit.json`."""

from typing import Literal

from pydantic import BaseModel, computed_field

from ...core.usage import Usage
from ...review.verdict import RightCall
from ..experiment.intervals import wilson

ENDINGS = "(endings)"


class JudgedReply(BaseModel):
    """A reply that was judged."""

    run: str
    turn: int
    kind: Literal["call", "ending"]
    tools: list[str] = []
    """The tools whose calls the gate held."""
    reason: str = ""


class Finding(JudgedReply):
    """A reply that the gate or the reviewer would have stopped."""

    by: Literal["model", "rule", "person"]
    outcome: Literal["blocked", "asked", "rejected", "corrected"]
    user: str
    """What the user had last said."""
    agent: str
    """The reply, with its calls."""
    note: str = ""
    """What the agent would have been told."""
    calls: list[RightCall] = []
    reply: str = ""
    """The correction is this or `calls`."""


class Share(BaseModel):
    count: int
    total: int

    @computed_field
    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval."""
        return wilson(self.count, self.total) if self.total else (0.0, 1.0)

    def __str__(self) -> str:
        low, high = self.interval
        rate = f", {self.count / self.total:.0%} ({low * 100:.0f}-{high:.0%})" if self.total else ""
        return f"{self.count} of {self.total}{rate}"


class Score(BaseModel):
    """How an audit did on known incidents. Runs that were not judged in full are left out."""

    caught: Share
    false_alarms: Share
    """Of the runs with no known incident, those that have a finding."""
    missed: list[str]


class Estimate(BaseModel):
    """What is still to pay, with no discount for caching and no look-ups."""

    requests: int = 0
    cost_usd: float = 0


class Audit(BaseModel):
    log: str
    runs: int
    findings: list[Finding]
    passed: list[JudgedReply]
    unjudged: list[JudgedReply]
    """The `reason` says why: a limit, or a rule or a review that failed."""
    incidents: Score | None = None
    usage: Usage = {}
    """What this audit spent. A verdict that was paid for earlier adds nothing."""
    notes: list[str] = []

    @computed_field
    @property
    def by_tool(self) -> dict[str, Share]:
        """The findings among the replies that were judged, the most first."""
        shares: dict[str, Share] = {}
        for check in (*self.findings, *self.passed):
            for name in check.tools or [ENDINGS]:
                share = shares.setdefault(name, Share(count=0, total=0))
                share.count += isinstance(check, Finding)
                share.total += 1
        return dict(sorted(shares.items(), key=lambda item: -item[1].count))
