"""`sculpt check`: validates settings, an experiment or a task before anything is paid."""

import os
from argparse import Namespace
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

from ..core.config.documents import Document
from ..core.errors import SettingsError
from ..core.files import load_keys
from ..core.secrets import storable
from ..graph.sculptor import build
from ..graph.settings import AgentSettings, Settings
from ..models import make_model
from ..models.providers import PROVIDERS
from ..runs.experiment import Budget, load_experiment
from ..runs.probe import probe
from ..runs.trust import code_in
from ..tasks import load_task
from ..tools import sandbox_problem
from ..tools.sources import McpTools
from .experiment import show_plan
from .live import dollars, model_name
from .prices import warn_of_missing_prices
from .terminal import Terminal, one_line

S = TypeVar("S", bound=AgentSettings)


def main(args: Namespace, terminal: Terminal) -> int:
    file: Path = args.file
    if file.is_dir() or file.name == "task.yaml":
        return _task(file, args.live, terminal)
    document = Document.read(file)
    for what in code_in(document.data):
        terminal.say(("This file is code: ", "bold yellow"), f"it {what}. Use it only if you trust it.")
    if document.data.keys() & {"tasks", "conditions", "repeats"}:
        return _experiment(args, terminal)
    load_keys(file.parent)
    settings = document.validate(Settings)
    _check_lines(document, settings)
    _check(settings, args.live, terminal)
    terminal.say((f"{file} is valid.", "green"))
    _describe(settings, terminal)
    works = _try_models(settings, terminal) if args.live else True
    terminal.result(storable(settings.model_dump(mode="json")))
    return 0 if works else 1


def _experiment(args: Namespace, terminal: Terminal) -> int:
    experiment = load_experiment(args.file)
    conditions = [recipe.with_({"workspace": None}).settings() for recipe in experiment.conditions.values()]
    for settings in conditions:
        _check(settings, args.live, terminal)
    terminal.say((f"{args.file} is valid.", "green"))
    show_plan(terminal, experiment, Budget(experiment, args.runs_dir), args.runs_dir)
    works = [_try_models(settings, terminal) for settings in conditions if args.live]
    understood = experiment.file.model_dump(mode="json", exclude={"tasks", "conditions"})
    each = {"tasks": list(experiment.tasks), "conditions": experiment.design["settings"]}
    terminal.result(storable(understood | each))
    return 0 if all(works) else 1


def _task(folder: Path, live: bool, terminal: Terminal) -> int:
    if live:
        raise SettingsError("--live tries models, and a task has none. Give it a settings file.")
    task = load_task(folder)
    terminal.say((f"The task {task.name} is valid.", "green"))
    chat = {f"message {number}": text for number, text in enumerate(task.messages, 1)}
    commands = {"setup": task.setup_command, "verify": task.verify_command}
    for key, text in ((chat or {"prompt": task.prompt}) | commands).items():
        terminal.row(f"{key} ", one_line(text or "none"))
    said = {"messages": list(task.messages)} if chat else {"prompt": task.prompt}
    tools = {} if task.workspace_tools else {"workspace_tools": False}
    terminal.result(storable({**said, **commands, "timeout": task.timeout, **tools}))
    return 0


def _check_lines(document: Document, settings: Settings) -> None:
    """Check the workspace and the models, and report a problem with its line in the file."""
    if settings.workspace and not (path := settings.workspace.path).is_dir():
        raise document.error(["workspace"], f"{path} is not a folder. Create it, or name another.")
    for role, model in (("inner", settings.inner), ("outer", settings.outer)):
        if model is None or model == "human":
            continue
        try:
            with _stand_in_keys():
                make_model(model)
        except SettingsError as error:
            raise document.error([role], str(error)) from None


def _check(settings: Settings, live: bool, terminal: Terminal) -> None:
    """Build the agent, to find the problems that show only when its parts are put together."""
    if problem := sandbox_problem(settings.sandbox):
        terminal.warn(problem)
    with _stand_in_keys():
        warn_of_missing_prices(settings, terminal)
        build((settings if live else _without_servers(settings)).model_copy(update={"checkpointer": None}))


def _without_servers(settings: S) -> S:
    tools = [source for source in settings.tools if not isinstance(source, McpTools)]
    subagents = {name: _without_servers(own) for name, own in settings.subagents.items()}
    return settings.model_copy(update={"tools": tools, "subagents": subagents})


def _stand_in_keys() -> AbstractContextManager[object]:
    """Set a placeholder for each missing key, since a client needs one to be made. Nothing is sent."""
    names = (known.key_variables[0] for known in PROVIDERS.values())
    return patch.dict(os.environ, {name: "unused" for name in names if not os.environ.get(name, "").strip()})


def _describe(settings: Settings, terminal: Terminal) -> None:
    shown: Mapping[str, Any] = settings.model_dump(mode="json")
    for role in ("inner", "outer"):
        terminal.row(role, model_name(shown[role]) or "none")
    if settings.outer:
        terminal.row("review", settings.review.schedule)
    limits = (f"{key} {shown[key]:g}" for key in ("max_turns", "max_cost_usd", "max_seconds") if shown[key])
    terminal.row("limits", ", ".join(limits) or "none")


def _try_models(settings: AgentSettings, terminal: Terminal) -> bool:
    attempts = probe(settings)
    for attempt in attempts:
        outcome = ("works", "green") if attempt.problem is None else (f"failed: {attempt.problem}", "red")
        terminal.say(f"{attempt.what} from {attempt.model} ({dollars(attempt.cost_usd)}): ", outcome)
    return all(attempt.problem is None for attempt in attempts)
