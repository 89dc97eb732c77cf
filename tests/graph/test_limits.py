"""Limits, and going on after them."""

import pytest
from hosts import hand_written, host
from langchain.agents.middleware import ModelRetryMiddleware
from openai_server import OpenAIServer
from openai_server import call as served_call
from scripted import THREAD, Scripted, call, events, fetch, fetches, reviewer, run, sculptor
from shorthand import both_ways, chat, managed, returning, warnings

from context_sculpting.context import Offload
from context_sculpting.graph import SculptMiddleware


def at_a_dollar_a_call(model):
    """With `count=lambda *_: 1_000`."""
    return {"model": model, "price": {"input": 1_000, "output": 0}}


@both_ways
def test_the_turn_limit_is_for_one_invocation(play):
    inner = Scripted(*fetches(5))
    graph = sculptor(inner, max_turns=3)
    out = play(graph)
    assert out["status"] == "max_turns" and len(inner.requests) == 3 and out["messages"][-2].type == "tool"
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


HOSTS = {
    "graph": lambda model, **limits: sculptor(model, **limits),
    "middleware": lambda model, **limits: host(model, SculptMiddleware(**limits)),
    "hand-written": lambda model, **limits: hand_written(model, SculptMiddleware(**limits), [fetch]),
}


@pytest.mark.parametrize("make", HOSTS.values(), ids=HOSTS)
def test_a_model_with_no_known_price_meets_the_cap(make):
    inner = Scripted(*fetches(9), model_name="next-years-model", count=lambda *_: 10_000)
    graph = make(inner, max_cost_usd=0.4)
    run(graph)
    state = graph.get_state(THREAD).values
    spend = (state.get("usage") or state["sculpt_usage"])["inner"]
    each = spend["assumed_usd"] / len(inner.requests)
    assert (state.get("status") or state["sculpt_status"], spend["cost_usd"]) == ("max_cost", None)
    assert 0.4 <= spend["assumed_usd"] < 0.4 + each and len(inner.requests) > 1


def test_one_at_a_local_address_counts_as_free():
    with OpenAIServer([served_call("fetch", label="a"), "Done."]) as server:
        out = run(sculptor(server.setting("home-made", window="32k"), max_cost_usd=1e-6))
    assert (out["status"], out["usage"]["inner"]["cost_usd"]) == ("done", None)
    assert ["as free" in warning for warning in warnings(out)] == [True]


@pytest.mark.parametrize("retries", [0, 2])
def test_spend_is_counted_when_other_middleware_answers_in_place_of_an_error(retries):
    inner, outer = Scripted(*fetches(1), *[KeyError("down")] * (retries + 1)), reviewer()
    patient = ModelRetryMiddleware(max_retries=retries, initial_delay=0, on_failure="continue")
    agent = host(inner, patient, SculptMiddleware(outer, review="every_turn"))
    for _ in range(2):
        assert run(agent)["sculpt_usage"]["outer"]["calls"] == len(outer.requests) > 0


def test_usage_adds_up_over_a_thread():
    graph = sculptor(Scripted())
    assert [run(graph)["usage"]["inner"]["calls"] for _ in range(2)] == [1, 2]
