"""How full a request is: the provider's last count, plus an estimate for what has changed since."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from langchain_core.messages import AIMessage, SystemMessage

from ...core.thread import Thread
from ...core.tokens import message_tokens, schema_tokens
from ...models import Model

# A count far from the estimate is about something else: a server that leaves cached tokens out, say.
_LEAST_RATIO, _MOST_RATIO = 0.6, 2.5


@dataclass(frozen=True)
class Frame:
    """The inner model, and what goes with the context in each request to it."""

    model: Model
    system: SystemMessage | None = None
    tools: Sequence[dict[str, Any]] = ()
    summarizer: Model | None = None
    """Who writes summaries, if not the inner model."""
    kept_tools: frozenset[str] = frozenset()
    """The tools whose results stay whole while they fit."""
    lessons: str = ""
    """The end of `system`, which is advice and which no reviewer may take for policy."""

    @cached_property
    def system_tokens(self) -> int:
        return message_tokens(self.system) if self.system else 0

    @cached_property
    def tool_tokens(self) -> int:
        return schema_tokens(self.tools)


@dataclass(frozen=True)
class Gauge:
    window: int
    reply_room: int
    overhead: int
    reported: tuple[int, int] | None
    subject: str
    """The model and its configured window, to which what an overflow taught applies."""

    @classmethod
    async def read(cls, thread: Thread, frame: Frame) -> Self:
        window, ledger = await frame.model.window(thread), thread.ledger
        subject = f"{frame.model.name} {window}"
        if ledger.learned and ledger.learned[0] == subject:
            window = min(window, ledger.learned[1])
        overhead = frame.system_tokens + frame.tool_tokens
        return cls(window, frame.model.reply_room(window), overhead, ledger.reported, subject)

    def size(self, estimate: int) -> int:
        """The size of a request whose context is estimated at so many tokens."""
        ours = self.overhead + estimate
        theirs_then, ours_then = self.reported or (1, 1)
        if ours <= ours_then:
            return round(ours * theirs_then / ours_then)
        return round(theirs_then + (ours - ours_then) * self._growth)

    @property
    def capacity(self) -> int:
        """The largest estimate of a context that fits."""
        limit = self.window - self.reply_room
        theirs_then, ours_then = self.reported or (1, 1)
        theirs_then = min(theirs_then, ours_then * _MOST_RATIO)
        if limit <= theirs_then:
            return int(limit * ours_then / theirs_then) - self.overhead
        return int(ours_then + (limit - theirs_then) / self._growth) - self.overhead

    @property
    def _growth(self) -> float:
        theirs, ours = self.reported or (1, 1)
        return min(max(theirs / ours, 1), _MOST_RATIO)

    def calibration(self, estimate: int, reply: AIMessage) -> tuple[int, int] | None:
        """The provider's count of a request beside ours, if it can be believed."""
        theirs = reply.usage_metadata["input_tokens"] if reply.usage_metadata else 0
        ours = max(1, self.overhead + estimate)
        return (theirs, ours) if ours * _LEAST_RATIO <= theirs <= 2 * self.window else None
