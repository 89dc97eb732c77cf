import asyncio
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from scripted import (
    THREAD,
    Scripted,
    call,
    calls,
    fetch,
    fetches,
    filler,
    references_in,
    reviewer,
    run,
    sculptor,
)

from context_sculpting.context import ContextManager, Offload
from context_sculpting.graph import SculptError, adelete_thread, delete_thread, history


def on(thread_id):
    return {"configurable": {"thread_id": thread_id}}


def retrieve_first(request):
    return call("retrieve_context", reference=references_in(request)[0], line_range="400")


def elsewhere(code, *arguments):
    """Start a process that has the scripted helpers, with the arguments in `argv`."""
    head = "from sys import argv; from scripted import *\n"
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1] / "support")}
    return subprocess.Popen([sys.executable, "-c", head + code, *arguments], env=env, stdin=-1, stdout=-1)


def test_another_process_resumes_rolls_back_retrieves_and_deletes(database, tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "a.txt").write_text("good")
    begin = """
inner = Scripted(*fetches(1, 9_000), call("write_file", path="a.txt", content="bad"))
assert run(sculptor(inner, checkpointer=argv[1], workspace=argv[2], max_turns=2))["status"] == "max_turns"
"""
    with elsewhere(begin, database, folder) as process:
        assert process.wait() == 0
    assert (folder / "a.txt").read_text() == "bad"

    inner = Scripted("Wrong.", retrieve_first, "Right.")
    outer = reviewer({3: {"action": "rollback", "turn": 1, "reason": "It broke a.txt."}})
    graph = sculptor(inner, outer, checkpointer=database, workspace=folder)
    out = run(graph, [])
    assert (folder / "a.txt").read_text() == "good"
    assert "doc1 line 400" in out["messages"][-2].text and out["usage"]["inner"]["calls"] == 5
    assert history(graph, THREAD)[2].text == filler("doc1", 9_000)

    delete_thread(graph, THREAD)
    assert not list(graph.checkpointer.list(None)) and not graph.store.search(())
    assert not list(Path(os.environ["SCULPT_HOME"], "threads").iterdir())
    assert (folder / "a.txt").read_text() == "good"


def test_processes_set_up_one_new_database_together(database):
    code = """
import importlib.util, sys
if importlib.util.find_spec("psycopg"):
    import context_sculpting.checkpoints.postgres
print(flush=True), sys.stdin.read()
graph = sculptor(Scripted(*fetches(1, 9_000)), checkpointer=argv[1])
run(graph, config={"configurable": {"thread_id": argv[2]}})
"""
    with elsewhere(code, database, "a") as a, elsewhere(code, database, "b") as b:
        assert a.stdout.readline() and b.stdout.readline()
        a.stdin.close()
        b.stdin.close()
        graph = sculptor(Scripted(), checkpointer=database)
    assert (a.returncode, b.returncode) == (0, 0)
    assert [len(history(graph, name)) for name in "ab"] == [4, 4]


def test_fifty_threads_at_once_share_nothing(database):
    """Half under invoke and half under ainvoke. None goes on until all have stashed and are in a call."""
    everyone = threading.Barrier(50, timeout=120)

    @tool
    def meet() -> str:
        """Wait for the others."""
        return str(everyone.wait())

    meet.metadata = {"effects": "none"}

    def work(request):
        name, results = request[0].text, [m for m in request if m.type == "tool"]
        if not results:
            return call("fetch", label=name, tokens=3_000)
        if "Take two" in request[-1].text:
            return call("retrieve_context", pattern="line 150")
        return call("meet") if len(results) == 1 else results[-1].text

    back = {"action": "rollback", "turn": 1, "reason": "Again.", "note": "Take two."}
    manager = ContextManager(strategies=[Offload.truncate("tool_results").when(threshold=2_000)])
    graph = sculptor(
        Scripted(then=work),
        reviewer({3: back}),
        tools=[fetch, meet],
        checkpointer=database,
        context_manager=manager,
    )
    names = [f"user-{number:02}" for number in range(50)]

    async def everything():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(60))
        blocking = [asyncio.to_thread(graph.invoke, {"messages": name}, on(name)) for name in names[:25]]
        return await asyncio.gather(*blocking, *(graph.ainvoke({"messages": n}, on(n)) for n in names[25:]))

    for name, out in zip(names, asyncio.run(everything()), strict=True):
        assert f"{name} line 150" in out["messages"][-1].text
        assert set(re.findall(r"user-\d\d", str(graph.get_state(on(name)).values))) == {name}
        assert (out["usage"]["inner"]["calls"], out["status"]) == (5, "done")


def test_the_loop_never_waits_for_the_database(tmp_path):
    graph = sculptor(Scripted(*fetches(1, 9_000), retrieve_first), checkpointer=tmp_path / "threads.db")
    users = set()
    for connection in (graph.checkpointer.conn, graph.store.conn):
        connection.set_trace_callback(lambda _: users.add(threading.current_thread()))

    async def use():
        await graph.ainvoke({"messages": "Go."}, THREAD)
        assert [state async for state in graph.aget_state_history(THREAD, limit=2)]
        await adelete_thread(graph, THREAD)

    asyncio.run(use())
    assert users and threading.current_thread() not in users


