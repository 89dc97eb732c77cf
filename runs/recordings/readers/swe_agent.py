"""A `.traj` file of SWE-agent. Its `history` holds the messages, with every observation whole."""

from collections.abc import Iterator
from typing import Any

from ..formats import Json
from .messages import read_list
from .transcript import Items, Transcript, at


def fits(item: Any) -> bool:
    match item:
        case {"trajectory": list(), "history": list()} | {"attempts": [{"history": list()}, *_]}:
            return True
        case _:
            return False


def read(items: Items) -> Iterator[Transcript]:
    for place, document in items:
        with at(place):
            for attempt in document.get("attempts") or [document]:
                history = attempt["history"]
                own = [message for message in history if message.get("agent") == history[0].get("agent")]
                run = read_list(with_calls(own))
                run.left_out["sub-agents' messages"] += len(history) - len(own)
                yield run


def with_calls(history: list[Json]) -> Iterator[Json]:
    """Turn commands that are written in a reply's text, and their output, into calls and results."""
    commanded = False
    for message in history:
        if message.get("is_demo"):  # a part of the prompt: neither the task nor a turn
            yield {"role": "system", "content": message.get("content")}
        elif (ids := message.get("tool_call_ids")) or (commanded and message.get("role") == "user"):
            yield message | {"role": "tool", "tool_call_id": ids[0] if ids else None}
            commanded = False
        elif commanded := bool("role" in message and message.get("action") and not message.get("tool_calls")):
            call = {"name": "bash", "arguments": {"command": message["action"]}}
            yield message | {"content": message.get("thought", message.get("content")), "tool_calls": [call]}
        else:
            yield message
