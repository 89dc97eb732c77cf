"""Reads the context of an earlier turn from LangGraph's checkpointer, from inside a running step."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import BaseChannel
from langgraph.graph import START, StateGraph
from langgraph.pregel import Pregel
from typing_extensions import TypedDict

from ..core.internals import graph_namespace, saves_each_step
from ..core.io import either, sleep
from ..core.state import Messages
from ..core.thread import Thread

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
    """None stands for the latest."""
    where = {"checkpoint_ns": graph_namespace(thread.config), "checkpoint_id": checkpoint}
    return {"configurable": thread.config.get("configurable", {}) | where | {"thread_id": thread.id}}


async def context_at(thread: Thread, checkpoint: str) -> list[BaseMessage] | None:
    """None if there is no such checkpoint. One that is still being saved is waited for."""
    reader = _context_reader()
    for wait in WAITS:
        state = await either(reader.get_state, reader.aget_state, at_checkpoint(thread, checkpoint))
        if state.created_at and (messages := state.values.get(f"{thread.host.prefix}messages")):
            return messages
        await sleep(wait)
    return None


async def state_at(
    thread: Thread, checkpoint: str, channels: Mapping[str, BaseChannel[Any, Any, Any]]
) -> dict[str, Any]:
    """What these keys held, if they were set."""
    make: Any = TypedDict
    reader = _reader(
        make("Past", {key: Annotated[one.ValueType, one.copy()] for key, one in channels.items()})
    )
    return (await either(reader.get_state, reader.aget_state, at_checkpoint(thread, checkpoint))).values
