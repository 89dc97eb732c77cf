"""One recorded message as LangChain messages, whether OpenAI, Anthropic or LangChain wrote it.

Nothing is deserialized: a class that a dump names only tells the role.
"""

import json
from collections.abc import Sequence
from typing import Any, Self

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolCall, ToolMessage

from ...core.messages import is_media, is_text
from ...core.thread import fingerprint

Json = dict[str, Any]

DEEPEST = 100
TOO_DEEP = f"it nests deeper than the limit of {DEEPEST} levels."

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_CALLS = ("tool_use", "tool_call", "function_call")
_BLOCKS = ("text", "refusal", "thinking", "reasoning", "tool_result", "tool_approval", "compaction", *_CALLS)
# Anthropic, Bedrock, pi and Inspect count what was cached apart from the rest.
_INPUT_COUNTS = (
    *("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    *("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"),
    *("input", "cacheRead", "cacheWrite", "input_tokens_cache_read", "input_tokens_cache_write"),
)


class Compaction(BaseMessage):
    """Where the harness that wrote a log replaced its context."""

    kept: list[BaseMessage]
    """What the context then held. No reply among these is a new turn."""

    @classmethod
    def to(cls, kept: Sequence[BaseMessage]) -> Self:
        flat = [m for one in kept for m in (one.kept if isinstance(one, Compaction) else [one])]
        return cls(content="", type="compaction", kept=flat)


def fields_of(record: Any) -> Json | None:
    """A message's own fields, out of whatever wraps them. None if it is not a message."""
    match record:
        case {"lc": _, "id": [*_, str(class_name)], "kwargs": dict(fields)}:  # dumpd
            return {"type": class_name, **fields}
        case {"type": str(kind), "data": {"content": _}}:  # messages_to_dict
            return {**record["data"], "type": kind}
        case {"message": {"role": _}}:
            return record["message"]
        case {"role": _} | {"type": str(), "content": _} if "messages" not in record:
            return record
        case _:
            return None


def read_message(fields: Json) -> list[BaseMessage]:
    """Convert one recorded message. An Anthropic message with results gives several. Raises `ValueError`."""
    named = str(fields.get("role") or fields.get("type"))
    role = _ROLES.get(named.strip().lower().removesuffix("chunk").removesuffix("message"))
    blocks = _blocks(fields.get("content"))
    match role:
        case _ if blocks and all(block["type"] == "tool_approval" for block in blocks):
            return []
        case "system":
            return [SystemMessage(_content(blocks))]
        case "assistant":
            text = _content(blocks) or str(fields.get("refusal") or "")
            reply = AIMessage(text, tool_calls=_calls(fields, blocks), id=_id(fields.get("id")) or None)
            note_usage([reply], fields.get("usage") or fields.get("usage_metadata"))
            summaries = [str(block.get("content")) for block in blocks if block["type"] == "compaction"]
            return [*(Compaction.to([HumanMessage(summary)]) for summary in summaries), reply]
        case "tool" if "tool_call_id" in fields or all(block["type"] != "tool_result" for block in blocks):
            return [_result(blocks, fields.get("tool_call_id"), fields.get("status") == "error")]
        case "user" | "tool":
            results = [
                _result(_blocks(block.get("content")), block.get("tool_use_id"), bool(block.get("is_error")))
                for block in blocks
                if block["type"] == "tool_result"
            ]
            said = _content(blocks)
            return [*results, HumanMessage(said)] if said or not results else [*results]
        case _:
            raise ValueError(f"its role is {named[:40]!r}. Expected system, user, assistant or tool")


def note_usage(messages: Sequence[BaseMessage], usage: Any) -> None:
    """Give the last reply among these the size of its request, as the log counts it."""
    counts = {k: n for k, n in usage.items() if isinstance(n, int)} if isinstance(usage, dict) else {}
    size = counts.get("prompt_tokens") or sum(counts.get(key, 0) for key in _INPUT_COUNTS)
    if size and (reply := next((m for m in reversed(messages) if isinstance(m, AIMessage)), None)):
        reply.response_metadata.setdefault("logged_tokens", size)


def read_tool(definition: Any) -> Json | None:
    """A tool's definition in OpenAI's form. None for one that the provider has built in."""
    match definition:
        case {"function": {"name": str()}}:
            return read_tool(definition["function"])
        case {"toolSpec": {"inputSchema": {"json": schema}} as spec}:  # Bedrock's
            return read_tool({**spec, "parameters": schema})
        case {"name": str(name)}:
            schema = definition.get("parameters") or definition.get("input_schema")
            return tool_schema(_name(name), str(definition.get("description") or name), schema)
        case _:
            return None


def tool_schema(name: str, description: str, parameters: Any) -> Json:
    parameters = parameters if isinstance(parameters, dict) else {"type": "object", "properties": {}}
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


def shallow(value: Any) -> Any:
    """Return the value. If it nests too deep to be stored, raise `RecursionError` as the parser does."""
    level = [value]
    for _ in range(DEEPEST + 1):
        nested = (item for item in level if isinstance(item, dict | list))
        if not (level := [v for item in nested for v in (item.values() if isinstance(item, dict) else item)]):
            return value
    raise RecursionError


def _blocks(content: Any) -> list[Json]:
    if content is None:
        return []
    items = content if isinstance(content, list) else [content]
    return [
        item
        if isinstance(item, dict) and _is_block(item)
        else {"type": "text", "text": item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)}
        for item in map(_respelled, items)
    ]


