"""A thread's stash and folded context survive what servers, wrappers and chat clients do."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from scripted import THREAD, Scripted, call, fetch, fetches, references_in, run, sculptor, text_in
from shorthand import both_ways, retrieve, returning

from context_sculpting.graph import compact, create_sculptor, delete_thread, history

COPY = {"configurable": {"thread_id": "copy"}}


def copy_thread(saver):
    """As a server does: the checkpoints and their writes, and nothing of the store."""
    for saved in reversed(list(saver.list(THREAD))):
        parent = (saved.parent_config or {}).get("configurable", {}) | {"checkpoint_ns": ""}
        at = {"configurable": parent | COPY["configurable"]}
        at = saver.put(at, saved.checkpoint, saved.metadata, saved.checkpoint["channel_versions"])
        for task in {task for task, _, _ in saved.pending_writes}:
            saver.put_writes(at, [write[1:] for write in saved.pending_writes if write[0] == task], task)


def test_a_copied_thread_gets_the_stash_as_it_was_and_keeps_it():
    inner = Scripted(call("fetch", label="early", tokens=20_000), window=16_000)
    graph = sculptor(inner, store=InMemoryStore())
    early = references_in(run(graph)["messages"])[0]
    copy_thread(graph.checkpointer)
    inner.script[:] = [call("fetch", label="late", tokens=20_000)]
    late = references_in(run(graph, "More.")["messages"])[-1]

    assert "late line" not in retrieve(graph, inner, COPY, reference=late).text
    delete_thread(graph, THREAD)
    assert "early line 1 " in retrieve(graph, inner, COPY, reference=early).text


def test_to_know_a_threads_id_is_not_enough_to_get_its_stash():
    inner = Scripted(call("fetch", label="private", tokens=20_000), window=16_000)
    graph = sculptor(inner, store=InMemoryStore())
    reference = references_in(run(graph)["messages"])[0]
    ledger = graph.get_state(THREAD).values["ledger"]
    run(graph, config=COPY)
    graph.update_state(COPY, {"ledger": ledger | {"stash": ledger["stash"] | {"key": "a guess"}}})
    assert "private line" not in retrieve(graph, inner, COPY, reference=reference).text


SERVED = {"configurable": {"thread_id": "1", "assistant_id": "any"}}


def test_on_a_server_two_sculptors_share_a_stash_that_ends_with_their_thread():
    first = Scripted(call("fetch", label="private", tokens=20_000), window=16_000)
    second, parent = Scripted(window=16_000), StateGraph(MessagesState)
    parent.add_sequence([(n, create_sculptor(m, tools=[fetch])) for n, m in [("a", first), ("b", second)]])
    parent = parent.add_edge(START, "a").compile(InMemorySaver(), store=InMemoryStore())
    reference = references_in(run(parent, config=SERVED)["messages"])[0]
    assert "private line 1 " in retrieve(parent, second, SERVED, reference=reference).text
    assert "private line 77 " in retrieve(parent, second, SERVED, query="private line 77").text

    parent.checkpointer.delete_thread("1")
    assert (left := parent.store.search(("context_sculpting",))) and "private" not in str(left)
    assert "private line" not in retrieve(parent, second, SERVED, reference=reference).text


def test_a_node_with_retry_keeps_its_stash_and_goes_on_where_it_failed():
    pay = returning("Paid.", effects="irreversible")
    ask = returning(lambda: interrupt("May I?"), name="ask")
    inner = Scripted(call("fetch", label="doc", tokens=20_000), window=16_000)
    node = create_sculptor(inner, tools=[fetch, pay, ask]).with_retry(wait_exponential_jitter=False)
    parent = StateGraph(MessagesState).add_node("agent", node).add_edge(START, "agent")
    parent = parent.compile(InMemorySaver())
    reference = references_in(run(parent)["messages"])[0]

    inner.script[:] = [call("give"), KeyError("down"), call("ask")]
    run(parent, "Pay.")
    said = text_in(run(parent, Command(resume="You may."))["messages"])
    assert said.count("Pay.") == said.count("Paid.") == said.count("You may.") == 1
    assert "doc line 1 " in retrieve(parent, inner, reference=reference).text


def as_json(message, **more):
    return {"role": message.type, "content": message.text, **more}


CLIENTS = {
    "the history": lambda said: said,
    "with ids": lambda said: [as_json(m, id=m.id) for m in said if m.type != "tool" and m.text],
    "with no ids": lambda said: [as_json(m) for m in said if m.type != "tool" and m.text],
}


@both_ways
@pytest.mark.parametrize("client", CLIENTS)
def test_a_history_that_is_sent_again_adds_only_what_is_new(client, play):
    inner = Scripted("One.", *fetches(3), "Two.", call("fetch", label="large", tokens=20_000), window=16_000)
    graph = sculptor(inner)
    for text in ("Start.", "Yes.", "Yes."):
        play(graph, text)
    before = compact(graph, THREAD, "2-5", summary="Three were read.")["messages"]
    assert "Two." not in text_in(before)

    play(graph, [*CLIENTS[client](history(graph, THREAD)), {"role": "user", "content": "Yes."}])
    assert text_in(inner.requests[-1]) == text_in(before) + "\nYes."


def test_an_edit_within_a_resent_history_counts():
    graph = sculptor(inner := Scripted())
    run(graph, "Go to Rome.")
    for place in ("Paris", "Rome"):
        task, *rest = history(graph, THREAD)
        run(graph, [as_json(task, id=task.id, content=f"Go to {place}."), *rest, "Well?"])
        assert inner.requests[-1][0].text == f"Go to {place}."
