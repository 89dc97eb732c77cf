"""Tells a reply that only looks like work from an answer. Small models write such replies by mistake."""

import ast
import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from .log import CLOSING, OPENING

_LOG = "That reply copies the log of earlier turns, so nothing was run. Call a tool, or give your answer."
_CALL = "That call was written as text, so it was not run. Call the tool itself, or give your answer."

_FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
_LOG_LINE = re.compile(
    rf"^(?:# t\d+-[0-9a-f]{{6,}}\b|{re.escape(OPENING)}|{re.escape(CLOSING)})", re.MULTILINE
)
_LOGGED_CALL = re.compile(r"^([\w.-]+) \w+=.*(\n->|\Z)", re.MULTILINE)
_WRAPPED = re.compile(
    r"```(?i:json|xml|tool\w*)?\n(.*)\n```|(?:\[TOOL_CALLS\]|<\|python_tag\|>)(.*)", re.DOTALL
)
_TAG = re.compile(r"</?([\w:.-]+)[^<>]*>")
_NAMED = re.compile(r"""<(?:[\w:]+(?:=| +name=)["']?|(?:tool_)?name>|tool_call>\s*)([\w.-]+)""")
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action", "recipient_name")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "params", "input", "tool_input", "action_input")


def imitation(reply: str, tools: Collection[str]) -> str | None:
    """What to tell the model, if its reply copies the log or is nothing but a call to one of its tools."""
    text = reply.strip()
    prose = _FENCED.sub("", text)
    logged = (call for call in _LOGGED_CALL.finditer(prose) if call[2] or call[0] == text)
    if _LOG_LINE.search(prose) or any(call[1] in tools for call in logged):
        return _LOG
    if wrapped := _WRAPPED.fullmatch(text):
        text = (wrapped[1] or wrapped[2] or "").strip()
    if text.startswith("<") and text.endswith(">"):
        names = [*_TAG.findall(text)[:1], *_NAMED.findall(text)]
        if any(name in tools for name in names):
            return _CALL
        text = _TAG.sub("\n", text).strip()
    calls = _parsed(text) or [_parsed(line) for line in text.split("\n") if line.strip()]
    return _CALL if _is_call(calls, tools) else None


def _parsed(text: str) -> Any:
    """Some small models put Python's quotes in their JSON."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text) if text.lstrip("[ ").startswith("{'") else json.loads(text)


def _is_call(value: Any, tools: Collection[str]) -> bool:
    if isinstance(value, list):
        return bool(value) and all(_is_call(item, tools) for item in value)
    if not isinstance(value, dict):
        return False
    named = any(str(value.get(key, "")).removeprefix("functions.") in tools for key in _NAME_KEYS)
    if named and any(key in value for key in _ARGUMENT_KEYS):
        return True
    return any(
        _is_call(value.get(key), tools) for key in ("function", "function_call", "tool_call", "tool_calls")
    )
