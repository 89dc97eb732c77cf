"""What a call cost, by the user's price or the genai-prices table."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from genai_prices import Usage, calc_price
from genai_prices.types import ModelPrice
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage

from ..core.tokens import message_tokens, schema_tokens, total_tokens
from ..core.usage import Spend, add_usage
from .caching import cache_rules
from .marks import asks_for_an_hour
from .options import Price
from .providers import dialect_of, is_deepseek, is_local, name_of, request_fields, url_of

_Tier = tuple[tuple[str, str], ...]

# Multiples of the price of input
_USUAL_READ, _USUAL_WRITE, _HOUR_WRITE = 0.1, 1.25, 2
_ASSUMED = Price(input=15, output=75, cached_input=1.5, cache_write=18.75)
"""For the limit on dollars, where the price is unknown. Few models cost more."""
_HOUR = "ephemeral_1h_input_tokens"


class Tariff:
    def __init__(self, chat: BaseChatModel, price: Price | None) -> None:
        self._name, self._url, self._fields = name_of(chat), url_of(chat), request_fields(chat)
        self._provider = "deepseek" if is_deepseek(chat) else dialect_of(chat)
        if getattr(chat, "azure_endpoint", None):
            self._provider = "azure"
        # Gemini's client does not say which tier served a request.
        self._tier = vars(chat).get("service_tier") if self._provider == "google_genai" else None
        self._own = price and _as_table_entry(price)
        self._is_local = bool(self._url and is_local(self._url))
        self.is_known = self._prices is not None

    @property
    def _prices(self) -> ModelPrice | None:
        return self._own or _look_up(self._name, self._provider, self._url)

    def no_price(self) -> str:
        """The warning for a model with no known price."""
        counted = f"at ${_ASSUMED.input:g} for input and ${_ASSUMED.output:g} for output"
        if self._is_local:
            counted = "as free, since its address is local"
        return (
            f"The price of {self._name} is unknown, so max_cost_usd counts it {counted}. Set it in "
            "dollars per million tokens, as {model: ..., price: {input: 0.5, output: 2}}; 0 is allowed."
        )

    def cache_ratio(self) -> float:
        if self._prices and (fresh := _dollars(self._prices, input_tokens=1000, cache_write_tokens=1000)):
            return round(_dollars(self._prices, input_tokens=1000, cache_read_tokens=1000) / fresh, 6)
        return _USUAL_READ if cache_rules(self._name).automatic else _USUAL_READ / _USUAL_WRITE

    def input_price(self, sent: int, cached: int, written: int) -> float | None:
        counts = {"input_tokens": sent, "cache_read_tokens": cached, "cache_write_tokens": written}
        return self._prices and _dollars(self._prices, **counts)

    def spend(
        self, request: Sequence[BaseMessage], tools: Sequence[dict[str, Any]], reply: AIMessage
    ) -> Spend:
        """A call's tokens and cost: what the provider reported, and an estimate for what it did not."""
        usage = reply.usage_metadata or {}
        details: dict[str, Any] = dict(usage.get("input_token_details") or {})
        # The keys vary with OpenAI's service tier and with the lifetime of Anthropic's cache.
        read = sum(n or 0 for key, n in details.items() if key.endswith("cache_read"))
        written = sum(n or 0 for key, n in details.items() if "cache_creation" in key or "ephemeral" in key)
        sent = max(usage.get("input_tokens") or total_tokens(request) + schema_tokens(tools), read + written)
        received = usage.get("output_tokens", 0) if usage.get("total_tokens") else message_tokens(reply)
        for_an_hour = details.get(_HOUR) or 0
        # A gateway does not say how long its writes last.
        if details.get("cache_creation") and asks_for_an_hour(request, [*tools, self._fields]):
            for_an_hour = written

        raw: Mapping[str, Any] = reply.response_metadata.get("usage") or {}  # Anthropic's own account
        prices = self._own or self._served_prices(reply.response_metadata, raw.get("speed"))
        spend = self._priced(prices, sent, received, read, written, for_an_hour)
        for step in raw.get("iterations") or []:
            if step.get("type") in ("compaction", "advisor_message"):  # the totals leave these out
                spend = add_usage({"call": spend}, {"call": self._step(step, prices)})["call"]
        spend["calls"] = 1
        return spend

    def _served_prices(self, metadata: Mapping[str, Any], speed: object) -> ModelPrice | None:
        """The table's prices for the model and the tier that served a reply."""
        terms = {"service_tier": metadata.get("service_tier") or self._tier, "speed": speed}
        tier = tuple((key, value) for key, value in terms.items() if isinstance(value, str))
        prices, served = _look_up(self._name, self._provider, self._url, tier), metadata.get("model_name")
        if not isinstance(served, str) or (prices and served.startswith(self._name)):
            return prices
        # A deployment's name hides the model, and a host's middleware may have asked another.
        found = _look_up(served, self._provider, self._url, tier) or _look_up(served, None, None, tier)
        return found or prices

    def _step(self, step: Mapping[str, Any], prices: ModelPrice | None) -> Spend:
        """What Anthropic's server did on its own within a request. An advisor has its own model's price."""
        if prices and (name := step.get("model")):
            prices = _look_up(name, self._provider, self._url) or prices
        read, written = step.get("cache_read_input_tokens") or 0, step.get("cache_creation_input_tokens") or 0
        for_an_hour = (step.get("cache_creation") or {}).get(_HOUR) or 0
        sent = step["input_tokens"] + read + written
        return self._priced(prices, sent, step["output_tokens"], read, written, for_an_hour)

    def _priced(
        self, prices: ModelPrice | None, sent: int, received: int, read: int, written: int, for_an_hour: int
    ) -> Spend:
        counts = {"input_tokens": sent, "output_tokens": received, "cache_read_tokens": read}
        counts |= {"cache_write_tokens": written, "cache_write_1h_tokens": for_an_hour}
        spend = Spend(
            model=self._name,
            calls=1,
            input_tokens=sent,
            cached_tokens=read,
            cache_write_tokens=written,
            output_tokens=received,
            cost_usd=prices and _dollars(prices, **counts),
        )
        if not prices and not self._is_local:
            spend["assumed_usd"] = _dollars(_as_table_entry(_ASSUMED), **counts)
        return spend


