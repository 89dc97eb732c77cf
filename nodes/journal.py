"""Keeps a call from running twice: after a crash, under a retry, or in another branch of its thread.

LangGraph runs a step again if its result was not saved. So a call that may change something is recorded
before it starts and when it ends. In the store, each turn overwrites the entries of the turn before. The
checkpointer keeps every record, so it gets a second copy only of the result of a call that may run once.
A server's store outlives its threads, so there the checkpointer alone is used.
"""

import json
from functools import cached_property
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langgraph.errors import GraphBubbleUp, GraphInterrupt, is_invalid_resume
from langgraph.store.base import GetOp, PutOp

from ..checkpoints.attempts import Attempt, earlier_attempt, save_attempt, wait_until_saved
from ..checkpoints.claims import Claim
from ..context.editing.groups import INTERRUPTED
from ..core.errors import SculptError
from ..core.internals import answered_by_person, graph_namespace, is_served, shared_by_tasks, step_id
from ..core.io import either
from ..core.messages import calls_of, latest_reply, tag_of, tagged
from ..core.thread import Thread, fingerprint, store_namespace
from .harness import Harness
from .watch import not_repeated

_MADE_ELSEWHERE = (
    "The same call was started in another attempt at this conversation, so it is not run now. Check what "
    "came of it, and repeat it only if you do want it twice."
)


class Journal:
    def __init__(self, thread: Thread, harness: Harness, call: ToolCall) -> None:
        self._thread, self._call, self._id = thread, call, call["id"] or ""
        effects, self._key = harness.effects(call["name"]), harness.key
        marked = harness.metadata(call["name"]).get("effects") == "irreversible"
        self._resumes = bool(harness.metadata(call["name"]).get("resumes"))
        self.once = marked or (effects != "none" and self._id in thread.ledger.once)
        """It is irreversible, or needed a pass."""
        self.error: BaseException | None = None
        self._claim: Claim | None = None
        self._guarded = self.once and not self._resumes
        self._stores_results = harness.host.stores_results
        needed = effects != "none" and not self._resumes and self._stores_results and thread.id is not None
        self._store = thread.runtime.store if needed and not is_served(thread.config) else None
        self._with_checkpoint = self._guarded or (needed and not self._store)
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

    async def start(self) -> ToolMessage | None:
        """Record that the call starts. If it may not, returns the result to give instead."""
        if self.once:  # else a crash could lose the reply, and the model would make the call anew
            await wait_until_saved(self._thread)
            if (first := self._begun.setdefault(self._name, self)) is not self:
                return self._result(not_repeated(self._call, first.error), "error")
        unknown = self._result(INTERRUPTED, "error")
        await self._put(unknown)
        if self._with_checkpoint:
            await self._save(unknown, final=True)
        return await self._take_claim() if self.once else None

    async def finished(self, result: object) -> None:
        if not isinstance(result, ToolMessage):
            return
        if self._claim and (tag_of(result).get("not_run") or answered_by_person(result)):
            await self._claim.release()
            del self._begun[self._name]
        await self._put(result)
        if self._guarded and self._stores_results:
            await self._save(result, final=True)

    async def cut_short(self, error: BaseException) -> None:
        """Record that the call did not end.

        After an interrupt, the tool is meant to run again. New input may yet come in its place.
        """
        self.error = error = (
            isinstance(error, GraphBubbleUp) and error.__cause__
        ) or error  # a host's is wrapped
        paused = isinstance(error, GraphInterrupt) or (
            isinstance(error, Exception) and is_invalid_resume(error)
        )
        may_repeat, thread = paused or (isinstance(error, Exception) and not self.once), self._thread
        if paused and self._claim:
            await self._claim.release()
        if may_repeat and self._store:
            await self._do(PutOp(*self._at, None))
        if (may_repeat and self._with_checkpoint) or thread.spent or thread.delegated:
            await self._save(self._result(INTERRUPTED, "error"), self._with_checkpoint and not may_repeat)

    @property
    def _begun(self) -> dict[str, "Journal"]:
        """The calls of this invocation that may run only once."""
        return shared_by_tasks(self._thread.config).setdefault("begun", {})

    @cached_property
    def _name(self) -> str:
        """A name that is the same for the nth such call in every branch, whatever its id."""
        return f"{self._key(self._call)} {self._thread.turns.times_made(self._keys)}"

    @cached_property
    def _keys(self) -> set[str]:
        """Other middleware may have changed the call, and a turn's record has it as it was proposed."""
        reply = latest_reply(self._thread.state["messages"])
        proposed = [call for call in (calls_of(reply) if reply else []) if call["id"] == self._id]
        return set(map(self._key, [self._call, *proposed]))

    async def _take_claim(self) -> ToolMessage | None:
        claim = Claim(self._thread, self._name, self._keys)
        if (holder := await claim.take()) is None:
            self._claim = claim
            return None
        if holder != step_id(self._thread.config):
            return self._result(_MADE_ELSEWHERE, "error")
        if self._resumes:  # its own checkpoints take it past a pause or a crash
            return None
        raise SculptError(
            f"Another worker is making the call of {self._call['name']}, so this one has stopped."
        )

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
