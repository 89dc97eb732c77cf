import json

from hosts import REWRITE, ROLLBACK, host, said
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from scripted import (
    THREAD,
    Scripted,
    call,
    events,
    fetches,
    filler,
    references_in,
    reviewer,
    run,
    sculptor,
    text_in,
)
from shorthand import both_ways, noted

from context_sculpting.context import ContextInjector, pin
from context_sculpting.graph import SculptMiddleware


def small(outer=None, **options):
    return SculptMiddleware(outer, context_manager={"summarizer": Scripted(then="A summary.")}, **options)


@both_ways
def test_adopting_200_messages_and_leaving_again_keeps_the_conversation(play):
    saver, old = InMemorySaver(), []
    for n, reply in enumerate(fetches(50)):
        result = ToolMessage(filler(f"old{n}", 300), tool_call_id=reply.tool_calls[0]["id"])
        old += [HumanMessage(f"Question {n}."), reply, result, AIMessage(f"Answer {n}.")]
    before = play(host(Scripted(), checkpointer=saver), old[:-1])["messages"]
    assert len(before) == 200

    inner = Scripted(*fetches(8, tokens=900), window=8_000)
    outer = reviewer({103: ROLLBACK | {"turn": 101}, 107: REWRITE | {"context": [{"turns": "107"}]}})
    out = play(host(inner, small(outer, review="every_turn"), checkpointer=saver), "Go on.")
    assert {e["type"] for e in out["events"]} >= {"compaction", "rollback", "rewrite"}
    assert not inner.refused

    plain = Scripted()
    play(host(plain, checkpointer=saver), "And now?")
    [request] = plain.requests
    assert request[:200] == before
    assert [m.text for m in request[200:] if m.type == "human"] == ["Go on.", "And now?"]
    assert [m.text for m in request[200:] if m.type == "tool"] == [
        filler(f"doc{n}", 900) for n in range(1, 9)
    ]


def test_what_left_the_context_is_retrieved_after_a_restart():
    saver = InMemorySaver()
    first = Scripted(call("fetch", label="big", tokens=20_000), window=8_000)
    run(host(first, small(), checkpointer=saver))
    [reference] = set(references_in(first.requests[-1]))
    second = Scripted(call("retrieve_context", reference=reference, pattern="line 1000 "), window=8_000)
    run(host(second, small(), checkpointer=saver), "Look closer.")
    assert "big line 1000 " in second.requests[-1][-1].text


def test_injected_text_reaches_the_model_and_not_the_host():
    inner = Scripted()
    out = run(host(inner, SculptMiddleware(injectors=[ContextInjector(lambda _: "It is Monday.")])))
    assert inner.requests[0][-1].text == "It is Monday."
    assert "Monday" not in text_in(out["messages"])


def test_a_pin_in_the_hosts_messages_holds():
    inner = Scripted(*fetches(20, tokens=900), window=6_000)
    rule = filler("rule", 600)
    run(host(inner, small()), ["The task.", pin(HumanMessage(rule)), "Begin."])
    assert all(rule in text_in(request) for request in inner.requests)


def test_changes_removals_and_insertions_by_id_are_followed():
    inner, outer = Scripted(*fetches(2)), reviewer()
    agent = host(inner, SculptMiddleware(outer))
    task, first, result, second, gone, answer = run(agent)["messages"]
    kept = [task, HumanMessage("An aside."), first, result.model_copy(update={"content": "Amended."}), answer]
    agent.update_state(THREAD, {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *kept]})
    run(agent, "Next.")
    assert said(inner.requests[-1]) == said([*kept, HumanMessage("Next.")])
    review = text_in(outer.requests[-1])
    assert "Amended." in review
    assert not any(
        text in review for text in (result.text, gone.text, json.dumps(second.tool_calls[0]["args"]))
    )


def test_a_rollback_does_not_bring_back_what_the_host_changed():
    def amend():
        result = agent.get_state(THREAD).values["messages"][2]
        agent.update_state(THREAD, {"messages": [result.model_copy(update={"content": "Amended."})]})

    inner = Scripted(*fetches(2))
    middleware = SculptMiddleware(reviewer({2: ROLLBACK}), review="every_turn")
    agent = host(inner, middleware, interrupt_after=["tools"])
    run(agent)
    run(agent, None)
    amend()
    assert events(run(agent, None), "rollback")
    assert [m.text for m in inner.requests[-1]] == ["The task.", "", "Amended.", noted("doc2 is useless.")]


def test_clearing_the_conversation_clears_what_stood_for_it():
    inner = Scripted(*fetches(20, tokens=900), window=6_000)
    agent = host(inner, small())
    assert events(run(agent), "compaction")
    run(agent, [RemoveMessage(REMOVE_ALL_MESSAGES), HumanMessage("Afresh.")])
    assert said(inner.requests[-1]) == [("human", "Afresh.", [])]


@settings(max_examples=15)
@given(
    sizes=st.lists(st.sampled_from([None, 10, 700, 3_000, 9_000]), min_size=4, max_size=14),
    verdicts=st.dictionaries(st.integers(2, 12), st.sampled_from([ROLLBACK, REWRITE]), max_size=3),
    manager=st.sampled_from([{}, {"stash": False}, {"agentic": True}]),
)
def test_the_model_is_sent_what_the_graph_would_send(sizes, verdicts, manager):
    """So each invariant of the graph's holds here. None among the sizes is an answer, and a new question."""
    script = [call("fetch", label=f"doc{n}", tokens=size) if size else "Yes." for n, size in enumerate(sizes)]

    def play(make):
        inner = Scripted(*script, window=8_000)
        inner.__dict__["bind_tools"] = lambda *_, **__: inner  # the hosts' schemas differ by a few tokens
        options = {"context_manager": manager | {"summarizer": Scripted(then="So far.")}}
        agent = make(inner, reviewer(verdicts), review="every_turn", **options)
        for n in range(1 + sizes.count(None)):
            out = run(agent, f"Question {n}.")
        assert not inner.refused
        return list(map(said, inner.requests)), out["messages"]

    ours, transcript = play(lambda inner, outer, **options: host(inner, SculptMiddleware(outer, **options)))
    assert ours == play(sculptor)[0]
    results = [filler(f"doc{n}", size) for n, size in enumerate(sizes) if size]
    assert [m.text for m in transcript if m.type == "tool"] == results
    assert all(m.text.startswith("Question") for m in transcript if m.type == "human")
