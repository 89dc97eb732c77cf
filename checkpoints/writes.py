"""Reads every write to a thread's messages, from its checkpointer or from its server."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import StateSnapshot

from ..core.io import either
from ..core.state import fold_items

Step = TypeVar("Step", CheckpointTuple, StateSnapshot)

_PAGE = 200


@dataclass(frozen=True)
class Past:
    messages: Sequence[Any] = ()
    """The writes, oldest first. Some are whole contexts, so a message may be in many."""
    books: Mapping[str, Any] = field(default_factory=dict[str, Any])
    """The latest `ledger` and `turns`."""


async def stored_past(saver: BaseCheckpointSaver[Any], at: RunnableConfig) -> Past:
    async def alist(config: RunnableConfig) -> list[CheckpointTuple]:
        return [saved async for saved in saver.alist(config)]

    everything = await either(lambda config: list(saver.list(config)), alist, _whole_thread(at))
    if not (chain := _chain(everything, at)):
        return Past()
    latest = not _id(at)
    turns = fold_items({}, list(_writes(chain, "turns", latest)))
    ledger = chain[-1].checkpoint["channel_values"].get("ledger")
    return Past(list(_writes(chain, "messages", latest)), {"ledger": ledger, "turns": turns})


async def served_past(graph: RemoteGraph, at: RunnableConfig) -> Past:
    """A server gives out states and not writes, so this fetches the context of every step."""

    async def apage(config: RunnableConfig, **options: Any) -> list[StateSnapshot]:
        return [state async for state in graph.aget_state_history(config, **options)]

    def page(config: RunnableConfig, **options: Any) -> list[StateSnapshot]:
        return list(graph.get_state_history(config, **options))

    states: list[StateSnapshot] = []
    while len(states) % _PAGE == 0:
        before = states[-1].config if states else None
        if not (more := await either(page, apage, _whole_thread(at), before=before, limit=_PAGE)):
            break
        states += more
    if not (chain := _chain(states, at)):
        return Past()
    books = {key: chain[-1].values.get(key) for key in ("ledger", "turns")}
    return Past([(state.values or {}).get("messages", []) for state in chain], books)


def _whole_thread(at: RunnableConfig) -> RunnableConfig:
    return {"configurable": {k: v for k, v in at.get("configurable", {}).items() if k != "checkpoint_id"}}


def _id(config: RunnableConfig | None) -> str | None:
    return (config or {}).get("configurable", {}).get("checkpoint_id")


def _chain(steps: Sequence[Step], at: RunnableConfig) -> list[Step]:
    """From the start to `at`, or to the latest step, without the branches that time travel has left."""
    by_id = {_id(step.config): step for step in steps}
    chain: list[Step] = []
    step = by_id.get(_id(at) or (_id(steps[0].config) if steps else None))
    while step:
        chain.append(step)
        step = by_id.get(_id(step.parent_config))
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
