"""Reads every write to a thread's messages, from its checkpointer or from its server."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.pregel.remote import RemoteGraph

from ..core.channels import fold_items
from ..core.errors import SculptError
from ..core.io import either

Step = TypeVar("Step")

_PAGE = 200


@dataclass(frozen=True)
class Past:
    messages: Sequence[Any] = ()
    """The writes, oldest first. Some are whole contexts, so a message may be in many."""
    values: Mapping[str, Any] = field(default_factory=dict[str, Any])
    """The latest `ledger` and `turns`."""


async def stored_past(saver: BaseCheckpointSaver[Any], at: RunnableConfig) -> Past:
    async def alist() -> list[CheckpointTuple]:
        return [saved async for saved in saver.alist(_whole_thread(at))]

    everything = await either(lambda: list(saver.list(_whole_thread(at))), alist)
    if not (chain := _chain([(_id(s.config), _id(s.parent_config), s) for s in everything], at)):
        return Past()
    latest = not _id(at)
    turns = fold_items({}, list(_writes(chain, "turns", latest)))
    ledger = chain[-1].checkpoint["channel_values"].get("ledger")
    return Past(list(_writes(chain, "messages", latest)), {"ledger": ledger, "turns": turns})


async def served_past(graph: RemoteGraph, at: RunnableConfig) -> Past:
    """A server gives out states and not writes, so this fetches the context of every step."""
    if not (graph.client and graph.sync_client):
        raise SculptError("To read a history, make the RemoteGraph with `url`, or with both of its clients.")
    # Not through the graph's own method, whose form of `before` is one that `langgraph dev` fails on.
    page = graph.sync_client.threads.get_history, graph.client.threads.get_history
    where: Any = _whole_thread(at).get("configurable")
    states: list[Any] = []
    while len(states) % _PAGE == 0:
        before = _before(states[-1]["checkpoint"]["checkpoint_id"]) if states else None
        if not (
            more := await either(*page, where["thread_id"], limit=_PAGE, before=before, checkpoint=where)
        ):
            break
        states += more
    steps = [
        (_served_id(s["checkpoint"]), _served_id(s["parent_checkpoint"]), s["values"] or {}) for s in states
    ]
    if not (chain := _chain(steps, at)):
        return Past()
    values = {key: chain[-1].get(key) for key in ("ledger", "turns")}
    return Past([step.get("messages", []) for step in chain], values)


def _before(checkpoint_id: str) -> Any:
    """The protocol asks for a checkpoint, but `langgraph dev` reads it as a config. This is both."""
    return {"checkpoint_id": checkpoint_id, "configurable": {"checkpoint_id": checkpoint_id}}


def _served_id(checkpoint: Mapping[str, Any] | None) -> str | None:
    return checkpoint["checkpoint_id"] if checkpoint else None


def _whole_thread(at: RunnableConfig) -> RunnableConfig:
    return {"configurable": {k: v for k, v in at.get("configurable", {}).items() if k != "checkpoint_id"}}


def _id(config: RunnableConfig | None) -> str | None:
    return (config or {}).get("configurable", {}).get("checkpoint_id")


def _chain(steps: Sequence[tuple[str | None, str | None, Step]], at: RunnableConfig) -> list[Step]:
    """From the start to `at`, or to the latest step, without the branches that time travel has left.

    The steps come newest first, each with its id and its parent's.
    """
    chain: list[Step] = []
    wanted = _id(at) or (steps[0][0] if steps else None)
    for own, parent, step in steps:
        if own == wanted:
            chain.append(step)
            wanted = parent
    return chain[::-1]


def _writes(chain: Sequence[CheckpointTuple], channel: str, with_pending: bool) -> Iterator[Any]:
    """As LangGraph reads a delta channel: a step that holds the value outranks the writes that led to it."""
    pending: list[Any] = []
    for saved in chain:
        values = saved.checkpoint["channel_values"]
        yield from [_unwrapped(values[channel])] if channel in values else pending
        pending = [_unwrapped(value) for _, name, value in saved.pending_writes or () if name == channel]
    yield from pending if with_pending else ()


def _unwrapped(value: Any) -> Any:
    """What a delta channel's snapshot or an `Overwrite` holds."""
    return getattr(value, "value", value)
