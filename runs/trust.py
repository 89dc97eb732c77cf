"""Finds the parts of a settings file that run code, without running any of them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_IMPORT_PATH = re.compile(r"[\w.]+:[\w.]+")
_IMPORTING = (
    "tools",
    "tool",
    "rules",
    "fallback_reply",
    "render",
    "trigger",
    "strategy",
    "response_format",
    "state_schema",
    "context_schema",
)


def code_in(value: Any, key: str = "") -> Iterator[str]:
    """Describe each part that runs code, as the end of a sentence that begins with "it"."""
    if key == "mcp" and isinstance(value, str | Mapping):
        command = str((value if isinstance(value, str) else value.get("command")) or "").split()
        if command and "://" not in command[0]:  # its arguments may hold a key
            yield f"starts an MCP server with `{command[0]}`"
    elif key == "mcpServers" and isinstance(value, Mapping):
        yield from code_in(list(value.values()), "mcp")
    elif key == "wrapper" and isinstance(value, str | list):
        yield f"starts the program `{value if isinstance(value, str) else ' '.join(map(str, value))}`"
    elif isinstance(value, Mapping):
        for name, item in value.items():
            yield from code_in(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from code_in(item, key)
    elif key in _IMPORTING and isinstance(value, str) and _IMPORT_PATH.fullmatch(value.strip()):
        yield f"imports the Python at {value.strip()}"
