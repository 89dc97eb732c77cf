"""Cache marks and signed thinking, against a server that bills and checks as Anthropic says it does."""

import json

import pytest
from anthropic_server import AnthropicServer
from langchain_core.messages import HumanMessage, ToolMessage
from loopback import Reply
from model_calls import QUESTION, TOOLS, Watched, ask

from context_sculpting.core.messages import note
from context_sculpting.models import make_model

pytest.importorskip("langchain_anthropic")


def looks(count=1):
    return lambda _: Reply(calls=(("look", {"at": "box"}),) * count)


def take_turn(model, messages, thread=None, extra=()):
    reply = ask(model, thread, [*messages, *extra], tools=TOOLS)
    messages += [reply, *(ToolMessage("A cat. " * 50, tool_call_id=made["id"]) for made in reply.tool_calls)]
    return reply.usage_metadata


def thoughts(request):
    return [n for n in range(1, 10) if f"Thought {n}." in request.text]


@pytest.mark.parametrize("calls", [1, 15])
def test_each_request_reads_all_of_the_last_from_the_cache(calls):
    with AnthropicServer(looks(calls)) as server:
        model, messages, thread = make_model(server.setting("claude-opus-5-5")), [*QUESTION], Watched()
        usages = [take_turn(model, messages, thread) for _ in range(3)]
    assert [u["input_token_details"]["cache_read"] for u in usages[1:]] == [
        u["input_tokens"] for u in usages[:-1]
    ]
    spend = thread.usage["inner"]
    assert spend["cache_write_tokens"] == usages[-1]["input_tokens"]
    dollars = spend["cache_write_tokens"] * 5 + spend["cached_tokens"] * 0.2 + spend["output_tokens"] * 20
    assert spend["cost_usd"] == pytest.approx(dollars / 1e6)
    assert "cache_control" not in repr(messages)


def test_the_mark_goes_before_injected_text():
    with AnthropicServer(looks()) as server:
        model, messages = make_model(server.setting("claude-opus-5-5")), [*QUESTION]
        usages = [
            take_turn(model, messages, extra=[note("injected", f"It is {n} o'clock.", n)]) for n in range(3)
        ]
    *_, stable, injected = server.requests[-1]["messages"][-1]["content"]
    assert "cache_control" in stable and "cache_control" not in injected
    assert usages[2]["input_token_details"]["cache_read"] > usages[1]["input_token_details"]["cache_read"] > 0
    assert server.refused == []


def test_a_summary_is_not_written_to_the_cache():
    with AnthropicServer(["A summary."]) as server:
        ask(make_model(server.setting("claude-opus-5-5")), role="summarizer")
    assert "cache_control" not in server.requests[0].text


def test_the_users_own_marks_count_towards_the_four():
    blocks = [{"type": "text", "text": "Part.", "cache_control": {"type": "ephemeral"}}] * 3
    with AnthropicServer(["A cat."]) as server:
        ask(
            make_model(server.setting("claude-opus-5-5")),
            messages=[QUESTION[0], HumanMessage(blocks), QUESTION[1]],
        )
    assert json.dumps(server.requests[0]).count("cache_control") == 4


@pytest.mark.parametrize("streaming", [False, True])
def test_only_thinking_that_follows_an_edit_is_dropped(streaming):
    with AnthropicServer(looks()) as server:
        model, messages = make_model(server.setting("claude-opus-5-5", streaming=streaming)), [*QUESTION]
        for _ in range(3):
            take_turn(model, messages)
        messages[5] = messages[5].model_copy(update={"content": "[stashed]"})  # the result of turn 2
        for _ in range(2):
            take_turn(model, messages)
    assert list(map(thoughts, server.requests)) == [[], [1], [1, 2], [1, 2], [1, 2, 4]]
    assert server.refused == []


def test_a_model_that_was_not_known_to_bind_its_thinking_costs_one_refusal():
    with AnthropicServer(looks()) as server:
        model, messages = make_model(server.setting("claude-behind-a-gateway")), [*QUESTION]
        take_turn(model, messages)
        messages[1] = HumanMessage("What else is in the box?")
        for _ in range(3):
            take_turn(model, messages)
    assert len(server.refused) == 1
    assert thoughts(server.requests[-1]) == [3, 4]


def test_a_reviewers_growing_list_of_entries_stays_cached():
    entries = [HumanMessage(f"Turn {n}.") for n in range(60)]
    with AnthropicServer(["Pass."] * 2) as server:
        model = make_model(server.setting("claude-opus-5-5"))
        first, second = (ask(model, messages=[QUESTION[0], *entries[:n]], role="outer") for n in (30, 60))
    assert second.usage_metadata["input_token_details"]["cache_read"] == first.usage_metadata["input_tokens"]
