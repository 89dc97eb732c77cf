"""Tools as settings name them: Python objects, MCP servers, and a provider's own."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from itertools import pairwise
from typing import Annotated, Any, Literal, get_args

from langchain_core.tools import BaseTool, StructuredTool, tool
from pydantic import BeforeValidator, PlainSerializer, PlainValidator, ValidationInfo, WithJsonSchema

from ..core.calling import usable_name
from ..core.config.imports import import_path, imported
from ..core.config.problems import suggestion
from ..core.config.values import AnySpelling, Options
from ..core.errors import SettingsError
from ..core.io import run_on_new_loop
from ..core.secrets import REDACTED, VARIABLE, is_credential, redact, without_logins
from ..core.state import Effects
from .mcp import ServerSetting, mcp_tools

_Stated = Annotated[Literal["none", "workspace", "irreversible"], AnySpelling]
# Gemini's own tools are the only ones without a `type`.
_UNTYPED = ("google_search", "google_maps", "url_context", "code_execution", "computer_use", "file_search")


class PythonTools(Options):
    """A Python tool, with what it does to the world."""

    tool: Annotated[Any, WithJsonSchema({"type": "string"})]
    """A function, a tool or a list of them, as module:name."""
    effects: _Stated | None = None


class McpTools(Options):
    """The tools of an MCP server."""

    mcp: ServerSetting
    """A command line, a URL, or a mapping."""
    only: Sequence[str] | None = None
    """The tools to take. Default: all."""
    effects: Mapping[str, _Stated] = {}
    """By tool, in place of what the server's hints say."""
    prefix: str = ""
    """Goes before each tool's name, where two servers use the same."""


@dataclass(frozen=True)
class _Imported:
    tools: Sequence[BaseTool]
    written: Any


_Native = Annotated[
    dict[str, Any],
    WithJsonSchema(
        {
            "description": "A tool that the model's provider runs, such as {type: web_search}.",
            "type": "object",
            "anyOf": [{"required": [key]} for key in ("type", *_UNTYPED)],
        }
    ),
]
_Source = _Imported | McpTools | dict[str, Any]


def _source(value: Any, info: ValidationInfo) -> _Source:
    if isinstance(value, _Imported | McpTools):
        return value
    if not isinstance(value, Mapping):
        return _python(value, None, info)
    if "mcp" in value:
        return McpTools.model_validate(value, context=info.context)
    if "tool" in value:
        written = PythonTools.model_validate(value)
        return _python(written.tool, written.effects, info)
    if value.keys() & {"type", *_UNTYPED}:
        return dict(value)
    raise ValueError(
        "expected module:name with no space in it, or a mapping with the key tool, mcp, or type for a tool "
        "of the provider's"
    )


def _python(given: Any, effects: str | None, info: ValidationInfo) -> _Imported:
    found: Any = imported(given, info) if isinstance(given, str) else given
    tools = [_tool(item, effects) for item in (found if isinstance(found, list | tuple) else [found])]
    name = given if isinstance(given, str) else ", ".join(made.name for made in tools)
    if inspect.isfunction(given):
        name = import_path(given)
    return _Imported(tools, {"tool": name, "effects": effects} if effects else name)


def _tool(found: Any, effects: str | None) -> BaseTool:
    if isinstance(found, type) and issubclass(found, BaseTool):
        raise ValueError(f"name an instance, not the class: {found.__name__}()")
    if not isinstance(found, BaseTool) and not callable(found):
        raise ValueError("expected a tool, a function, or the import path of one, such as my_tools:search")
    if not isinstance(found, BaseTool) and not inspect.getdoc(found):
        raise ValueError(f"give {import_path(found)} a docstring, from which the model learns what it does")
    made: Any = found if isinstance(found, BaseTool) else tool(found)
    if isinstance(made, StructuredTool) and made.coroutine and not made.func:
        made = made.model_copy(update={"func": _blocking(made.coroutine)})
    if effects:
        made = made.model_copy(update={"metadata": {**(made.metadata or {}), "effects": effects}})
    check_metadata(made)
    return made


def _arguments(made: BaseTool) -> dict[str, Any]:
    """The tool's arguments, by name. LangChain's `args` fails on a JSON Schema with no properties."""
    return made.args_schema.get("properties", {}) if isinstance(made.args_schema, dict) else made.args


