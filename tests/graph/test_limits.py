"""Limits, and going on after them."""

import pytest
from scripted import Scripted, call, events, fetches, reviewer, run, sculptor
from shorthand import both_ways, chat, managed, returning, warnings

from context_sculpting.context import Offload


def at_a_dollar_a_call(model):
    """With `count=lambda *_: 1_000`."""
    return {"model": model, "price": {"input": 1_000, "output": 0}}


@both_ways
def test_the_turn_limit_is_for_one_invocation(play):
    inner = Scripted(*fetches(5))
    graph = sculptor(inner, max_turns=3)
    out = play(graph)
    assert out["status"] == "max_turns" and len(inner.requests) == 3 and out["messages"][-1].type == "tool"
    assert events(out, "end")[0]["answer"] is None
    out = play(graph, [])
    assert out["status"] == "done" and [event["turn"] for event in events(out, "turn")] == [4, 5, 6]


def test_an_answer_on_the_last_turn_is_reviewed_and_done():
    out = run(sculptor(Scripted(*fetches(1)), reviewer(), max_turns=2))
    assert out["status"] == "done" and events(out, "verdict")


def test_an_answer_whose_review_the_budget_cannot_pay_is_reviewed_on_going_on():
    inner, outer = Scripted("The answer.", count=lambda *_: 1_000), reviewer()
    graph = sculptor(at_a_dollar_a_call(inner), outer, max_cost_usd=1)
    assert run(graph)["status"] == "max_cost" and not outer.requests
    out = run(graph, [])
    assert (
        events(out, "end")[0]["answer"] == "The answer." and len(inner.requests) == len(outer.requests) == 1
    )


def test_a_summary_is_not_bought_beyond_the_budget():
    inner, writer = Scripted(), Scripted(count=lambda *_: 1_000)
    summarize = Offload.summarize("assistant_text", model=at_a_dollar_a_call(writer))
    out = run(sculptor(inner, context_manager=managed(summarize), max_cost_usd=2), chat())
    assert out["status"] == "max_cost" and len(writer.requests) == 2 and not inner.requests


@both_ways
@pytest.mark.parametrize("slow", ["model", "tool"])
def test_the_time_limit_counts_models_and_tools_but_no_pause(play, slow, clock):
    inner = Scripted(*[lambda _: clock(40 * (slow == "model"), call("give"))] * 4)
    tool = returning(lambda: clock(40 * (slow == "tool"), "OK"))
    graph = sculptor(inner, tools=[tool], max_seconds=100)
    assert play(graph)["status"] == "max_seconds" and len(inner.requests) == 3
    clock(1_000, None)
    assert play(graph, [])["status"] == "done"


def test_an_unknown_price_is_not_taken_as_zero_in_silence():
    out = run(sculptor(Scripted(*fetches(2), model_name="home-made")))
    assert out["usage"]["inner"]["cost_usd"] is None and out["usage"]["inner"]["input_tokens"] > 0
    assert ["max_cost_usd" in warning for warning in warnings(out)] == [True]


def test_usage_adds_up_over_a_thread():
    graph = sculptor(Scripted())
    assert [run(graph)["usage"]["inner"]["calls"] for _ in range(2)] == [1, 2]
