"""Run a task, record it, experiments, replay, the report."""

from .driver import Hooks, stop_runs
from .entries import Entry
from .folder import find_run
from .log import Log, Record, is_run, read_log
from .recipe import Recipe
from .run import Job, resume_run, rewind_run, start_run
from .setup import NoSandbox
from .summary import Summary, achieved, summarize

__all__ = [
    "Entry",
    "Hooks",
    "Job",
    "Log",
    "NoSandbox",
    "Recipe",
    "Record",
    "Summary",
    "achieved",
    "find_run",
    "is_run",
    "read_log",
    "resume_run",
    "rewind_run",
    "start_run",
    "stop_runs",
    "summarize",
]