def check_metadata(made: BaseTool) -> None:
    if type(made) is StructuredTool and "config" in _arguments(made):
        raise SettingsError(
            f"{made.name} has an argument named config, which LangChain would drop from each call. "
            "Rename it, or give an MCP server as {mcp: ...} in `tools`"
        )
    if (stated := (made.metadata or {}).get("effects", "unknown")) not in get_args(Effects):
        raise SettingsError(f"{made.name} has the effects {stated!r}. Use none, workspace or irreversible")
    if not isinstance(timeout := (made.metadata or {}).get("timeout"), int | float | None):
        raise SettingsError(
            f"{made.name} has the timeout {timeout!r}. Use a number of seconds, or False for none"
        )


def _blocking(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap an async tool's function, so that it serves `invoke` too."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return run_on_new_loop(function(*args, **kwargs))

    return call


def _as_written(source: _Source) -> Any:
    if isinstance(source, _Imported):
        return source.written
    return public_source(
        source if isinstance(source, dict) else source.model_dump(mode="json", exclude_defaults=True)
    )


def public_source(value: Any) -> Any:
    """A tool's setting without keys and passwords. A `${NAME}` is neither, so it stays."""
    if isinstance(value, Mapping):
        kept = {k: v for k, v in value.items() if not is_credential(k) or VARIABLE.search(str(v))}
        return {key: public_source(item) for key, item in kept.items()}
    if isinstance(value, list):
        pairs = pairwise(["", *value])
        return [_hidden(item) if _is_secret_flag(before) else public_source(item) for before, item in pairs]
    if not isinstance(value, str):
        return value
    value = without_logins(value)
    value = re.sub(
        r"(--[\w-]+) +([^-\s]\S*)", lambda m: f"{m[1]} {_hidden(m[2])}" if _is_secret(m[1]) else m[0], value
    )
    value = re.sub(
        r"([\w-]+)=([^&\s]+)", lambda m: f"{m[1]}={_hidden(m[2])}" if _is_secret(m[1]) else m[0], value
    )
    return redact(value)


def _is_secret_flag(item: Any) -> bool:
    """Whether the next argument is a secret, as after `--token`."""
    return isinstance(item, str) and item.startswith("-") and "=" not in item and _is_secret(item)


def _is_secret(name: str) -> bool:
    return is_credential(name.replace("-", "_"))


def _hidden(value: str) -> str:
    return value if VARIABLE.search(value) else REDACTED


ToolSetting = Annotated[
    _Source,
    PlainValidator(_source, json_schema_input_type=str | PythonTools | McpTools | _Native),
    PlainSerializer(_as_written),
]


def _as_other_agents_write_it(value: Any) -> Any:
    """Read a server of `mcpServers`. Its `type` is our `transport`, and it may be turned off."""
    if not isinstance(value, Mapping):
        return value
    server = {"transport" if key == "type" else key: item for key, item in value.items()}
    return None if server.pop("disabled", False) else server


NamedServers = Mapping[
    str,
    Annotated[
        ServerSetting | None,
        BeforeValidator(_as_other_agents_write_it, json_schema_input_type=dict[str, Any]),
    ],
]


def with_named_servers(tools: Sequence[ToolSetting], info: ValidationInfo) -> Sequence[ToolSetting]:
    """Add the servers of `mcpServers` to `tools`, so that there is one list to start and to record."""
    servers = filter(None, info.data.get("mcpServers", {}).values())
    return (*tools, *(McpTools(mcp=server) for server in servers))


def load_tools(settings: Sequence[ToolSetting]) -> list[BaseTool]:
    """The tools that the graph runs. This starts the MCP servers, which reading the settings does not."""
    tools: list[BaseTool] = []
    for source in settings:
        if not isinstance(source, dict):
            tools += source.tools if isinstance(source, _Imported) else _served(source)
    return tools


def provider_tools(settings: Sequence[ToolSetting]) -> list[dict[str, Any]]:
    """The tools that the model's provider runs."""
    return [source for source in settings if isinstance(source, dict)]


def _served(source: McpTools) -> list[BaseTool]:
    offered = {made.name: made for made in mcp_tools(source.mcp)}
    for name in [*(source.only or ()), *source.effects]:
        if name not in offered:
            raise SettingsError(
                f"tools: the MCP server {source.mcp.label} has no tool {name!r}. {suggestion(name, offered)}"
            )
    tools: list[BaseTool] = []
    for name in offered if source.only is None else source.only:
        usable = usable_name(source.prefix + name)
        tools.append(_tool(offered[name], source.effects.get(name)).model_copy(update={"name": usable}))
    return tools
