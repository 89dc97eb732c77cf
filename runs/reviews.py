"""What came of a run's reviews."""

from collections.abc import Sequence
from typing import Literal

from ..core.events import Action, VerdictRecord
from .entries import Entry

NoVerdict = Literal["failed", "not_applied", "blocked", "corrected", "rejected", "observed", "asked"]
"""The outcomes that are not one of the four verdicts, carried out as given."""

_DOWN = 3  # failed reviews in a row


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
    """The outcome of each review. A rewind does not count as one."""
    return [outcome_of(e) for e in entries if e["type"] == "verdict" and e["trigger"] != "steer"]


def last_objection(entries: Sequence[Entry]) -> str | None:
    """The reason given in the last review, unless that was a pass or the run has been rewound since."""
    last = next((entry for entry in reversed(entries) if entry["type"] == "verdict"), None)
    if not last or last["trigger"] == "steer" or last["proposed"] == "pass_through" or last["by"] == "rule":
        return None
    return last["reason"] or None


def unsupervised(entries: Sequence[Entry]) -> bool:
    """Whether work went on while the reviewer was down, or no later review made up for one that failed."""
    streak = longest = 0
    for entry, following in zip(entries, [*entries[1:], None], strict=False):
        if entry["type"] == "warning" and entry.get("code") == "reviewer_down":
            return True
        if entry["type"] != "verdict" or entry["trigger"] == "steer" or entry["by"] == "rule":
            continue
        stopped_the_run = following and following["type"] == "stop" and following["error"]
        if not entry.get("blocked") and not stopped_the_run:  # else no work followed it
            streak = streak + 1 if outcome_of(entry) == "failed" else 0
            longest = max(longest, streak)
    return streak > 0 or longest >= _DOWN
