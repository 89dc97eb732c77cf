"""A chat task in a run: how far its messages have come, and the transcript that its verifier reads."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, ToolCall

from ..core.messages import calls_of, from_user, tag_of, text_of
from ..tasks import TranscriptItem
from .log import Log, live_turns


def messages_sent(context: Sequence[BaseMessage]) -> int:
    """Count the chat's messages sent so far, from the tag on the latest one, which no edit removes."""
    return next((tag_of(message).get("sent", 0) for message in reversed(context) if from_user(message)), 0)


def transcript_of(log: Log) -> list[TranscriptItem]:
    """List what the user said and was answered, and every call, since a rollback may not undo one."""
    items: list[tuple[int, TranscriptItem]] = []
    calls: dict[tuple[str | None, str | None], ToolCall] = {}
    head, parents = 0, dict[int, int]()
    for record in (record for record in log.records if not record.superseded):
        entry, agent = record.entry, record.entry.get("agent")
        if entry["type"] == "turn":
            reply = log.messages[record.messages["reply"][0]]
            calls |= {(agent, call["id"]): call for call in calls_of(reply)}
            if not agent:
                head, parents[entry["turn"]] = entry["turn"], entry["parent"]
        elif entry["type"] == "result":
            result = log.messages[record.messages["result"][0]]
            call = calls.get((agent, getattr(result, "tool_call_id", None)))
            item = TranscriptItem(
                role="tool",
                name=entry["tool"],
                args=call["args"] if call else {},
                content=text_of(result),
                failed=entry["failed"],
            )
            items.append((head, item))
        elif agent:
            continue
        elif entry["type"] == "rollback":
            head = entry.get("to_turn", head)
        elif (entry["type"] == "user" or entry["type"] == "resume") and entry["message"]:
            items.append((head, TranscriptItem(role="user", content=entry["message"])))
        elif entry["type"] == "end" and entry["answer"] is not None:
            items.append((head, TranscriptItem(role="assistant", content=entry["answer"])))
    live = live_turns(head, parents)
    for turn, item in items:
        if item["role"] == "tool":
            item["rolled_back"] = turn not in live
    return [item for turn, item in items if turn in live or item["role"] == "tool"]
