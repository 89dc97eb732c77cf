"""Every setting, as `create_sculptor` and a YAML file have them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from langchain_core.messages import SystemMessage
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from ..context import ContextManager
from ..context.injection import InjectorSetting
from ..context.manager import ManagerSetting
from ..core.config.imports import import_path, imported
from ..core.config.values import Dollars, Location, Options, Positive, Seconds, word
from ..core.messages import text_of
from ..models import ModelSetting
from ..review import Review
from ..review.options import ReviewSetting
from ..tools import Sandbox, WorkspaceSetting
from ..tools.sources import NamedServers, ToolSetting, with_named_servers
from ..tools.subagents import check_name
from .persistence import CheckpointerSetting, StoreSetting


def _outer(value: Any) -> Any:
    return {"human": "human", "none": None}.get(word(value), value) if isinstance(value, str) else value


def _python(value: Any, info: Any) -> Any:
    return imported(value, info) if isinstance(value, str) else value


_Schema = Annotated[
    Any,
    PlainValidator(_python, json_schema_input_type=str | dict[str, Any] | None),
    PlainSerializer(lambda value: import_path(value) if isinstance(value, type) else value),
]
_Prompt = Annotated[
    str | SystemMessage,
    WithJsonSchema({"type": "string"}),
    PlainSerializer(lambda value: value if isinstance(value, str) else text_of(value)),
]


Overridable = Literal["system_prompt", "review", "review_profile", "max_turns", "max_cost_usd", "max_seconds"]


class ContextSettings(Options):
    """What the graph and the middleware have in common."""

    outer: Annotated[Literal["human"] | ModelSetting | None, BeforeValidator(_outer)] = None
    """The model that reviews, or `human`. Default: nobody does."""
    review: ReviewSetting = Review()
    """When `outer` reviews, and what it may do."""
    context_manager: ManagerSetting = ContextManager()
    """How the context is kept small: auto, agentic, false, or strategies of your own."""
    injectors: Sequence[InjectorSetting] = ()
    """Text for the end of a request, which never enters the history."""
    lessons: Location | None = None
    """A Markdown file from `sculpt learn`, for the end of the system prompt. The reviewer does not get it."""
    window: Positive | None = None
    """The inner model's window in tokens. Default: the model's own."""
    max_turns: Positive | None = None
    max_cost_usd: Dollars | None = None
    max_seconds: Seconds | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _before_has_a_reviewer(cls, given: Any, read: Callable[[Any], Self]) -> Self:
        """Refuse a `before` list that no reviewer would check.

        `outer: none` takes the reviewer away on purpose, and its list of calls goes with it.
        """
        settings = read(given)
        if settings.outer is not None or not settings.review.before or not isinstance(given, Mapping):
            return settings
        if "before" in settings.review.model_fields_set and word(given.get("outer")) != "none":
            raise ValueError("review.before needs a reviewer. Set outer to a model or to human, or use rules")
        return settings


class AgentSettings(ContextSettings):
    inner: ModelSetting
    """The model that does the work."""
    system_prompt: _Prompt | None = None
    mcpServers: NamedServers = Field({}, exclude=True)
    """MCP servers by name, as other agents' settings have them."""
    tools: Annotated[Sequence[ToolSetting], AfterValidator(with_named_servers)] = Field(
        (), validate_default=True
    )
    """Python tools as module:name, MCP servers, and tools of the model's provider."""
    subagents: Mapping[Annotated[str, AfterValidator(check_name)], "Subagent"] = {}
    """Agents that this one can call as tools, by name."""
    workspace: WorkspaceSetting | None = None
    """A folder. It adds file and shell tools, and its files roll back with the context."""
    sandbox: Sandbox = "auto"
    """What the workspace's commands may reach."""
    response_format: _Schema = None
    """The shape of the final answer: a JSON Schema, or a class as module:name."""
    max_turns: Positive | None = 100
    """Replies of the inner model in one invocation."""
    max_cost_usd: Dollars | None = 5
    """Dollars in one invocation, for all models together."""
    max_seconds: Seconds | None = None
    """The time that one invocation may take, less its pauses."""
    tool_timeout: Seconds | None = 600
    """How long to wait for a tool that sets no limit of its own."""


class Subagent(AgentSettings):
    """An agent that another calls as a tool. Its model, window and sandbox default to the caller's."""

    inner: ModelSetting | None = None  # pyright: ignore[reportIncompatibleVariableOverride]
    description: str = "Hand a task to an agent with a context of its own, and get its answer."
    """What the calling model reads."""
    recursive: bool = False
    """It can call itself."""
    max_depth: Positive = 3
    """How many sub-agents may be above and including this one."""


class Settings(AgentSettings):
    """The settings of a sculptor."""

    checkpointer: CheckpointerSetting = None
    """A SQLite file or a postgresql:// URL. Rollback needs one."""
    store: SkipJsonSchema[StoreSetting] = Field(None, exclude=True)
    state_schema: _Schema = None
    """A TypedDict of further state keys, as module:name."""
    context_schema: _Schema = None
    """The type of the run's context, as module:name."""
    name: str = "sculptor"
    """The graph's name. One of your own is on its replies too."""
    configurable: bool | Sequence[Overridable] | None = Field(None, exclude=True)
    """What a server's client may override for a run: a list, or true for all that is safe."""
