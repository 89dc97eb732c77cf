"""A rollout of Codex: Responses items, each in an envelope. Until September 2025 they were bare."""

from typing import Any

from langchain_core.messages import HumanMessage, SystemMessage

from ..formats import Compaction, note_usage
from . import messages
from .transcript import Items, Transcript, at, is_set_up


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
                    run.messages.append(Compaction.to(messages.messages_in(kept)))
                case {"type": "compacted", "payload": payload}:
                    said = [message for message in run.messages if isinstance(message, HumanMessage)]
                    summary = HumanMessage(payload.get("message") or "")
                    run.messages.append(Compaction.to([*said, summary]))
                case {"payload": {"type": "thread_rolled_back", "num_turns": turns}}:
                    _roll_back(run, turns)
                case {"payload": {"type": "token_count", "info": {"last_token_usage": usage}}}:
                    note_usage(run.messages, usage)
                case {"type": "response_item", "payload": item}:
                    messages.add(run, item)
                case _:
                    messages.add(run, line)
    return [run]


def _roll_back(run: Transcript, turns: int) -> None:
    asked = [n for n, m in enumerate(run.messages) if isinstance(m, HumanMessage) and not is_set_up(m)]
    if turns and asked:
        first = asked[max(0, len(asked) - turns)]
        run.left_out["rewound messages"] += len(run.messages) - first
        del run.messages[first:]
