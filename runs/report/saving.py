"""A report's saving. Turns that were stored without one get an estimate from their sizes and prices."""

import math
from typing import Any

from langchain_core.messages import AIMessage

from ...context.saving import InputPrice, request_saving
from ...core.usage import Saving, Spend, add_saving, as_loss, saving
from ...models.options import Price
from ...models.prices import Tariff
from ..log import Log
from ..replay.meter import with_usage
from ..replay.recorded import RecordedModel
from .unmanaged import unmanaged_sizes


def saving_of(log: Log) -> Saving:
    stored = [entry["estimated_saving"] for entry in log.entries if "estimated_saving" in entry]
    total = stored[-1] if stored else saving(0, 0.0)
    turns = (at for at, e in enumerate(log.entries) if e["type"] == "turn" and "estimated_saving" not in e)
    older = log.entries[: max(turns, default=-1) + 1] if stored else log.entries
    unmanaged, inner = unmanaged_sizes(log), log.start["settings"].get("inner")
    spend, last, edited, caches = None, (0, 0), False, False
    for entry in older:
        if entry["type"] == "call" and entry["role"] == "inner":
            spend = entry["spend"]
            caches |= bool(spend["cached_tokens"] or spend["cache_write_tokens"])
        elif entry["type"] == "call" and entry["role"] == "summarizer":
            total = add_saving(total, as_loss(entry["spend"]))
        elif entry["type"] == "turn":
            spared = unmanaged[entry["turn"]] - entry["context_tokens"]
            if spend and spend["calls"] == 1 and (spared or last[1]):
                price = _price_of(spend, inner)
                total = add_saving(total, request_saving(spend, spared, last, edited and caches, price))
            elif spared:
                total = add_saving(total, saving(spared, None))
            spend, last, edited = None, (entry["context_tokens"], spared), False
        edited |= entry["type"] in ("compaction", "rewrite", "rollback")
    return total


def _price_of(spend: Spend, setting: Any) -> InputPrice:
    """The input price from the settings or the table. It is unknown unless it gives the recorded cost."""
    given: Any = setting.get("price") if isinstance(setting, dict) else None
    tariff = Tariff(RecordedModel(model_name=spend["model"]), given and Price.model_validate(given))
    counts = (spend[key] for key in ("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens"))
    reply = with_usage(AIMessage(""), *counts)
    now, then = tariff.spend([], [], reply)["cost_usd"], spend["cost_usd"]
    if now is not None and then is not None and math.isclose(now, then, rel_tol=0.01):
        return tariff.input_price
    return lambda sent, cached, written: None
