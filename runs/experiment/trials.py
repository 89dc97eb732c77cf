"""One run of an experiment: its place in the matrix, and how far it has come."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from typing_extensions import TypedDict

from ...core.errors import SettingsError
from ...core.usage import counted_dollars
from ..entries import ENDINGS
from ..log import Log, is_run, read_log
from ..summary import Summary, summarize

State = Literal["finished", "not_started", "cut_short", "error", "steered"]
"""Only a finished run counts for or against its condition."""


class Slot(TypedDict):
    id: str
    task: str
    condition: str
    repeat: int


class Design(TypedDict):
    name: str
    max_cost_usd: float | None
    """For all runs together."""
    settings: dict[str, dict[str, Any]]
    """By condition, with every default."""
    runs: list[Slot]


class Trial(Slot):
    state: State
    limit: str | None
    """The limit of its own that ended it."""
    error: str | None
    summary: Summary | None
    versions: dict[str, str]
    settings: dict[str, Any]
    """With every default, the `task` or the `prompt`, `verify`, and any changes under `resumed`."""
    context_tokens: list[int]
    """The size of each turn's request."""


def read_trial(slot: Slot, runs_dir: Path, error: str | None = None) -> Trial:
    """Read a planned run's state from its folder. `error` is why it could not be started or continued."""
    folder = runs_dir / slot["id"]
    try:
        log = read_log(folder) if is_run(folder) else None
    except SettingsError as unreadable:
        log, error = None, str(unreadable)
    summary = log and summarize(log)
    limit = _limit(log, summary) if log and summary else None
    state = _state(log, summary, limit) if log and summary else "not_started"
    return Trial(
        id=slot["id"],
        task=slot["task"],
        condition=slot["condition"],
        repeat=slot["repeat"],
        state="error" if error and state != "finished" else state,
        limit=limit,
        error=error or (summary and summary["error"]),
        summary=summary,
        versions=log.start["versions"] if log else {},
        settings=settings_of(log) if log else {},
        context_tokens=[e["context_tokens"] for e in log.entries if e["type"] == "turn"] if log else [],
    )


def spent(trial: Trial) -> float:
    """What counts toward the caps."""
    return counted_dollars(trial["summary"]["usage"].values()) if trial["summary"] else 0.0


def decisive(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that decide a result. A longer timeout or more retries are no reason to run again."""

    def model(setting: Any) -> Any:
        options: dict[str, Any] = setting if isinstance(setting, dict) else {"model": setting}
        return {key: value for key, value in options.items() if key not in ("timeout", "max_retries")}

    return {**settings, "inner": model(settings["inner"]), "outer": model(settings["outer"])}


def settings_of(log: Log) -> dict[str, Any]:
    """Return what the run began with. `resumed` lists what was changed later, and after which turn."""
    work = "task" if log.start["task"] else "prompt"
    turn, resumed = 0, list[dict[str, Any]]()
    first = now = {work: log.start[work], "verify": log.start["verify"], **log.start["settings"]}
    for entry in log.entries:
        if entry["type"] == "turn":
            turn = entry["turn"]
        elif entry["type"] == "resume":
            then, now = now, now | entry["settings"] | {"verify": entry.get("verify", now["verify"])}
            if changed := {key: value for key, value in now.items() if value != then.get(key)}:
                resumed.append({"after_turn": turn, **changed})
    return first | {"resumed": resumed} if resumed else first


def _limit(log: Log, summary: Summary) -> str | None:
    last, status = log.entries[-1], summary["status"]
    if last["type"] == "stop" and last.get("overflowed"):
        return "window"
    if status == "max_cost":  # the run's own cap is a limit, and the experiment's is not
        own = log.start["settings"]["max_cost_usd"]
        reached = own is not None and counted_dollars(summary["usage"].values()) >= own - 1e-9
        return status if reached else None
    return status if status in ("max_turns", "max_seconds") else None


def _state(log: Log, summary: Summary, limit: str | None) -> State:
    own = decisive(log.start["settings"])
    for entry in log.entries:
        if entry["type"] == "verdict" and entry["by"] == "person":
            return "steered"
        if entry["type"] == "resume" and (entry["message"] or decisive(entry["settings"]) != own):
            return "steered"
    if limit or summary["status"] in ENDINGS:
        return "finished"
    return "error" if summary["status"] in ("error", "unreviewed") else "cut_short"
