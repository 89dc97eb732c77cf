"""Lets one worker, in one branch of a thread, make a call.

A claim is a write to the thread's first checkpoint, which every branch shares. A checkpointer keeps the
first write of a task and ignores later ones, so whoever reads their own back has the claim.
"""

import threading
import uuid
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver

from ..core.internals import checkpointer_in, graph_namespace, shared_by_tasks, step_id
from ..core.io import either
from ..core.messages import new_id
from ..core.thread import Thread
from .attempts import wait_until_saved

_KEY = "sculpt_claim"
_writing = threading.Lock()  # InMemorySaver looks and then writes


class Claim:
    def __init__(self, thread: Thread, name: str) -> None:
        self._thread, self._name = thread, name
        self._saver = checkpointer_in(thread.config)
        self._at: RunnableConfig | None = None
        self._attempt = 0

    async def take(self) -> str | None:
        """Try to take the claim. Returns None if it is ours, and else the id of the step that has it."""
        if not (saver := self._saver):
            return None
        await wait_until_saved(self._thread)
        shared = shared_by_tasks(self._thread.config)
        self._at = shared["claims"] = shared.get("claims") or await _first_checkpoint(saver, self._thread)
        known = await self._read()
        while self._task("released") in known:
            self._attempt += 1
        mine = [new_id(), step_id(self._thread.config)]
        await self._write("taken", mine)
        holder = (await self._read()).get(self._task("taken"), mine)
        return None if holder[0] == mine[0] else holder[1]

    async def release(self) -> None:
        """Give the claim up, since the call did not take place and may be made again."""
        await self._write("released", True)

    def _task(self, what: str) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self._name} {self._attempt} {what}"))

    async def _read(self) -> dict[str, Any]:
        saver = self._saver
        saved = await either(saver.get_tuple, saver.aget_tuple, self._at) if saver and self._at else None
        return {
            str(task): value for task, key, value in (saved and saved.pending_writes) or () if key == _KEY
        }

    async def _write(self, what: str, value: object) -> None:
        if not (saver := self._saver) or not self._at:
            return

        def put(*args: Any) -> None:
            with _writing:
                saver.put_writes(*args)

        await either(put, saver.aput_writes, self._at, [(_KEY, value)], self._task(what))


async def _first_checkpoint(saver: BaseCheckpointSaver[Any], thread: Thread) -> RunnableConfig | None:
    """The thread's first checkpoint. None if nothing is saved yet, so that no other worker can have it."""
    given = thread.config.get("configurable", {})
    where = {"thread_id": given["thread_id"], "checkpoint_ns": graph_namespace(thread.config)}

    def listed(only: dict[str, int] | None) -> list[str]:
        return [saved.checkpoint["id"] for saved in saver.list({"configurable": where}, filter=only)]

    async def alisted(only: dict[str, int] | None) -> list[str]:
        return [saved.checkpoint["id"] async for saved in saver.alist({"configurable": where}, filter=only)]

    # With durability="exit", a thread's input is not saved.
    found = await either(listed, alisted, {"step": -1}) or await either(listed, alisted, None)
    return {"configurable": given | where | {"checkpoint_id": min(found)}} if found else None
