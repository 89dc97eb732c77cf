"""What came of a run's reviews. An event's `action` alone would count a failed one as a pass."""

from collections.abc import Sequence
from typing import Literal

from ..core.events import Action, VerdictRecord
from .entries import Entry

NoVerdict = Literal["failed", "not_applied", "blocked"]
"""No verdict came, or it was barred or refused, or it kept calls from running, with or without an edit."""

_DOWN = 3


def outcome_of(review: VerdictRecord) -> Action | NoVerdict:
    action, proposed, problem = review["action"], review["proposed"], review["problem"]
    if proposed is None or (problem and proposed == "pass_through"):
        return "failed"
    if review.get("blocked"):  # its action is the objection's, even where no edit was made
        return "blocked"
    return action if action == proposed and not problem else "not_applied"


def outcomes_in(entries: Sequence[Entry]) -> list[Action | NoVerdict]:
    """A rewind is no review."""
    return [outcome_of(e) for e in entries if e["type"] == "verdict" and e["trigger"] != "steer"]


def last_objection(entries: Sequence[Entry]) -> str | None:
    """The reason given in the last review, unless that was a pass or the run has been rewound since."""
    last = next((entry for entry in reversed(entries) if entry["type"] == "verdict"), None)
    objects = last and last["trigger"] != "steer" and last["proposed"] != "pass_through"
    return last["reason"] or None if last and objects else None


def unsupervised(entries: Sequence[Entry]) -> bool:
    """Whether work went on while the reviewer was down, or no later review made up for one that failed."""
    streak = longest = 0
    for entry in entries:
        if entry["type"] == "warning" and "NOT SUPERVISED" in entry["message"]:
            return True
        # A review that fails before a call keeps the call from running.
        if entry["type"] == "verdict" and entry["trigger"] != "steer" and not entry.get("blocked"):
            streak = streak + 1 if outcome_of(entry) == "failed" else 0
            longest = max(longest, streak)
    return streak > 0 or longest >= _DOWN
