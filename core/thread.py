"""One step's working copy of a thread. The graph's nodes, its tools and the middleware all act on this."""

import hashlib
import logging
import operator
import time
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal, get_args

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.runtime import Runtime

from .channels import Replacement
from .events import CallEvent, Event, Limit, Recorder, Status, WarningEvent
from .internals import keep_from_stream
from .messages import tag_of
from .secrets import redact
from .state import Ledger, SideEffect, StashItem
from .turns import Turns
from .usage import Saving, Spend, Usage, add_saving, add_usage, as_loss, counted_dollars, saving

logger = logging.getLogger("context_sculpting")

CALLER = "__sculpt_caller"
HOSTED = "sculpt_"
"""The prefix of our keys in another agent's state."""


@dataclass(frozen=True)
class Limits:
    turns: int | None = None
    dollars: float | None = None
    seconds: float | None = None


NO_LIMITS = Limits()


class LimitReached(Exception):
    def __init__(self, limit: Limit) -> None:
        super().__init__(limit)
        self.limit: Limit = limit


@dataclass(frozen=True)
class Check:
    passed: bool
    text: str
    """What to tell the reviewer if it passed, and else the agent."""


@dataclass(frozen=True)
class Caller:
    """What a run or a parent agent hands down, as `configurable[CALLER]`. JSON input cannot forge one."""

    record: Recorder | None = None
    home: Path | None = None
    """Where to keep the workspace's snapshots."""
    cumulative: bool = False
    """The limits cover the whole thread, not one invocation."""
    out_of_money: Callable[[], bool] = bool
    """Whether a cap that several threads share is spent."""
    as_node: bool = False
    """A parent graph takes the `usage` of each invocation that ends, so the next counts from nothing."""
    agent: tuple[str, ...] = ()
    """The sub-agents from the top down to this one."""
    limits: Limits = NO_LIMITS
    """What a parent has left for this sub-agent."""
    verify: Callable[[], "Check"] | None = None
    """The user's own check of the work, which runs before an answer is reviewed."""


def caller_in(config: RunnableConfig) -> Caller:
    caller = config.get("configurable", {}).get(CALLER)
    return caller if isinstance(caller, Caller) else Caller()


