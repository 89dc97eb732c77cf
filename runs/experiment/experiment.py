"""An experiment's file, and the runs that it calls for."""

import glob
import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ...core.config.documents import Document
from ...core.config.values import Positive
from ...core.errors import SettingsError
from ...core.files import load_keys
from ...core.secrets import storable
from ...core.thread import fingerprint
from ...graph.settings import Settings
from ...tasks import Task, load_task, shipped_tasks
from ...tasks.copies import entries
from ..log import is_run
from ..recipe import Recipe
from .conditions import BASELINE, Conditions, changes_for
from .trials import Design, Slot, decisive

_MAX_RUNS = 100_000
_DIGEST = 8


class ExperimentFile(Settings):
    """Settings with three more keys. `max_cost_usd` caps the whole experiment."""

    tasks: Annotated[
        list[Annotated[str, Field(min_length=1)]],
        Field(min_length=1),
        BeforeValidator(lambda v: [v] if isinstance(v, str) else v, json_schema_input_type=str | list[str]),
    ]
    """Shipped tasks, folders and globs."""
    conditions: Conditions = Field(default_factory=lambda: {BASELINE: {}, "outer_harness": {}})
    """Built-in names, and names with settings to override. `max_cost_usd` here caps each run."""
    repeats: Positive = 1


_OWN_KEYS = ExperimentFile.model_fields.keys() - Settings.model_fields.keys()


@dataclass(frozen=True)
class Experiment:
    name: str
    file: ExperimentFile
    tasks: Mapping[str, Task]
    conditions: Mapping[str, Recipe]

    @cached_property
    def design(self) -> Design:
        """The planned runs. Each id ends in a hash of all that decides the run, so a change gives new ids."""
        settings = {name: _recorded(recipe) for name, recipe in self.conditions.items()}
        code = {name: _own_code(settings[name], recipe.folder) for name, recipe in self.conditions.items()}
        digests = {name: _digest(task) for name, task in self.tasks.items()}

        def slot(task: str, condition: str, repeat: int) -> Slot:
            chosen = decisive(settings[condition])
            made_of = [self.name, task, digests[task], condition, chosen, *code[condition]]
            parts = [_slug(self.name), _slug(task), _slug(condition), str(repeat)]
            id = "-".join([*filter(None, parts), fingerprint(json.dumps(made_of, sort_keys=True), _DIGEST)])
            return Slot(id=id, task=task, condition=condition, repeat=repeat)

        # In this order, an experiment that ends early has run all conditions on the same tasks.
        repeats = range(1, self.file.repeats + 1)
        slots = [slot(t, c, repeat) for repeat in repeats for t in self.tasks for c in self.conditions]
        return Design(name=self.name, max_cost_usd=self.file.max_cost_usd, settings=settings, runs=slots)

    def outdated(self, runs_dir: Path) -> list[Path]:
        """Runs of the same names that were made from other settings or other files."""
        ids = {slot["id"] for slot in self.design["runs"]}
        stems = {id[:-_DIGEST] for id in ids}
        return [run for run in runs_dir.glob("*") if run.name[:-_DIGEST] in stems and run.name not in ids]


def load_experiment(path: Path, overrides: Mapping[str, Any] | None = None) -> Experiment:
    """Read an experiment's file. `overrides` replace keys of the file, and of each condition."""
    load_keys(path.parent)
    document, overrides = Document.read(path), dict(overrides or {})
    file, base = document.resolve(ExperimentFile, overrides)
    tasks = _tasks(file.tasks, document)
    for_each_run = {key: value for key, value in overrides.items() if key != "max_cost_usd"}
    conditions: dict[str, Recipe] = {}
    for name, own in file.conditions.items():
        try:
            if misplaced := sorted(_OWN_KEYS & own.keys()):
                raise ValueError(f"{misplaced[0]} is the same for all conditions. Move it to the top level.")
            changes = {"max_cost_usd": None, **changes_for(name, own, base), **for_each_run}
            settings, data = document.resolve(ExperimentFile, changes)
            if settings.outer == "human" or (settings.outer and settings.review.approve):
                raise ValueError("nobody is asked during an experiment. Leave out `human` and `approve`.")
        except ValueError as error:
            raise document.error(_place_of(name, document), str(error)) from None
        data = {key: value for key, value in data.items() if key not in _OWN_KEYS}
        conditions[name] = Recipe(data, path.absolute(), path.absolute().parent)
    if (count := len(tasks) * len(conditions) * file.repeats) > _MAX_RUNS:
        raise document.error(["repeats"], f"that makes {count:,} runs, and the most is {_MAX_RUNS:,}.")
    return Experiment(path.stem, file, tasks, conditions)


def _place_of(name: str, document: Document) -> list[str | int]:
    written: Any = document.data.get("conditions")
    items: list[Any] = written if isinstance(written, list) else []
    for at, item in enumerate(items):
        if item == name or (isinstance(item, dict) and name in item):
            return ["conditions", at, name]
    return ["conditions", name]


def _tasks(patterns: Sequence[str], document: Document) -> dict[str, Task]:
    home, found = document.path.parent, dict[Path, Task]()
    for at, pattern in enumerate(patterns):
        try:
            for task in map(load_task, _matches(os.path.expanduser(pattern.strip()), home)):
                found.setdefault(task.folder, task)
        except SettingsError as error:
            raise document.error(["tasks", at], str(error)) from None
    names = [task.name for task in found.values()]
    return {
        task.name if names.count(task.name) == 1 else os.path.relpath(folder, home): task
        for folder, task in found.items()
    }


def _matches(pattern: str, home: Path) -> Sequence[str | Path]:
    if pattern in shipped_tasks():
        return [pattern]
    if (home / pattern).exists() or not re.search(r"[*?[]", pattern):
        return [home / pattern]
    paths = [home / path for path in sorted(glob.glob(pattern, root_dir=home, recursive=True))]
    folders = [path.parent if path.name == "task.yaml" else path for path in paths]
    # Each run keeps a copy of its task.
    own = [folder for folder in folders if (folder / "task.yaml").is_file() and not is_run(folder.parent)]
    if matched := own or [name for name in shipped_tasks() if Path(name).match(pattern)]:
        return matched
    raise SettingsError(f"{pattern!r} matches no folder with a task.yaml, from {home.absolute()}.")


def _recorded(recipe: Recipe) -> dict[str, Any]:
    return storable(recipe.settings().model_dump(mode="json", exclude={"checkpointer", "workspace"}))


def _own_code(settings: Mapping[str, Any], folder: Path) -> list[str]:
    """Hash each module beside the experiment that the settings name, as in `my_tools:refund`."""
    modules = sorted(set(re.findall(r'"(\w[\w.]*):[\w.]+"', json.dumps(settings))))
    files = (folder / f"{name.replace('.', '/')}{end}" for name in modules for end in (".py", "/__init__.py"))
    return [hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file()]


def _digest(task: Task) -> str:
    digest = hashlib.sha256(
        repr([task.prompt, task.verify_command, task.setup_command, task.timeout]).encode()
    )
    if task.messages or not task.workspace_tools:  # only then, so that stored runs keep their ids
        digest.update(repr([task.messages, task.workspace_tools]).encode())
    for part in (task.folder / "workspace", task.folder / "verify"):
        for path in filter(Path.is_file, entries(part) if part.is_dir() else ()):
            with path.open("rb") as file:
                digest.update(os.fsencode(path.relative_to(task.folder)))
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _slug(name: str) -> str:
    return "-".join(re.findall(r"[a-z0-9_]+", name.lower()))[:40]
