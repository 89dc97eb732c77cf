"""Reads every write to a thread, from its checkpointer or from its server."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.pregel.remote import RemoteGraph

from ..core.channels import fold_items
from ..core.errors import SculptError
from ..core.internals import since_snapshot
from ..core.io import either
from ..core.thread import HOSTED

T = TypeVar("T")

_PAGE = 200
CONTEXTS = ("messages", "sculpt_messages")
_LEDGERS = ("ledger", "sculpt_ledger")
PRUNED = "This thread lacks part of its past, since some of its checkpoints were deleted or pruned."


@dataclass(frozen=True)
class Past:
    messages: Sequence[Any] = ()
    """The writes, oldest first. Some are whole contexts, so a message may be in many."""
    values: Mapping[str, Any] = field(default_factory=dict[str, Any])
    """The latest `ledger` and `turns`."""
    whole: bool = True
    context: Sequence[Any] | None = None
    """In another agent's thread: the writes of the context, which is kept apart from its `messages`."""


@dataclass(frozen=True)
class Step:
    """One checkpoint."""

    time: str
    values: Mapping[str, Any]
    """It has a delta channel only where it took a snapshot of that."""
    tasks: Sequence[Mapping[str, Any]]
    """What each task that led to it wrote, by channel."""
    unfinished: Sequence[Mapping[str, Any]]
    """The same for the tasks that came of it. For the last step, they did not all end."""


async def stored_steps(saver: BaseCheckpointSaver[Any], at: RunnableConfig) -> list[Step]:
    steps: list[Step] = []
    if not _is_whole(chain := await _stored_chain(saver, at)):
        raise SculptError(f"Thread {at.get('configurable', {})['thread_id']}: {PRUNED}")
    for saved in chain:
        tasks: dict[str, dict[str, Any]] = {}
        for task, channel, value in saved.pending_writes or ():
            tasks.setdefault(task, {})[channel] = _unwrapped(value)
        values = {key: _unwrapped(value) for key, value in saved.checkpoint["channel_values"].items()}
        led_here = steps[-1].unfinished if steps else []
        steps.append(Step(saved.checkpoint["ts"], values, led_here, list(tasks.values())))
    return steps


async def namespaces(saver: BaseCheckpointSaver[Any], at: RunnableConfig) -> list[str]:
    """The namespaces of a thread's graph and subgraphs: the outermost first, and among those the latest."""
    everything = await _listed(
        saver, {"configurable": {"thread_id": at.get("configurable", {})["thread_id"]}}
    )
    everything.sort(key=lambda saved: saved.checkpoint["id"], reverse=True)
    names = dict.fromkeys(saved.config.get("configurable", {})["checkpoint_ns"] for saved in everything)
    return sorted(names, key=lambda name: name.count("|"))


async def _listed(saver: BaseCheckpointSaver[Any], config: RunnableConfig) -> list[CheckpointTuple]:
    async def alist() -> list[CheckpointTuple]:
        return [saved async for saved in saver.alist(config)]

    return await either(lambda: list(saver.list(config)), alist)


async def _stored_chain(saver: BaseCheckpointSaver[Any], at: RunnableConfig) -> list[CheckpointTuple]:
    everything = await _listed(saver, _whole_thread(at))
    return _chain([(_id(s.config), _id(s.parent_config), s) for s in everything], at)


async def stored_past(saver: BaseCheckpointSaver[Any], at: RunnableConfig) -> Past:
    if not (chain := await _stored_chain(saver, at)):
        return Past()
    latest = not _id(at)
    values = chain[-1].checkpoint["channel_values"]
    prefix = HOSTED if f"{HOSTED}ledger" in values else ""
    turns = fold_items({}, list(_writes(chain, f"{prefix}turns", latest)))
    context = list(_writes(chain, f"{prefix}messages", latest)) if prefix else None
    writes = list(_writes(chain, "messages", latest))
    return Past(writes, {"ledger": values.get(f"{prefix}ledger"), "turns": turns}, _is_whole(chain), context)


async def reads_whole(saver: BaseCheckpointSaver[Any], at: RunnableConfig, channels: Iterable[str]) -> bool:
    """Whether these channels have all their writes. Without some, LangGraph gives less and no error."""
    chain = await _stored_chain(saver, at)
    for channel in channels:
        holding = (n for n, saved in enumerate(chain) if channel in saved.checkpoint["channel_values"])
        snapshots = [n for n in holding if not n or not _is_new_branch(chain[n], chain[-1])]
        steps = pairwise(chain[snapshots[-1] :] if snapshots else [None, *chain])
        if not all(_follows(parent, child, channel) for parent, child in steps if child):
            return False
    return True


