"""What a step did before it was cut short, which LangGraph itself keeps only of a step that ends.

A record is saved with the step's checkpoint, under a key that no channel has. So it needs no store, is
copied and deleted with its thread, and does not follow a replay, which starts from a new checkpoint.
"""

import asyncio
import time
import uuid
from collections.abc import Iterable
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from typing_extensions import TypedDict

from ..core.internals import (
    checkpoint_being_saved,
    checkpointer_in,
    graph_namespace,
    pending_writes,
    saves_each_step,
    step_id,
)
from ..core.io import either, wait_for
from ..core.thread import Thread
from ..core.usage import Usage

_KEY = "sculpt_attempt"


class Attempt(TypedDict, total=False):
    spent: Usage
    result: ToolMessage
    """Of a call: what to tell the model if the step is dropped."""
    final: bool
    """The call must not run again."""
    ruling: dict[str, Any]
    """The gate's decision on the step's calls, under the name that it is stored by."""


async def save_attempt(thread: Thread, attempt: Attempt, call: str = "") -> None:
    """Record what this step, or this call, has done so far, in place of earlier records.

    A failure is a warning.
    """
    saver, info = checkpointer_in(thread.config), thread.runtime.execution_info
    if not saver or not info:
        return
    record = {
        "of": [step_id(thread.config), call],
        # Writes can only be added, and come back in any order. The clock alone may be another machine's.
        "order": [len(_records(pending_writes(thread.config))), time.monotonic_ns()],
        "attempt": attempt,
    }
    at = _address(thread, info.checkpoint_id)
    try:
        await either(saver.put_writes, saver.aput_writes, at, [(_KEY, record)], str(uuid.uuid4()))
    except Exception as error:
        thread.warn("store", f"The checkpointer failed, so a resume may repeat this step: {error!r}")


def earlier_attempt(thread: Thread, call: str = "") -> Attempt:
    """What the running step, or this call, did before it was cut short. Empty on a first run."""
    if not checkpointer_in(thread.config):
        return {}
    return attempts_in(pending_writes(thread.config)).get((step_id(thread.config), call), {})


def attempts_in(writes: Iterable[tuple[str, str, Any]]) -> dict[tuple[str, str], Attempt]:
    """The last attempt that the writes record for each step and call."""
    records = sorted(_records(writes), key=lambda record: record["order"])
    return {tuple(record["of"]): record["attempt"] for record in records}


async def wait_until_saved(thread: Thread) -> None:
    """Wait until the checkpoint that this step began with is saved. Raises if it could not be."""
    saving = checkpoint_being_saved(thread.config) if saves_each_step(thread.config) else None
    if isinstance(saving, asyncio.Future):
        await either(lambda: None, lambda: asyncio.shield(saving))
    elif saving:
        await wait_for(saving)


async def dropped_steps(thread: Thread) -> list[CheckpointTuple]:
    """The checkpoints whose steps never ended, since this invocation's input came in their place."""
    saver, info = checkpointer_in(thread.config), thread.runtime.execution_info
    if not saver or not info:
        return []

    async def read(at: RunnableConfig | None) -> CheckpointTuple | None:
        return await either(saver.get_tuple, saver.aget_tuple, at) if at else None

    if not saves_each_step(thread.config):  # so nothing of this invocation is there yet
        return [last] if (last := await read(_address(thread, None))) else []
    await wait_until_saved(thread)
    saved = await read(_address(thread, info.checkpoint_id))
    while saved and _source(saved) != "input":
        saved = await read(saved.parent_config)
    dropped: list[CheckpointTuple] = []
    while saved and (saved := await read(saved.parent_config)):
        dropped.append(saved)
        if _source(saved) in ("input", "update"):
            continue
        # If that invocation ended in its very first step, it took in nothing of the one before.
        if _source(saved := await read(saved.parent_config)) != "input":
            break
    return dropped


def _source(saved: CheckpointTuple | None) -> str | None:
    return saved.metadata.get("source") if saved else None


def _records(writes: Iterable[tuple[str, str, Any]]) -> list[Any]:
    return [value for _, key, value in writes if key == _KEY]


def _address(thread: Thread, checkpoint: str | None) -> RunnableConfig:
    where = {"checkpoint_ns": graph_namespace(thread.config), "checkpoint_id": checkpoint}
    return {"configurable": thread.config.get("configurable", {}) | where}
