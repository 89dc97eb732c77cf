"""Deletes a thread with all that belongs to it."""

import os
import shutil
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel
from langgraph.store.base import PutOp

from ..checkpoints import thread_home
from ..checkpoints.database import Saver
from ..core.errors import SculptError
from ..core.io import either, off_loop, run_blocking
from ..core.thread import store_namespace
from .busy import Invocation
from .threads import address, saver_of

_PAGE = 100


def delete_thread(graph: Pregel[Any, Any, Any, Any], config: RunnableConfig | str) -> None:
    """Delete a thread's checkpoints, stash, record of calls, snapshots and its own copy of the workspace.

    `config` may be just the thread's id. The folder that `workspace` names is never touched.
    Raises `SculptError` if the thread is busy.
    """
    run_blocking(adelete_thread(graph, config))


async def adelete_thread(graph: Pregel[Any, Any, Any, Any], config: RunnableConfig | str) -> None:
    """`delete_thread`, for async code."""
    saver, thread_id = saver_of(graph), address(config).get("configurable", {})["thread_id"]
    store, namespace = graph.store, store_namespace(thread_id)
    async with Invocation(graph, saver, address(config)).holding():
        # The checkpoints go first: should the rest fail, no reference is left that leads nowhere.
        await either(saver.delete_thread, saver.adelete_thread, thread_id)
        while store and (items := await either(store.search, store.asearch, namespace, limit=_PAGE)):
            await either(store.batch, store.abatch, [PutOp(item.namespace, item.key, None) for item in items])
        if isinstance(saver, Saver):
            await off_loop(saver.erase_deleted)
        await off_loop(delete_files, thread_id)


def delete_files(thread_id: str) -> None:
    """Delete a thread's snapshots and its own copy of the workspace."""
    if not (home := thread_home(thread_id)).exists():
        return
    try:
        for folder, names, _ in os.walk(home):
            for path in (Path(folder, name) for name in names):
                if not path.is_symlink() and not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                    path.chmod(0o700)  # as in Go's module cache
        shutil.rmtree(home)
    except OSError as error:
        raise SculptError(f"The thread is deleted, but not its files in {home}: {error}") from error
