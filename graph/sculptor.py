"""Makes a sculptor: from keywords, from a file, or as another's tool."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.store.base import BaseStore

from ..context import ContextInjector, ContextManager
from ..core.config.documents import Document, validate
from ..core.config.values import Location, Options
from ..core.errors import SettingsError
from ..core.files import load_keys
from ..core.internals import letting_through
from ..models.options import WithFallbacks
from ..review import Review
from ..tools.effects import record_tools_below
from ..tools.subagents import subagent_tool
from ..tools.workspace import WorkspaceSetting
from .assembly import assemble
from .overrides import SETTING_NAMES, Overrides
from .persistence import CheckpointerSetting, persistence
from .settings import AgentSettings, Overridable, Settings, Subagent
from .subgraph import Embeddable
from .wiring import wire

Sculptor = CompiledStateGraph[Any, Any, Any, Any]
AnyModel = str | BaseChatModel | WithFallbacks | Mapping[str, Any]

_STEPS = 10**9  # the limits end a run, not LangGraph's count of steps


def create_sculptor(
    inner: AnyModel,
    outer: AnyModel | None = None,
    *,
    tools: Sequence[BaseTool | Callable[..., Any] | str | Mapping[str, Any]] | None = None,
    system_prompt: str | SystemMessage | None = None,
    review: Literal["adaptive", "every_turn", "chat"] | Review | Mapping[str, Any] = "adaptive",
    context_manager: Literal["auto", "agentic", False] | ContextManager | Mapping[str, Any] = "auto",
    injectors: Sequence[ContextInjector] | None = None,
    lessons: str | PathLike[str] | None = None,
    subagents: Mapping[str, Mapping[str, Any]] | None = None,
    workspace: str | PathLike[str] | Mapping[str, Any] | None = None,
    sandbox: Literal["auto", "none"] | Mapping[str, Any] = "auto",
    window: int | str | None = None,
    response_format: type | dict[str, Any] | None = None,
    max_turns: int | None = 100,
    max_cost_usd: float | None = 5,
    max_seconds: float | None = None,
    tool_timeout: float | None = 600,
    checkpointer: BaseCheckpointSaver[Any] | bool | str | PathLike[str] | None = None,
    store: BaseStore | None = None,
    state_schema: type | None = None,
    context_schema: type | None = None,
    name: str = "sculptor",
    configurable: bool | Sequence[Overridable] | None = None,
) -> Sculptor:
    """An agent whose context stays small, reviewed by `outer` if that is given.

    A model is a name such as "openai:gpt-5.4-mini", a chat model, or a mapping with `model` and options.
    The limits are for one invocation. Raises `SettingsError` for a setting that cannot be used.
    """
    given = locals() | {"tools": tools or (), "injectors": injectors or (), "subagents": subagents or {}}
    return build(validate(Settings, given))


def load_sculptor(path: str | PathLike[str], **overrides: Any) -> Sculptor:
    """The sculptor that a YAML file describes. Keywords override it. Keys may be in a `.env` beside it."""
    return build(load_settings(Path(path), overrides))


class _Places(Options):
    """The settings that are paths.

    Given in code, they are relative to the current folder and not to the file.
    """

    workspace: WorkspaceSetting | None = None
    checkpointer: CheckpointerSetting = None
    lessons: Location | None = None


def load_settings(path: Path, overrides: Mapping[str, Any] | None = None) -> Settings:
    load_keys(path.parent)
    nothing: dict[str, Any] = {"tools": (), "injectors": (), "subagents": {}}
    overrides = {
        key: nothing.get(key) if value is None else value for key, value in (overrides or {}).items()
    }
    if overrides.get("outer", ...) is None:
        overrides["outer"] = "none"  # the reviewer is taken away on purpose
    places = {key: overrides[key] for key in _Places.model_fields if key in overrides}
    found = validate(_Places, places)
    return Document.read(path).validate(Settings, overrides | {key: getattr(found, key) for key in places})


def build(settings: Settings) -> Embeddable:
    checkpointer, store = persistence(settings.checkpointer, settings.store)
    harness = assemble(settings, _subagents(settings))
    if settings.name != Settings.model_fields["name"].default:
        harness = replace(harness, name=settings.name)
    overrides = None if settings.configurable is None else Overrides(settings, harness)
    context = overrides.schema if overrides else settings.context_schema
    graph = wire(harness, settings.state_schema, context, overrides)
    compiled = graph.compile(checkpointer, store=store, name=settings.name)
    kind = _Configurable if settings.configurable else Embeddable
    return kind.of(compiled, harness).with_config({"recursion_limit": _STEPS})


class _Configurable(Embeddable):
    def get_context_jsonschema(self) -> dict[str, Any] | None:
        """The context's schema, which lets the settings' names through.

        A server drops unlisted keys in silence. Settings' names must get through, for the warning.
        """
        return letting_through(super().get_context_jsonschema() or {}, SETTING_NAMES)


def as_tool(graph: Sculptor, name: str, description: str, *, max_depth: int = 3) -> BaseTool:
    """A sculptor as another agent's tool. Each call starts it with an empty context, and gives its answer."""
    if not isinstance(graph, Embeddable):
        raise SettingsError("as_tool takes a graph that create_sculptor or load_sculptor made.")
    # It is saved with its caller, under a name of the call's own, so that no call sees another's context.
    apart = graph.copy({"checkpointer": None, "store": None})
    tool = subagent_tool(lambda: apart, name, description, max_depth)
    record_tools_below(tool, graph.harness.tools.values())
    return tool


def _subagents(settings: AgentSettings) -> list[BaseTool]:
    return [_subagent(name, own, settings) for name, own in settings.subagents.items()]


def _subagent(name: str, own: Subagent, parent: AgentSettings) -> BaseTool:
    inherited = {"inner": parent.inner, "window": own.window or parent.window} if own.inner is None else {}
    sandbox = own.sandbox if "sandbox" in own.model_fields_set else parent.sandbox
    settings = own.model_copy(update=inherited | {"sandbox": sandbox})
    tool = subagent_tool(lambda: graph, name, own.description, own.max_depth)
    harness = assemble(settings, [*_subagents(settings), *([tool] if own.recursive else [])])
    record_tools_below(tool, harness.tools.values())
    graph = wire(harness).compile(name=name).with_config({"recursion_limit": _STEPS})
    return tool
