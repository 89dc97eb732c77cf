"""What is read from the cache, on the routes that cache only at marks."""

from itertools import pairwise

import pytest
from anthropic_server import AnthropicServer
from claude_routes import GatewayServer
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware
from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage
from loopback import Failure, Reply, call
from model_calls import ROUTES, TOOLS, WIRES, Watched, ask, on_routes
from openai_server import OpenAIServer
from scripted import fetch

from context_sculpting.context import ContextInjector
from context_sculpting.core.messages import note
from context_sculpting.graph import SculptMiddleware
from context_sculpting.models import make_model

with_marks = on_routes("new-chat", "new-responses", "anthropic", "bedrock", "openrouter", "gateway")
OPENING = [SystemMessage("Be brief. " * 500), HumanMessage("What is in the box?")]
HOUR = {"type": "ephemeral", "ttl": "1h"}


def looking(_):
    return call("look", at="box")


def take_turn(model, messages, thread=None, injected="", words=500):
    """The tokens that were sent, and those read from the cache."""
    reply = ask(model, thread, [*messages, *([note("injected", injected, 0)] * bool(injected))], tools=TOOLS)
    messages += [reply, *(ToolMessage("cat " * words, tool_call_id=c["id"]) for c in reply.tool_calls)]
    return reply.usage_metadata["input_tokens"], reply.usage_metadata["input_token_details"]["cache_read"]


@with_marks
def test_injected_text_does_not_cost_the_cache(wire):
    with wire.serve(looking) as server:
        model, messages = make_model(wire.setting(server)), [*OPENING]
        turns = [take_turn(model, messages, injected=f"It is {n} o'clock.") for n in range(4)]
    assert server.refused == []
    assert all(sent - 30 < read < sent for (sent, _), (_, read) in pairwise(turns))


@with_marks
def test_a_review_reads_the_entries_of_the_last_one(wire):
    entries = [HumanMessage(f"Turn {n}. " * 50) for n in range(25)]
    with wire.serve(["Pass."] * 2) as server:
        model = make_model(wire.setting(server))
        first, second = (
            ask(
                model, None, [*OPENING, *entries[:n], note("injected", f"After {n}.", 0)], "outer"
            ).usage_metadata
            for n in (10, 25)
        )
    assert second["input_token_details"]["cache_read"] > first["input_tokens"] - 30


@with_marks
def test_a_fold_does_not_pay_for_the_log_again(wire):
    log = note("log", "Looked. " * 2_000, 1)
    with wire.serve(looking) as server:
        model, messages = make_model(wire.setting(server)), [*OPENING, log]
        up_to_the_log, _ = take_turn(make_model(wire.setting(server, wire.outer)), [*messages])
        earlier = [*OPENING]
        take_turn(model, earlier)
        messages += earlier[2:]  # so that no request ends with the log
        for _ in range(3):
            take_turn(model, messages)
        _, read = take_turn(model, [*OPENING, log, note("log", "Looked again.", 2), *messages[-2:]])
    assert server.refused == []
    assert read == pytest.approx(up_to_the_log, abs=5)


@on_routes("chat", "responses", "gemini", "deepseek")
def test_a_model_that_caches_by_itself_gets_no_marks(wire):
    with wire.serve(looking) as server:
        ask(make_model(wire.setting(server)), None, [*OPENING, note("injected", "Noon.", 0)])
    assert "breakpoint" not in server.requests[0].text and "cache_control" not in server.requests[0].text


@pytest.mark.parametrize("place", ["system", "message", "request", "tool"])
def test_our_marks_last_as_long_as_the_users(place):
    long = [{"type": "text", "text": "Rules.", "cache_control": HOUR}]
    messages = {"system": [SystemMessage(long), OPENING[1]], "message": [OPENING[0], HumanMessage(long)]}
    options = {"model_kwargs": {"cache_control": HOUR}} if place == "request" else {}
    tools = [{"name": "look", "description": "", "input_schema": {"type": "object"}, "cache_control": HOUR}]
    with WIRES["anthropic"].serve(["A cat."]) as server:
        request = [
            *messages.get(place, OPENING),
            note("log", "Looked.", 1),
            HumanMessage("And?"),
            note("injected", "Noon.", 1),
        ]
        model, thread = make_model(server.setting("claude-opus-5-5", **options)), Watched()
        ask(model, thread, request, tools=tools if place == "tool" else ())
    assert server.refused == [] and server.requests[0].text.count('"1h"') >= 3
    spend = thread.usage["inner"]
    fresh = spend["input_tokens"] - spend["cache_write_tokens"]
    assert spend["cost_usd"] == pytest.approx((spend["cache_write_tokens"] * 8 + fresh * 4 + 20 * 20) / 1e6)


