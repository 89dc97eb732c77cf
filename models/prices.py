"""What a call cost, by the user's price or the genai-prices table."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import Any

from genai_prices import Usage, calc_price
from genai_prices.types import ModelPrice
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage

from ..core.tokens import message_tokens, schema_tokens, total_tokens
from ..core.usage import Spend
from .options import Price
from .providers import dialect_of, name_of, url_of

_USUAL_CACHE_RATIO = 0.1


class Tariff:
    def __init__(self, chat: BaseChatModel, price: Price | None) -> None:
        self._name, self._url = name_of(chat), url_of(chat)
        self._provider = "azure" if getattr(chat, "azure_endpoint", None) else dialect_of(chat)
        self._prices = _as_table_entry(price) if price else _look_up(self._name, self._provider, self._url)

    def cache_ratio(self) -> float:
        if self._prices is None:
            return _USUAL_CACHE_RATIO
        fresh = _dollars(self._prices, input_tokens=1000, cache_write_tokens=1000)
        cached = _dollars(self._prices, input_tokens=1000, cache_read_tokens=1000)
        return round(cached / fresh, 6) if fresh else _USUAL_CACHE_RATIO

    def input_price(self, sent: int, cached: int, written: int) -> float | None:
        counts = {"input_tokens": sent, "cache_read_tokens": cached, "cache_write_tokens": written}
        return self._prices and _dollars(self._prices, **counts)

    def spend(
        self, request: Sequence[BaseMessage], tools: Sequence[dict[str, Any]], reply: AIMessage
    ) -> Spend:
        """What the provider reported, and an estimate for what it did not."""
        usage = reply.usage_metadata or {}
        details: dict[str, Any] = dict(usage.get("input_token_details") or {})
        # The keys vary with OpenAI's service tier and with the lifetime of Anthropic's cache.
        read = sum(n or 0 for key, n in details.items() if key.endswith("cache_read"))
        written = sum(n or 0 for key, n in details.items() if "cache_creation" in key or "ephemeral" in key)
        sent = max(usage.get("input_tokens") or total_tokens(request) + schema_tokens(tools), read + written)
        received = (
            usage["output_tokens"]
            if reply.usage_metadata and usage.get("total_tokens")
            else message_tokens(reply)
        )

        prices = self._prices
        if prices is None and isinstance(served := reply.response_metadata.get("model_name"), str):
            prices = _look_up(served, self._provider, self._url)  # a deployment's name hides the model
        counts = {"input_tokens": sent, "output_tokens": received}
        return Spend(
            model=self._name,
            calls=1,
            input_tokens=sent,
            cached_tokens=read,
            cache_write_tokens=written,
            output_tokens=received,
            cost_usd=prices
            and _dollars(prices, **counts, cache_read_tokens=read, cache_write_tokens=written),
        )


def _dollars(prices: ModelPrice, **counts: int) -> float:
    return float(prices.calc_price(Usage(**counts))["total_price"])


def _as_table_entry(price: Price) -> ModelPrice:
    rates = {
        "input_mtok": price.input,
        "output_mtok": price.output,
        "cache_read_mtok": price.cached_input,
        "cache_write_mtok": price.cache_write,
    }
    return ModelPrice(**{key: Decimal(str(rate)) for key, rate in rates.items() if rate is not None})


@cache
def _look_up(name: str, provider: str | None, url: str | None) -> ModelPrice | None:
    """By the server's address, which tells a reseller, and then by the client's provider."""
    nothing, now = Usage(), datetime.now(UTC)
    if url:
        with suppress(LookupError):
            return calc_price(nothing, name, provider_api_url=url, genai_request_timestamp=now).model_price
    with suppress(LookupError):
        return calc_price(nothing, name, provider_id=provider, genai_request_timestamp=now).model_price
    return None
