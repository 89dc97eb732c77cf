"""Finds a thread."""

from typing import Any
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver

from ..core.errors import SculptError


def address(config: RunnableConfig | str) -> RunnableConfig:
    """Only the keys that a checkpointer knows a thread by."""
    given = {"thread_id": config} if isinstance(config, str | int | UUID) else config.get("configurable", {})
    if given.get("thread_id") is None:
        raise SculptError('No thread is named. Pass its id, or {"configurable": {"thread_id": ...}}.')
    at = {"thread_id": str(given["thread_id"]), "checkpoint_ns": given.get("checkpoint_ns") or ""}
    return {"configurable": at | {key: given[key] for key in ["checkpoint_id"] if given.get(key)}}


def saver_of(graph: object) -> BaseCheckpointSaver[Any]:
    saver = getattr(graph, "checkpointer", None)
    if not isinstance(saver, BaseCheckpointSaver):
        raise SculptError(
            "This graph has no checkpointer, so it holds no thread. Pass the graph that has it: "
            "a subgraph's parent, or a sculptor that is opened on a server's database."
        )
    return saver
