import asyncio

import pytest
from desk import HOSTS, Desk, corrected, outer, refund, waiting
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.types import Command, interrupt
from scripted import (
    PASS,
    THREAD,
    Scripted,
    call,
    calls,
    check_valid,
    events,
    fetch,
    fetches,
    filler,
    reviewer,
    run,
    sculptor,
)

from context_sculpting.graph import ahistory, history, rewind

REWRITE = {
    "action": "rewrite_context",
    "reason": "Noise.",
    "context": [{"role": "assistant", "text": "Start over."}],
}


def back_to(turn):
    return {"action": "rollback", "turn": turn, "reason": "A dead end.", "note": "Try another way."}


def told(graph, config=THREAD):
    """Each text, with a tilde if it is withdrawn."""
    return ["~" * m.response_metadata["sculpt"].get("withdrawn", 0) + m.text for m in history(graph, config)]


@pytest.mark.parametrize("durability", ["async", "sync", "exit"])
def test_it_is_whole_whatever_was_compacted(database, durability):
    sizes = [9_000, *[900] * 16]
    inner = Scripted(
        *(call("fetch", label=f"doc{n}", tokens=size) for n, size in enumerate(sizes)), window=6_000
    )
    graph = sculptor(inner, checkpointer=database)
    graph.invoke({"messages": "The task."}, THREAD, durability=durability)
    out = graph.invoke({"messages": [("user", filler("paste", 8_000))]}, THREAD, durability=durability)
    assert len(out["messages"]) < 30

    results = [text for n, size in enumerate(sizes) for text in ("", filler(f"doc{n}", size))]
    assert told(graph) == ["The task.", *results, "Done.", filler("paste", 8_000), "Done."]
    assert asyncio.run(ahistory(graph, "1")) == history(graph, THREAD)


def test_parallel_results_are_in_the_order_of_their_calls():
    graph = sculptor(Scripted(calls(*[("fetch", {"label": f"doc{n}"}) for n in range(12)])))
    run(graph)
    assert told(graph)[2:-1] == [filler(f"doc{n}", 10) for n in range(12)]


@pytest.mark.parametrize("verdict", [REWRITE, back_to(1)])
def test_a_refused_answer_is_withdrawn_and_a_delivered_one_is_not(verdict):
    graph = sculptor(Scripted("Hello.", "Wrong.", "Right."), reviewer({2: verdict}))
    run(graph, "Hi.")
    out = run(graph, "What is it?")
    assert told(graph) == ["Hi.", "Hello.", "What is it?", "~Wrong.", "Right."]
    assert events(out, "rewrite", "rollback")[0]["withdrawn"] == [history(graph, THREAD)[3].id]


def test_a_rewind_withdraws_users_messages_too_and_can_be_undone():
    graph = sculptor(Scripted(*fetches(1), "One.", "Two."))
    run(graph, "First.")
    run(graph, "Second.")
    whole = told(graph)
    rewind(graph, THREAD, 1)
    assert told(graph) == [*whole[:3], "~One.", "~Second.", "~Two."]
    rewind(graph, THREAD, 3)
    assert told(graph) == whole


def test_a_rollback_to_before_a_rewrite_brings_its_turns_back():
    graph = sculptor(Scripted(*fetches(2), "Wrong.", "Right."), reviewer({3: REWRITE}))
    run(graph)
    assert told(graph)[2] == "~" + filler("doc1", 10)
    rewind(graph, THREAD, 1)
    assert [text.startswith("~") for text in told(graph)] == [False] * 3 + [True] * 4


def test_a_conversation_that_came_as_input_is_in_it_once():
    graph = sculptor(Scripted("Three.", "Five."))
    out = run(graph, [HumanMessage("Zero."), AIMessage("One."), {"role": "user", "content": "Two."}])
    run(graph, [*out["messages"], "Four."])
    assert told(graph) == ["Zero.", "One.", "Two.", "Three.", "Four.", "Five."]


