"""What a tool does to the world, and so how much care its calls need."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, get_args

from langchain_core.tools import BaseTool

from ..core.state import Effects

SUBAGENT_TOOLS = "subagent_tools"
"""In a sub-agent's metadata: the effects of each tool below it, by name."""
CONFINED = "confined"
"""In a tool's metadata: its effects are not stated, but the sandbox and the snapshots deal with them."""
NEEDS_PASS = "needs_pass"
"""In a tool's metadata: a function of a call's arguments. If true, the call runs only after a pass."""

Risk = Literal["needs_pass", "irreversible", "unstated", "low"]

_READING_MODULES = tuple(
    f"langchain.agents.middleware.{name}" for name in ("file_search", "todo", "tool_search")
)
_DEEPAGENTS: dict[str, Effects] = {
    **dict.fromkeys(("ls", "read_file", "glob", "grep", "compact_conversation"), "none"),
    **dict.fromkeys(("check_async_task", "list_async_tasks"), "none"),
    **dict.fromkeys(("write_file", "edit_file", "delete"), "workspace"),
}


def metadata_of(tool: BaseTool) -> Mapping[str, Any]:
    """The tool's metadata, with defaults for LangChain's and deepagents' own tools."""
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    module, own, known = getattr(function, "__module__", None) or "", tool.metadata or {}, dict[str, Any]()
    if module in _READING_MODULES:
        known = {"effects": "none"}
    elif module.startswith("deepagents.") and tool.name == "task":
        known = {CONFINED: True, "resumes": True}  # its sub-agent's calls pass the gate one by one
    elif module.startswith("deepagents.") and tool.name in _DEEPAGENTS:
        known = {"effects": _DEEPAGENTS[tool.name]}
    elif own.get("readOnlyHint") or own.get("destructiveHint"):  # as LangChain's MCP adapters keep them
        known = {"effects": "none" if own.get("readOnlyHint") else "irreversible"}
    return known | own


def effects_of(metadata: Mapping[str, Any]) -> Effects:
    """A tool's effects. An unmarked sub-agent has the worst of its tools', outside its own workspace."""
    if metadata.get("effects") in get_args(Effects):
        return metadata["effects"]
    below = set(metadata.get(SUBAGENT_TOOLS, {"": "unknown"}).values())
    if "irreversible" in below:
        return "irreversible"
    return "none" if below <= {"none"} else "unknown"


def risk_of(metadata: Mapping[str, Any], args: Mapping[str, Any]) -> Risk:
    """How much care a call needs. A sub-agent's own calls pass the gate, so it is a risk only if marked."""
    if NEEDS_PASS in metadata and metadata[NEEDS_PASS](args):
        return "needs_pass"
    if metadata.get("effects") == "irreversible":
        return "irreversible"
    covered = metadata.get(CONFINED) or SUBAGENT_TOOLS in metadata
    return "unstated" if effects_of(metadata) == "unknown" and not covered else "low"


def record_tools_below(subagent: BaseTool, tools: Iterable[BaseTool]) -> None:
    """Store in a sub-agent's metadata the effects of its tools, and of their sub-agents' tools."""
    below: dict[str, Effects] = {}
    for tool in tools:
        metadata = metadata_of(tool)
        below |= metadata.get(SUBAGENT_TOOLS, {}) | {tool.name: effects_of(metadata)}
    subagent.metadata = {**(subagent.metadata or {}), SUBAGENT_TOOLS: below}
