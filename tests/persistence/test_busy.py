import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hosts import hand_written, host
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from scripted import THREAD, Scripted, call, fetch, fetches, run, sculptor
from shorthand import both_ways, returning

from context_sculpting.graph import SculptError, SculptMiddleware, create_sculptor, delete_thread, history

_HOLDS_THE_THREAD = """
import sys
from langchain_core.language_models import FakeListChatModel
from context_sculpting.graph import create_sculptor

graph = create_sculptor(FakeListChatModel(responses=["Hi."]), window="32k", checkpointer=sys.argv[1])
for _ in graph.stream({"messages": "First."}, {"configurable": {"thread_id": "1"}}):
    print(flush=True)
    input()
"""


@both_ways
def test_a_second_invocation_is_refused_and_changes_nothing(play):
    inside, go_on = threading.Event(), threading.Event()
    graph = sculptor(Scripted(lambda _: inside.set() or (go_on.wait(60) and "First answer.")))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(play, graph, "First.")
        inside.wait(60)
        try:
            with pytest.raises(SculptError, match="'1' is busy"):
                play(graph, "Second.")
            assert play(graph, "Other.", {"configurable": {"thread_id": "2"}})["status"] == "done"
        finally:
            go_on.set()
        first.result()
    play(graph, "Third.")
    assert [m.text for m in history(graph, THREAD)] == ["First.", "First answer.", "Third.", "Done."]


def as_node(model):
    parent = StateGraph(MessagesState).add_node("agent", create_sculptor(model)).add_edge(START, "agent")
    return parent.compile(InMemorySaver())


HOSTS = {
    "graph": sculptor,
    "middleware": lambda model: host(model, SculptMiddleware()),
    "hand-written": lambda model: hand_written(model, SculptMiddleware(), [fetch]),
    "node": as_node,
}


@both_ways
@pytest.mark.parametrize("make", HOSTS.values(), ids=HOSTS)
def test_a_busy_thread_is_not_deleted_until_its_run_has_ended(make, play):
    inside, go_on = threading.Event(), threading.Event()
    graph = make(Scripted(lambda _: inside.set() or (go_on.wait(60) and "Sent to Oslo.")))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(play, graph)
        inside.wait(60)
        try:
            with pytest.raises(SculptError, match="'1' is busy"):
                delete_thread(graph, THREAD)
        finally:
            go_on.set()
        assert [m.text for m in first.result()["messages"]] == ["The task.", "Sent to Oslo."]
    delete_thread(graph, THREAD)
    assert not list(graph.checkpointer.list(THREAD))


def test_another_process_holds_a_thread_until_it_dies(database):
    graph = sculptor(Scripted(), checkpointer=database)
    command = [sys.executable, "-c", _HOLDS_THE_THREAD, database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        try:
            other.stdout.readline()
            with pytest.raises(SculptError, match="busy"):
                run(graph)
            with pytest.raises(SculptError, match="busy"):
                delete_thread(graph, THREAD)
            assert run(graph, config={"configurable": {"thread_id": "2"}})["status"] == "done"
        finally:
            other.kill()
    assert run(graph)["status"] == "done"


def test_the_reader_of_a_stream_may_answer_its_interrupt_at_once(tmp_path):
    ask = returning(lambda: interrupt("May I?"))
    graph = sculptor(Scripted(call("give")), tools=[ask], checkpointer=tmp_path / "t.db")
    for update in graph.stream({"messages": "Go."}, THREAD):
        if "__interrupt__" in update:
            graph.invoke(Command(resume="Yes."), THREAD)
    assert [m.text for m in history(graph, THREAD)] == ["Go.", "", "Yes.", "Done."]
    assert not list(tmp_path.glob("*busy*"))


def test_a_stream_that_its_reader_overtakes_says_so():
    graph = sculptor(Scripted(*fetches(3)))
    next(first := graph.stream({"messages": "First."}, THREAD))
    run(graph, "Second.")
    with pytest.raises(SculptError, match="ended by a later invocation"):
        list(first)
    assert [m.text for m in history(graph, THREAD) if m.type == "human"] == ["First.", "Second."]


def test_an_async_stream_that_is_left_frees_its_thread(database):
    graph = sculptor(Scripted(*fetches(3)), checkpointer=database)

    async def leave():
        async for _ in graph.astream({"messages": "Go."}, THREAD):
            break

    async def main():
        await asyncio.create_task(leave())
        await leave()
        await graph.ainvoke(None, THREAD)
        await leave()

    asyncio.run(main())
    assert run(graph, None)["status"] == "done"
