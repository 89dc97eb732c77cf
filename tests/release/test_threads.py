"""Every version opens and continues the threads of every release before it."""

import re
import tarfile
from pathlib import Path

import pytest
from langgraph.types import Command
from released_threads import THREAD, Script, call, graph, middleware, paused, subgraph, workspace_home

from context_sculpting.checkpoints import thread_home
from context_sculpting.graph import history, rewind


@pytest.fixture(autouse=True, params=sorted(Path(__file__).parent.glob("threads-*")), ids=lambda p: p.name)
def unpacked(request, isolated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCULPT_HOME", str(tmp_path / "home"))
    with tarfile.open(request.param) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall()
    (thread_home("1") / "moved").rename(workspace_home())


def files():
    return sorted(path.name for path in Path("work").iterdir())


@pytest.mark.parametrize("make", [graph, middleware, subgraph])
def test_a_thread_goes_on_with_its_context_and_its_stash(make):
    inner = Script("Second answer.")
    agent = make(inner)
    agent.invoke({"messages": "Go on."}, THREAD)
    [request] = inner.requests
    assert all(text in request for text in ("The task.", "Paid 5.", "First answer.", "Go on."))
    assert "number 500" not in request

    reference = re.search(r"t1-[0-9a-f]{8}", request)[0]
    inner.replies[:] = [call("retrieve_context", reference=reference, pattern="r 500"), "Found."]
    assert agent.invoke({"messages": "Look it up."}, THREAD)["messages"][-1].text == "Found."
    assert "number 500" in inner.requests[-1]


def test_the_graph_keeps_its_spend_its_notes_and_its_history():
    outer = Script()
    agent = graph(Script("Second answer."), outer)
    assert agent.invoke({"messages": "Go on."}, THREAD)["usage"]["inner"]["calls"] == 6
    assert "It strays." in outer.requests[0] and "Paid 5." in outer.requests[0]
    said = history(agent, THREAD)
    assert "number 500" in said[2].text
    assert [m.type for m in said if m.response_metadata["sculpt"].get("withdrawn")] == ["ai", "tool"]


def test_the_graph_rewinds_its_files_and_holds_back_a_second_payment():
    inner = Script(call("pay", dollars=5), "Done.")
    agent = graph(inner)
    assert files() == ["right"]
    rewind(agent, THREAD, 3)
    assert files() == ["wrong"]
    rewind(agent, THREAD, 0)
    assert files() == []
    agent.invoke({"messages": "Again."}, THREAD)
    assert "This call was not run" in inner.requests[-1]


def test_a_paused_thread_takes_the_persons_verdict():
    inner = Script("Second answer.")
    agent = paused(inner)
    assert agent.get_state(THREAD).interrupts[0].value["turn"] == 3
    agent.invoke(Command(resume={"action": "rollback", "turn": 1, "note": "Do not pay."}), THREAD)
    assert "Do not pay." in inner.requests[0] and "First answer." not in inner.requests[0]
    out = agent.invoke(Command(resume="pass_through"), THREAD)
    assert (out["status"], out["messages"][-1].text) == ("done", "Second answer.")
