"""A rollout of Codex: Responses items, each in an envelope. Until September 2025 they were bare."""

from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from ....core.messages import text_of
from ..formats import Compaction
from . import messages
from .transcript import Items, Transcript, at

# Codex sends these in the user's role, before the task.
_SET_UP = ("<environment_context>", "<user_instructions>", "# AGENTS.md instructions")


def fits(item: Any) -> bool:
    match item:
        case {"type": "session_meta" | "response_item", "payload": dict()} | {"record_type": "state"}:
            return True
        case {"id": _, "timestamp": _, "instructions": _}:
            return True
        case _:
            return False


def read(items: Items) -> list[Transcript]:
    run = Transcript()
    for place, line in items:
        with at(place):
            match line:
                case {"type": "session_meta", "payload": meta} if not run.messages:
                    run.name = meta.get("id")
                    if prompt := (meta.get("base_instructions") or {}).get("text"):
                        run.messages.append(SystemMessage(prompt))
                case {"type": "turn_context", "payload": {"model": model}}:
                    run.model = run.model or model
                case {"type": "compacted", "payload": {"replacement_history": list(kept)}}:
                    run.messages.append(Compaction.to(_with_set_up(messages.messages_in(kept))))
                case {"type": "compacted", "payload": payload}:
                    said = [message for message in run.messages if isinstance(message, HumanMessage)]
                    summary = HumanMessage(payload.get("message") or "")
                    run.messages.append(Compaction.to(_with_set_up([*said, summary])))
                case {"type": "response_item", "payload": item}:
                    messages.add(run, item)
                case _:
                    messages.add(run, line)
    run.messages = _with_set_up(run.messages)
    return [run]


def _with_set_up(said: list[BaseMessage]) -> list[BaseMessage]:
    """Else the description of the shell would count as the task."""
    return [
        SystemMessage(m.content) if isinstance(m, HumanMessage) and text_of(m).startswith(_SET_UP) else m
        for m in said
    ]
