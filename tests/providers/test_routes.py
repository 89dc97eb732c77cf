"""Defaults, bills and faults that are particular to one route."""

import pytest
from langchain_openai import ChatOpenAI
from loopback import Failure, Reply
from model_calls import ROUTES, TOOLS, Watched, ask, on_routes
from openai_server import OpenAIServer
from role_server import Roles, fetching, play
from scripted import sculptor

from context_sculpting.core.io import run_blocking
from context_sculpting.models import ModelError, make_model

both_ways = pytest.mark.parametrize("streaming", [False, True], ids=["whole", "streamed"])


@on_routes("bedrock", "openrouter")
@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_provider_is_retried_here_and_not_by_its_client(wire, status, waits):
    with wire.serve(
        [Failure(status, "Too many tokens.", headers={"Retry-After": 7})] * 2 + ["A cat."]
    ) as server:
        assert ask(make_model(wire.setting(server))).text == "A cat."
    assert waits == [7, 7]


@on_routes("bedrock", "openrouter")
def test_a_bad_request_is_not_retried(wire):
    with wire.serve([Failure(400, "No.")]) as server, pytest.raises(ModelError, match="rejected the request"):
        ask(make_model(wire.setting(server)))
    assert len(server.requests) == 1


def test_openrouters_timeout_is_in_seconds_like_any_other():
    wire = ROUTES["openrouter"]

    def respond(_):
        server.closing.wait(0.3)  # longer than 120 milliseconds
        return "A cat."

    with wire.serve(respond) as server:
        assert ask(make_model(wire.setting(server, timeout="2min", max_retries=0))).text == "A cat."


@on_routes("bedrock", "openrouter")
def test_thinking_goes_back_while_nothing_is_edited(wire):
    with wire.serve(Roles(map(fetching, (1, 2)))) as server:
        play(sculptor(wire.setting(server)))
    assert server.refused == [] and all(f"Thought {n}." in server.requests[-1].text for n in (1, 2))


@on_routes("chat", "responses")
@both_ways
@pytest.mark.parametrize(("tier", "factor"), [("default", 1), ("flex", 0.5), ("priority", 2)])
def test_the_tier_that_served_a_request_sets_its_price(wire, streaming, tier, factor):
    with wire.serve([Reply("A cat.", billing={"service_tier": tier})]) as server:
        ask(make_model(wire.setting(server, streaming=streaming)), thread := Watched())
    dollars = (server.requests[0].tokens * 0.75 + 20 * 4.5) / 1e6
    assert thread.usage["inner"]["cost_usd"] == pytest.approx(dollars * factor)


@on_routes("gemini")
def test_gemini_is_billed_at_the_tier_that_was_asked_for(wire):
    with wire.serve(["A cat."] * 2) as server:
        ask(make_model(wire.setting(server, "gemini-4-neon")), usual := Watched())
        ask(make_model(wire.setting(server, "gemini-4-neon", service_tier="flex")), flex := Watched())
    assert flex.usage["inner"]["cost_usd"] == pytest.approx(usual.usage["inner"]["cost_usd"] / 2, rel=0.1)


@both_ways
def test_anthropics_compaction_and_advisor_are_billed(streaming):
    none = {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    steps = [
        {"type": "compaction", "input_tokens": 100_000, "output_tokens": 1_000, **none},
        {
            "type": "advisor_message",
            "model": "claude-opus-5-5",
            "input_tokens": 10_000,
            "output_tokens": 0,
            **none,
        },
        {"type": "message", "input_tokens": 50, "output_tokens": 20, **none},
    ]
    with ROUTES["anthropic"].serve(["A cat.", Reply("A cat.", billing={"iterations": steps})]) as server:
        model = make_model(server.setting("claude-sonnet-5-5", streaming=streaming))
        plain, more = Watched(), Watched()
        ask(model, plain, role="summarizer")
        ask(model, more, role="summarizer")
    plain, more = plain.usage["summarizer"], more.usage["summarizer"]
    assert (more["calls"], more["input_tokens"] - plain["input_tokens"]) == (1, 110_000)
    assert more["cost_usd"] - plain["cost_usd"] == pytest.approx(0.1 * 2 + 0.001 * 10 + 0.01 * 4)


def review_request(outer):
    with OpenAIServer(Roles([])) as server:
        play(sculptor(server.setting("gpt-5.4-mini"), outer(server), review="every_turn"))
    assert server.refused == [] and "reasoning" not in " ".join(server.requests[0])
    return server.requests[1]


@pytest.mark.parametrize(
    ("name", "options", "effort"),
    [
        ("gpt-5.4", {}, "low"),
        ("gpt-5.4", {"use_responses_api": True}, "low"),
        ("gpt-5.4", {"reasoning_effort": "high"}, "high"),
        ("gpt-5.4", {"reasoning_effort": "none"}, "none"),
        ("gpt-5.4", {"reasoning": {"effort": "medium"}}, "medium"),
        ("gpt-5.4", {"top_p": 0.5}, None),
        ("gpt-5.4", {"max_tokens": 300}, None),
        ("gpt-5.5", {}, None),
        ("gpt-4.1", {}, None),
    ],
)
def test_the_reviewers_effort(name, options, effort):
    request = review_request(lambda server: server.setting(name, **options))
    assert request.get("reasoning_effort", request.get("reasoning", {}).get("effort")) == effort


def test_the_default_effort_keeps_a_users_client_on_its_api():
    def own(server):
        return ChatOpenAI(model="gpt-5.4", base_url=server.url, api_key="unused", use_responses_api=False)

    assert review_request(own).path.endswith("/chat/completions")
    with OpenAIServer(["A cat."]) as server:
        ask(make_model(own(server)), role="outer", tools=TOOLS)
    assert server.refused == []


@pytest.mark.parametrize(
    ("options", "store"),
    [
        ({}, None),
        ({"use_responses_api": True}, False),
        ({"reasoning": {"effort": "low"}}, False),
        ({"use_responses_api": True, "store": True}, True),
    ],
)
def test_responses_are_not_stored_unless_the_user_asks(options, store):
    with OpenAIServer(["A cat."]) as server:
        ask(make_model(server.setting("gpt-5.4-mini", **options)))
    assert server.requests[0].get("store") is store


def test_the_window_leaves_out_what_only_the_reply_may_use():
    assert run_blocking(make_model("openai:gpt-5.4-mini").window(Watched())) == 272_000