def _dollars(prices: ModelPrice, **counts: int) -> float:
    return float(prices.calc_price(Usage(**counts))["total_price"])


def _as_table_entry(price: Price) -> ModelPrice:
    rates = {
        "input_mtok": price.input,
        "output_mtok": price.output,
        "cache_read_mtok": price.cached_input,
        "cache_write_mtok": price.cache_write,
        "cache_write_1h_mtok": price.cache_write and max(price.cache_write, price.input * _HOUR_WRITE),
    }
    return ModelPrice(**{key: Decimal(str(rate)) for key, rate in rates.items() if rate is not None})


def _look_up(name: str, provider: str | None, url: str | None, tier: _Tier = ()) -> ModelPrice | None:
    """The price at this minute. Some depend on the hour, and others change on a date."""
    return _price_at(datetime.now(UTC).replace(second=0, microsecond=0), name, provider, url, tier)


@lru_cache(256)
def _price_at(
    moment: datetime, name: str, provider: str | None, url: str | None, tier: _Tier
) -> ModelPrice | None:
    """Look a price up by the server's address, which identifies a reseller, and then by the provider."""
    terms: dict[str, Any] = {"genai_request_timestamp": moment, "price_context": dict(tier)}
    if url:
        with suppress(LookupError):
            return calc_price(Usage(), name, provider_api_url=url, **terms).model_price
    with suppress(LookupError):
        return calc_price(Usage(), name, provider_id=provider, **terms).model_price
    return None
