"""What an invocation must read does not grow with the number of those before it."""

import sqlite3
from contextlib import closing

import pytest
from hosts import hand_written, host
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from scripted import THREAD, Scripted, call, fetch, fetches, run, sculptor

from context_sculpting.graph import SculptMiddleware, history, rewind


def steps_to_read(graph, prefix="", namespace=""):
    """The checkpoints since the last that holds the context and the turns whole, and all checkpoints."""
    saved = list(graph.checkpointer.list({"configurable": {"thread_id": "1", "checkpoint_ns": namespace}}))
    whole = [
        {f"{prefix}messages", f"{prefix}turns"} <= one.checkpoint["channel_values"].keys() for one in saved
    ]
    return whole.index(True), len(saved)


def chat(graph, invocations):
    for n in range(invocations):
        graph.invoke({"messages": f"Question {n}?"}, THREAD)
    return [text for n in range(invocations) for text in (f"Question {n}?", "Done.")]


def test_a_long_chat_is_read_from_a_recent_copy(tmp_path):
    inner = Scripted()
    graph = sculptor(inner, checkpointer=tmp_path / "threads.db")
    said = chat(graph, 80)
    behind, steps = steps_to_read(graph)
    assert behind < steps / 3
    assert [m.text for m in inner.requests[-1]] == said[:-1]
    assert [m.text for m in history(graph, THREAD)] == said
    assert [m.text for m in rewind(graph, THREAD, 30)["messages"]][:60] == said[:60]


def test_so_is_a_chat_that_only_ever_pauses():
    def ask() -> str:
        """Ask the user."""
        return interrupt("Well?")

    graph = sculptor(Scripted(then=lambda _: call("ask")), tools=[ask], max_turns=None)
    run(graph)
    for n in range(120):
        graph.invoke(Command(resume=f"Answer {n}."), THREAD)
    behind, steps = steps_to_read(graph)
    assert behind < steps / 3
    assert [m.text for m in history(graph, THREAD) if m.type == "tool"] == [
        f"Answer {n}." for n in range(120)
    ]


@pytest.mark.parametrize("kind", ["middleware", "hand-written", "node"])
def test_where_each_invocation_stores_all_messages_only_the_last_is_read(kind):
    inner, where = Scripted(), {"prefix": "sculpt_"}
    if kind == "middleware":
        graph = host(inner, SculptMiddleware())
    elif kind == "hand-written":
        graph = hand_written(inner, SculptMiddleware(), [fetch])
    else:
        parent = StateGraph(MessagesState).add_node("agent", sculptor(inner, checkpointer=None))
        graph, where = parent.add_edge(START, "agent").compile(InMemorySaver()), {"namespace": "agent"}
    said = chat(graph, 30)
    behind, steps = steps_to_read(graph, **where)
    assert behind < steps / 30
    assert [m.text for m in inner.requests[-1]] == said[:-1]


def test_a_large_stash_is_not_copied_again_and_again():
    graph = sculptor(Scripted(*fetches(5, 100_000)))
    chat(graph, 80)
    assert not any("stash" in one.checkpoint["channel_values"] for one in graph.checkpointer.list(THREAD))
    assert len(graph.get_state(THREAD).values["stash"]) >= 5


@pytest.mark.parametrize("in_use", [False, True])
def test_only_a_new_database_of_the_users_gets_larger_pages(tmp_path, in_use):
    with closing(sqlite3.connect(tmp_path / "own.db", check_same_thread=False)) as own:
        (usual,) = own.execute("PRAGMA page_size").fetchone()
        if in_use:
            own.execute("CREATE TABLE orders (id)")
        assert run(sculptor(Scripted(), checkpointer=SqliteSaver(own)))["status"] == "done"
        assert (own.execute("PRAGMA page_size").fetchone() == (usual,)) == in_use
