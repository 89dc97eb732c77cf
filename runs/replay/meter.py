"""Stands where the provider would: gives a recording's replies in order, and keeps the bill.

`sculpt replay` reaches it through a chat model, and the benchmarks through an HTTP server.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage

from ...core.tokens import text_tokens
from ...core.usage import Spend, Usage, add_usage
from ...models.prices import Tariff
from ..recordings import Recording
from .billing import Prompt, as_json, rendered
from .caches import Cache, cache_for
from .reuse import Reuse, copyable, reuse_by_turn

Role = Literal["inner", "outer", "summarizer"]

SUMMARY_TOKENS = 600
VERDICT_TOKENS = 500  # its reasoning included
# A turn that lacked something is charged one more turn, whose result is then carried for a while.
_LOOK_UP_CALL, _LOOK_UP_RESULT = 100, 1_000  # tokens
_LOOK_UP_STAYS = 10  # turns
_PASS = {"action": "pass_through", "reason": "On track."}
_UNUSED = ("strategy_notes", "context", "turn", "note", "status")


class TooLong(Exception):
    def __init__(self, window: int, size: int) -> None:
        super().__init__(
            f"This model's maximum context length is {window} tokens. However, your messages resulted in "
            f"{size} tokens."
        )


class Meter:
    """Plays and bills one recording once. `tariffs` are by model, and `count` gives a text's tokens."""

    def __init__(
        self, recording: Recording, tariffs: Mapping[str, Tariff], count: Callable[[str], int] = text_tokens
    ) -> None:
        self.recording, self._tariffs, self._count = recording, tariffs, count
        self.usage: Usage = {}
        self.turn = 0
        """How many turns have been played."""
        self.sizes: list[int] = []
        """The tokens of each turn's request."""
        self.refused = 0
        self.reviews: list[int] = []
        """The turn after which each review came."""
        self.needed = Counter[str]()
        self.missed = Counter[str]()
        """Both by kind: task, term, quote and edit."""
        self.misses: list[tuple[int, Reuse]] = []
        self.look_ups: list[Spend] = []
        """One for each turn with a miss. They are not in `usage`."""
        self.outer: str | None = None
        """The reviewer's model, if there is one."""
        self._task = recording.task
        self._caches: dict[str, Cache] = {}

    @property
    def peak(self) -> int:
        return max(self.sizes, default=0)

    @property
    def finished(self) -> bool:
        return self.turn == len(self.recording.turns)

    def answer(
        self,
        role: Role,
        model: str,
        messages: Sequence[BaseMessage],
        tools: Sequence[dict[str, Any]],
        window: int | None,
        marks: Sequence[int] = (),
    ) -> AIMessage:
        """Return the reply to a request, with its usage. Raises `TooLong`, and bills nothing then."""
        prompt = Prompt(tools, messages, marks)
        if window and (size := self._count(prompt.text)) > window:
            self.refused += 1
            raise TooLong(window, size)
        if role == "inner":
            self._check_view(model, prompt.text, messages)
            return self._play(model, prompt)
        if role == "outer":
            self.reviews.append(self.turn)
            return self._bill(role, model, prompt, AIMessage(as_json(_PASS | dict.fromkeys(_UNUSED))))
        # The summary is filler, so what is in view is a lower bound. The number keeps it out of the cache.
        calls = sum(spend["calls"] for spend in self.usage.values()) + self.refused
        filler = f"Summary {calls}. " + " The agent made some progress." * SUMMARY_TOKENS
        return self._bill(role, model, prompt, AIMessage(filler[: SUMMARY_TOKENS * 4]))

    def unmanaged(self, model: str, turns: int | None = None) -> "Meter":
        """Bill the first `turns` turns with the whole history in each request, and no window."""
        recording, meter = self.recording, Meter(self.recording, self._tariffs, self._count)
        system = [SystemMessage(recording.system)] if recording.system else []
        prompt = Prompt(recording.tools, system)
        opening = prompt.message_ends[-1:]
        for turn, reused in zip(recording.turns[:turns], self._reuse, strict=False):
            prompt = Prompt(recording.tools, system) if turn.compacted else prompt
            prompt.extend(turn.before)
            # As a careful program marks it: the system prompt, the last request's end, and this one's.
            prompt.marks = [*opening, *prompt.marks[-1:], prompt.message_ends[-1]]
            meter.needed.update(["task", *(piece.kind for piece in reused)])
            meter._play(model, prompt)
            prompt.extend([turn.reply, *turn.results.values()])
        return meter

    @cached_property
    def _reuse(self) -> list[list[Reuse]]:
        return reuse_by_turn(self.recording)

    def _play(self, model: str, prompt: Prompt) -> AIMessage:
        self.turn += 1
        self.sizes.append(self._count(prompt.text))
        return self._bill("inner", model, prompt, self.recording.turns[self.turn - 1].reply)

    def _check_view(self, model: str, prompt: str, messages: Sequence[BaseMessage]) -> None:
        turn, reused = self.recording.turns[self.turn], self._reuse[self.turn]
        self._task = turn.opening if turn.compacted else self._task
        source = copyable(messages) if any(piece.kind == "edit" for piece in reused) else ""
        missed = [piece for piece in reused if not piece.is_in(prompt, source)]
        self.needed.update(["task", *(piece.kind for piece in reused)])
        self.missed.update(piece.kind for piece in missed)
        self.missed["task"] += 0 if self._task in prompt else 1
        self.misses += [(self.turn + 1, piece) for piece in missed]
        if missed:
            cached = self._count(prompt) + _LOOK_UP_RESULT * _LOOK_UP_STAYS
            look_up = with_usage(AIMessage(""), cached + _LOOK_UP_RESULT, cached, 0, _LOOK_UP_CALL)
            self.look_ups.append(self._tariffs[model].spend([], [], look_up))

    def _bill(self, role: Role, model: str, prompt: Prompt, reply: AIMessage) -> AIMessage:
        cache = self._caches.get(model) or self._caches.setdefault(model, cache_for(model))
        sizes = (self._count(prompt.text[:end]) for end in cache.use(prompt))
        cached, stored = (size if size >= cache.rules.min_tokens else 0 for size in sizes)
        received = VERDICT_TOKENS if role == "outer" else self._count(rendered(reply))
        # A price with no rate for cache writes takes them as ordinary input.
        reply = with_usage(reply, self._count(prompt.text), cached, stored - cached, received)
        self.usage = add_usage(self.usage, {role: self._tariffs[model].spend([], [], reply)})
        return reply


def with_usage(reply: AIMessage, sent: int, cached: int, written: int, received: int) -> AIMessage:
    usage = {
        "input_tokens": sent,
        "output_tokens": received,
        "total_tokens": sent + received,
        "input_token_details": {"cache_read": cached, "cache_creation": written},
    }
    return reply.model_copy(update={"usage_metadata": usage}, deep=True)
