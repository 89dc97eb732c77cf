"""From settings to the parts that the steps work with."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ..context.sizes import Frame
from ..core.errors import SettingsError
from ..core.thread import Limits
from ..models import make_model
from ..nodes.harness import Harness
from ..review.advisor import advisor_tool
from ..review.reviewer import Reviewer
from ..tools import Workspace
from ..tools.answer import AnswerFormat
from ..tools.sources import load_tools, provider_tools
from .settings import AgentSettings, ContextSettings


def make_reviewer(settings: ContextSettings) -> Reviewer | None:
    outer = settings.outer
    return None if outer is None or outer == "human" else Reviewer(make_model(outer), settings.review)


def own_tools(
    settings: ContextSettings, reviewer: Reviewer | None, frame: Callable[[], Frame]
) -> list[BaseTool]:
    """Those of the context manager, and the advisor."""
    advisor = [advisor_tool(reviewer, frame)] if reviewer and settings.review.advisor else []
    return [*(settings.context_manager.tools() if settings.context_manager else []), *advisor]


def assemble(settings: AgentSettings, subagents: Sequence[BaseTool] = ()) -> Harness:
    model, reviewer = make_model(settings.inner, settings.window), make_reviewer(settings)
    manager = settings.context_manager or None
    workspace = settings.workspace and Workspace(settings.workspace, settings.sandbox)
    answer_format = None if settings.response_format is None else AnswerFormat(settings.response_format)
    tools = [
        *load_tools(settings.tools),
        *(workspace.tools if workspace else []),
        *subagents,
        *own_tools(settings, reviewer, lambda: frame),
        *([answer_format.tool] if answer_format else []),
    ]
    if twice := [name for name, count in Counter(tool.name for tool in tools).items() if count > 1]:
        raise SettingsError(f"tools: two are named {twice[0]!r}, perhaps a built-in one. Rename yours.")
    prompt = settings.system_prompt
    system = (SystemMessage(prompt) if prompt.strip() else None) if isinstance(prompt, str) else prompt
    schemas = [*map(schema_of, tools), *provider_tools(settings.tools)]
    frame = Frame(model, system, schemas, manager and manager.make_summarizer())
    return Harness(
        frame=frame,
        tools={tool.name: tool for tool in tools},
        manager=manager,
        injectors=[*settings.injectors, *(manager.injectors() if manager else [])],
        review=None if settings.outer is None else settings.review,
        reviewer=reviewer,
        workspace=workspace,
        answer_format=answer_format,
        limits=Limits(settings.max_turns, settings.max_cost_usd, settings.max_seconds),
        tool_timeout=settings.tool_timeout,
    )


def schema_of(tool: BaseTool) -> dict[str, Any]:
    """Without `"default": null`, which says nothing and is paid for in every request."""
    schema = convert_to_openai_tool(tool)
    parameters = schema.get("function", {}).get("parameters", {})
    for name, field in parameters.get("properties", {}).items():
        if isinstance(field, dict) and field.get("default", ...) is None:
            parameters["properties"][name] = {key: value for key, value in field.items() if key != "default"}
    return schema
