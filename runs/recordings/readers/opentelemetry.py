"""Spans by OpenTelemetry's GenAI conventions: OTLP's JSON, or what Python's console exporter prints."""

import json
from collections.abc import Iterator
from typing import Any

from ....core.errors import SettingsError
from ..formats import Json, shallow
from .chains import Request
from .messages import messages_in
from .spans import Span, runs_in, start_key
from .transcript import Items, Transcript, at

_INPUT = "gen_ai.input.messages"


def fits(item: Any) -> bool:
    match item:
        case {"resourceSpans": list()} | {"attributes": _, "context": {"span_id": _}}:
            return True
        case {"attributes": _, "spanId": _} | {"attributes": _, "span_id": _}:
            return True
        case _:
            return False


def read(items: Items) -> list[Transcript]:
    found: list[tuple[str, bool, Span]] = []
    for place, item in items:
        with at(place):
            found += map(_read_span, _spans_in(item))
    found.sort(key=lambda entry: entry[0])
    # An agent's span repeats what its model's spans hold.
    has_calls = any(span.request and not of_agent for _, of_agent, span in found)
    spans = [span._replace(request=None) if of_agent and has_calls else span for _, of_agent, span in found]
    if not any(span.request for span in spans):
        raise SettingsError(
            f"no span has {_INPUT}. Turn on the capture of message content in your instrumentation, "
            "with version 1.37 or later of the GenAI conventions."
        )
    return runs_in(spans)


def _spans_in(item: Json) -> list[Json]:
    if "resourceSpans" not in item:
        return [item]
    scopes = (scope for resource in item["resourceSpans"] for scope in resource.get("scopeSpans", ()))
    return [span for scope in scopes for span in scope.get("spans", ())]


def _read_span(span: Json) -> tuple[str, bool, Span]:
    """With when it began, and whether it is a whole agent's."""

    def first(*keys: str) -> str:
        fields = span | (span.get("context") or {})
        return str(next(filter(None, map(fields.get, keys)), ""))

    attributes: Json = {}
    for holder in [*(span.get("events") or ()), span]:
        attributes |= _mapping(holder.get("attributes") or {})
    operation = str(attributes.get("gen_ai.operation.name"))
    name = attributes.get("gen_ai.conversation.id") or first("traceId", "trace_id")
    request = _request(attributes, name) if attributes.get(_INPUT) else None
    ids = first("spanId", "span_id"), first("parentSpanId", "parent_id", "parent_span_id")
    began = start_key(first("startTimeUnixNano", "start_time"))
    return began, operation.startswith("invoke_"), Span(*ids, operation == "execute_tool", request)


def _request(attributes: Json, name: object) -> Request:
    def listed(key: str) -> list[Any]:
        """An attribute is JSON text where the language has no structured ones."""
        value = attributes.get(key) or []
        if isinstance(value, str) and value.lstrip().startswith("["):
            return shallow(json.loads(value))
        return [{"type": "text", "content": value}] if isinstance(value, str) else value

    system = [{"role": "system", "parts": listed("gen_ai.system_instructions")}]
    sent = messages_in(fields for message in [*system, *listed(_INPUT)] for fields in _plain(message))
    reply = messages_in(fields for message in listed("gen_ai.output.messages") for fields in _plain(message))
    model = attributes.get("gen_ai.request.model")
    return Request(Transcript(name, model, listed("gen_ai.tool.definitions"), sent), reply)


def _plain(message: Json) -> Iterator[Json]:
    if "parts" not in message:  # some instrumentations pass on the provider's own form
        yield message
        return
    content, calls = list[Any](), list[Json]()
    for part in message["parts"]:
        match part["type"]:
            case "tool_call_response":
                result = part.get("response", part.get("result"))
                yield {"role": "tool", "tool_call_id": part.get("id"), "content": result}
            case "tool_call":
                calls.append(part)
            case "text":
                content.append(part.get("content", ""))
            case "blob" | "file" | "uri":
                content.append(part | {"type": "image"})
            case _:
                pass
    if content or calls:
        yield {"role": message["role"], "content": content, "tool_calls": calls}


def _mapping(attributes: Any) -> Json:
    """OTLP has a list of pairs, and wraps each value in the name of its type."""
    if isinstance(attributes, dict):
        return attributes
    return {pair["key"]: _value(pair.get("value") or {}) for pair in attributes}


def _value(wrapped: Json) -> Any:
    if "arrayValue" in wrapped:
        return list(map(_value, wrapped["arrayValue"].get("values", ())))
    if "kvlistValue" in wrapped:
        return _mapping(wrapped["kvlistValue"].get("values", ()))
    return next(iter(wrapped.values()), None)
