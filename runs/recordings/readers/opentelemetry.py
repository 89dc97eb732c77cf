"""Spans by OpenTelemetry's GenAI conventions: from OTLP, Tempo, Jaeger or Python's console exporter."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ....core.errors import SettingsError
from ..formats import Json, note_usage, shallow
from .chains import Request
from .messages import messages_in
from .spans import Span, runs_in, start_key
from .transcript import Items, Transcript, at

_INPUT = "gen_ai.input.messages"
_HOLDERS = (
    "data",
    "result",
    "trace",
    "batches",
    "resourceSpans",
    "scopeSpans",
    "instrumentationLibrarySpans",
    "spans",
)


def fits(item: Any) -> bool:
    spans = _spans_in(item)
    return any(
        span.keys() & {"attributes", "tags"} and _field(span, "spanId", "spanID", "span_id") for span in spans
    )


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
            f"no span has {_INPUT}. Turn on the capture of message content in your instrumentation."
        )
    return runs_in(spans)


def _spans_in(item: Any) -> list[Json]:
    if isinstance(item, list):
        return [span for part in item for span in _spans_in(part)]
    if not isinstance(item, dict):
        return []
    return next((_spans_in(item[key]) for key in _HOLDERS if key in item), [item])


def _field(span: Json, *keys: str) -> str:
    fields = span | span["context"] if isinstance(span.get("context"), dict) else span
    return str(next(filter(None, map(fields.get, keys)), ""))


def _read_span(span: Json) -> tuple[str, bool, Span]:
    """Return a span's start time, whether it covers a whole agent, and the span."""
    attributes: Json = {}
    for holder in [*(span.get("events") or span.get("logs") or ()), span]:
        attributes |= _mapping(holder.get("attributes") or holder.get("tags") or holder.get("fields") or {})
    operation = str(attributes.get("gen_ai.operation.name") or attributes.get("traceloop.span.kind"))
    name = attributes.get("gen_ai.conversation.id") or _field(span, "traceId", "traceID", "trace_id")
    parents = (reference["spanID"] for reference in span.get("references") or ())
    parent = _field(span, "parentSpanId", "parent_id", "parent_span_id") or str(next(parents, ""))
    own, aside = _field(span, "spanId", "spanID", "span_id"), operation in ("execute_tool", "tool")
    began = start_key(_field(span, "startTimeUnixNano", "start_time", "startTime"))
    return began, operation.startswith("invoke_"), Span(own, parent, aside, _request(attributes, name))


def _request(attributes: Json, name: object) -> Request | None:
    def listed(key: str) -> list[Any]:
        """Read an attribute as a list. It is JSON text where the language has no structured attributes."""
        value = attributes.get(key) or []
        if isinstance(value, str) and value.lstrip().startswith("["):
            return shallow(json.loads(value))
        return [{"type": "text", "content": value}] if isinstance(value, str) else value

    if not (asked := listed(_INPUT) or _numbered(attributes, "gen_ai.prompt")):
        return None
    completions = (c for c in _numbered(attributes, "gen_ai.completion") if c.get("role") != "thinking")
    answered = listed("gen_ai.output.messages") or [c | {"role": "assistant"} for c in completions]
    system = [{"role": "system", "parts": listed("gen_ai.system_instructions")}]
    sent = messages_in(fields for message in [*system, *asked] for fields in _plain(message))
    reply = messages_in(fields for message in answered for fields in _plain(message))
    size = _field(attributes, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
    note_usage(reply, {"input_tokens": int(float(size or 0))})
    tools = listed("gen_ai.tool.definitions") or _numbered(attributes, "llm.request.functions")
    return Request(Transcript(name, attributes.get("gen_ai.request.model"), tools, sent), reply)


def _numbered(attributes: Json, prefix: str) -> list[Json]:
    """The list that OpenLLMetry spreads over keys such as `gen_ai.prompt.2.tool_calls.0.name`."""
    found: dict[int, Json] = {}
    for key, value in attributes.items():
        number, _, field = key.removeprefix(f"{prefix}.").partition(".")
        if key.startswith(prefix) and number.isdecimal():
            found.setdefault(int(number), {})[field] = value
    if found and max(found) >= len(found):
        raise ValueError(
            f"a span lacks part of {prefix}. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT, and record again"
        )
    for fields in found.values():
        fields["tool_calls"] = _numbered(fields, "tool_calls")
        for key in ("parameters", "input_schema", "content"):
            with suppress(KeyError, TypeError, ValueError):  # most content is plain text, and not blocks
                value = shallow(json.loads(fields[key]))
                if key != "content" or (value and all(block["type"] for block in value)):
                    fields[key] = value
    return [found[number] for number in sorted(found)]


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
    """Read attributes as a dict. OTLP and Jaeger list pairs, and OTLP wraps each value in its type."""
    if isinstance(attributes, dict):
        return attributes
    return {pair["key"]: _value(pair.get("value")) for pair in attributes}


def _value(wrapped: Any) -> Any:
    if not isinstance(wrapped, dict):
        return wrapped
    if "arrayValue" in wrapped:
        return list(map(_value, wrapped["arrayValue"].get("values", ())))
    if "kvlistValue" in wrapped:
        return _mapping(wrapped["kvlistValue"].get("values", ()))
    return next(iter(wrapped.values()), None)
