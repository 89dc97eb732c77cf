"""Lets one worker, in one branch of a thread, make a call.

A claim is a write to the thread's first checkpoint, which every branch shares. A checkpointer keeps the
first write of a task and ignores later ones, so whoever reads their own back has the claim.
Pruning may delete that checkpoint, and then the other branches' own records of their calls count too.
"""

import threading
import uuid
from collections.abc import Collection
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from ..core.internals import checkpointer_in, graph_namespace, shared_by_tasks, state_channels, step_id
from ..core.io import either
from ..core.messages import new_id
from ..core.thread import Thread
from ..core.turns import Turns
from .attempts import wait_until_saved
from .past import at_checkpoint, state_at

_KEY = "sculpt_claim"
_writing = threading.Lock()  # InMemorySaver looks and then writes


class Claim:
    def __init__(self, thread: Thread, name: str, keys: Collection[str] = ()) -> None:
        """`keys` are those that a turn's record may have the call under."""
        self._thread, self._name, self._keys = thread, name, keys
        self._saver = checkpointer_in(thread.config)
        self._at: RunnableConfig | None = None
        self._attempt = 0

    async def take(self) -> str | None:
        """Try to take the claim. Returns None if it is ours, and else the step or branch that has it."""
        if not (saver := self._saver):
            return None
        await wait_until_saved(self._thread)
        shared = shared_by_tasks(self._thread.config)
        if not (found := shared.get("claims") or await _first_and_ends(saver, self._thread)):
            return None  # nothing is saved yet, so no other worker can have it
        first, ends = shared["claims"] = found
        self._at = at_checkpoint(self._thread, first)
        known = await self._read()
        while self._task("released") in known:
            self._attempt += 1
        mine = [new_id(), step_id(self._thread.config)]
        await self._write("taken", mine)
        holder = (await self._read()).get(self._task("taken"), mine)
        return await self._branch_ahead(ends) if holder[0] == mine[0] else holder[1]

    async def _branch_ahead(self, ends: list[str]) -> str | None:
        """The end of a branch that has made the call more often than this one."""
        thread, key = self._thread, f"{self._thread.prefix}turns"
        for end in ends:
            state = await state_at(thread, end, {key: state_channels(thread.config)[key]})
            if Turns(state.get(key, {})).times_made(self._keys) > thread.turns.times_made(self._keys):
                return end
        return None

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


async def _first_and_ends(saver: BaseCheckpointSaver[Any], thread: Thread) -> tuple[str, list[str]] | None:
    """The oldest checkpoint, and the last of each branch if that is not the thread's first."""
    given = thread.config.get("configurable", {})
    where = {"thread_id": given["thread_id"], "checkpoint_ns": graph_namespace(thread.config)}

    def ids(saved: CheckpointTuple) -> tuple[str, str | None]:
        return saved.checkpoint["id"], (saved.parent_config or {}).get("configurable", {}).get(
            "checkpoint_id"
        )

    def listed(only: dict[str, int] | None) -> dict[str, str | None]:
        return dict(map(ids, saver.list({"configurable": where}, filter=only)))

    async def alisted(only: dict[str, int] | None) -> dict[str, str | None]:
        return dict([ids(saved) async for saved in saver.alist({"configurable": where}, filter=only)])

    if first := await either(listed, alisted, {"step": -1}):
        return min(first), []
    parents = await either(listed, alisted, None)  # pruned, or with durability="exit", which saves no input
    return (min(parents), [*parents.keys() - parents.values()]) if parents else None
