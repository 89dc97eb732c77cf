"""Reads the context of an earlier turn from LangGraph's checkpointer, from inside a running step."""

from functools import cache
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph
from langgraph.pregel import Pregel
from typing_extensions import TypedDict

from ..core.io import either, sleep
from ..core.state import Messages
from ..core.thread import Thread

# LangGraph hands these to every step, though it does not document them.
_CHECKPOINTER, _DURABILITY = "__pregel_checkpointer", "__pregel_durability"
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
    configurable = thread.config.get("configurable", {})
    saved = configurable.get(_CHECKPOINTER) is not None and configurable.get(_DURABILITY) != "exit"
    info = thread.runtime.execution_info
    return info.checkpoint_id if saved and info and thread.id is not None else None


async def context_at(thread: Thread, checkpoint: str) -> list[BaseMessage] | None:
    """None if there is no such checkpoint. One that is still being saved is waited for."""
    configurable = thread.config.get("configurable", {})
    graph_namespace = configurable.get("checkpoint_ns", "").rpartition("|")[0]  # less this step's own part
    at: RunnableConfig = {
        "configurable": {**configurable, "checkpoint_ns": graph_namespace, "checkpoint_id": checkpoint}
    }
    for wait in _WAITS:
        state = await either(_reader().get_state, _reader().aget_state, at)
        if state.created_at and (messages := state.values.get(f"{thread.prefix}messages")):
            return messages
        await sleep(wait)
    return None
