"""What `run`, `resume`, `rewind` and `demo` have in common."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ..core.errors import SettingsError
from ..runs import Hooks, NoSandbox, Summary, achieved, read_log
from .live import Live, show_ending
from .questions import Questions
from .terminal import Terminal

T = TypeVar("T")

_TO_GO_ON = {
    "max_turns": " --max-turns N",
    "max_cost": " --max-cost-usd DOLLARS",
    "max_seconds": " --max-seconds TIME",
    **dict.fromkeys(("blocked", "failure", "rejected", "incomplete"), " -m MESSAGE"),
    **dict.fromkeys(("interrupted", "error", "waiting", "rewound", "unreviewed"), ""),
}
SCRIPTED = "The models are scripted: this shows how the library works, and not how good a real model is."


def hooks(terminal: Terminal, spent: float | None = None) -> Hooks:
    return Hooks(watch=Live(terminal, spent), ask=Questions(terminal))


def with_consent(terminal: Terminal, go: Callable[[dict[str, Any]], T]) -> T:
    """Call `go` with no overrides. If there is no sandbox, ask the person at the terminal to go without."""
    try:
        return go({})
    except NoSandbox as problem:
        if sys.stdin and sys.stdin.isatty():
            terminal.say((str(problem), "yellow"))
            answer = terminal.ask("Let the model run commands with all your rights? [y/N]")
            if (answer or "").lower() in ("y", "yes"):
                return go({"sandbox": "none"})
        raise SettingsError(f"{problem} For one run, --sandbox none does that.") from None


def conclude(terminal: Terminal, summary: Summary) -> int:
    """Shows how the run ended, and returns the exit code."""
    show_ending(terminal, summary)
    try:
        from ..runs.report import write_report

        terminal.row("Report", str(write_report(Path(summary["path"]))))
    except Exception as error:  # the run is safe, and its summary is still to be printed
        terminal.row("Report", f"not written ({error}). Try: sculpt report {shlex.quote(summary['path'])}")
    if summary["branch"]:
        terminal.row("Branch", summary["branch"])
    elif summary["files_changed"] and (source := read_log(Path(summary["path"])).start["copied_from"]):
        patch = str(Path(summary["path"], "changes.patch"))
        # In a repository's subfolder, plain `git apply` would silently skip every file.
        terminal.row("Apply", shlex.join(["git", "-C", source, "--work-tree=.", "apply", patch]))
    if summary["status"] in _TO_GO_ON:
        terminal.row("Go on", f"sculpt resume {shlex.quote(summary['path'])}{_TO_GO_ON[summary['status']]}")
    if summary["error"]:
        terminal.error(summary["error"])
    return 0 if achieved(summary) else 1
