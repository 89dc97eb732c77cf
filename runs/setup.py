"""Builds one run's sculptor from its recipe, with what the log records about it."""

import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..core.config.documents import validate
from ..core.config.values import Options
from ..core.errors import SettingsError
from ..graph.sculptor import Sculptor, build
from ..graph.settings import Settings
from ..tasks import Task
from ..tools import WorkspaceSetting, sandbox_problem
from .entries import Opening
from .recipe import Recipe
from .scripted import scripted_settings

_PACKAGES = ("context-sculpting", "langgraph", "langchain-core", "langchain-openai", "genai-prices")


class NoSandbox(SettingsError):
    """A real model would get a shell that nothing confines."""


class _OfWorkspace(Options):
    workspace: WorkspaceSetting


@dataclass(frozen=True)
class Setup:
    settings: Settings
    graph: Sculptor
    """It has no checkpointer yet, so that a missing key leaves no file behind."""
    opening: Opening
    task: Task | None


def set_up(
    recipe: Recipe, folder: Path, workspace: str | None, task: Task | None, scripted: bool = False
) -> Setup:
    """Build a run's graph. The run sets its own database and workspace path, whatever the recipe says."""
    given = recipe.data.get("workspace")
    options = dict(validate(_OfWorkspace, {"workspace": given}, recipe.folder).workspace) if given else {}
    own: dict[str, Any] = {
        "checkpointer": None,
        "workspace": workspace and options | {"path": folder / workspace, "per_thread": False},
    }
    settings = recipe.with_(own | (scripted_settings(task, folder) if task and scripted else {})).settings()
    if settings.workspace and (problem := sandbox_problem(settings.sandbox, settings.workspace.path)):
        raise NoSandbox(problem)
    if task and not task.workspace_tools:  # its setup and its verifier still need the sandbox
        settings = settings.model_copy(update={"workspace": None})
    graph = build(settings)
    opening = Opening(
        written=recipe.written(),
        settings=settings.model_dump(mode="json", exclude={"checkpointer", "workspace"}),
        tools=list(graph.harness.frame.tools),
        versions={"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}},
    )
    return Setup(settings, graph, opening, task)
