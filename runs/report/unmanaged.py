"""How large each request would have been, had nothing been shortened, removed or rewritten."""

from collections.abc import Sequence

from langchain_core.messages import ToolMessage

from ...core.tokens import message_tokens
from ..log import Log


def unmanaged_sizes(log: Log) -> dict[int, int]:
    """The unmanaged size by turn, as logged. For a log that is older than that field, it is worked out.

    A rollback still shrinks it, since the turns taken back are on another branch.
    """
    sizes: dict[int, int] = {}
    saved, head = 0, 0
    saved_after: dict[int, int] = {}
    unsent: dict[str, int] = {}

    def cut_on_arrival(keys: Sequence[str]) -> int:
        """Count the tokens cut from results before their first request, which no edit records."""
        cut = 0
        for message in (log.messages[key] for key in reversed(keys)):
            if isinstance(message, ToolMessage):
                if message.tool_call_id not in unsent:
                    break
                cut += unsent[message.tool_call_id] - message_tokens(message)
        unsent.clear()
        return cut

    for record in log.records:
        entry = record.entry
        if record.superseded or "agent" in entry:
            continue
        if entry["type"] == "result":
            for result in (log.messages[key] for key in record.messages["result"]):
                unsent[getattr(result, "tool_call_id", "")] = message_tokens(result)
        elif entry["type"] == "call" and entry["role"] == "inner":
            saved += cut_on_arrival(record.messages.get("request", ()))
        elif entry["type"] == "turn":
            saved_after[entry["parent"]], head = saved, entry["turn"]
            sizes[head] = entry.get("unmanaged_tokens", entry["context_tokens"] + max(0, saved))
            if entry.get("corrected"):  # it had no request of its own
                sizes[head] = sizes.get(entry["parent"], sizes[head])
        elif entry["type"] == "compaction" or entry["type"] == "rewrite":
            saved += cut_on_arrival(record.messages["before"])
            saved += entry["tokens_before"] - entry["tokens_after"]
        elif entry["type"] == "rollback":
            saved_after[head] = saved + cut_on_arrival(record.messages["before"])
            head = entry.get("to_turn", 0)
            saved = saved_after.get(head, 0)
    return sizes
