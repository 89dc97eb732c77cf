"""The page of one run."""

from pathlib import Path

from ..log import Log
from ..summary import summarize
from .page import write_page
from .timeline import Timeline

REPORT = "report.html"


def write_run_page(log: Log) -> Path:
    timeline, start = Timeline(log), log.start
    latest = next(e for e in reversed(log.entries) if e["type"] == "start" or e["type"] == "resume")
    data = {
        "summary": summarize(log),
        "prompt": start["prompt"],
        "settings": latest["settings"],
        "tools": latest["tools"],
        "versions": latest["versions"],
        "entries": timeline.rows,
        "stash": timeline.stash,
        "messages": timeline.contexts.messages,
        "lists": timeline.contexts.lists,
    }
    title = f"{start['task'] or start['id']}: run report"
    return write_page(log.folder / REPORT, title, ["messages", "timeline", "run"], data)
