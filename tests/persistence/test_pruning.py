"""A checkpoint holds only changes. A thread that has lost some must say so."""

import sqlite3
from contextlib import closing

import pytest
from desk import HOSTS, Desk, judge, refund
from hosts import hand_written, host
from langchain_core.messages import RemoveMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from scripted import THREAD, Scripted, calls, fetch, fetches, run, sculptor, text_in
from shorthand import both_ways

from context_sculpting.checkpoints.writes import stored_steps
from context_sculpting.core.io import run_blocking
from context_sculpting.graph import SculptError, SculptMiddleware, history, rewind
from context_sculpting.runs.report import write_thread_report

LACKS = "lacks part of its past"


def prune(graph):
    if not hasattr(graph.checkpointer, "prune") or "postgres" not in graph.checkpointer.prune.__module__:
        pytest.skip("needs langgraph-checkpoint-postgres 3.3")
    graph.checkpointer.prune(["1"])


def test_a_pruned_thread_goes_on_whole_and_refuses_what_is_gone(postgres, monkeypatch, tmp_path):
    monkeypatch.setattr("context_sculpting.checkpoints.past.WAITS", (0.1, 0.5))
    inner = Scripted(*fetches(6))
    graph = sculptor(inner, checkpointer=postgres.new_database())
    graph.channels["messages"].snapshot_frequency = 12  # as after some hundred turns
    before = text_in(run(graph)["messages"])
    prune(graph)

    run(graph, "More.")
    assert text_in(inner.requests[-1]) == f"{before}\nMore."
    with pytest.raises(SculptError, match="cannot be read whole"):
        rewind(graph, THREAD, 2)
    assert text_in(rewind(graph, THREAD, 6)["messages"]) == text_in(inner.requests[6])
    with pytest.raises(SculptError, match=LACKS):
        history(graph, THREAD)
    with pytest.raises(SculptError, match=LACKS):
        write_thread_report(graph, THREAD, tmp_path / "report.html")


@pytest.mark.parametrize("given", [None, "More."])
def test_time_travel_does_not_go_on_with_what_pruning_left(postgres, given):
    inner = Scripted(*fetches(6))
    graph = sculptor(inner, checkpointer=postgres.new_database())
    graph.channels["messages"].snapshot_frequency = 12
    run(graph)
    prune(graph)
    past = [state for state in graph.get_state_history(THREAD) if state.next == ("inner",)]
    (third,) = [state.config for state in past if state.values["ledger"].get("turn") == 3]
    for config in (third, THREAD):
        with pytest.raises(SculptError, match=LACKS):
            run(graph, given, config)
    assert len(inner.requests) == 7


def test_a_pruning_that_takes_no_write_changes_nothing(postgres):
    inner = Scripted(*fetches(3))
    graph = sculptor(inner, checkpointer=postgres.new_database())
    last = run(graph)["messages"][-1]
    said, count = history(graph, THREAD), len(list(graph.checkpointer.list(THREAD)))
    prune(graph)
    assert len(list(graph.checkpointer.list(THREAD))) < count and history(graph, THREAD) == said
    assert run(graph, [RemoveMessage(last.id), "Again."])["status"] == "done"
    assert text_in(rewind(graph, THREAD, 2)["messages"]) == text_in(inner.requests[2])


@pytest.mark.parametrize(("place", "way"), [*zip(HOSTS, ("sync", "async", "sync"), strict=True)])
def test_time_travel_on_a_pruned_thread_pays_again_only_if_the_agent_insists(place, way, postgres):
    def agent(seen):
        return "Done." if "Refunded" in seen[-1].text else refund(5)

    # Its saver serves `invoke` and `ainvoke` alike.
    saver = sculptor(Scripted(), checkpointer=postgres.new_database()).checkpointer
    desk = Desk(place, way)
    desk.open(Scripted("Hello.", *fetches(1), then=agent), judge(), checkpointer=saver).run("Hi.").run()
    prune(desk.agent)
    before = next(s for s in desk.agent.get_state_history(THREAD) if "refund" not in str(s.values))
    desk.run(None, before.config)
    assert "was started in another attempt" in desk.inner.requests[-2][-1].text
    assert desk.paid == [5, 5]


def lose(path, places):
    """Delete the checkpoints at these places, with their writes."""
    with closing(sqlite3.connect(path)) as file, file:
        ids = file.execute("SELECT checkpoint_id FROM checkpoints ORDER BY 1").fetchall()[places]
        for table in ("checkpoints", "writes"):
            file.executemany(f"DELETE FROM {table} WHERE checkpoint_id = ?", ids)


LOSSES = {"all but the last": slice(-1), "the oldest": slice(4), "some between": slice(5, 9)}


@both_ways
@pytest.mark.parametrize("loss", LOSSES)
def test_a_thread_that_has_lost_writes_never_goes_on(loss, play, tmp_path):
    inner = Scripted(*fetches(2), calls(*[("fetch", {"label": label}) for label in "abcdef"]))
    graph = sculptor(inner, checkpointer=tmp_path / "t.db")
    play(graph)
    lose(tmp_path / "t.db", LOSSES[loss])
    for given in ("More.", None, "Please."):
        with pytest.raises(SculptError, match=LACKS):
            play(graph, given)
    assert len(inner.requests) == 4


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("by_hand", [False, True])
def test_nor_does_one_in_another_host(loss, by_hand, tmp_path):
    inner = Scripted(*fetches(5))
    graph = hand_written(inner, SculptMiddleware(), [fetch]) if by_hand else host(inner, SculptMiddleware())
    with SqliteSaver.from_conn_string(str(tmp_path / "t.db")) as graph.checkpointer:
        run(graph)
        lose(tmp_path / "t.db", LOSSES[loss])
        with pytest.raises(SculptError, match=LACKS):
            run(graph, "More.")
    assert len(inner.requests) == 6


@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("frequency", [3, 600])
def test_a_message_that_the_caller_removes_is_no_loss(durability, frequency):
    graph = sculptor(Scripted(*fetches(3), "One.", *fetches(2)))
    graph.channels["messages"].snapshot_frequency = frequency
    out = graph.invoke({"messages": "Go."}, THREAD, durability=durability)
    for _ in range(3):
        graph.update_state(THREAD, {"messages": [RemoveMessage(out["messages"][-1].id)]})
        out = graph.invoke({"messages": "Again."}, THREAD, durability=durability)
        assert out["status"] == "done" and history(graph, THREAD)[0].text == "Go."


def test_a_thread_that_saves_whole_lists_and_few_steps_lacks_nothing():
    agent = host(Scripted(*fetches(3)))
    agent.invoke({"messages": "Go."}, THREAD, durability="exit")
    assert len(run_blocking(stored_steps(agent.checkpointer, THREAD))[-1].values["messages"]) == 8
