"""From settings to the parts that the steps work with."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ..context.editing.sizes import Frame
from ..core.config.problems import suggestion
from ..core.errors import SettingsError
from ..core.lessons import read_lessons, with_lessons
from ..core.thread import Limits
from ..models import Model, make_model
from ..models.providers import profile_window
from ..nodes.gate import check_names
from ..nodes.harness import Harness
from ..nodes.host import Host
from ..review.advisor import advisor_tool
from ..review.reviewer import Reviewer
from ..tools import Workspace
from ..tools.answer import AnswerFormat
from ..tools.sources import load_tools, provider_tools
from .hosts import OwnGraph
from .prompt import default_prompt
from .settings import AgentSettings, ContextSettings


class Builder:
    """Makes once what every harness of these settings shares. The middleware needs one for each request."""

    def __init__(self, settings: ContextSettings, host: Host, frame: Callable[[], Frame]) -> None:
        outer, manager = settings.outer, settings.context_manager or None
        reviewer = None if outer is None or outer == "human" else Reviewer(make_model(outer), settings.review)
        advisor = [advisor_tool(reviewer, frame)] if reviewer and settings.review.advisor else []
        self.tools = [*(manager.tools() if manager else []), *advisor]
        self._lessons = read_lessons(settings.lessons)
        self.bare = Harness(
            # After a restart, a host runs calls before any request is seen. They do not use the model.
            frame=Frame(cast(Model, None), summarizer=manager and manager.make_summarizer()),
            manager=manager,
            injectors=[*settings.injectors, *(manager.injectors() if manager else [])],
            review=None if outer is None else settings.review,
            reviewer=reviewer,
            rules=settings.review.rules,
            fallback_reply=settings.review.fallback_reply,
            limits=Limits(settings.max_turns, settings.max_cost_usd, settings.max_seconds),
            host=host,
        )

    def harness(self, model: Model, system: SystemMessage | None, tools: Sequence[Any]) -> Harness:
        """Make a harness. `tools` may hold the schemas of a provider's own."""
        schemas = [schema_of(tool) if isinstance(tool, BaseTool) else tool for tool in tools]
        own = {tool.name: tool for tool in tools if isinstance(tool, BaseTool)}
        kept = {name for name, tool in own.items() if (tool.metadata or {}).get("context") == "keep"}
        kept.update(self.bare.manager.keep_tools if self.bare.manager else ())
        system = with_lessons(system, self._lessons)
        frame = Frame(model, system, schemas, self.bare.frame.summarizer, frozenset(kept), self._lessons)
        return replace(self.bare, frame=frame, tools=own)


def assemble(settings: AgentSettings, subagents: Sequence[BaseTool] = ()) -> Harness:
    model, builder = (
        make_model(settings.inner, settings.window),
        Builder(settings, OwnGraph(), lambda: harness.frame),
    )
    workspace = settings.workspace and Workspace(settings.workspace, settings.sandbox)
    answer_format = None if settings.response_format is None else AnswerFormat(settings.response_format)
    tools = [
        *load_tools(settings.tools),
        *(workspace.tools if workspace else []),
        *subagents,
        *builder.tools,
        *([answer_format.tool] if answer_format else []),
    ]
    if twice := [name for name, count in Counter(tool.name for tool in tools).items() if count > 1]:
        raise SettingsError(f"tools: two are named {twice[0]!r}, perhaps a built-in one. Rename yours.")
    prompt = settings.system_prompt
    if prompt is None and workspace:
        prompt = default_prompt(workspace, settings.window or profile_window(model.chat))
    system = (SystemMessage(prompt) if prompt.strip() else None) if isinstance(prompt, str) else prompt
    harness = builder.harness(model, system, [*tools, *provider_tools(settings.tools)])
    check_names(harness)
    if unknown := sorted(harness.frame.kept_tools - harness.tools.keys()):
        hint = suggestion(unknown[0], list(harness.tools))
        raise SettingsError(f"context_manager.keep_tools: there is no tool {unknown[0]!r}. {hint}")
    return replace(
        harness,
        workspace=workspace,
        reads_instructions=settings.system_prompt is None,
        answer_format=answer_format,
        structured=bool(answer_format),
        tool_timeout=settings.tool_timeout,
    )


def schema_of(tool: BaseTool) -> dict[str, Any]:
    """A tool's schema without `"default": null`, which says nothing and is paid for in every request."""
    schema = convert_to_openai_tool(tool)
    parameters = schema.get("function", {}).get("parameters", {})
    for name, field in parameters.get("properties", {}).items():
        if isinstance(field, dict) and field.get("default", ...) is None:
            parameters["properties"][name] = {key: value for key, value in field.items() if key != "default"}
    return schema
