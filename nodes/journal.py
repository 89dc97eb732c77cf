"""Keeps a call from running twice after a crash.

LangGraph runs a step again if its result was not saved. So a call that may change something is recorded
before it starts and when it ends. In the store, each turn overwrites the entries of the turn before. The
checkpointer keeps every record, so it gets a second copy only of an irreversible call's result.
A server's store outlives its threads, so there the checkpointer alone is used.
"""

import json
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langgraph.store.base import GetOp, PutOp

from ..checkpoints.attempts import Attempt, earlier_attempt, save_attempt, wait_until_saved
from ..context.editing.groups import INTERRUPTED
from ..core.internals import graph_namespace, is_served, step_id
from ..core.io import either
from ..core.messages import calls_of, tagged
from ..core.thread import GRAPH, Thread, fingerprint, store_namespace
from .harness import Harness


class Journal:
    def __init__(self, thread: Thread, harness: Harness, call: ToolCall) -> None:
        self._thread, self._call, self._id = thread, call, call["id"] or ""
        effects = "none" if harness.metadata(call["name"]).get("resumes") else harness.effects(call["name"])
        self._irreversible = effects == "irreversible"
        # A host agent retries calls and redacts their results in its own way, which a record would defeat.
        self._hosted = thread.host is not GRAPH
        needed = effects != "none" and not self._hosted and thread.id is not None
        self._store = thread.runtime.store if needed and not is_served(thread.config) else None
        self._with_checkpoint = self._irreversible or (needed and not self._store)
        if self._store:
            self._step = step_id(thread.config)
            ids = next(
                (ids for m in reversed(thread.messages) if (ids := [c["id"] for c in calls_of(m)])), []
            )
            slot = ids.index(call["id"]) if call["id"] in ids else call["id"]
            self._at = (
                store_namespace(thread.id or "", "calls"),
                f"{fingerprint(graph_namespace(thread.config), 8)}-{slot}",
            )

    async def earlier_result(self) -> ToolMessage | None:
        attempt = earlier_attempt(self._thread, self._id)
        if attempt.get("final"):
            self._thread.add_usage(attempt.get("spent", {}))
            return attempt.get("result")
        found = await self._do(GetOp(*self._at)) if self._store else None
        if not found or found.value["step"] != self._step:
            return None
        return self._result(*json.loads(found.value["result"]))

    async def started(self) -> None:
        if self._irreversible:  # else a crash could lose the reply, and the model would make the call anew
            await wait_until_saved(self._thread)
        unknown = self._result(INTERRUPTED, "error")
        await self._put(unknown)
        if self._with_checkpoint:
            await self._save(unknown, final=True)

    async def finished(self, result: object) -> None:
        if not isinstance(result, ToolMessage):
            return
        await self._put(result)
        if self._irreversible and not self._hosted:
            await self._save(result, final=True)

    async def cut_short(self, may_repeat: bool) -> None:
        """After an interrupt, the tool is meant to run again. New input may yet come in its place."""
        if may_repeat and self._store:
            await self._do(PutOp(*self._at, None))
        thread = self._thread
        if (may_repeat and self._with_checkpoint) or thread.spent or thread.delegated:
            await self._save(self._result(INTERRUPTED, "error"), self._with_checkpoint and not may_repeat)

    def _result(self, content: Any, status: Any) -> ToolMessage:
        return ToolMessage(content, tool_call_id=self._id, name=self._call["name"], status=status)

    async def _save(self, result: ToolMessage, final: bool) -> None:
        thread = self._thread
        result = tagged(result, delegated=thread.delegated) if thread.delegated else result
        await save_attempt(thread, Attempt(result=result, final=final, spent=thread.spent), self._id)

    async def _put(self, result: ToolMessage) -> None:
        if self._store:
            value = {"step": self._step, "result": json.dumps([result.content, result.status], default=str)}
            await self._do(PutOp(*self._at, value, False))

    async def _do(self, operation: GetOp | PutOp) -> Any:
        try:
            return self._store and (await either(self._store.batch, self._store.abatch, [operation]))[0]
        except Exception as error:
            self._store = None
            self._thread.warn(
                "store", f"The store failed, so a crash now would run this call again: {error!r}"
            )
