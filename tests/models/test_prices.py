from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from genai_prices import Usage, calc_price
from langchain_core.language_models import FakeListChatModel, GenericFakeChatModel
from langchain_core.messages import AIMessage
from model_calls import ROUTES, Watched, ask
from openai_server import OpenAIServer, Reply

from context_sculpting.models import make_model

PRICE = {"input": 2, "output": "$10", "cached_input": 0.5, "cache_write": 4}


def test_the_table_prices_cached_tokens_as_such():
    with OpenAIServer([Reply("Hello.", cached=10)]) as server:
        thread = Watched()
        ask(make_model(server.setting("gpt-5.4-mini")), thread)
    fresh = server.requests[0].tokens - 10
    assert thread.usage["inner"]["cached_tokens"] == 10
    assert thread.usage["inner"]["cost_usd"] == pytest.approx((fresh * 0.75 + 10 * 0.075 + 20 * 4.5) / 1e6)


@pytest.mark.parametrize(
    "details",
    [
        {"cache_read": 600, "cache_creation": 300},
        {"cache_read": 600, "cache_creation": 0, "ephemeral_5m_input_tokens": 300},
        {"flex_cache_read": 600, "flex_cache_creation": 300, "flex": 400},
    ],
)
def test_a_users_price_covers_cache_reads_and_writes(details):
    usage = {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050, "input_token_details": details}
    chat, thread = GenericFakeChatModel(messages=iter([AIMessage("Hello.", usage_metadata=usage)])), Watched()
    ask(make_model({"model": chat, "price": PRICE}), thread)
    assert thread.usage["inner"]["cache_write_tokens"] == 300
    assert thread.usage["inner"]["cost_usd"] == pytest.approx((100 * 2 + 600 * 0.5 + 300 * 4 + 50 * 10) / 1e6)


def test_a_deployment_is_priced_by_the_model_that_answers():
    class Deployment(OpenAIServer):
        def whole(self, *args):
            return {**super().whole(*args), "model": "gpt-5.4-mini"}

    with Deployment(["Hello."]) as server:
        thread = Watched()
        ask(make_model(server.setting("production")), thread)
    assert thread.usage["inner"]["cost_usd"] > 0


def test_an_unknown_price_is_none_and_each_thread_is_told_once():
    model = make_model(FakeListChatModel(responses=["Hello."]))
    for thread in (Watched(), Watched()):
        ask(model, thread)
        ask(model, thread, role="summarizer")
        assert thread.usage["inner"]["cost_usd"] is None
        assert len(thread.warnings) == 1 and "max_cost_usd counts it at $" in thread.warnings[0]


def test_each_call_is_priced_at_its_own_hour(monkeypatch):
    wire, costs = ROUTES["deepseek"], set()
    with wire.serve(lambda _: "Hello.") as server:
        model = make_model(wire.setting(server, "deepseek-v4-pro"))
        for hour in range(24):
            now, thread = datetime(2026, 12, 30, hour, 45, tzinfo=UTC), Watched()
            clock = SimpleNamespace(now=lambda _, now=now: now)
            monkeypatch.setattr("context_sculpting.models.prices.datetime", clock)
            ask(model, thread)
            spend = thread.usage["inner"]
            used = Usage(input_tokens=spend["input_tokens"], output_tokens=spend["output_tokens"])
            table = calc_price(used, "deepseek-v4-pro", provider_id="deepseek", genai_request_timestamp=now)
            assert spend["cost_usd"] == pytest.approx(float(table.total_price))
            costs.add(spend["cost_usd"])
    assert len(costs) > 1


def test_a_free_model_costs_zero_in_silence():
    thread = Watched()
    ask(
        make_model({"model": FakeListChatModel(responses=["Hello."]), "price": {"input": 0, "output": 0}}),
        thread,
    )
    assert (thread.usage["inner"]["cost_usd"], thread.warnings) == (0, [])


@pytest.mark.parametrize(
    ("price", "ratio"),
    [(PRICE, 0.125), ({**PRICE, "cache_write": None}, 0.25), ({"input": 1, "output": 1}, 1), (None, 0.1)],
)
def test_the_cache_ratio_follows_the_price(price, ratio):
    assert make_model({"model": "openai:mine", "price": price}).cache_ratio == ratio
