"""One context, answered by models of different providers: through fallbacks, and through escalation."""

from itertools import combinations

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from loopback import Failure, Reply
from model_calls import QUESTION, ROUTES, TOOLS, Watched, ask
from openai_server import OpenAIServer
from role_server import Roles, fetching, play
from scripted import events, sculptor

from context_sculpting.core.errors import SettingsError
from context_sculpting.models import ModelError, Overflow, make_model

MAIN = ("chat", "responses", "anthropic", "gemini")
OTHERS = ("bedrock", "openrouter", "deepseek")
# Each pair's requests go both ways.
PAIRS = [*combinations(MAIN, 2), *zip(MAIN[1:], OTHERS, strict=True), ("anthropic", "anthropic")]
ROLLBACK = {"action": "rollback", "reason": "A dead end.", "turn": 2, "note": "Try another way."}


@pytest.mark.parametrize(("small", "large"), PAIRS)
@pytest.mark.parametrize("streaming", [False, True], ids=["whole", "streamed"])
def test_escalated_turns_are_valid_for_both_providers(small, large, streaming):
    small, large = ROUTES[small], ROUTES[large]
    turns = [Reply(f"Step {n}.", ((*fetching(n).calls[0], f"small_{n}"),)) for n in (1, 2, 3, 6)]
    escalated = map(fetching, (4, 5))
    with small.serve(Roles(turns)) as inner, large.serve(Roles(escalated, {3: ROLLBACK})) as outer:
        review = {"schedule": "every_turn", "escalate": 2}
        out = play(
            sculptor(small.setting(inner), large.setting(outer, large.outer), review=review), streaming
        )
    assert (inner.refused, outer.refused, events(out, "warning"), out["status"]) == ([], [], [], "done")
    assert out["usage"]["escalation"]["calls"] == 2
    assert all(f"doc{n}a" in inner.requests[-1].text for n in (1, 2, 4, 5, 6))


@pytest.mark.parametrize("name", MAIN)
def test_another_providers_call_ids_are_made_to_fit(name):
    odd = "functions.look:0/" + "x" * 80
    reply = AIMessage(
        [{"type": "reasoning_content", "reasoning_content": {"text": "Hmm.", "signature": "s"}}],
        tool_calls=[{"name": "look", "args": {}, "id": odd}],
        response_metadata={"model_provider": "bedrock_converse"},
    )
    with ROUTES[name].serve(["A cat."]) as server:
        request = [*QUESTION, reply, ToolMessage("A cat.", tool_call_id=odd)]
        ask(make_model(ROUTES[name].setting(server)), None, request, tools=TOOLS)
    assert server.refused == [] and "Hmm." not in server.requests[0].text


def chat(server, name, **options):
    return make_model(server.setting(name, **options)).chat


def test_each_attempt_is_shaped_and_priced_as_the_model_that_gets_it(waits):
    script = Roles([fetching(1), Failure(529), fetching(3)])
    turn = Reply("Step 2.", ((*fetching(2).calls[0], "spare"),))
    with ROUTES["anthropic"].serve(script) as claude, OpenAIServer([turn]) as openai:
        spare = chat(openai, "gpt-5.4-mini", use_responses_api=True)
        out = play(sculptor(chat(claude, "claude-opus-5-5").with_fallbacks([spare])))
    assert (claude.refused, openai.refused, waits, out["status"]) == ([], [], [], "done")
    assert "cache_control" not in openai.requests[0].text and "Step 2." in claude.requests[-1].text
    spends = [event["spend"] for event in events(out, "call")]
    assert [spend["model"][:3] for spend in spends] == ["cla", "gpt", "cla", "cla"]
    assert spends[1]["cost_usd"] == pytest.approx((openai.requests[0].tokens * 0.75 + 20 * 4.5) / 1e6)
    assert [event["window"] for event in events(out, "turn")] == [272_000] * 4
    assert "Trying gpt-5.4-mini" in events(out, "warning")[0]["message"]


def test_a_reviewer_may_have_fallbacks():
    with OpenAIServer(Roles([], outer=[Failure(401)])) as server:
        outer = chat(server, "gpt-5.5").with_fallbacks([chat(server, "gpt-5.4")])
        out = play(sculptor(server.setting("gpt-5.4-mini"), outer, review="every_turn"))
    assert out["usage"]["outer"]["model"] == "gpt-5.4" and events(out, "verdict")[0]["problem"] is None


def two_models(server, **options):
    return chat(server, "gpt-5.4").with_fallbacks([chat(server, "gpt-5.4-mini")], **options)


def test_when_all_fail_there_is_a_wait_and_then_the_first_ones_error(waits):
    with (
        OpenAIServer(lambda _: Failure(503)) as server,
        pytest.raises(ModelError, match=r"\(gpt-5.4\).*2 times"),
    ):
        ask(make_model({"model": two_models(server), "max_retries": 1}))
    assert [request.model for request in server.requests] == ["gpt-5.4", "gpt-5.4-mini"] * 2
    assert len(waits) == 1


def test_only_the_errors_that_the_user_named_fall_back():
    from openai import RateLimitError

    with OpenAIServer([Failure(500), Failure(429), "A cat."]) as server:
        ask(make_model(two_models(server, exceptions_to_handle=(RateLimitError,))), Watched())
    assert [request.model for request in server.requests] == ["gpt-5.4", "gpt-5.4", "gpt-5.4-mini"]


def test_an_overflow_is_left_to_the_context_manager():
    with OpenAIServer([Failure(400, code="context_length_exceeded")]) as server, pytest.raises(Overflow):
        ask(make_model(two_models(server)))
    assert len(server.requests) == 1


def test_a_fallback_must_be_a_chat_model():
    with OpenAIServer([]) as server, pytest.raises(SettingsError, match="LangChain chat model"):
        make_model(chat(server, "gpt-5.4").with_fallbacks([RunnableLambda(str)]))
