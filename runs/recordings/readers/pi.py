"""A session of the pi coding agent: a tree of entries, whose last line ends the live branch."""

from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from ..formats import Compaction, Json, read_message
from .transcript import Items, Transcript, at


def fits(item: Any) -> bool:
    match item:
        case {"type": "session", "id": _} | {"message": {"role": "toolResult"}}:
            return "messages" not in item
        case _:
            return False


def read(items: Items) -> list[Transcript]:
    run, live = Transcript(), _live_branch(items)
    starts: dict[object, int] = {}
    """Where each entry's messages begin, by its id and, for the first version of the format, its index."""
    for index, (place, entry) in enumerate(items):
        with at(place):
            if place not in live:
                run.left_out["messages on abandoned branches"] += 1 if "message" in entry else 0
                continue
            starts[index] = starts[entry.get("id")] = len(run.messages)
            match "message" if "message" in entry else entry["type"]:
                case "session":
                    run.name = entry.get("id")
                case "message":
                    run.messages += _read(entry["message"])
                    run.model = run.model or entry["message"].get("model")
                case "custom_message" | "branch_summary":
                    run.messages += _read({**entry, "role": "custom"})
                case "compaction":
                    first = starts.get(entry.get("firstKeptEntryId") or entry.get("firstKeptEntryIndex", -1))
                    kept = [] if first is None else run.messages[first:]
                    kept = [m for fields in entry.get("retainedTail") or () for m in _read(fields)] or kept
                    kept = [message for message in kept if not isinstance(message, Compaction)]
                    run.messages.append(Compaction.to([HumanMessage(entry["summary"]), *kept]))
                case _:
                    pass
    return [run]


def _live_branch(items: Items) -> set[str]:
    """The places of the entries on the live branch. The format's first version has no tree."""
    live, wanted = set[str](), list[object]()
    for place, entry in reversed(items):
        if not isinstance(entry, dict) or "parentId" not in entry:
            live.add(place)
        elif wanted in ([], [entry.get("id")]):
            live.add(place)
            wanted = [entry["parentId"]]
    return live


def _read(message: Json) -> list[BaseMessage]:
    match message["role"]:
        case "toolResult":
            result = {"role": "tool", "tool_call_id": message.get("toolCallId")}
            return read_message(message | result | {"status": "error" if message.get("isError") else None})
        case "assistant" if isinstance(blocks := message.get("content"), list):
            calls = [block for block in blocks if block["type"] == "toolCall"]
            rest = [block for block in blocks if block["type"] != "toolCall"]
            return read_message(message | {"content": rest, "tool_calls": calls})
        case "assistant" | "system":
            return read_message(message)
        case "bashExecution":  # the user ran it
            text = f"Ran `{message['command']}`\n{message.get('output', '')}"
            return [] if message.get("excludeFromContext") else [HumanMessage(text)]
        case _:
            return read_message({"role": "user", "content": message.get("content") or message.get("summary")})
