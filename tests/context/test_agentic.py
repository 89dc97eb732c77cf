"""The model manages its own context, and users add strategies of their own."""

import asyncio

import pytest
from scripted import Scripted, call, calls, events, fetches, filler, run, sculptor, text_in
from shorthand import both_ways, chat, managed, reachable, results_in, returning, shown, tool_names, warnings

from context_sculpting.context import pin


def agentic(*script, history=None, writer=None, **options):
    inner = Scripted(*script, **options)
    graph = sculptor(inner, context_manager=managed(agentic=True, summarizer=writer or Scripted(then="SUM")))
    run(graph, history or chat())
    return graph, inner.requests[-1]


def test_the_preset_has_three_tools_a_gauge_and_a_higher_threshold():
    inner = Scripted(call("give"), call("give"))
    out = run(sculptor(inner, tools=[returning("a" * 32_000, "b" * 32_001)], context_manager="agentic"))
    assert {"summarize_context", "truncate_context", "pin_context"} < set(tool_names(inner))
    assert [len(result.text) < 32_000 for result in results_in(inner.requests[-1])] == [False, True]
    assert all("of 128,000 tokens used" in request[-1].text for request in inner.requests)
    assert "<context-status>" not in text_in(out["messages"])


def test_the_model_summarizes_its_oldest_messages_and_they_stay_retrievable():
    graph, request = agentic(call("summarize_context"))
    assert shown(request) == [0, *range(6, 20)] and "SUM" in request[1].text
    assert all(filler(f"m{n}", 100) in reachable(graph, request) for n in range(20))


def test_a_pin_survives_the_models_own_truncation():
    graph, request = agentic(call("pin_context", select=[3]), call("truncate_context"))
    assert shown(request) == [0, 3, *range(14, 20)]
    assert all(filler(f"m{n}", 100) in reachable(graph, request) for n in range(20))


def test_truncation_cuts_between_the_rounds_of_one_long_tool_loop():
    _, request = agentic(*fetches(12), call("truncate_context", keep_recent=4), history="The task.")
    assert "doc9 line" not in text_in(request) and "doc12 line" in text_in(request)


def test_message_type_limits_what_is_cut():
    _, request = agentic(*fetches(6), call("truncate_context", keep_recent=2, message_type="tools"))
    assert shown(request) == list(range(20)) and "doc1 line" not in text_in(request)


def test_an_edit_beside_other_calls_keeps_their_results():
    _, request = agentic(calls(("truncate_context", {"keep_recent": 0}), ("fetch", {"label": "new"})))
    assert 5 not in shown(request) and "new line 1" in text_in(request)


def test_the_model_releases_its_own_pins_but_not_the_users():
    history = chat()
    history[2] = pin(history[2])
    script = [call("pin_context", select=[2, 3]), call("pin_context", select=[2, 3], action="unpin")]
    _, request = agentic(*script, call("truncate_context"), history=history)
    assert shown(request)[:3] == [0, 2, 16]


def test_the_model_cannot_pin_its_window_full():
    _, request = agentic(call("pin_context", select=100), window=4_000)
    assert "Not pinned" in results_in(request)[-1].text


@pytest.mark.parametrize(
    ("made", "told"),
    [
        (call("summarize_context"), "No summary"),
        (call("truncate_context", keep_recent=99), "Nothing was old enough"),
        (call("pin_context", select="everything"), "select"),
    ],
)
def test_a_request_that_cannot_be_met_changes_nothing_and_the_model_is_told(made, told):
    _, request = agentic(made, writer=Scripted(then=""))
    assert shown(request) == list(range(20)) and told in results_in(request)[-1].text


class FirstLines:
    def apply(self, draft):
        for message in results_in(draft.messages):
            draft.shorten(message, start=message.text.partition("\n")[0])


class AsyncFirstLines(FirstLines):
    async def apply(self, draft):
        await asyncio.sleep(0)
        super().apply(draft)


@both_ways
@pytest.mark.parametrize("strategy", [FirstLines, AsyncFirstLines])
def test_a_users_strategy_shortens_each_message_once_and_loses_nothing(play, strategy):
    inner = Scripted(*fetches(4, 500))
    graph = sculptor(inner, context_manager=managed(strategy()))
    out = play(graph)
    assert text_in(inner.requests[-1]).count(" line ") == 4 and not events(out, "compaction")
    assert all(filler(f"doc{n}", 500) in reachable(graph, inner.requests[-1]) for n in range(1, 5))


def test_a_users_strategy_cannot_remove_the_users_words_or_half_a_round():
    class Careless:
        def apply(self, draft):
            draft.remove(draft.messages[:-1])

    inner = Scripted(*fetches(1))
    out = run(sculptor(inner, context_manager=managed(Careless())), chat())
    assert shown(inner.requests[-1]) == [0] and "The new prompt." in text_in(inner.requests[-1])
    assert len(results_in(inner.requests[-1])) == 1
    assert len(events(out, "compaction")) == 1, "a marker was replaced by a marker"


def test_a_strategy_that_raises_changes_nothing_and_the_next_one_runs():
    class Broken:
        def apply(self, draft):
            draft.remove(draft.messages)
            raise KeyError("oops")

    inner = Scripted(*fetches(1, 500))
    out = run(sculptor(inner, context_manager=managed(Broken(), FirstLines())), chat())
    assert shown(inner.requests[-1]) == list(range(20)) and "doc1 line 2" not in text_in(inner.requests[-1])
    assert "Broken raised KeyError" in warnings(out)[0]
