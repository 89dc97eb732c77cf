"""The page of a thread that has no run's folder, from its checkpoints."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore

from ...checkpoints.writes import Step, namespaces, stored_steps
from ...context.stash.store import Stash
from ...core.errors import SettingsError
from ...core.io import off_loop, run_blocking
from ...core.secrets import storable
from ...core.state import StashItem
from ...core.thread import Thread, fingerprint
from ...graph.persistence import reading
from ...graph.threads import address, saver_of
from .page import write_page
from .run_page import SCRIPTS, page_data
from .stored_thread import StoredThread, prefix_of
from .thread_log import ThreadLog

Source = Pregel[Any, Any, Any, Any] | BaseCheckpointSaver[Any] | str | PathLike[str]


def write_thread_report(
    source: Source, config: RunnableConfig | str, path: str | PathLike[str] | None = None
) -> Path:
    """Write a thread's page from a graph, its checkpointer, a SQLite file or a PostgreSQL URL.

    `source` is only read. `config` may be just the thread's id. `path` is by default
    `thread-ID.report.html`, in the current folder.
    """
    return run_blocking(awrite_thread_report(source, config, path))


async def awrite_thread_report(
    source: Source, config: RunnableConfig | str, path: str | PathLike[str] | None = None
) -> Path:
    """`write_thread_report`, for async code."""
    if isinstance(source, str | PathLike):
        return await off_loop(_from_database, source, address(config), path)
    if isinstance(source, BaseCheckpointSaver):
        return await _write(source, None, address(config), path)
    return await _write(saver_of(source), source.store, address(config), path)


def _from_database(
    database: str | PathLike[str], at: RunnableConfig, path: str | PathLike[str] | None
) -> Path:
    with reading(database) as (saver, store):
        return run_blocking(_write(saver, store, at, path))


async def _write(
    saver: BaseCheckpointSaver[Any],
    store: BaseStore | None,
    at: RunnableConfig,
    path: str | PathLike[str] | None,
) -> Path:
    thread_id: str = at.get("configurable", {})["thread_id"]
    steps, prefix, inside = await _find(saver, at)
    thread = await off_loop(StoredThread, steps, prefix)
    stash = Stash(Thread({"stash": thread.stash}, config=at, runtime=Runtime(store=store)), saver)
    items = {reference: item async for page in stash.pages() for reference, item in page}
    about = {"id": thread_id, "time": thread.latest.time, "namespaces": inside}
    return await off_loop(_draw, thread, items, about, Path(path or _file_name(thread_id)).absolute())


async def _find(saver: BaseCheckpointSaver[Any], at: RunnableConfig) -> tuple[list[Step], str, list[str]]:
    """Find the agent's steps and key prefix. For a subgraph, also list the namespaces, its own first."""
    where = at.get("configurable", {})
    steps = await stored_steps(saver, at)
    if (prefix := prefix_of(steps)) is not None:
        return steps, prefix, []
    if not steps:
        named = ", ".join(f"{key} {value!r}" for key, value in where.items() if value)
        raise SettingsError(
            f"The checkpointer has no {named}. Check it, and that this is the graph's database."
        )
    others = [name for name in await namespaces(saver, at) if name != where["checkpoint_ns"]]
    for name in others:
        steps = await stored_steps(
            saver, {"configurable": {"thread_id": where["thread_id"], "checkpoint_ns": name}}
        )
        if (prefix := prefix_of(steps)) is not None:
            return steps, prefix, [name, *(other for other in others if other != name)]
    raise SettingsError(
        f"Neither a sculptor nor its middleware has worked on the thread {where['thread_id']!r}. "
        "To see what one would save, try sculpt replay."
    )


def _draw(thread: StoredThread, stash: dict[str, StashItem], about: dict[str, Any], path: Path) -> Path:
    in_order = dict(sorted(stash.items(), key=lambda pair: (len(pair[0]), pair[0])))
    data = page_data(ThreadLog(thread, in_order).log) | {"thread": about}
    try:
        return write_page(path, f"{about['id']}: thread report", SCRIPTS, storable(data))
    except OSError as error:
        raise SettingsError(f"{path} cannot be written: {error.strerror}. Name another file.") from None


def _file_name(thread_id: str) -> str:
    plain = re.sub(r"[^\w.-]+", "-", thread_id)[:50]
    return f"thread-{plain}{'' if plain == thread_id else f'-{fingerprint(thread_id, 6)}'}.report.html"
