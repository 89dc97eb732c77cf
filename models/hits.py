"""Notice when a provider reads far less from its cache than the requests repeat."""

import time
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from langchain_core.messages import BaseMessage

from ..core.messages import text_of
from ..core.tokens import total_tokens
from ..core.usage import Spend
from .caching import CacheRules, stable_length

_LIFETIME = 300  # seconds: the shortest that any provider keeps an entry
_ENOUGH_REQUESTS, _ENOUGH_TOKENS = 5, 50_000
_FAR_BELOW = 0.3
_REMEMBERED = 256


@dataclass(frozen=True)
class _Sent:
    prefix: list[int]
    """A hash of each message that the next request should repeat."""
    tokens: int
    at: float


class HitWatch:
    """Counts one model's cache hits, over the requests that extend their thread's last one soon after it."""

    def __init__(self, rules: CacheRules) -> None:
        self._rules = rules
        self._last: OrderedDict[Hashable, _Sent] = OrderedDict()
        self._requests = self._expected = self._read = 0
        self._warned = False

    def shortfall(self, series: Hashable, request: Sequence[BaseMessage], spend: Spend) -> str | None:
        """Count a request, and return a warning the first time that the hits are far too few.

        `series` tells apart the threads and roles that share the model.
        """
        if self._warned:
            return None
        stable = stable_length(request)
        tokens = spend["input_tokens"] - total_tokens(request[stable:])
        now = _Sent([hash((m.id, text_of(m))) for m in request[:stable]], tokens, time.monotonic())
        last, self._last[series] = self._last.pop(series, None), now
        if len(self._last) > _REMEMBERED:
            self._last.popitem(last=False)
        if last is None or last.tokens < self._rules.min_tokens or now.at - last.at > _LIFETIME:
            return None
        if now.prefix[: len(last.prefix)] != last.prefix:
            return None
        self._requests += 1
        self._expected += last.tokens
        self._read += spend["cached_tokens"]
        if self._requests < _ENOUGH_REQUESTS or self._expected < _ENOUGH_TOKENS:
            return None
        if self._read >= self._expected * _FAR_BELOW:
            self._requests = self._expected = self._read = 0
            return None
        self._warned = True
        return (
            f"{spend['model']} read {self._read:,} tokens from its cache, where {self._requests} requests "
            f"repeated {self._expected:,}. So the run costs more than it should. Check that no gateway drops "
            "cache marks or spreads requests over providers, and that no middleware changes their start."
        )
