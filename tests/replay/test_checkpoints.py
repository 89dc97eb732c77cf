import sqlite3
from contextlib import closing
from dataclasses import dataclass

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from postgres_server import PASSWORD
from scripted import Scripted, fetch, fetches, filler, sculptor

from context_sculpting.runs.recordings import read_recordings


def on(thread):
    return {"configurable": {"thread_id": thread}}


def test_each_thread_of_an_agent_is_a_run_and_the_file_is_not_changed(replay, tmp_path):
    path = tmp_path / "my #1?.db"
    with SqliteSaver.from_conn_string(str(path)) as saver:
        for thread, turns in (("a", 2), ("b", 1)):
            agent = create_agent(Scripted(*fetches(turns), "Done."), [fetch], checkpointer=saver)
            agent.invoke({"messages": ["Go."]}, on(thread))
    before = path.read_bytes()
    found = replay(path.name)
    assert [(row["runs"], row["turns"], row["finished"]) for row in found["rows"]] == [(2, 5, 2)] * 2
    assert not found["notes"] and path.read_bytes() == before


def test_threads_are_read_from_a_url_and_its_password_is_never_shown(postgres, replay, monkeypatch):
    url = postgres.new_database()
    assert PASSWORD not in replay(url, code=2)
    agent = sculptor(Scripted(*fetches(2), "Done.", "Hello."), checkpointer=url)
    assert PASSWORD not in replay(url, code=2)
    for thread in "ab":
        agent.invoke({"messages": ["Go."]}, on(thread))
    agent.checkpointer.close()
    monkeypatch.setenv("THREADS", url)
    for named in (url, "$THREADS"):
        assert [(row["runs"], row["turns"]) for row in replay(named)["rows"]] == [(2, 4)] * 2
    assert [run.name for run in read_recordings(url)] == ["a", "b"]


def test_a_summary_by_the_agents_middleware_is_a_compaction(tmp_path):
    summarize = SummarizationMiddleware(Scripted("So far."), trigger=("messages", 9), keep=("messages", 2))
    with SqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
        agent = create_agent(
            Scripted(*fetches(5), "Done."), [fetch], middleware=[summarize], checkpointer=saver
        )
        agent.invoke({"messages": ["Go."]}, on("a"))
    (run,) = read_recordings(tmp_path / "db")
    assert [turn.compacted for turn in run.turns] == [False] * 4 + [True, False]
    assert [m.type for m in run.turns[4].before] == ["human", "ai", "tool"]


def test_a_sculptors_thread_is_read_whole(tmp_path):
    inner = Scripted(*fetches(6, tokens=4_000), "Done.", "Again done.")
    agent = sculptor(inner, window=10_000, checkpointer=tmp_path / "db")
    for said in ("Go.", "Again."):
        agent.invoke({"messages": [said]}, on("a"))
    (run,) = read_recordings(tmp_path / "db")
    assert [m.text for turn in run.turns for m in turn.before] == ["Go.", "Again."] and not +run.repaired
    assert [r.text for r in run.results.values()] == [filler(f"doc{n}", 4_000) for n in range(1, 7)]


@dataclass
class Basket:
    items: int

    def __post_init__(self):
        BUILT.append(self)


BUILT = []


class Shopping(MessagesState):
    basket: Basket


def test_no_class_that_the_file_names_is_built(tmp_path):
    def shop(state):
        return {"messages": [("ai", "Added.")], "basket": Basket(1)}

    with SqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
        graph = StateGraph(Shopping).add_node(shop).add_edge(START, "shop").compile(saver)
        graph.invoke({"messages": ["Add one."]}, on("a"))
    BUILT.clear()
    assert read_recordings(tmp_path / "db")[0].turns[0].reply.text == "Added." and not BUILT


def test_another_database_is_refused(replay, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE orders (id)")
    assert "cannot be read as a database of threads" in replay("shop.db", code=2)