@on_routes("anthropic", "bedrock", "openrouter", "gateway")
@pytest.mark.parametrize(("ttl", "rate"), [("5m", 1.25), ("1h", 2)])
def test_a_write_is_billed_by_its_lifetime_on_any_route(wire, ttl, rate):
    text = {"type": "text", "text": "Rules. " * 2_000}
    content = [{**text, "cache_control": {"type": "ephemeral", "ttl": ttl}}]
    if wire is ROUTES["bedrock"]:
        content = [text, {"cachePoint": {"type": "default", "ttl": ttl}}]
    with wire.serve(["A cat."]) as server:
        model = make_model(wire.setting(server, price={"input": 1, "output": 0, "cache_write": 1.25}))
        ask(model, thread := Watched(), [HumanMessage(content)])
    spend = thread.usage["inner"]
    assert spend["cost_usd"] == pytest.approx(spend["input_tokens"] * rate / 1e6)


def hosted(chat, *middleware):
    agent = create_agent(chat, [fetch], system_prompt="Be brief.", middleware=middleware)
    return agent.invoke({"messages": "The task."})


TWO_TURNS = [call("fetch", label="a", tokens=300), call("fetch", label="b", tokens=300), "Done."]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("ttl", ["5m", "1h"])
@pytest.mark.parametrize("injected", ["", "It is noon."])
def test_our_marks_agree_with_langchains_caching_middleware(order, ttl, injected):
    caching = pytest.importorskip("langchain_anthropic.middleware").AnthropicPromptCachingMiddleware
    ours = SculptMiddleware(injectors=[ContextInjector(lambda _: injected, "everyTurn")])
    with AnthropicServer(TWO_TURNS) as server:
        out = hosted(make_model(server.setting("claude-opus-5-5")).chat, *[ours, caching(ttl=ttl)][::order])
    assert server.refused == []
    assert out["messages"][-1].usage_metadata["input_token_details"]["cache_read"] > 300


def test_a_hosts_own_client_sends_the_marks_to_a_gateway():
    from langchain_openai import ChatOpenAI

    with GatewayServer(TWO_TURNS) as server:
        chat = ChatOpenAI(model="claude-opus-5-5", base_url=server.url, api_key="unused")
        out = hosted(chat, SculptMiddleware(window=100_000))
    assert out["messages"][-1].usage_metadata["input_token_details"]["cache_read"] > 300


def test_a_hosts_fallback_model_gets_none_of_our_marks_and_has_its_own_price():
    with OpenAIServer([Failure(500), Reply("Done.")]) as server:
        first, spare = (
            make_model(server.setting(name, use_responses_api=False)).chat
            for name in ("gpt-6.2-sol", "gpt-5.4-mini")
        )
        out = hosted(first, SculptMiddleware(), ModelFallbackMiddleware(spare))
    assert server.refused == [] and "breakpoint" in server.requests[0].text
    assert out["sculpt_usage"]["inner"]["cost_usd"] == pytest.approx(
        (server.requests[1].tokens * 0.75 + 90) / 1e6
    )


@pytest.mark.parametrize(("wire", "field"), [("gateway", "cache_control"), ("chat", "prompt_cache_key")])
def test_a_field_that_a_server_refuses_is_not_sent_again(wire, field):
    def respond(request):
        return Failure(400, f"Unknown parameter: '{field}'.") if field in request.text else "A cat."

    with ROUTES[wire].serve(respond) as server:
        model = make_model(ROUTES[wire].setting(server))
        assert ask(model).text == ask(model).text == "A cat."
    assert len(server.requests) == 3


@on_routes("chat", "responses")
def test_each_thread_and_role_keeps_one_cache_key(wire):
    with wire.serve(lambda _: "A cat.") as server:
        for thread, role in [("ann", "inner"), ("ann", "inner"), ("bob", "inner"), ("ann", "outer")]:
            ask(make_model(wire.setting(server)), Watched(configurable={"thread_id": thread}), role=role)
        ask(make_model(wire.setting(server, model_kwargs={"prompt_cache_key": "mine"})))
        ask(make_model(wire.setting(server, "qwen3")))
    *ours, own, other = (request.get("prompt_cache_key") for request in server.requests)
    assert ours[0] == ours[1] and len(set(ours)) == 3 and "ann" not in ours
    assert (own, other) == ("mine", None)


@pytest.mark.parametrize(("share", "edits", "warnings"), [(0, False, 1), (0.7, False, 0), (0, True, 0)])
def test_hits_far_below_what_requests_repeat_get_one_warning(share, edits, warnings):
    def respond(request):
        return Reply(calls=looking(request).calls, cached=int(request.tokens * share))

    with OpenAIServer(respond) as server:
        model, messages, thread = make_model(server.setting("gpt-5.4-mini")), [*OPENING], Watched()
        for turn in range(14):
            messages[1] = HumanMessage(f"Question {turn}.") if edits else messages[1]
            take_turn(model, messages, thread, words=2_000)
    assert len(thread.warnings) == warnings
    assert all("gpt-5.4-mini read 0 tokens from its cache" in warning for warning in thread.warnings)
