"""The page of one run."""

from pathlib import Path
from typing import Any

from ..diffs import net_diff
from ..experiment.trials import settings_of
from ..log import Log
from ..summary import summarize
from .page import write_page
from .saving import saving_of
from .timeline import Timeline

REPORT = "report.html"
SCRIPTS = ["messages", "search", "timeline", "run"]

_LONGEST_DIFF = 200_000


def write_run_page(log: Log) -> Path:
    start, data = log.start, page_data(log)
    diffs = net_diff(log.folder, data["summary"]["files_changed"])
    data |= {
        "diffs": [_file_diff(*pair) for pair in diffs.items()],
        "back": page_above(log.folder, start["labels"]),
    }
    return write_page(log.folder / REPORT, f"{start['task'] or start['id']}: run report", SCRIPTS, data)


def page_data(log: Log) -> dict[str, Any]:
    timeline = Timeline(log)
    return {
        "summary": summarize(log) | {"estimated_saving": saving_of(log)},
        "prompt": log.start["prompt"],
        "settings": settings_of(log),
        "tools": log.opening["tools"],
        "versions": log.opening["versions"],
        "entries": timeline.rows,
        "stash": timeline.stash,
        "messages": timeline.contexts.messages,
        "lists": timeline.contexts.lists,
    }


def page_above(run: Path, labels: dict[str, str | int]) -> str | None:
    """The name of the page of its experiment or its folder, if that is written."""
    names = [f"{labels['experiment']}.{REPORT}"] if "experiment" in labels else []
    return next((name for name in [*names, REPORT] if (run.parent / name).is_file()), None)


def _file_diff(file: str, text: str) -> dict[str, object]:
    shown = text if len(text) <= _LONGEST_DIFF else text[:_LONGEST_DIFF].rpartition("\n")[0]
    counts = {"added": text.count("\n+"), "removed": text.count("\n-")}
    return {"file": file, "text": shown, "cut": shown != text, **counts}
