"""Undocumented LangGraph names that a hand-written graph and a server need. See also internals.py."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig


def read_state(config: RunnableConfig, keys: Sequence[str], with_own_writes: bool = False) -> dict[str, Any]:
    """Those of the keys that have a value, whatever the running step was given as its input."""
    return config.get("configurable", {})["__pregel_read"](list(keys), with_own_writes)


def tool_node_options(node: Any) -> dict[str, Any]:
    """The keywords that a `ToolNode` was made with."""
    kept = ("handle_tool_errors", "messages_key", "wrap_tool_call", "awrap_tool_call")
    return {"name": node.name, "tags": node.tags} | {key: getattr(node, f"_{key}") for key in kept}


def letting_through(schema: Mapping[str, Any], keys: Container[str]) -> dict[str, Any]:
    """The same JSON. LangGraph's server keeps a key of a run's context only if it is `in` the properties."""

    class Properties(dict[str, Any]):
        def __contains__(self, key: object) -> bool:
            return str(key) in keys or super().__contains__(key)

    return {**schema, "properties": Properties(schema.get("properties", {}))}
