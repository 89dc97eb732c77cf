"""Reads the context of an earlier turn from LangGraph's checkpointer, from inside a running step."""

from functools import cache
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph
from langgraph.pregel import Pregel
from typing_extensions import TypedDict

from ..core.internals import graph_namespace, saves_each_step
from ..core.io import either, sleep
from ..core.state import Messages
from ..core.thread import Thread

_WAITS = (0.01, 0.05, 0.2, 0.5, 1, 1, 2)


class _Contexts(TypedDict):
    messages: Messages
    sculpt_messages: Messages


@cache
def _reader() -> Pregel[Any, Any, Any, Any]:
    """A graph that is never run. Only a graph can put a delta channel together from its writes."""

    def idle(state: _Contexts) -> None: ...

    return StateGraph(_Contexts).add_node(idle).add_edge(START, "idle").compile()


def current_checkpoint(thread: Thread) -> str | None:
    """The checkpoint of the state that this step began with, if it can be read back during the run."""
    info = thread.runtime.execution_info
    return info.checkpoint_id if saves_each_step(thread.config) and info and thread.id is not None else None


async def context_at(thread: Thread, checkpoint: str) -> list[BaseMessage] | None:
    """None if there is no such checkpoint. One that is still being saved is waited for."""
    configurable = thread.config.get("configurable", {})
    where = {"checkpoint_ns": graph_namespace(thread.config), "checkpoint_id": checkpoint}
    at: RunnableConfig = {"configurable": configurable | where}
    for wait in _WAITS:
        state = await either(_reader().get_state, _reader().aget_state, at)
        if state.created_at and (messages := state.values.get(f"{thread.host.prefix}messages")):
            return messages
        await sleep(wait)
    return None
