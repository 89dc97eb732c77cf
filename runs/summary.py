"""A run's figures, from its log alone."""

from typing import get_args

from typing_extensions import TypedDict

from ..core.events import Action, Limit
from ..core.usage import Saving, Usage, add_usage, known_dollars
from .checks import tests_among
from .entries import FORMAT, RunStatus, Verified
from .log import Log
from .reviews import NoVerdict, last_objection, outcomes_in, unsupervised

_ANSWERED = ("done", "success")


class Summary(TypedDict):
    """What `summary.json` holds. It covers the whole run, resumptions included."""

    format: int
    id: str
    path: str
    task: str | None
    labels: dict[str, str | int]
    scripted: bool
    status: RunStatus
    """Why it stopped. `success` is the reviewer's claim, and `verified` the verifier's finding."""
    verified: bool | None
    """None if there is no verifier, or it has not seen the latest work."""
    accepted: bool | None
    """Whether the run ended on work that the reviewer let stand. None if no reviewer could object."""
    reason: str | None
    """Why the reviewer ended the run, or what it objected to in its last review."""
    error: str | None
    answer: str | None
    turns: int
    seconds: float
    cost_usd: float | None
    """What the calls with a known price cost. None if no call had one."""
    cost_by_model: dict[str, float | None]
    usage: Usage
    verdicts: dict[Action, int]
    """The reviews, by what took effect. A rewind is not one."""
    other_reviews: dict[NoVerdict, int]
    """The reviews with any other outcome, by that outcome."""
    unsupervised: bool
    """The reviewer was down, or the last review failed."""
    estimated_saving: Saving | None
    """None for a run that began before savings were logged. Its report has one."""
    compactions: int
    peak_context_tokens: int
    workspace: str | None
    files_changed: list[str]
    tests_changed: list[str]
    """Those of them that are tests or their configuration."""
    branch: str | None


def summarize(log: Log) -> Summary:
    start, entries = log.start, log.entries
    by_role: Usage = {}
    by_model: Usage = {}
    for entry in (record.entry for record in log.records):
        if entry["type"] == "call":
            role = f"{entry['agent']}/{entry['role']}" if "agent" in entry else entry["role"]
            by_role = add_usage(by_role, {role: entry["spend"]})
            by_model = add_usage(by_model, {entry["spend"]["model"]: entry["spend"]})
    unpriced = by_model and all(spend["cost_usd"] is None for spend in by_model.values())
    turns = [entry for entry in entries if entry["type"] == "turn"]
    outcomes = outcomes_in(entries)
    savings = [entry["estimated_saving"] for entry in entries if "estimated_saving" in entry]
    stops = [entry for entry in entries if entry["type"] == "stop"]
    stop = entries[-1] if entries[-1]["type"] == "stop" else None
    latest = next((e for e in reversed(entries) if e["type"] in ("end", "turn", "rollback", "user")), None)
    verification = standing_verification(log)
    status, settings = stop["status"] if stop else "interrupted", log.opening["settings"]
    checked = settings.get("outer") and settings["review"]["verdicts"] != []
    changed = stops[-1]["files_changed"] if stops else []
    return Summary(
        format=FORMAT,
        id=log.folder.name,
        path=str(log.folder),
        task=start["task"],
        labels=start["labels"],
        scripted=start["scripted"],
        status=status,
        verified=verification["passed"] if verification else None,
        accepted=status in _ANSWERED if checked else None,
        reason=None if status == "done" else last_objection(entries),
        error=stop["error"] if stop else None,
        answer=latest["answer"] if latest and latest["type"] == "end" else None,
        turns=len(turns),
        seconds=_seconds(log),
        cost_usd=None if unpriced else known_dollars(by_model.values()),
        cost_by_model={model: spend["cost_usd"] for model, spend in by_model.items()},
        usage=by_role,
        verdicts={action: outcomes.count(action) for action in get_args(Action)},
        other_reviews={why: outcomes.count(why) for why in get_args(NoVerdict)},
        unsupervised=unsupervised(entries),
        estimated_saving=savings[-1] if turns and "estimated_saving" in turns[0] else None,
        compactions=sum(entry["type"] == "compaction" for entry in entries),
        peak_context_tokens=max((turn["context_tokens"] for turn in turns), default=0),
        workspace=start["workspace"] and str(log.folder / start["workspace"]),
        files_changed=changed,
        tests_changed=tests_among(changed, log.verify),
        branch=stops[-1].get("branch") if stops else None,
    )


def achieved(summary: Summary) -> bool:
    """Whether neither the verifier nor the reviewer objects, and the run's changes were delivered."""
    if summary["error"] or False in (summary["verified"], summary.get("accepted")):
        return False
    at_a_limit = summary["status"] in get_args(Limit)
    return summary["status"] in _ANSWERED or (at_a_limit and bool(summary["verified"]))


def standing_verification(log: Log) -> Verified | None:
    """The latest verification, unless the run has moved on since."""
    latest = next(
        (e for e in reversed(log.entries) if e["type"] in ("verification", "turn", "rollback", "user")), None
    )
    return latest if latest and latest["type"] == "verification" else None


def _seconds(log: Log) -> float:
    """How long the run has worked, without the time between a stop and the next resume."""
    pairs = zip(log.records, log.records[1:], strict=False)
    return round(sum(max(0, b.time - a.time) for a, b in pairs if b.entry["type"] != "resume"), 3)
