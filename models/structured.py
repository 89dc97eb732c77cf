"""The ways to ask a model for JSON, best first, and how to find the JSON in its reply."""

import inspect
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_function
from pydantic import BaseModel
from pydantic_core import to_json

from ..core.messages import text_of
from .providers import dialect_of

_OBJECT = re.compile(r'\{\s*"')


@dataclass
class JsonForm:
    """How one model is asked for one schema, as far as that has been learned."""

    function: dict[str, Any]
    ways: list[Runnable[Any, Any]]
    """Native structured output, a tool call, plain text: those that the model may have."""
    spelled_out: bool = False
    """The model has answered in prose, so its server probably ignores the schema."""

    def with_schema(self, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """The messages with the schema in the system prompt, where the cache keeps it."""
        schema = json.dumps(self.function["parameters"], ensure_ascii=False)
        rule = f"Answer with one JSON object that fits this JSON Schema:\n{schema}"
        if messages and isinstance(messages[0], SystemMessage):
            return [SystemMessage(f"{text_of(messages[0])}\n\n{rule}"), *messages[1:]]
        return [SystemMessage(rule), *messages]


def json_form(chat: BaseChatModel, schema: type[BaseModel]) -> JsonForm:
    function = convert_to_openai_function(schema)
    ways: list[Runnable[Any, Any]] = []
    with suppress(NotImplementedError):
        ways.append(_native(chat, schema))
    with suppress(NotImplementedError):
        ways.append(_by_tool(chat, function))
    return JsonForm(function, [*ways, chat])


def _native(chat: BaseChatModel, schema: type[BaseModel]) -> Runnable[Any, Any]:
    """The model, set to use the provider's structured output.

    A known client is bound by hand, since its own parser would raise on a reply that is paid for.
    """
    dialect = dialect_of(chat)
    if dialect and (chat.profile or {}).get("structured_output") is False:
        raise NotImplementedError
    if dialect in ("openai", "anthropic", "openrouter"):
        strict = convert_to_openai_function(schema, strict=True)
        form = {"name": strict["name"], "strict": True, "schema": _without_defaults(strict["parameters"])}
        return chat.bind(response_format={"type": "json_schema", "json_schema": form})
    if dialect == "google_genai":
        return chat.bind(
            response_mime_type="application/json", response_json_schema=schema.model_json_schema()
        )
    if type(chat).with_structured_output is BaseChatModel.with_structured_output:
        raise NotImplementedError
    if _accepts(chat.with_structured_output, "include_raw"):
        return chat.with_structured_output(schema, include_raw=True)
    return chat.with_structured_output(schema)


def _by_tool(chat: BaseChatModel, function: dict[str, Any]) -> Runnable[Any, Any]:
    tools = [{"type": "function", "function": function}]
    if _accepts(chat.bind_tools, "tool_choice"):
        with suppress(ValueError):  # Bedrock's client knows that newer Claude models cannot be made to call
            return chat.bind_tools(tools, tool_choice="any")
    return chat.bind_tools(tools)


def _accepts(method: Any, name: str) -> bool:
    return any(
        p.name == name or p.kind is p.VAR_KEYWORD for p in inspect.signature(method).parameters.values()
    )


def _without_defaults(schema: Any) -> Any:
    """The schema without its default values, which strict mode refuses."""
    if isinstance(schema, list):
        return [_without_defaults(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: _without_defaults(value) for key, value in schema.items() if key != "default"}
    if "properties" in schema:  # a field may be named `default`
        kept["properties"] = {name: _without_defaults(field) for name, field in schema["properties"].items()}
    return kept


def as_reply(result: Any) -> AIMessage:
    """Make a reply of a model's result, which may be what `with_structured_output` parsed."""
    if isinstance(result, AIMessage):
        return result
    if isinstance(result, dict) and "raw" in result and "parsed" in result:
        raw, parsed = as_reply(result["raw"]), result["parsed"]
        if parsed is None:
            return raw
        return raw.model_copy(update={"content": to_json(parsed).decode(), "tool_calls": []})
    if isinstance(result, BaseMessage):
        return AIMessage(result.content)
    if result is None or isinstance(result, str):
        return AIMessage(result or "")
    return AIMessage(to_json(result).decode())


def json_in(reply: AIMessage) -> str:
    """The arguments of its calls, else the one object that ends its text, else that text.

    Words after it may take it back, and so may another object, even a broken one. Those are never dropped.
    """
    calls = [json.dumps(call["args"], ensure_ascii=False) for call in reply.tool_calls]
    if calls := [*calls, *(call["args"] or "" for call in reply.invalid_tool_calls)]:
        return "\n".join(dict.fromkeys(calls))
    text = re.sub(r"\A\s*<think>.*?</think>", "", reply.text, flags=re.DOTALL).strip()
    match objects_in(text):
        case [(_, start, end)] if not text[end:].strip("` \r\n") and not _OBJECT.search(text[:start]):
            return text[start:end]
        case _:
            return text


def objects_in(text: str) -> list[tuple[dict[str, Any], int, int]]:
    """Each JSON object that is not inside another, with where it starts and ends."""
    found: list[tuple[dict[str, Any], int, int]] = []
    for brace in _OBJECT.finditer(text):
        if not found or brace.start() >= found[-1][2]:
            with suppress(ValueError, RecursionError):
                value, end = json.JSONDecoder().raw_decode(text, brace.start())
                found.append((value, brace.start(), end))
    return found