def _respelled(block: Any) -> Any:
    """Convert a block of Bedrock's Converse API, of Strands or of the AI SDK to Anthropic's form."""
    match block:
        case {"toolUse": {"toolUseId": call_id} as call} | (
            {"type": "tool-call", "toolCallId": call_id} as call
        ):
            return {
                **call,
                "type": "tool_use",
                "id": call_id,
                "name": call.get("name") or call.get("toolName"),
            }
        case {"toolResult": {"toolUseId": call_id, "content": list(parts)} as result}:
            failed = result.get("status") == "error"
            return {"type": "tool_result", "tool_use_id": call_id, "content": parts, "is_error": failed}
        case {"type": "tool-result", "toolCallId": call_id}:
            output, failed = block.get("output", block.get("result")), block.get("isError")
            if "output" in block and isinstance(output, dict):
                failed = str(output.get("type")).startswith(("error-", "execution-denied"))
                output = output.get("value", output)
            return {"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": failed}
        case {"type": "tool-approval-request" | "tool-approval-response"}:  # no model is sent these
            return {"type": "tool_approval"}
        case {"text": value, **rest} | {"json": value, **rest} if not rest:
            return value
        case {"reasoningContent": _} | {"cachePoint": _}:
            return {"type": "reasoning"}
        case {"image": {"source": source}} | {"document": {"source": {"bytes": source}}}:
            return {"type": "image", "source": source}
        case _:
            return block


def _is_block(item: Json) -> bool:
    """Whether this is a content block, and not a result's own JSON that happens to have a `type`."""
    kind = item.get("type")
    if str(kind).endswith("text"):
        return "text" in item
    return isinstance(kind, str) and (kind.endswith(_BLOCKS) or _is_picture(item))


def _is_picture(block: Json) -> bool:
    return is_media(block) or block["type"] in ("input_image", "input_file", "computer_screenshot")


def _content(blocks: list[Json]) -> Any:
    """The text, and a stand-in for each picture. Reasoning is left out."""
    texts = (b for b in blocks if is_text(b) or b["type"] in ("input_text", "refusal"))
    text = "\n".join(str(block.get("text") or block.get("refusal") or "") for block in texts)
    pictures = [b for b in blocks if _is_picture(b)]
    media = [{"type": "image", "file_id": fingerprint(str(picture))} for picture in pictures]
    return [{"type": "text", "text": text}, *media] if media else text


def _result(blocks: list[Json], call_id: Any, failed: bool) -> ToolMessage:
    return ToolMessage(_content(blocks), tool_call_id=_id(call_id), status="error" if failed else "success")


def _calls(fields: Json, blocks: list[Json]) -> list[ToolCall]:
    """Read a reply's calls from the first place that has any. LangChain repeats them in up to three."""
    extra = fields.get("additional_kwargs")
    extra = extra if isinstance(extra, dict) else {}
    found = (
        [*as_list(fields.get("tool_calls")), *as_list(fields.get("invalid_tool_calls"))]
        or [block for block in blocks if block["type"] in _CALLS]
        or as_list(extra.get("tool_calls") or fields.get("function_call") or extra.get("function_call"))
    )
    return list(map(_call, found))


def as_list(value: Any) -> list[Any]:
    """Wrap a single value in a list. An empty value gives an empty list."""
    if not value:
        return []
    return value if isinstance(value, list) else [value]


def _call(call: Any) -> ToolCall:
    body = (call.get("function") or call.get("custom") or call) if isinstance(call, dict) else None
    if not isinstance(body, dict):
        raise ValueError("a tool call must be an object with a name and arguments")
    args = next((body[key] for key in ("arguments", "args", "input") if body.get(key)), {})
    try:
        args = shallow(json.loads(args)) if isinstance(args, str) else args
    except ValueError:
        args = {"unparsed": args}
    return ToolCall(
        name=_name(body.get("name")),
        args=args if isinstance(args, dict) else {"unparsed": args},
        id=_id(call.get("call_id") or call.get("id")),
    )


def _name(value: Any) -> str:
    """Make a tool's name printable. LangChain names a class after it, which cannot hold every character."""
    return "".join(filter(str.isprintable, str(value or ""))) or "unknown"


def _id(value: Any) -> str:
    return "" if value is None else str(value)
