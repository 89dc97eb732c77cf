"""Runs what an experiment still lacks, several at a time, under one cap."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from ...core.errors import SculptError
from ...core.usage import counted_dollars
from ..driver import Hooks, error_text
from ..entries import Entry
from ..folder import locked
from ..log import is_run
from ..recorder import Messages
from ..run import Job, resume_run, start_run
from ..setup import set_up
from .experiment import Experiment
from .results import Results, results_of, save_results
from .trials import Trial, read_trial, spent


class Budget:
    """What an experiment has spent, in earlier commands too, and what it still has to run."""

    def __init__(self, experiment: Experiment, runs_dir: Path) -> None:
        self._design = experiment.design
        self.trials = [read_trial(slot, runs_dir) for slot in self._design["runs"]]
        self.to_run = [trial for trial in self.trials if trial["state"] not in ("finished", "steered")]
        self.cap, self.spent = self._design["max_cost_usd"], sum(map(spent, self.trials))
        self._lock = threading.Lock()

    def charge(self, dollars: float) -> None:
        with self._lock:
            self.spent += dollars

    def is_spent(self) -> bool:
        return self.cap is not None and self.spent >= self.cap

    def most(self) -> float | None:
        """What the rest can cost, not counting calls that are under way when a cap is met. None: no limit."""
        own = [(self._design["settings"][t["condition"]]["max_cost_usd"], spent(t)) for t in self.to_run]
        bounds = [] if self.cap is None else [max(0, self.cap - self.spent)]
        if all(cap is not None for cap, _ in own):
            bounds.append(sum(max(0, cap - used) for cap, used in own))
        return min(bounds, default=None)


class Watcher(Protocol):
    """Follows an experiment's progress. It is called from several threads."""

    def begun(self, budget: Budget) -> None: ...
    def logged(self, entry: Entry) -> None: ...
    def stopped(self, trial: Trial) -> None: ...


def run_experiment(experiment: Experiment, runs_dir: Path, jobs: int, watcher: Watcher) -> Results:
    """Run what is not finished. It raises only before anything is paid. Ctrl-C returns the results so far."""
    _check(experiment, Budget(experiment, runs_dir).to_run, runs_dir)
    try:
        runs_dir.mkdir(parents=True, exist_ok=True)
        busy = f"Another process is running {experiment.name} in {runs_dir}. Wait for it."
        lock = locked(runs_dir / f".{experiment.name}.lock", busy)
    except OSError as error:
        raise SculptError(
            f"{runs_dir} cannot be written: {error.strerror}. Give another --runs-dir."
        ) from None
    with lock:
        budget = Budget(experiment, runs_dir)
        # So that a report can be made even if this process is killed.
        save_results(results_of(experiment.design, budget.trials), runs_dir)
        watcher.begun(budget)
        trials = _run_all(experiment, runs_dir, jobs, budget, watcher)
        save_results(results := results_of(experiment.design, trials), runs_dir)
    return results


def _check(experiment: Experiment, to_run: Sequence[Trial], runs_dir: Path) -> None:
    """Build each condition once, so that a missing key shows before any run is paid for."""
    pairs = [(trial["condition"], experiment.tasks[trial["task"]]) for trial in to_run]
    # A task matters here only by whether it adds the workspace's tools.
    for condition, task in {(name, task.workspace_tools): (name, task) for name, task in pairs}.values():
        set_up(experiment.conditions[condition], runs_dir.absolute() / ".check", "workspace", task)


def _run_all(
    experiment: Experiment, runs_dir: Path, jobs: int, budget: Budget, watcher: Watcher
) -> list[Trial]:
    latest = {trial["id"]: trial for trial in budget.trials}

    def watch(entry: Entry, _: Messages) -> None:
        if entry["type"] == "call":
            budget.charge(counted_dollars([entry["spend"]]))
        watcher.logged(entry)

    def run(trial: Trial) -> None:
        if not budget.is_spent():
            error = _attempt(experiment, trial, runs_dir, Hooks(watch=watch, out_of_money=budget.is_spent))
            latest[trial["id"]] = read_trial(trial, runs_dir, error)
            watcher.stopped(latest[trial["id"]])

    pool = ThreadPoolExecutor(jobs)
    try:
        with suppress(KeyboardInterrupt):
            for future in as_completed([pool.submit(run, trial) for trial in budget.to_run]):
                future.result()
    finally:
        pool.shutdown(cancel_futures=True)
    return list(latest.values())


def _attempt(experiment: Experiment, trial: Trial, runs_dir: Path, hooks: Hooks) -> str | None:
    """Start or resume a run. Returns the error if it could not begin. Later errors are in its log."""
    recipe, folder = experiment.conditions[trial["condition"]], runs_dir / trial["id"]
    labels = {"experiment": experiment.name, "condition": trial["condition"], "repeat": trial["repeat"]}
    try:
        if is_run(folder):
            resume_run(folder, hooks, recipe=recipe)
        else:
            start_run(
                Job(experiment.tasks[trial["task"]], recipe, labels=labels), runs_dir, hooks, folder.name
            )
    except Exception as error:
        return error_text(error)
    return None
