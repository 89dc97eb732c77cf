"""Finds a thread, and deletes it with all that belongs to it."""

import os
import shutil
from pathlib import Path
from typing import Any
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel
from langgraph.store.base import PutOp

from ..checkpoints import thread_home
from ..core.errors import SculptError
from ..core.io import either, off_loop, run_blocking
from ..core.thread import store_namespace

_PAGE = 100


def delete_thread(graph: Pregel[Any, Any, Any, Any], config: RunnableConfig | str) -> None:
    """Delete a thread's checkpoints, stash, record of calls, snapshots and its own copy of the workspace.

    `config` may be just the thread's id. The folder that `workspace` names is never touched.
    """
    run_blocking(adelete_thread(graph, config))


async def adelete_thread(graph: Pregel[Any, Any, Any, Any], config: RunnableConfig | str) -> None:
    """`delete_thread`, for async code."""
    saver, thread_id = saver_of(graph), address(config).get("configurable", {})["thread_id"]
    # The checkpoints go first: should the rest fail, no thread is left with references that lead nowhere.
    await either(saver.delete_thread, saver.adelete_thread, thread_id)
    store, namespace = graph.store, store_namespace(thread_id)
    while store and (items := await either(store.search, store.asearch, namespace, limit=_PAGE)):
        await either(store.batch, store.abatch, [PutOp(item.namespace, item.key, None) for item in items])
    await off_loop(_remove, thread_home(thread_id))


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


def _remove(home: Path) -> None:
    if not home.exists():
        return
    try:
        for folder, names, _ in os.walk(home):
            for path in (Path(folder, name) for name in names):
                if not path.is_symlink() and not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                    path.chmod(0o700)  # as in Go's module cache
        shutil.rmtree(home)
    except OSError as error:
        raise SculptError(f"The thread is deleted, but not its files in {home}: {error}") from error
