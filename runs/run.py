"""Starts, resumes and rewinds a run.

A problem that is found before anything is paid is raised. A later one is reported in the summary.
"""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.errors import SculptError, SettingsError
from ..core.secrets import redact
from ..tasks import Task, load_task
from ..tasks.copies import lay_over
from .branch import plan_branch
from .driver import NO_HOOKS, Driver, Hooks
from .entries import FORMAT, Start
from .folder import TASK, WORKSPACE, held, new_id
from .log import Log, read_log
from .recipe import Recipe
from .recorder import LogWriter
from .setup import set_up
from .summary import Summary

_TASK_PARTS = ("task.yaml", "demo.yaml", "workspace", "verify")


@dataclass(frozen=True)
class Job:
    work: Task | str
    """A task, or a prompt to carry out in the recipe's workspace, if that has one."""
    recipe: Recipe
    copy: bool = False
    """For a prompt: work in a copy of the workspace."""
    verify: str | None = None
    """For a prompt: a command whose failure goes back to the agent."""
    scripted: bool = False
    """For a task: play its demo.yaml in place of the recipe's models."""
    labels: Mapping[str, str | int] = field(default_factory=dict[str, str | int])
    """Kept in the log and the summary, such as an experiment's condition."""
    branch: str | None = None
    """For a prompt: a new git branch, to which the run's changes are committed."""


def start_run(job: Job, runs_dir: Path, hooks: Hooks = NO_HOOKS, id: str | None = None) -> Summary:
    """Start a run in the new folder `runs_dir / id`. If that exists afterwards, the run can be resumed."""
    task = job.work if isinstance(job.work, Task) else None
    prompt = job.work if isinstance(job.work, str) else job.work.prompt
    folder = runs_dir.resolve() / (id or new_id(task.name if task else redact(prompt)))
    source = None if task else _source(job, folder.parent)
    workspace = WORKSPACE if task or job.copy else source and str(source)
    setup = set_up(job.recipe, folder, workspace, task, job.scripted)
    start = Start(
        type="start",
        format=FORMAT,
        id=folder.name,
        task=task and task.name,
        prompt=prompt,
        verify=task.verify_command if task else job.verify,
        workspace=workspace,
        copied_from=str(source) if source and job.copy else None,
        branch=plan_branch(job.branch, source) if source and job.branch is not None else None,
        scripted=job.scripted,
        labels=dict(job.labels),
        **setup.opening,
    )
    _create(folder, start, task)
    with held(folder):
        try:
            return Driver(read_log(folder), setup, hooks).begin()
        except SculptError as error:  # the workspace could not be prepared, so there is nothing to resume
            shutil.rmtree(folder, ignore_errors=True)
            named = str(error).replace(str(folder / TASK), str(task.folder)) if task else str(error)
            raise type(error)(named) from error


def resume_run(
    folder: Path,
    hooks: Hooks = NO_HOOKS,
    *,
    message: str | None = None,
    verify: str | None = None,
    recipe: Recipe | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Summary:
    """Continue a run. `recipe` replaces its settings, `overrides` single keys, and `verify` its check."""
    with held(folder):
        log = read_log(folder.resolve())
        if verify and (log.start["task"] or not log.start["workspace"]):
            raise SettingsError("--verify is for a prompt with a workspace. A task has its own verifier.")
        return _driver(log, hooks, recipe, overrides or {}).resume(message, verify)


def rewind_run(
    folder: Path, turn: int, hooks: Hooks = NO_HOOKS, *, note: str | None = None, force: bool = False
) -> Summary:
    """Take the context and files back to the end of a turn, also of one that was rolled back."""
    with held(folder):
        return _driver(read_log(folder.resolve()), hooks, None, {}).rewind(turn, note, force)


def _driver(log: Log, hooks: Hooks, recipe: Recipe | None, overrides: Mapping[str, Any]) -> Driver:
    written = log.opening["written"]
    recipe = (recipe or Recipe.recall(written)).with_(overrides)
    earlier = written["data"].get("workspace")
    now = recipe.data.get("workspace")
    if isinstance(earlier, dict):  # what was read-only stays so, unless the new settings say otherwise
        recipe = recipe.with_({"workspace": earlier | (dict(now) if isinstance(now, Mapping) else {})})
    task = load_task(log.folder / TASK) if log.start["task"] else None
    setup = set_up(recipe, log.folder, log.start["workspace"], task, log.start["scripted"])
    return Driver(log, setup, hooks)


def _source(job: Job, runs_dir: Path) -> Path | None:
    workspace = job.recipe.settings().workspace
    if workspace is None:
        if job.copy or job.verify or job.branch is not None:
            raise SettingsError(
                "--copy, --verify and --branch need a folder to work in. Add --workspace DIR."
            )
        return None
    source = workspace.path.resolve()
    if not source.is_dir():
        raise SettingsError(f"The workspace {source} is not a folder. Create it, or name another.")
    if source == runs_dir:
        raise SettingsError(f"{source} cannot be both the workspace and --runs-dir. Give runs their own.")
    return source


def _create(folder: Path, start: Start, task: Task | None) -> None:
    if folder.exists():
        raise SettingsError(f"{folder} exists already. Resume that run, or choose another id.")
    draft = folder.with_name(f".{folder.name}")
    try:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True, mode=0o700)
        (draft / ".gitignore").write_text("*\n")
        if task:
            (draft / TASK).mkdir()
            others = {entry for entry in task.folder.iterdir() if entry.name not in _TASK_PARTS}
            lay_over(task.folder, draft / TASK, others)
        LogWriter(Log(draft)).write(start)
        draft.rename(folder)
    except OSError as error:
        shutil.rmtree(draft, ignore_errors=True)
        raise SculptError(
            f"No run can be made in {folder.parent}: {error.strerror}. Fix that, or give another --runs-dir."
        ) from error
