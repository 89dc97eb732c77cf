"""The events of OpenHands: its SDK's, or the earlier actions and observations, also under `history`."""

from collections.abc import Iterator
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from ..formats import Compaction, Json, read_message
from .transcript import Items, Transcript, at, numbered

_UNSEEN = ("null", "change_agent_state", "agent_state_changed", "recall", "condensation_request")


def fits(item: Any) -> bool:
    match item:
        case {"source": _, "action": str(), "args": _} | {"source": _, "llm_message": _}:
            return True
        case {"history": list(events)}:
            return any(map(fits, events))
        case _:
            return False


def read(items: Items) -> Iterator[Transcript]:
    if any(fits(item) and "history" not in item for _, item in items):
        yield _run(None, items)
        return
    for place, evaluated in items:
        with at(place):
            yield _run(evaluated.get("instance_id"), numbered("event", evaluated["history"] or ()))


def _run(name: object, events: Items) -> Transcript:
    run, view, delegated = Transcript(name), dict[object, list[BaseMessage]](), False
    for place, event in events:
        with at(place):
            body = event.get("args") or event
            if delegated and event.get("observation") != "delegate":
                run.left_out["sub-agents' messages"] += 1
                continue
            delegated = event.get("action") == "delegate"
            run.tools = run.tools or body.get("tools")
            if body.keys() & {"forgotten_event_ids", "forgotten_events_end_id"}:
                view = _condensed(view, body)
                run.messages.append(Compaction.to([message for said in view.values() for message in said]))
            elif fields := _message(event):
                view[event.get("id")] = said = read_message(fields)
                run.messages += said
                run.model = run.model or fields.get("model")
    return run


def _condensed(view: dict[Any, list[BaseMessage]], how: Json) -> dict[object, list[BaseMessage]]:
    """Apply a condensation. Its summary stands where the forgotten events began, and replaces the last."""
    listed, last = how.get("forgotten_event_ids"), how.get("forgotten_events_end_id")
    gone = listed or [
        k for k in view if last and k != "summary" and how["forgotten_events_start_id"] <= k <= last
    ]
    kept = {"summary" if key in gone else key: said for key, said in view.items()}
    return {**kept, "summary": [HumanMessage(how["summary"])] if how.get("summary") else []}


def _message(event: Json) -> Json | None:
    about = event.get("tool_call_metadata") or {}
    match event:
        case {"action": "system", "args": {"content": text}} | {"system_prompt": text}:
            return {"role": "system", "content": text}
        case {"llm_message": message}:
            return message
        case {"tool_call": call, "thought": text, "llm_response_id": reply}:
            return {"role": "assistant", "content": text, "tool_calls": [call], "id": reply}
        case {"tool_call_id": call_id, "tool_name": _}:
            seen = event.get("observation") or {"content": event.get("error") or event["rejection_reason"]}
            return {"role": "tool", "tool_call_id": call_id, "content": seen.get("content", seen)}
        case {"action": "message" | "finish", "source": source, "args": args}:
            text = args.get("content") or args.get("final_thought") or args.get("thought")
            return {"role": "user" if source == "user" else "assistant", "content": text}
        case {
            "tool_call_metadata": {"model_response": {"choices": [{"message": reply}, *_]} as whole},
            "action": _,
        }:
            # Each of a reply's calls is an event that repeats the reply.
            return whole | reply if reply["tool_calls"][0]["id"] == about["tool_call_id"] else None
        case {"action": str(name), "source": "agent", "args": args} if name not in _UNSEEN:
            call = {"id": about.get("tool_call_id", event["id"]), "name": about.get("function_name", name)}
            return {"role": "assistant", "tool_calls": [call | {"arguments": args}]}
        case {"observation": str(kind), "content": text} if kind not in _UNSEEN:
            return {
                "role": "tool",
                "tool_call_id": about.get("tool_call_id", event.get("cause")),
                "content": text,
            }
        case _:
            return None
