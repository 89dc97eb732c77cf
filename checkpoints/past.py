"""Reads the context of an earlier turn from LangGraph's checkpointer, from inside a running step."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import BaseChannel
from langgraph.graph import START, StateGraph
from langgraph.pregel import Pregel
from typing_extensions import TypedDict

from ..core.errors import SculptError
from ..core.internals import checkpointer_in, graph_namespace, saves_each_step, state_channels
from ..core.io import either, sleep
from ..core.state import Messages
from ..core.thread import Thread
from .attempts import wait_until_saved
from .writes import CONTEXTS, PRUNED, reads_whole

WAITS = (0.01, 0.05, 0.2, 0.5, 1, 1, 2)


class _Contexts(TypedDict):
    messages: Messages
    sculpt_messages: Messages


def _reader(schema: Any) -> Pregel[Any, Any, Any, Any]:
    """A graph that is never run. Only a graph can put a delta channel together from its writes."""

    def idle(state: object) -> None: ...

    return StateGraph(schema).add_node(idle).add_edge(START, "idle").compile()


@cache
def _context_reader() -> Pregel[Any, Any, Any, Any]:
    return _reader(_Contexts)


def current_checkpoint(thread: Thread) -> str | None:
    """The checkpoint of the state that this step began with, if it can be read back during the run."""
    info = thread.runtime.execution_info
    return info.checkpoint_id if saves_each_step(thread.config) and info and thread.id is not None else None


def at_checkpoint(thread: Thread, checkpoint: str | None) -> RunnableConfig:
    """The config that names one of the thread's checkpoints. None stands for the latest."""
    where = {"checkpoint_ns": graph_namespace(thread.config), "checkpoint_id": checkpoint}
    return {"configurable": thread.config.get("configurable", {}) | where | {"thread_id": thread.id}}


async def context_at(thread: Thread, checkpoint: str) -> list[BaseMessage] | None:
    """The context at a checkpoint, or None if it cannot be read whole.

    It waits for one that is being saved.
    """
    reader = _context_reader()
    for wait in WAITS:
        state = await either(reader.get_state, reader.aget_state, at_checkpoint(thread, checkpoint))
        if state.created_at and (messages := state.values.get(f"{thread.prefix}messages")):
            return messages if await _reads_whole(thread, checkpoint, CONTEXTS) else None
        await sleep(wait)
    return None


async def check_whole(thread: Thread) -> None:
    """Raise if the running step was given less than the thread has had. Only a doubt costs a read."""
    if thread.was_read_as_left():
        return
    await wait_until_saved(thread)  # or the latest checkpoint may be another branch's
    if not await _reads_whole(thread, None, state_channels(thread.config)):
        raise SculptError(f"{PRUNED} It cannot go on: restore them, or start a new thread.")


async def _reads_whole(thread: Thread, checkpoint: str | None, channels: Iterable[str]) -> bool:
    saver = checkpointer_in(thread.config)
    return not saver or await reads_whole(saver, at_checkpoint(thread, checkpoint), channels)


async def state_at(
    thread: Thread, checkpoint: str, channels: Mapping[str, BaseChannel[Any, Any, Any]]
) -> dict[str, Any]:
    """What these keys held, if they were set."""
    make: Any = TypedDict
    reader = _reader(
        make("Past", {key: Annotated[one.ValueType, one.copy()] for key, one in channels.items()})
    )
    return (await either(reader.get_state, reader.aget_state, at_checkpoint(thread, checkpoint))).values
