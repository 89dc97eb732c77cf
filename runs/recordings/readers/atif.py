"""The Agent Trajectory Interchange Format, which Harbor writes. A step holds a reply and its results."""

from collections.abc import Iterator
from typing import Any

from langchain_core.messages import BaseMessage

from ..formats import Compaction, Json, read_message
from .transcript import Items, Transcript, at, numbered


def fits(item: Any) -> bool:
    return isinstance(item, dict) and (
        str(item.get("schema_version")).startswith("ATIF")
        or {"schema_version", "agent", "steps"} <= item.keys()
    )


def read(items: Items) -> Iterator[Transcript]:
    for place, document in items:
        with at(place):
            agent = document.get("agent") or {}
            run = Transcript(
                document.get("session_id"), agent.get("model_name"), agent.get("tool_definitions")
            )
            run.left_out["sub-agents' runs"] += len(document.get("subagent_trajectories") or ())
            for step_place, step in numbered("step", document["steps"]):
                with at(step_place):
                    _add(run, step)
            yield run


def _add(run: Transcript, step: Json) -> None:
    extra = step.get("extra") or {}
    if extra.get("is_sidechain"):  # as Harbor converts Claude Code's
        run.left_out["sub-agents' messages"] += 1
    elif (extra.get("context_management") or {}).get("boundary") == "replace":
        run.messages.append(Compaction.to(_observed(step)))
    elif step.get("is_copied_context"):  # in the context, but paid for in another file
        if not (run.messages and isinstance(run.messages[-1], Compaction)):
            run.messages.append(Compaction.to([]))
        if isinstance(last := run.messages[-1], Compaction):
            last.kept += [*_said(step), *_observed(step)]
    else:
        run.messages += [*_said(step), *_observed(step)]
        run.model = run.model or step.get("model_name")


def _said(step: Json) -> list[BaseMessage]:
    calls = [
        {"id": call.get("tool_call_id"), "name": call["function_name"], "arguments": call.get("arguments")}
        for call in step.get("tool_calls") or ()
    ]
    role = "assistant" if step["source"] == "agent" else step["source"]
    return read_message(
        {"role": role, "content": step.get("message"), "tool_calls": calls, "usage": step.get("metrics")}
    )


def _observed(step: Json) -> list[BaseMessage]:
    """Read a step's observations. One that answers no call reaches the model in the user's role."""
    results = (step.get("observation") or {}).get("results") or ()
    role = "tool" if step.get("tool_calls") else "user"
    return [
        message
        for result in results
        if role == "tool" or result.get("content")
        for message in read_message(result | {"role": role, "tool_call_id": result.get("source_call_id")})
    ]
