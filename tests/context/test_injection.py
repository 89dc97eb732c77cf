"""Injectors."""

import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from scripted import Scripted, events, fetches, filler, run, sculptor, text_in
from shorthand import both_ways, managed, warnings

from context_sculpting.context import ContextInjector, Offload
from context_sculpting.graph import SettingsError


def copies(*injectors, play=run, given="The task."):
    """How often each request holds NOTE, over a prompt, a result and another prompt."""
    inner = Scripted(*fetches(1))
    graph = sculptor(inner, injectors=injectors)
    play(graph, given)
    assert "NOTE" not in text_in(play(graph, "And now?")["messages"])
    return [text_in(request).count("NOTE") for request in inner.requests]


def test_triggers():
    assert copies(ContextInjector(lambda _: "NOTE")) == [1, 0, 1]
    assert copies(ContextInjector(lambda _: "NOTE", trigger="everyTurn")) == [1, 1, 1]
    after_a_result = ContextInjector(lambda _: "NOTE", lambda context: context.messages[-1].type == "tool")
    assert copies(after_a_result) == [0, 1, 0]


@both_ways
def test_callbacks_may_be_async_and_read_the_callers_state(play):
    async def recall(context):
        await asyncio.sleep(0)
        return context.state["memory"]

    async def enabled(context):
        return context.state.get("recall_enabled")

    given = {"messages": "The task.", "state": {"recall_enabled": True, "memory": "NOTE"}}
    assert copies(ContextInjector(recall, enabled), play=play, given=given) == [1, 1, 1]
    assert copies(ContextInjector(recall, enabled), play=play) == [0, 0, 0]


def test_texts_end_the_request_in_order_and_blank_ones_add_nothing():
    inner = Scripted()
    injectors = [ContextInjector(lambda _, text=text: text) for text in ("one", " ", None, "two")]
    run(sculptor(inner, injectors=injectors))
    assert [message.text for message in inner.requests[0]] == ["The task.", "one\n\ntwo"]


@pytest.mark.parametrize("where", ["render", "trigger"])
def test_a_callback_that_raises_is_reported_and_the_call_goes_on(where):
    inner = Scripted()
    broken = ContextInjector(**{"render": lambda _: "NOTE", where: lambda _: 1 / 0}, name="recall")
    out = run(sculptor(inner, injectors=[broken, ContextInjector(lambda _: "Fine.")]))
    assert inner.requests[0][-1].text == "Fine."
    assert "recall raised ZeroDivisionError" in warnings(out)[0]


def test_a_misspelt_trigger_is_refused():
    with pytest.raises(SettingsError, match="everyTurn"):
        ContextInjector(lambda _: "", trigger="everyturn")


def test_a_flood_of_injected_text_is_cut_with_a_warning():
    inner = Scripted(window=16_000)
    out = run(sculptor(inner, injectors=[ContextInjector(lambda _: filler("memory", 50_000))]))
    assert not inner.refused and "cut" in warnings(out)[0]


def test_only_the_current_note_is_sent_and_no_checkpoint_or_summary_holds_one():
    inner, writer, saver = Scripted(*fetches(5, 300)), Scripted(), InMemorySaver()
    options = {
        "injectors": [ContextInjector(lambda context: f"Steps left: {7 - context.turn}", "everyTurn")],
        "context_manager": managed(Offload.summarize("*", model=writer).when(utilization=1_200)),
        "checkpointer": saver,
    }
    run(sculptor(inner, max_turns=3, **options))
    assert events(run(sculptor(inner, **options), []), "compaction")
    assert [request[-1].text for request in inner.requests] == [f"Steps left: {n}" for n in range(6, 0, -1)]
    assert all(text_in(request).count("Steps left") == 1 for request in inner.requests)
    assert "Steps left" not in text_in(writer.requests[0])
    stored = repr([saver.storage, saver.writes, saver.blobs])
    assert "The task." in stored and "Steps left" not in stored
