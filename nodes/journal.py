"""Keeps a call from running twice after a crash.

LangGraph runs a step again if its result was not saved. So a call that may change something is written
to the store before it starts and when it ends. Each turn overwrites the entries of the turn before.
"""

import json
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langgraph.store.base import GetOp, PutOp

from ..context.groups import INTERRUPTED
from ..core.internals import graph_namespace, step_id
from ..core.io import either
from ..core.messages import calls_of
from ..core.thread import GRAPH, Thread, fingerprint, store_namespace
from .harness import Harness


class Journal:
    def __init__(self, thread: Thread, harness: Harness, call: ToolCall) -> None:
        self._thread, self._call = thread, call
        needed = harness.effects(call["name"]) != "none" and not harness.metadata(call["name"]).get("resumes")
        # A host agent retries calls and redacts their results in its own way, which a record would defeat.
        needed = needed and thread.host is GRAPH
        self._store = thread.runtime.store if needed and thread.id is not None else None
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
        found = await self._do(GetOp(*self._at)) if self._store else None
        if not found or found.value["step"] != self._step:
            return None
        content, status = json.loads(found.value["result"])
        return ToolMessage(
            content, tool_call_id=self._call["id"] or "", name=self._call["name"], status=status
        )

    async def started(self) -> None:
        await self._write(INTERRUPTED, "error")

    async def finished(self, result: object) -> None:
        if isinstance(result, ToolMessage):
            await self._write(result.content, result.status)

    async def forget(self) -> None:
        if self._store:
            await self._do(PutOp(*self._at, None))

    async def _write(self, content: object, status: str) -> None:
        if self._store:
            value = {"step": self._step, "result": json.dumps([content, status], default=str)}
            await self._do(PutOp(*self._at, value, False))

    async def _do(self, operation: GetOp | PutOp) -> Any:
        try:
            return self._store and (await either(self._store.batch, self._store.abatch, [operation]))[0]
        except Exception as error:
            self._store = None
            self._thread.warn(
                "store", f"The store failed, so a crash now would run this call again: {error!r}"
            )
