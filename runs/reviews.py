"""What came of a run's reviews."""

from collections.abc import Sequence
from typing import Literal

from ..core.events import Action, VerdictRecord
from .entries import Entry

NoVerdict = Literal["failed", "not_applied", "blocked", "corrected", "rejected", "observed", "asked"]
"""The outcomes that are not one of the four verdicts, carried out as given."""

_DOWN = 3


def outcome_of(review: VerdictRecord) -> Action | NoVerdict:
    action, proposed, problem = review["action"], review["proposed"], review["problem"]
    match review.get("outcome"):
        case "passed":
            return "pass_through"
        case None | "applied":  # older records have no outcome
            pass
        case outcome:
            return outcome
    if proposed is None or (problem and proposed == "pass_through"):
        return "failed"
    if review.get("blocked"):  # its action is the objection's, even where no edit was made
        return "blocked"
    return action if action and action != "block" and action == proposed and not problem else "not_applied"


def outcomes_in(entries: Sequence[Entry]) -> list[Action | NoVerdict]:
    """A rewind is no review. One whose failure stopped the run left only that error."""
    found: list[Action | NoVerdict] = []
    for entry in entries:
        if entry["type"] == "verdict" and entry["trigger"] != "steer":
            found.append(outcome_of(entry))
        elif entry["type"] == "stop" and "because its reviewer is down" in (entry["error"] or ""):
            found.append("failed")
    return found


def last_objection(entries: Sequence[Entry]) -> str | None:
    """The reason given in the last review, unless that was a pass or the run has been rewound since."""
    last = next((entry for entry in reversed(entries) if entry["type"] == "verdict"), None)
    objects = (
        last and last["trigger"] != "steer" and last["proposed"] != "pass_through" and last["by"] != "rule"
    )
    return last["reason"] or None if last and objects else None


def unsupervised(entries: Sequence[Entry]) -> bool:
    """Whether work went on while the reviewer was down, or no later review made up for one that failed."""
    streak = longest = 0
    for entry in entries:
        # An older warning has no code.
        if entry["type"] == "warning" and (
            entry.get("code") == "reviewer_down" or "NOT SUPERVISED" in entry["message"]
        ):
            return True
        # A review that fails before a call keeps the call from running.
        if (
            entry["type"] == "verdict"
            and entry["trigger"] != "steer"
            and not entry.get("blocked")
            and entry["by"] != "rule"
        ):
            streak = streak + 1 if outcome_of(entry) == "failed" else 0
            longest = max(longest, streak)
    return streak > 0 or longest >= _DOWN
