"""Stands where the provider would: gives a recording's replies in order, and keeps the bill.

`sculpt replay` reaches it through a chat model, and the benchmarks through an HTTP server.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage

from ...core.tokens import text_tokens
from ...core.usage import Usage, add_usage
from ...models.prices import Tariff
from .billing import PrefixCache, as_json, prompt_of, rendered
from .recording import Recording
from .reuse import Reuse, reuse_by_turn

Role = Literal["inner", "outer", "summarizer"]

SUMMARY_TOKENS = 600
VERDICT_TOKENS = 500  # its reasoning included
_LEAST_CACHED = 1_024
_PASS = {"action": "pass_through", "reason": "On track."}
_UNUSED = ("strategy_notes", "context", "turn", "note", "status")


class TooLong(Exception):
    def __init__(self, window: int, size: int) -> None:
        super().__init__(
            f"This model's maximum context length is {window} tokens. However, your messages resulted in "
            f"{size} tokens."
        )


class Meter:
    """For one playing of one recording. `tariffs` are by model, and `count` gives a text's tokens."""

    def __init__(
        self, recording: Recording, tariffs: Mapping[str, Tariff], count: Callable[[str], int] = text_tokens
    ) -> None:
        self.recording, self._tariffs, self._count = recording, tariffs, count
        self.usage: Usage = {}
        self.turn = 0
        """How many have been played."""
        self.peak = 0
        self.refused = 0
        self.reviews: list[int] = []
        """The turn after which each came."""
        self.needed = Counter[str]()
        self.missed = Counter[str]()
        """Both by kind: task, term and quote."""
        self.misses: list[tuple[int, Reuse]] = []
        self._reuse: list[list[Reuse]] = []
        self._caches = defaultdict[str, PrefixCache](PrefixCache)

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
    ) -> AIMessage:
        """The reply, with its usage. Raises `TooLong`, and bills nothing then."""
        prompt = prompt_of(tools, messages)
        if window and (size := self._count(prompt)) > window:
            self.refused += 1
            raise TooLong(window, size)
        if role == "inner":
            self._check_view(prompt)
            return self._play(model, prompt)
        if role == "outer":
            self.reviews.append(self.turn)
            return self._bill(role, model, prompt, AIMessage(as_json(_PASS | dict.fromkeys(_UNUSED))))
        # It tells nothing, so what is in view is a lower bound. The number keeps it out of the cache.
        calls = sum(spend["calls"] for spend in self.usage.values()) + self.refused
        filler = f"Summary {calls}. " + " The agent made some progress." * SUMMARY_TOKENS
        return self._bill(role, model, prompt, AIMessage(filler[: SUMMARY_TOKENS * 4]))

    def unmanaged(self, model: str, turns: int | None = None) -> "Meter":
        """The first so many turns with the whole history in each request, and no window."""
        recording, meter = self.recording, Meter(self.recording, self._tariffs, self._count)
        prompt = prompt_of(recording.tools, [SystemMessage(recording.system)] if recording.system else [])
        for turn in recording.turns[:turns]:
            prompt += "".join(map(rendered, turn.before))
            meter._play(model, prompt)
            prompt += "".join(map(rendered, [turn.reply, *turn.results.values()]))
        return meter

    def _play(self, model: str, prompt: str) -> AIMessage:
        self.turn += 1
        self.peak = max(self.peak, self._count(prompt))
        return self._bill("inner", model, prompt, self.recording.turns[self.turn - 1].reply)

    def _check_view(self, prompt: str) -> None:
        self._reuse = self._reuse or reuse_by_turn(self.recording)
        reused = self._reuse[self.turn]
        missed = [piece for piece in reused if not piece.is_in(prompt)]
        self.needed.update(["task", *(piece.kind for piece in reused)])
        self.missed.update(piece.kind for piece in missed)
        self.missed["task"] += self.recording.task not in prompt
        self.misses += [(self.turn + 1, piece) for piece in missed]

    def _bill(self, role: Role, model: str, prompt: str, reply: AIMessage) -> AIMessage:
        sent, cached = self._count(prompt), self._count(self._caches[model].use(prompt))
        cached = cached if cached >= _LEAST_CACHED else 0
        # A price with no rate for cache writes takes them as ordinary input.
        written = sent - cached if sent >= _LEAST_CACHED and role != "summarizer" else 0
        received = VERDICT_TOKENS if role == "outer" else self._count(rendered(reply))
        usage = {
            "input_tokens": sent,
            "output_tokens": received,
            "total_tokens": sent + received,
            "input_token_details": {"cache_read": cached, "cache_creation": written},
        }
        reply = reply.model_copy(update={"usage_metadata": usage}, deep=True)
        self.usage = add_usage(self.usage, {role: self._tariffs[model].spend([], [], reply)})
        return reply
