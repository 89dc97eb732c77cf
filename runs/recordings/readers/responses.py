"""Items of OpenAI's Responses API, other than messages. Each call and each result is an item."""

from typing import Any

from langchain_core.messages import AIMessage, HumanMessage

from ..formats import Compaction, Json, read_message
from ..recording import joined
from .transcript import Transcript

BY_PROVIDER = "calls that the provider ran itself"

_COMPACTIONS = ("compaction", "compaction_summary", "context_compaction")
_UNSEEN = ("reasoning", "item_reference", "additional_tools", "configuration_update", "compaction_trigger")
_ARGUMENTS = ("arguments", "input", "action", "actions", "operation")


def is_item(record: Any) -> bool:
    match record:
        case {"type": str(kind)} if "role" not in record or kind in _UNSEEN:
            return kind in (*_COMPACTIONS, *_UNSEEN) or kind.endswith(("_call", "_output")) or "mcp_" in kind
        case _:
            return False


def add(run: Transcript, item: Json) -> None:
    kind = item["type"]
    if kind in _COMPACTIONS:
        run.messages.append(Compaction.to([HumanMessage("(An encrypted summary of the work so far.)")]))
    elif kind.endswith("_output"):
        output = item.get("output", item.get("tools"))
        if isinstance(output, dict):  # as Codex wraps it
            output = output.get("content_items") or output.get("content", output)
        call_id = item.get("call_id") or item.get("id")
        run.messages += read_message({"role": "tool", "tool_call_id": call_id, "content": output})
    elif kind == "function_call" or (kind.endswith("_call") and "call_id" in item):
        _add_call(run, item)
    elif kind.endswith("_call"):
        run.left_out[BY_PROVIDER] += 1


def _add_call(run: Transcript, item: Json) -> None:
    """Add a call. Calls with no result between them are joined into one reply."""
    arguments = next((item[key] for key in _ARGUMENTS if key in item), None)
    if item["type"] == "custom_tool_call":
        arguments = {"input": arguments}  # free text, such as a patch
    name = item.get("name") or item["type"].removesuffix("_call")
    call = {"id": item.get("call_id"), "name": name, "arguments": arguments}
    (reply,) = read_message({"role": "assistant", "tool_calls": [call]})
    if run.messages and isinstance(last := run.messages[-1], AIMessage) and isinstance(reply, AIMessage):
        run.messages[-1] = joined(last, reply)
    else:
        run.messages.append(reply)
