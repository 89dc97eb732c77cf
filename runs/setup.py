"""From a recipe to the sculptor of one run, and what the log says of it."""

import platform
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..core.errors import SettingsError
from ..graph.assembly import schema_of
from ..graph.sculptor import Sculptor
from ..graph.settings import Settings
from ..tasks import Task
from ..tools import sandbox_problem
from .entries import Entry, Opening
from .folder import CHECKPOINTS
from .recipe import Recipe
from .scripted import scripted_settings

_PACKAGES = ("context-sculpting", "langgraph", "langchain-core", "langchain-openai", "genai-prices")


class NoSandbox(SettingsError):
    """A real model would get a shell that nothing confines."""


def settings_for(
    recipe: Recipe,
    folder: Path,
    workspace: str | None,
    script: Task | None,
    entries: Callable[[], list[Entry]] = list,
) -> Settings:
    """The run decides where the thread and the files are kept, whatever the recipe says."""
    own: dict[str, Any] = {
        "checkpointer": folder / CHECKPOINTS,
        "workspace": workspace and {"path": folder / workspace, "per_thread": False},
    }
    if script:
        own |= scripted_settings(script, entries)
    settings = recipe.with_(own).settings()
    if settings.workspace and (problem := sandbox_problem(settings.sandbox, settings.workspace.path)):
        raise NoSandbox(problem)
    return settings


def opening(recipe: Recipe, settings: Settings, graph: Sculptor) -> Opening:
    node: Any = graph.builder.nodes["tools"].runnable
    return Opening(
        written=recipe.written(),
        settings=settings.model_dump(mode="json", exclude={"checkpointer", "workspace"}),
        tools=[schema_of(tool) for tool in node.tools_by_name.values()],
        versions={"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}},
    )
