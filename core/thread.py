"""One step's working copy of a thread. The graph's nodes, its tools and the middleware all act on this."""

import hashlib
import logging
import operator
import time
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.runtime import Runtime, get_runtime

from .events import CallEvent, Event, Limit, Recorder, Status, WarningEvent
from .messages import tag_of
from .secrets import redact
from .state import Allowance, Deed, Ledger, Replacement, StashItem, TurnRecord
from .usage import Spend, Usage, add_usage, known_dollars

logger = logging.getLogger("context_sculpting")

CALLER = "__sculpt_caller"
MIDDLEWARE_PREFIX = "sculpt_"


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


class Thread:
    def __init__(
        self,
        state: Mapping[str, Any],
        limits: Limits = NO_LIMITS,
        config: RunnableConfig | None = None,
        runtime: Runtime[Any] | None = None,
    ) -> None:
        self.state, self.limits = state, limits
        self.config: RunnableConfig = config or {}
        self.runtime: Runtime[Any] = runtime or Runtime()
        caller = self.config.get("configurable", {}).get(CALLER)
        self.caller = caller if isinstance(caller, Caller) else Caller()
        # In a host agent, the harness's keys sit beside the host's own.
        self.prefix = MIDDLEWARE_PREFIX if f"{MIDDLEWARE_PREFIX}turns" in state else ""

        self.messages: list[BaseMessage] = list(self._read("messages") or [])
        self.ledger = Ledger.model_validate(self._read("ledger") or {})
        self.status: Status | None = self._read("status")
        self.usage: Usage = self._read("usage") or {}
        self.turns: ChainMap[str, TurnRecord] = ChainMap({}, self._read("turns") or {})
        self.stash: ChainMap[str, StashItem] = ChainMap({}, self._read("stash") or {})
        self.digest: ChainMap[str, str | None] = ChainMap({}, self._read("digest") or {})
        self.writes: dict[str, Any] = {}
        """Other state keys to write."""
        self.spent: Usage = {}
        self.delegated: list[Deed] = []
        """The irreversible calls of a sub-agent that this step ran."""
        self._opened = time.monotonic()

    @classmethod
    def open(cls, state: Mapping[str, Any], limits: Limits = NO_LIMITS) -> Self:
        """The thread of the node or tool that is running."""
        return cls(state, limits, get_config(), get_runtime())

    def take_over(self, failed: "Thread") -> None:
        """Go on from where an earlier attempt at this same step failed."""
        self.messages, self.ledger, self.status = failed.messages, failed.ledger, failed.status
        self.turns, self.stash, self.digest = failed.turns, failed.stash, failed.digest
        self.writes = failed.writes
        self.add_usage(failed.spent)

    def _read(self, key: str) -> Any:
        return self.state.get(self.prefix + key)

    @property
    def id(self) -> str | None:
        thread_id = self.config.get("configurable", {}).get("thread_id")
        return None if thread_id is None else str(thread_id)

    def update(self) -> dict[str, Any]:
        """What changed, as a node's return value."""
        self.ledger.used.seconds = round(self._seconds_used(), 3)
        changes = {
            "messages": self._message_write(),
            "ledger": self.ledger.model_dump(exclude_defaults=True),
            "usage": self.spent,
            "turns": self.turns.maps[0],
            "stash": self.stash.maps[0],
            "digest": self.digest.maps[0],
        }
        update: dict[str, Any] = {key: value for key, value in changes.items() if value}
        if self.status != self._read("status"):
            update["status"] = self.status
        return {self.prefix + key: value for key, value in update.items()} | self.writes

    def _message_write(self) -> list[BaseMessage] | Replacement:
        old, new = self._read("messages") or [], self.messages
        grew = len(new) >= len(old) and all(map(operator.is_, old, new))
        if grew and not any("note" in tag_of(message) for message in new[len(old) :]):
            return new[len(old) :]
        there = set(map(id, old))
        return Replacement(replace=[m.id if id(m) in there and m.id else m for m in new])

    def emit(self, event: Event, **messages: Sequence[BaseMessage]) -> None:
        if self.caller.agent:
            event["agent"] = "/".join(self.caller.agent)
            keep_from_stream(self.config, [*messages.get("reply", ()), *messages.get("result", ())])
        if self.caller.record:
            self.caller.record(event, messages)
        self.runtime.stream_writer(event)

    def warn(self, source: str, message: str) -> None:
        message = redact(message)
        logger.warning("%s: %s", source, message)
        self.emit(WarningEvent(type="warning", turn=self.ledger.turn, source=source, message=message))

    def charge(
        self, role: str, spend: Spend, request: Sequence[BaseMessage], reply: BaseMessage | None
    ) -> None:
        self.add_usage({role: spend})
        event = CallEvent(type="call", turn=self.ledger.turn, role=role, spend=spend)
        self.emit(event, request=request, reply=[reply] if reply else [])

    def add_usage(self, usage: Usage) -> None:
        self.spent, self.usage = add_usage(self.spent, usage), add_usage(self.usage, usage)

    def irreversible(self) -> list[tuple[int, Deed]]:
        """Each call that cannot be undone, with its turn."""
        deeds = ((int(turn), deed) for turn, record in self.turns.items() for deed in record.get("deeds", []))
        return [(turn, deed) for turn, deed in deeds if deed["effects"] == "irreversible"]

    def renew_allowance(self) -> None:
        self.ledger.used = Allowance(
            first_turn=self.ledger.turn, first_dollar=known_dollars(self.usage.values())
        )

    def left(self) -> Limits:
        """What remains of this invocation's limits."""
        own, given, used = self.limits, self.caller.limits, self.ledger.used
        dollars = known_dollars(self.usage.values()) - used.first_dollar
        return Limits(
            turns=None if own.turns is None else own.turns - (self.ledger.turn - used.first_turn),
            dollars=_less(dollars, own.dollars, given.dollars),
            seconds=_less(self._seconds_used(), own.seconds, given.seconds),
        )

    def check_limits(self, for_turn: bool = False) -> None:
        """Call before each paid request."""
        left = self.left()
        if for_turn and left.turns is not None and left.turns <= 0:
            raise LimitReached("max_turns")
        if (left.dollars is not None and left.dollars <= 0) or self.caller.out_of_money():
            raise LimitReached("max_cost")
        if left.seconds is not None and left.seconds <= 0:
            raise LimitReached("max_seconds")

    def _seconds_used(self) -> float:
        # Summed step by step, so that a pause for a person or after a crash is not counted.
        return self.ledger.used.seconds + time.monotonic() - self._opened


def _less(used: float, *caps: float | None) -> float | None:
    return min((cap - used for cap in caps if cap is not None), default=None)


def keep_from_stream(config: RunnableConfig, messages: Sequence[BaseMessage]) -> None:
    """The `messages` stream gives out each message that a node returns, unless it has seen the id."""
    for handler in getattr(config.get("callbacks"), "handlers", ()):
        if type(handler).__name__.startswith("StreamMessagesHandler"):
            handler.seen.update(message.id for message in messages if message.id)


def fingerprint(text: str, length: int = 16) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]


def store_namespace(thread_id: str, *rest: str) -> tuple[str, ...]:
    """A thread's part of the store. The id is hashed: stores refuse some characters and match prefixes."""
    return ("context_sculpting", fingerprint(thread_id, 32), *rest)