def test_it_follows_the_branch_that_time_travel_took():
    graph = sculptor(Scripted("One.", "Two.", "Three."))
    run(graph, "First.")
    fork = graph.get_state(THREAD).config
    run(graph, "Second.")
    old = graph.get_state(THREAD).config
    run(graph, "Instead.", fork)
    assert told(graph) == ["First.", "One.", "Instead.", "Three."]
    assert told(graph, old) == ["First.", "One.", "Second.", "Two."]
    assert told(graph, fork) == ["First.", "One."]


def test_a_paused_thread_has_the_results_that_are_in():
    @tool
    def ask() -> str:
        """Ask a person."""
        return interrupt("Well?")

    graph = sculptor(Scripted(calls(("ask", {}), ("fetch", {"label": "doc"}))), tools=[ask, fetch])
    run(graph)
    assert [m.text for m in history(graph, THREAD)] == ["The task.", "", filler("doc", 10)]
    run(graph, Command(resume="Yes."))
    assert told(graph) == ["The task.", "", "Yes.", filler("doc", 10), "Done."]


def test_it_reaches_past_the_snapshots_of_a_long_thread():
    replies = iter([*fetches(500, 300), "Done."])
    inner = Scripted(
        then=lambda request: next(replies) if request[0].text == "The task." else "Summary.", window=8_000
    )
    graph = sculptor(inner, max_turns=None, max_cost_usd=None)
    run(graph)
    assert any("messages" in saved.checkpoint["channel_values"] for saved in graph.checkpointer.list(THREAD))
    assert told(graph)[2::2] == [filler(f"doc{n}", 300) for n in range(1, 501)]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(1, 4_000), st.sampled_from([None, REWRITE, back_to(0)])), max_size=8))
def test_no_verdict_loses_or_adds_a_message(turns):
    inner = Scripted(
        *(call("fetch", label=f"doc{n}", tokens=t) for n, (t, _) in enumerate(turns)), window=6_000
    )
    outer = reviewer({n: verdict for n, (_, verdict) in enumerate(turns, 1) if verdict})
    graph = sculptor(inner, outer, review="every_turn")
    out = run(graph)
    said = history(graph, THREAD)
    check_valid(said[:-1])
    assert [m.text for m in said if m.type == "tool"] == [
        filler(f"doc{n}", t) for n, (t, _) in enumerate(turns)
    ]
    assert [m.id for m in said if m.type == "ai"] == [event["message_id"] for event in events(out, "turn")]
    marked = {m.id for m in said if m.response_metadata["sculpt"].get("withdrawn")}
    assert marked >= {id for edit in events(out, "rewrite", "rollback") for id in edit["withdrawn"]}
    assert marked.isdisjoint(m.id for m in out["messages"])


@pytest.mark.parametrize("host", HOSTS)
def test_each_host_gives_the_same_history(host):
    def verdict(request):
        if "2490" in waiting(request):
            return corrected(("refund", {"amount": 249}))
        return corrected(reply="It is 249.") if "Review after turn 3" in request[-1].text else PASS

    desk = Desk(host).open([refund(2490), "It is 2490.", "Goodbye."], outer(then=verdict), answers=True)
    desk.run("Refund me.").run("Thanks.")
    said = [(m.type, m.text[:10], m.response_metadata["sculpt"]) for m in history(desk.agent, THREAD)]
    assert [(tag["turn"], kind, text, tag.get("withdrawn", False)) for kind, text, tag in said] == [
        (1, "human", "Refund me.", False),
        (1, "ai", "", True),
        (1, "tool", "This call ", True),
        (2, "ai", "", False),
        (2, "tool", "Refunded 2", False),
        (3, "ai", "It is 2490", True),
        (4, "ai", "It is 249.", False),
        (5, "human", "Thanks.", False),
        (5, "ai", "Goodbye.", False),
    ]