@pytest.mark.parametrize("kind", ["state", "memory"])
def test_a_long_stash_is_searched_whole_in_memory(kind):
    check_long_stash(checkpointer=InMemorySaver(), store=InMemoryStore() if kind == "memory" else None)


def test_a_long_stash_is_searched_whole_in_a_database(database):
    check_long_stash(checkpointer=database)


def check_long_stash(**where):
    """The items are stored in one moment, which is all that a store orders its pages by."""
    reply = calls(*[("fetch", {"label": "x"})] * 450)
    results = [
        ToolMessage(f"{filler('x', 200)}\nneedle-{n}-\0\n{filler('y', 200)}", tool_call_id=made["id"])
        for n, made in enumerate(reply.tool_calls)
    ]
    pages = []

    def read_on(request):
        pages.append(request[-1].text)
        more = re.search(r"offset=(\d+)\]$", pages[-1])
        return call("retrieve_context", pattern="needle", offset=int(more[1])) if more else "Done."

    inner = Scripted(call("retrieve_context", pattern="needle"), then=read_on, window=10**6)
    manager = ContextManager(strategies=[Offload.drop("tool_results").when(threshold=300)])
    run(sculptor(inner, context_manager=manager, **where), [HumanMessage("Go."), reply, *results])
    text = "".join(re.sub(r"\n\[[\d,]+ more characters.*\]$", "", page) for page in pages)
    assert sorted(map(int, re.findall("needle-(\\d+)-\0", text))) == list(range(450))


def test_odd_thread_ids_are_kept_apart_and_deleted_alone(database, tmp_path):
    ids = [
        "a",
        "A",
        "a.b",
        "a%",
        "a_",
        "../..",
        "'; DROP TABLE store; --",
        "线程 🧵",
        "x" * 1000,
        7,
        "a\0b",
        "a\0c",
    ]
    (folder := tmp_path / "project").mkdir()

    def work(request):
        steps = [
            call("fetch", label=request[1].text, tokens=9_000),
            call("write_file", path="a.txt", content="x"),
            call("retrieve_context", pattern="line 400"),
        ]
        return [*steps, request[-1].text][sum(m.type == "tool" for m in request)]

    graph = sculptor(
        Scripted(then=work), checkpointer=database, workspace={"path": folder, "per_thread": True}
    )
    if database.startswith("postgresql:"):
        with pytest.raises(Exception, match="cannot contain NUL"):
            run(graph, "Go.", on(ids[-1]))
        del ids[-2:]
    for number, thread_id in enumerate(ids):
        out = run(graph, f"owner{number}\0", on(thread_id))
        assert re.findall(r"owner(\d+)\0", out["messages"][-1].text) == [str(number)]
    for left, thread_id in zip(range(len(ids) - 1, -1, -1), ids, strict=True):
        assert history(graph, on(thread_id))
        delete_thread(graph, thread_id)
        assert history(graph, on(thread_id)) == []
        assert len({item.namespace[1] for item in graph.store.search((), limit=100)}) == left
        assert len(list(Path(os.environ["SCULPT_HOME"], "threads").iterdir())) == left
    assert list(folder.iterdir()) == []


def test_deleting_follows_no_link_out_of_a_threads_workspace(tmp_path):
    (precious := tmp_path / "precious").mkdir()
    (precious / "keep.txt").write_text("keep")
    (folder := tmp_path / "project").mkdir()
    (folder / "link").symlink_to(precious)
    (folder / "read-only" / "inside").mkdir(parents=True)
    (folder / "read-only").chmod(0o500)
    graph = sculptor(Scripted(), workspace={"path": folder, "per_thread": True})
    run(graph)
    assert list(Path(os.environ["SCULPT_HOME"]).rglob("link"))
    delete_thread(graph, "1")
    delete_thread(graph, "1")
    assert not list(Path(os.environ["SCULPT_HOME"]).rglob("link"))
    assert (folder / "link" / "keep.txt").read_text() == "keep"


@pytest.mark.parametrize("function", [history, delete_thread])
def test_a_thread_needs_a_name_and_a_checkpointer(function):
    with pytest.raises(SculptError, match="No thread is named"):
        function(sculptor(Scripted()), {})
    with pytest.raises(SculptError, match="no checkpointer"):
        function(sculptor(Scripted(), checkpointer=None), THREAD)


def test_a_sqlite_file_keeps_no_trace_of_a_deleted_thread(tmp_path):
    graph = sculptor(Scripted(call("fetch", label="Broadway", tokens=20_000)), checkpointer=tmp_path / "t.db")
    run(graph, "Send it to 763 Broadway.")
    run(graph, "Another thread.", {"configurable": {"thread_id": "2"}})
    delete_thread(graph, "1")
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"Another thread." in stored and b"Broadway" not in stored
