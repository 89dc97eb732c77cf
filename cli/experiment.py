"""`sculpt experiment`."""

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
from .live import dollars, passed, row
from .running import flags, with_consent
from .terminal import Terminal, one_line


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
    row(terminal, "Tables", str(runs_dir / results["name"]), ".{conditions.csv,runs.csv,results.json}")
    row(terminal, "Report", str(write_experiment_page(results, runs_dir)))
    return _conclude(terminal, results)


def show_plan(terminal: Terminal, experiment: Experiment, budget: Budget, runs_dir: Path) -> None:
    tasks, settings, repeats = experiment.tasks, experiment.design["settings"], experiment.file.repeats
    factors = _count(len(tasks), "task"), _count(len(settings), "condition"), _count(repeats, "repeat")
    terminal.say((experiment.name, "bold"), f": {' x '.join(factors)} = {_count(len(budget.trials), 'run')}")
    row(terminal, "Tasks", ", ".join(tasks))
    width = max(map(len, settings))
    for at, (name, own) in enumerate(settings.items()):
        row(terminal, "" if at else "Under", one_line(name).ljust(width + 2), (_described(own), "dim"))
    if done := len(budget.trials) - len(budget.to_run):
        row(terminal, "Done", f"{_count(done, 'run')}, which will not be paid for again")
    if outdated := experiment.outdated(runs_dir):
        row(
            terminal,
            "Changed",
            (
                f"{_count(len(outdated), 'earlier run')} had other settings or task files: not reused",
                "yellow",
            ),
        )
    cap = "none" if budget.cap is None else f"{_exact(budget.cap)} for the whole experiment"
    row(terminal, "Cap", cap, f", of which {dollars(budget.spent)} is spent" if budget.spent else "")
    if (most := budget.most()) is None:
        row(terminal, "At most", ("no limit: set max_cost_usd", "yellow"))
    else:
        terms = ", plus the calls under way when a cap is met."
        row(
            terminal,
            "At most",
            (_exact(most), "bold"),
            " more" if budget.spent else "",
            terms if most else "",
        )


def _described(settings: dict[str, Any]) -> str:
    inner, outer = (m["model"] if isinstance(m := settings[key], dict) else m for key in ("inner", "outer"))
    cap, review = settings["max_cost_usd"], settings["review"]
    how = f"{review['schedule']}, {one_line(review['profile'], 20)}"
    parts = [
        f"{inner} reviewed by {outer} ({how})" if outer else f"{inner} alone",
        "" if settings["context_manager"] else "no context management",
        "" if cap is None else f"{_exact(cap)} a run",
    ]
    return ", ".join(filter(None, parts))


def _conclude(terminal: Terminal, results: Results) -> int:
    """A task that is failed is a result. Only a run that did not finish makes the experiment fall short."""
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
            (f"{_count(left, 'run')} did not finish. {advice} the command again to continue.", "yellow")
        )
    return 0 if states["finished"] == len(results["runs"]) else 1


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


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
            self._terminal.say(("warning: ", "yellow"), one_line(entry["message"], 400))

    def stopped(self, trial: Trial) -> None:
        self._bar.advance(self._task)
        progress, run = self._bar.tasks[0], trial["summary"]
        place = f"[{progress.completed:.0f}/{progress.total}]"
        name = f"{place} {trial['task']}, {trial['condition']}, repeat {trial['repeat']}: "
        if run and trial["state"] == "finished":
            facts = (
                trial["limit"] or run["status"],
                _count(run["turns"], "turn"),
                f"cost {dollars(cost(run))}",
            )
            self._terminal.say(name, passed(bool(run["verified"])), f" ({', '.join(facts)})")
        else:
            self._terminal.say(
                name,
                (trial["state"].replace("_", " "), "yellow"),
                f" {one_line(trial['error'] or '', 400)}".rstrip(),
            )

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
