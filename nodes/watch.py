"""Watches each tool as it starts, which is after all middleware has had its say.

The call may have been changed since its pass, a retry may start it again, or it may be that of a sub-agent
which has no harness. LangChain's callbacks are the one place where all of these can be seen.
"""

import threading
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, ToolCall
from langchain_core.tracers.context import register_configure_hook
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt

from ..checkpoints.claims import Claim
from ..context.editing.previews import clip
from ..core.internals import read_state
from ..core.io import run_blocking
from ..core.messages import call_text
from ..core.state import SideEffect
from ..core.thread import LimitReached, Thread
from ..review import Allow, Ask
from .gate import check, must_wait, waiting_calls
from .harness import Harness
from .records import record_checks

_NO_PERSON = (
    "{} was not run: it needs a person's answer, and no one can be asked where it starts. List middleware "
    "that changes calls before SculptMiddleware, and give a sub-agent the middleware too."
)


class Refused(BaseException):
    """Ends the running call with this text as its result. No retry or error handler may catch it."""

    def __init__(self, text: str, ran: bool) -> None:
        super().__init__(text)
        self.ran = ran


def not_repeated(call: ToolCall, error: BaseException | None = None) -> str:
    failure = f"{type(error).__name__}: {error}\n" if error else ""
    return f"{failure}{call['name']} was started once, and may have taken effect. So it is not run again."


class Watch(BaseCallbackHandler):
    raise_error = True

    def __init__(self, thread: Thread, harness: Harness, call: ToolCall, once: bool) -> None:
        # In the thread, the call has any edit that a person made before its review.
        self._call = next((made for made in waiting_calls(thread) if made["id"] == call["id"]), call)
        self._thread, self._harness, self._once = thread, harness, once
        self._own_run: UUID | None = None
        self._begun = False
        self._started: dict[str, BaseException | None] = {}
        """The calls that may run only once, with their errors."""
        self._running: dict[UUID, tuple[str, Claim | None]] = {}
        self._lock = threading.Lock()

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **more: Any) -> None:
        if not (call_id := more.get("tool_call_id")):  # a tool's own code calls it, and no model
            return
        args = {"input": input_str} if more.get("inputs") is None else more["inputs"]
        call = ToolCall(name=serialized["name"], args=args, id=call_id)
        with self._lock:
            run_blocking(self._admit(call, more.get("metadata") or {}, run_id))

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        self._own_run = None if run_id == self._own_run else self._own_run

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self.on_tool_end(None, run_id=run_id)
        name, claim = self._running.get(run_id, ("", None))
        if name in self._started:
            self._started[name] = error
        if claim and isinstance(error, GraphInterrupt):
            run_blocking(claim.release())

    async def _admit(self, call: ToolCall, metadata: dict[str, Any], run_id: UUID) -> None:
        harness, is_own = self._harness, self._own_run is None
        if call["name"] not in harness.tools or "effects" in metadata:
            harness = replace(harness, starting={call["name"]: metadata})
        as_passed = call["name"] in harness.tools and harness.key(call) == harness.key(self._call)
        if as_passed and call["id"] == self._call["id"] and not is_own:  # a wrapper hands its call on
            return
        is_final = harness.effects(call["name"]) == "irreversible"
        # A sub-agent that is started again makes its calls under new ids.
        name = "" if is_own else f"{self._call['id']} {'' if is_final else call['id']} {harness.key(call)}"
        if name in self._started:
            raise Refused(not_repeated(call, self._started[name]), ran=True)
        once, claim = is_final or (is_own and self._once), None
        if not (is_own and as_passed):
            once |= await self._check(harness, call, () if is_own else _conversation())
        if once and harness.effects(call["name"]) != "none":
            self._started[name] = None
            claim = None if is_own else await self._claim(harness, call, name)
        self._running[run_id], self._begun = (name, claim), True
        self._own_run = run_id if is_own else self._own_run

    async def _check(self, harness: Harness, call: ToolCall, below: Sequence[BaseMessage]) -> bool:
        """Put the call through the gate. Returns whether it needed the pass. Raises `Refused`."""
        thread, shown = self._thread, clip(call_text(call), 100)
        if not must_wait(thread, harness, [call]):
            return False
        decision = await check(thread, harness, [call], below)
        if isinstance(decision.result, Allow):
            await record_checks(thread, decision.opinions)
            return bool(decision.checked)
        await record_checks(thread, decision.opinions, [shown])
        if isinstance(decision.result, Ask):
            thread.warn("review", _NO_PERSON.format(call["name"]))
        text = decision.refusal(call["id"] or "")
        if self._own_run:
            thread.blocked_below = True
            text = f"The task was stopped at the call {shown}. Its earlier calls stand.\n{text}"
        raise Refused(text, ran=self._begun)

    async def _claim(self, harness: Harness, call: ToolCall, name: str) -> Claim:
        """Claim a sub-agent's call so that it runs once, as the journal does for the agent's own."""
        try:
            self._thread.check_limits()
        except LimitReached:
            raise Refused("The run's budget is spent.", ran=True) from None
        if await (claim := Claim(self._thread, name)).take():
            raise Refused(not_repeated(call), ran=True)
        if harness.effects(call["name"]) == "irreversible":
            made = SideEffect(call=clip(call_text(call), 100), effects="irreversible", key=harness.key(call))
            self._thread.delegated.append(made)
        return claim


def _conversation() -> list[BaseMessage]:
    """The messages of the graph whose tool is starting."""
    found = read_state(get_config(), ["messages"]).get("messages")
    return (
        [message for message in found if isinstance(message, BaseMessage)] if isinstance(found, list) else []
    )


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)
register_configure_hook(_watch, inheritable=False)


@contextmanager
def watching(watch: Watch | None) -> Generator[None]:
    token = _watch.set(watch)
    try:
        yield
    finally:
        _watch.reset(token)