class Thread:
    def __init__(
        self,
        state: Mapping[str, Any],
        limits: Limits = NO_LIMITS,
        config: RunnableConfig | None = None,
        runtime: Runtime[Any] | None = None,
        prefix: str = "",
    ) -> None:
        self.state, self.limits, self.prefix = state, limits, prefix
        self.config: RunnableConfig = config or {}
        self.runtime: Runtime[Any] = runtime or Runtime()
        thread_id = self.config.get("configurable", {}).get("thread_id")
        self.id, self.caller = None if thread_id is None else str(thread_id), caller_in(self.config)

        self.messages: list[BaseMessage] = list(self._read("messages") or [])
        self.ledger = Ledger.model_validate(self._read("ledger") or {})
        self._status: Status | None = self._read("status")
        self._withdrawn: set[str] = set()
        self.usage: Usage = self._read("usage") or {}
        self.turns = Turns(self._read("turns") or {})
        self.stash: ChainMap[str, StashItem] = ChainMap({}, self._read("stash") or {})
        self.digest: ChainMap[str, str | None] = ChainMap({}, self._read("digest") or {})
        self.writes: dict[str, Any] = {}
        """Other state keys to write."""
        self.spent: Usage = {}
        self.charged: Usage = {}
        """The part of `spent` that this step paid itself, and that would be lost if it failed."""
        self.last_spend: Spend | None = None
        self.delegated: list[SideEffect] = []
        """The irreversible calls of a sub-agent that this step ran."""
        self.blocked_below = False
        """The gate stopped a call of that sub-agent's, which it then left undone."""
        self._opened = time.monotonic()

    @property
    def status(self) -> Status | None:
        """Why the invocation ended. None while it goes on."""
        return self._status

    def end(self, status: Status) -> None:
        self._status = status

    def reopen(self) -> None:
        self._status = None

    @property
    def awaits_review(self) -> bool:
        """Whether the last invocation stopped with an answer whose review is still due."""
        return self.ledger.answered and self.status in (None, "unreviewed", *get_args(Limit))

    @property
    def elapsed(self) -> float:
        """The seconds that this step has taken so far."""
        return time.monotonic() - self._opened

    def take_over(self, failed: "Thread") -> None:
        """Go on from where an earlier attempt at this same step failed."""
        self.messages, self.ledger, self._status = failed.messages, failed.ledger, failed.status
        self.turns, self.stash, self.digest = failed.turns, failed.stash, failed.digest
        self.writes, self.charged = failed.writes, failed.charged
        self.add_usage(failed.spent)

    def _read(self, key: str) -> Any:
        return self.state.get(self.prefix + key)

    def update(self) -> dict[str, Any]:
        """What changed, as a node's return value."""
        self.ledger.use(seconds=self.elapsed)
        self.ledger.record_context(self.messages)
        changes = {
            "messages": self._message_write(),
            "ledger": self.ledger.model_dump(exclude_defaults=True, by_alias=True),
            "usage": self.spent,
            "turns": self.turns.changes,
            "stash": self.stash.maps[0],
            "digest": self.digest.maps[0],
        }
        update: dict[str, Any] = {key: value for key, value in changes.items() if value}
        if self.status != self._read("status"):
            update["status"] = self.status
        return {self.prefix + key: value for key, value in update.items()} | self.writes

    def was_read_as_left(self) -> bool:
        """Whether the context ends as the last step left it.

        If not, messages were removed or checkpoints are missing.
        """
        if not self.ledger.turn:
            return True
        messages, (place, id) = self._read("messages") or [], self.ledger.context_end or (0, "")
        return bool(self._read("turns")) and place < len(messages) and messages[place].id == id

    def _message_write(self) -> list[BaseMessage] | Replacement:
        old, new = self._read("messages") or [], self.messages
        grew = len(new) >= len(old) and all(map(operator.is_, old, new))
        if grew and not any("note" in tag_of(message) for message in new[len(old) :]):
            return new[len(old) :]
        same, there = sum(takewhile(bool, map(operator.is_, old, new))), set(map(id, old))
        items = [m.id if id(m) in there and m.id else m for m in new]
        if same and isinstance(last := items[same - 1], str):
            return Replacement(replace=items[same:], after=last)
        return Replacement(replace=items)

    def emit(self, event: Event, **messages: Sequence[BaseMessage]) -> None:
        if self.caller.agent:
            event["agent"] = "/".join(self.caller.agent)
            keep_from_stream(self.config, [*messages.get("reply", ()), *messages.get("result", ())])
        if event["type"] == "verdict":
            record = {name: value for name, value in event.items() if name not in ("type", "notes")}
            self.writes.setdefault(f"{self.prefix}reviewer_verdicts", []).append(record)
        if self.caller.record:
            self.caller.record(event, messages)
        self.runtime.stream_writer(event)

    def warn(self, source: str, message: str, code: Literal["reviewer_down"] | None = None) -> None:
        message = redact(message)
        logger.warning("%s: %s", source, message)
        event = WarningEvent(type="warning", turn=self.ledger.turn, source=source, message=message)
        if code:
            event["code"] = code
        if self._withdrawn:
            event["withdrawn"], self._withdrawn = sorted(self._withdrawn), set[str]()
        self.emit(event)

    def withdraw(self, message_ids: set[str]) -> None:
        """Record what a failed attempt streamed. The warning of that failure tells a front end."""
        self._withdrawn |= message_ids

    def charge(
        self, role: str, spend: Spend, request: Sequence[BaseMessage], reply: BaseMessage | None
    ) -> None:
        self.add_usage({role: spend})
        self.charged = add_usage(self.charged, {role: spend})
        self.last_spend = spend
        if role == "summarizer":
            self.add_saving(as_loss(spend))
        event = CallEvent(type="call", turn=self.ledger.turn, role=role, spend=spend)
        self.emit(event, request=request, reply=[reply] if reply else [])

    def add_usage(self, usage: Usage) -> None:
        self.spent, self.usage = add_usage(self.spent, usage), add_usage(self.usage, usage)

    def add_saving(self, more: Saving) -> None:
        key = f"{self.prefix}estimated_saving"
        self.writes[key] = add_saving(self.writes.get(key), more)

    @property
    def saving(self) -> Saving:
        """The whole thread's saving, with this step."""
        key = f"{self.prefix}estimated_saving"
        return add_saving(self.state.get(key), self.writes.get(key, saving(0, 0.0)))

    def irreversible(self) -> list[tuple[int, SideEffect]]:
        """Each call that cannot be undone, with its turn."""
        return [(turn, call) for turn, call in self.turns.side_effects() if call["effects"] == "irreversible"]

    def renew_allowance(self) -> None:
        self.ledger.renew_allowance(counted_dollars(self.usage.values()))

    def left(self) -> Limits:
        """What remains of this invocation's limits."""
        own, given, used = self.limits, self.caller.limits, self.ledger.used
        dollars = counted_dollars(self.usage.values()) - used.first_dollar
        return Limits(
            turns=None if own.turns is None else own.turns - (self.ledger.turn - used.first_turn),
            dollars=_less(dollars, own.dollars, given.dollars),
            seconds=_less(self._seconds_used(), own.seconds, given.seconds),
        )

    def check_limits(self, for_turn: bool = False) -> None:
        """Raise `LimitReached` if a limit is used up. Call it before each paid request."""
        left = self.left()
        if for_turn and left.turns is not None and left.turns <= 0:
            raise LimitReached("max_turns")
        if (left.dollars is not None and left.dollars <= 0) or self.caller.out_of_money():
            raise LimitReached("max_cost")
        if left.seconds is not None and left.seconds <= 0:
            raise LimitReached("max_seconds")

    def _seconds_used(self) -> float:
        # Summed step by step, so that a pause for a person or after a crash is not counted.
        return self.ledger.used.seconds + self.elapsed


def _less(used: float, *caps: float | None) -> float | None:
    return min((cap - used for cap in caps if cap is not None), default=None)


def fingerprint(text: str, length: int = 16) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]


def store_namespace(thread_id: str, *rest: str) -> tuple[str, ...]:
    """A thread's part of the store. The id is hashed: stores refuse some characters and match prefixes."""
    return ("context_sculpting", fingerprint(thread_id, 32), *rest)