def _is_new_branch(saved: CheckpointTuple, last: CheckpointTuple) -> bool:
    """Whether time travel made it, and no step of ours has run since. It holds whatever could be read."""
    then, now = (one.checkpoint["channel_versions"] for one in (saved, last))
    return saved.metadata.get("source") != "loop" and all(then.get(key) == now.get(key) for key in _LEDGERS)


def _is_whole(chain: Sequence[CheckpointTuple]) -> bool:
    steps = pairwise([None, *chain])
    return all(_follows(parent, child, channel) for parent, child in steps if child for channel in CONTEXTS)


def _follows(parent: CheckpointTuple | None, child: CheckpointTuple, channel: str) -> bool:
    """Whether no write is missing between the two. Steps may be, as with `durability="exit"`."""
    gap = child.metadata.get("step", 0) - (parent.metadata.get("step", 0) if parent else -2)
    updates, steps = since_snapshot(child.metadata, channel)
    if not steps:  # a snapshot, or no delta channel
        held = child.checkpoint["channel_values"].get(channel)
        return parent is not None or gap <= 2 or _unwrapped(held) is held
    before, _ = since_snapshot(parent.metadata if parent else {}, channel)
    written = sum(name == channel for _, name, _ in (parent and parent.pending_writes) or ())
    return gap == 1 or (steps >= gap and updates - before <= written)


async def served_past(graph: RemoteGraph, at: RunnableConfig) -> Past:
    """A thread's past from a server.

    That gives out states and not writes, so each step's context is fetched.
    """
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
    steps = [(_served_id(s["checkpoint"]), _served_id(s["parent_checkpoint"]), s) for s in states]
    if not (chain := _chain(steps, at)):
        return Past()
    values = [state["values"] or {} for state in chain]
    from_start = chain[0]["metadata"].get("step", 0) <= 0
    prefix = HOSTED if f"{HOSTED}status" in values[-1] else ""
    context = [step.get(f"{prefix}messages", []) for step in values] if prefix else None
    last = {key: values[-1].get(prefix + key) for key in ("ledger", "turns")}
    return Past([step.get("messages", []) for step in values], last, from_start, context)


def _before(checkpoint_id: str) -> Any:
    """Name the checkpoint before which a page of history ends.

    The protocol asks for a checkpoint, but `langgraph dev` reads it as a config. This is both.
    """
    return {"checkpoint_id": checkpoint_id, "configurable": {"checkpoint_id": checkpoint_id}}


def _served_id(checkpoint: Mapping[str, Any] | None) -> str | None:
    return checkpoint["checkpoint_id"] if checkpoint else None


def _whole_thread(at: RunnableConfig) -> RunnableConfig:
    return {"configurable": {k: v for k, v in at.get("configurable", {}).items() if k != "checkpoint_id"}}


def _id(config: RunnableConfig | None) -> str | None:
    return (config or {}).get("configurable", {}).get("checkpoint_id")


def _chain(steps: Sequence[tuple[str | None, str | None, T]], at: RunnableConfig) -> list[T]:
    """The steps from the start to `at`, or to the latest, without the branches that time travel has left.

    The steps come newest first, each with its id and its parent's.
    """
    chain: list[T] = []
    wanted = _id(at) or (steps[0][0] if steps else None)
    for own, parent, step in steps:
        if own == wanted:
            chain.append(step)
            wanted = parent
    return chain[::-1]


def _writes(chain: Sequence[CheckpointTuple], channel: str, with_pending: bool) -> Iterator[Any]:
    """A channel's writes, oldest first.

    As in LangGraph, a step that holds the value outranks the writes that led to it.
    """
    pending: list[Any] = []
    for saved in chain:
        values = saved.checkpoint["channel_values"]
        yield from [_unwrapped(values[channel])] if channel in values else pending
        pending = [_unwrapped(value) for _, name, value in saved.pending_writes or () if name == channel]
    yield from pending if with_pending else ()


def _unwrapped(value: Any) -> Any:
    """What a delta channel's snapshot or an `Overwrite` holds."""
    return getattr(value, "value", value)
