"""`sculpt experiment`: shows the plan, runs it, and compares the conditions."""

from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from ..runs import Summary
from ..runs.entries import Entry
from ..runs.experiment import Budget, Experiment, Results, Trial, cost, load_experiment, run_experiment, spent
from ..runs.report import write_experiment_page
from .comparison import show_comparison
from .inputs import flags
from .live import dollars, model_name, passed
from .running import with_consent
from .terminal import Terminal, counted, one_line


def main(args: Namespace, terminal: Terminal) -> int:
    overrides = flags(args)
    runs_dir: Path = args.runs_dir.resolve()
    if args.dry_run:
        experiment = load_experiment(args.file, overrides)
        show_plan(terminal, experiment, budget := Budget(experiment, runs_dir), runs_dir)
        terminal.result(
            [{k: t[k] for k in ("id", "task", "condition", "repeat", "state")} for t in budget.trials]
        )
        return 0

    def go(more: dict[str, Any]) -> Results:
        experiment = load_experiment(args.file, overrides | more)
        progress = _Progress(terminal, experiment, runs_dir)
        try:
            return run_experiment(experiment, runs_dir, args.jobs, progress)
        finally:
            progress.close()

    results = with_consent(terminal, go)
    summaries: list[Summary] = [trial["summary"] for trial in results["runs"] if trial["summary"]]
    terminal.result(summaries)
    show_comparison(terminal, results)
    terminal.row("Tables", str(runs_dir / results["name"]), ".{conditions.csv,runs.csv,results.json}")
    terminal.row("Report", str(write_experiment_page(results, runs_dir)))
    return _conclude(terminal, results)


def show_plan(terminal: Terminal, experiment: Experiment, budget: Budget, runs_dir: Path) -> None:
    tasks, settings, repeats = experiment.tasks, experiment.design["settings"], experiment.file.repeats
    factors = counted(len(tasks), "task"), counted(len(settings), "condition"), counted(repeats, "repeat")
    terminal.say((experiment.name, "bold"), f": {' x '.join(factors)} = {counted(len(budget.trials), 'run')}")
    terminal.row("Tasks", ", ".join(tasks))
    width = max(map(len, settings))
    for at, (name, own) in enumerate(settings.items()):
        terminal.row("" if at else "Under", one_line(name).ljust(width + 2), (_described(own), "dim"))
    if done := len(budget.trials) - len(budget.to_run):
        terminal.row("Done", f"{counted(done, 'run')}, which will not be paid for again")
    if outdated := experiment.outdated(runs_dir):
        changed = f"{counted(len(outdated), 'earlier run')} had other settings or task files: not reused"
        terminal.row("Changed", (changed, "yellow"))
    cap = "none" if budget.cap is None else f"{_exact(budget.cap)} for the whole experiment"
    terminal.row("Cap", cap, f", of which {dollars(budget.spent)} is spent" if budget.spent else "")
    if (most := budget.most()) is None:
        terminal.row("At most", ("no limit: set max_cost_usd", "yellow"))
    else:
        more = " more" if budget.spent else ""
        margin = ", plus the calls under way when a cap is met." if most else ""
        terminal.row("At most", (_exact(most), "bold"), more, margin)


def _described(settings: dict[str, Any]) -> str:
    inner, outer = model_name(settings["inner"]), model_name(settings["outer"])
    cap, review = settings["max_cost_usd"], settings["review"]
    how = f"{review['schedule']}, {one_line(review['profile'], 20)}"
    parts = [
        f"{inner} reviewed by {outer} ({how})" if outer else f"{inner} alone",
        "" if settings["context_manager"] else "no context management",
        "" if cap is None else f"{_exact(cap)} a run",
    ]
    return ", ".join(filter(None, parts))


def _conclude(terminal: Terminal, results: Results) -> int:
    """Say which runs did not finish, and return the exit code. A failed task is a result like any other."""
    states = Counter(trial["state"] for trial in results["runs"])
    if states["steered"]:
        ids = ", ".join(trial["id"] for trial in results["runs"] if trial["state"] == "steered")
        terminal.say(
            (f"Left out, as a person changed them: {ids}. Remove a folder to run it again.", "yellow")
        )
    if left := states["not_started"] + states["cut_short"] + states["error"]:
        cap = results["max_cost_usd"]
        capped = cap is not None and sum(map(spent, results["runs"])) >= cap
        advice = f"The cap of {_exact(cap or 0)} is spent: raise max_cost_usd and run" if capped else "Run"
        terminal.say(
            (f"{counted(left, 'run')} did not finish. {advice} the command again to continue.", "yellow")
        )
    return 0 if states["finished"] == len(results["runs"]) else 1


def _exact(amount: float) -> str:
    return f"${amount:,.2f}" if round(amount, 2) == round(amount, 6) else dollars(amount)


class _Progress:
    def __init__(self, terminal: Terminal, experiment: Experiment, runs_dir: Path) -> None:
        self._terminal, self._experiment, self._runs_dir = terminal, experiment, runs_dir
        self._warned: set[str] = set()
        columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
        self._bar = Progress(
            *columns, console=terminal.console, transient=True, disable=not terminal.console.is_terminal
        )

    def begun(self, budget: Budget) -> None:
        show_plan(self._terminal, self._experiment, budget, self._runs_dir)
        self._terminal.say()
        self._budget, total = budget, len(budget.trials)
        self._task = self._bar.add_task("", total=total, completed=total - len(budget.to_run))
        self._bar.start()

    def logged(self, entry: Entry) -> None:
        if entry["type"] == "call" and self._budget.spent:
            self._bar.update(self._task, description=f"{dollars(self._budget.spent)} spent")
        elif entry["type"] == "warning" and entry["message"] not in self._warned:
            self._warned.add(entry["message"])
            self._terminal.warn(one_line(entry["message"], 400))

    def stopped(self, trial: Trial) -> None:
        self._bar.advance(self._task)
        progress, run = self._bar.tasks[0], trial["summary"]
        place = f"[{progress.completed:.0f}/{progress.total}]"
        name = f"{place} {trial['task']}, {trial['condition']}, repeat {trial['repeat']}: "
        if run and trial["state"] == "finished":
            facts = (
                trial["limit"] or run["status"],
                counted(run["turns"], "turn"),
                f"cost {dollars(cost(run))}",
            )
            self._terminal.say(name, passed(bool(run["verified"])), f" ({', '.join(facts)})")
        else:
            state, error = trial["state"].replace("_", " "), one_line(trial["error"] or "", 400)
            self._terminal.say(name, (state, "yellow"), f" {error}".rstrip())

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
