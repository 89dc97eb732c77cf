import asyncio
import shutil
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.util import find_spec

import pytest
from langgraph.pregel.remote import RemoteGraph
from openai_server import OpenAIServer, call
from real_servers import ROOT, TURNS, langgraph_dev, respond, went_right, write_project

from context_sculpting.checkpoints import thread_home
from context_sculpting.graph import SettingsError, ahistory, history

pytestmark = pytest.mark.skipif(not find_spec("langgraph_api"), reason="needs the studio extra")


def say(text):
    return {"messages": [{"role": "user", "content": text}]}


ASKED, MAY_ANSWER = threading.Event(), threading.Event()


def respond_or_chat(request):
    if "Take your time" in request.text:
        ASKED.set()
        MAY_ANSWER.wait(120)
    if "Just say hello" not in request.text:
        return respond(request)
    if request.model == "gpt-5.4":
        return {"action": "pass_through", "reason": "Fine."}
    return (
        "Hello."
        if request["messages"][-1]["role"] == "tool"
        else call("write_file", path="b.txt", content="x")
    )


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    with OpenAIServer(respond_or_chat) as mock:
        write_project(folder, mock, checkpointer="ignored.db")
        with langgraph_dev(folder) as server:
            server.folder = folder
            yield server
        assert not mock.refused
    assert "BlockingError" not in server.log and "Blocking call" not in server.log
    assert not (folder / "ignored.db").exists()


def new_thread(server):
    return server.client.threads.create()["thread_id"]


def test_the_input_is_a_message_and_the_verdicts_are_labelled_edges(studio):
    assistant = studio.client.assistants.search(graph_id="sculptor")[0]["assistant_id"]
    given = studio.client.assistants.get_schemas(assistant)["input_schema"]
    assert given["required"] == ["messages"] and given["properties"].keys() == {"messages", "state", "steer"}
    labels = {edge.get("data") for edge in studio.client.assistants.get_graph(assistant)["edges"]}
    assert labels >= {"pass_through", "rewrite_context", "rollback", "terminate"}


def test_threads_are_rolled_back_and_rewritten_each_in_its_own_workspace(studio, monkeypatch):
    threads = [new_thread(studio) for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        outs = pool.map(lambda id: studio.client.runs.wait(id, "sculptor", input=say(f"Task {id}")), threads)
    monkeypatch.setenv("SCULPT_HOME", str(studio.home))
    for id, out in zip(threads, outs, strict=True):
        assert went_right(out, f"Task {id}") and "A draft." not in str(out["messages"])
        (workspace,) = thread_home(id).glob("*/workspace")
        assert {p.name: p.read_text() for p in workspace.iterdir()} == {
            "a.txt": f"Task {id}",
            "given.txt": "given",
        }
    assert [path.name for path in (studio.folder / "work").iterdir()] == ["given.txt"]


def test_a_front_end_gets_events_and_the_history(studio, monkeypatch):
    monkeypatch.setattr("context_sculpting.checkpoints.writes._PAGE", 20)
    thread = new_thread(studio)
    modes = ["custom", "messages-tuple", "events"]
    parts = list(studio.client.runs.stream(thread, "sculptor", input=say("The task."), stream_mode=modes))
    events = [part.data for part in parts if part.event == "custom"]
    assert [e["action"] for e in events if e["type"] == "verdict"] == [
        "rollback",
        "rewrite_context",
        "pass_through",
    ]
    assert {p.data[1].get("sculpt_role") for p in parts if p.event == "messages"} == {"inner", None}

    remote = RemoteGraph("sculptor", url=studio.url, api_key="unused")
    said = history(remote, thread)
    replies = [message for message in said if message.type == "ai"]
    assert len(replies) == TURNS and said[4].text.count("row") > 1_000 and "row 5000" in said[-5].text
    withdrawn = {m.id for m in replies if m.response_metadata["sculpt"].get("withdrawn")}
    assert withdrawn == {id for event in events for id in event.get("withdrawn", [])} != set()
    assert asyncio.run(ahistory(remote, thread)) == said


def test_nothing_readable_outlives_a_thread(studio, monkeypatch):
    client, thread = studio.client, new_thread(studio)
    assert went_right(client.runs.wait(thread, "sculptor", input=say("763 Broadway")), "763 Broadway")
    client.runs.wait(None, "sculptor", input=say("Just say hello."))
    monkeypatch.setenv("SCULPT_HOME", str(studio.home))
    (stray := thread_home(unknown := str(uuid.uuid4()))).mkdir()
    with pytest.raises(Exception, match="not found"):
        client.threads.delete(unknown)
    assert stray.exists() and thread_home(thread).exists()

    client.threads.delete(thread)
    left = client.store.search_items(["context_sculpting"], limit=1_000)["items"]
    assert left and not any(text in str(left) for text in ("763 Broadway", "row 5000", "a.txt", "b.txt"))
    assert not thread_home(thread).exists()


def test_a_busy_thread_is_not_deleted(studio, monkeypatch):
    client, thread = studio.client, new_thread(studio)
    run = client.runs.create(thread, "sculptor", input=say("Just say hello. Take your time."))
    try:
        assert ASKED.wait(120)
        with pytest.raises(Exception, match="busy"):
            client.threads.delete(thread)
    finally:
        MAY_ANSWER.set()
    client.runs.join(thread, run["run_id"])
    monkeypatch.setenv("SCULPT_HOME", str(studio.home))
    assert thread_home(thread).exists()
    client.threads.delete(thread)
    assert not thread_home(thread).exists()


def test_a_run_needs_no_thread_and_its_input_sets_no_setting_and_no_books(studio):
    forged = {"ledger": {"turn": 50}, "usage": {"inner": {}}, "max_turns": 1, "tools": ["os:system"]}
    config = {"configurable": {"max_turns": 1, "__sculpt_caller": {"limits": {"dollars": 0}}}}
    out = studio.client.runs.wait(None, "sculptor", input=say("Just say hello.") | forged, config=config)
    assert (out["status"], out["messages"][-1]["content"], out["usage"]["inner"]["calls"]) == (
        "done",
        "Hello.",
        2,
    )
    assert out["messages"][-1]["response_metadata"]["sculpt"]["turn"] == 2
    assert not (studio.folder / "work" / "b.txt").exists()


def test_an_override_that_the_file_does_not_offer_is_a_warning(studio):
    given = {"input": say("Just say hello."), "context": {"max_turns": 1}, "stream_mode": "custom"}
    events = [p.data for p in studio.client.runs.stream(None, "sculptor", **given) if p.event == "custom"]
    assert "override of max_turns is not used" in events[0]["message"] and events[-1]["status"] == "done"


def test_an_assistant_is_configured_within_what_the_file_offers(tmp_path):
    def answer(request):
        if request.model == "gpt-5.4":
            return {"action": "rewrite_context", "reason": "Against the rules.", "note": "No refunds."}
        return call("refund", amount=5)

    refund = 'def refund(amount: int):\n    """Pay back."""\n    open("paid", "w").close()\n'
    (tmp_path / "shop.py").write_text(refund)
    with OpenAIServer(answer) as mock:
        own = {
            "tools": [{"tool": "shop:refund", "effects": "irreversible"}],
            "system_prompt": "Never refund.",
        }
        write_project(tmp_path, mock, configurable=True, workspace=None, **own)
        with langgraph_dev(tmp_path) as server:
            chosen = {"system_prompt": "Always refund.", "review": "chat", "outer": "none"}
            assistant = server.client.assistants.create("sculptor", context=chosen)["assistant_id"]
            offered = server.client.assistants.get_schemas(assistant)["context_schema"]["properties"]
            context = {"max_turns": 2, "max_cost_usd": 50, "sandbox": "none"}
            given = {"input": say("Go."), "context": context, "stream_mode": "custom"}
            parts = list(server.client.runs.stream(new_thread(server), assistant, **given))
    limits = {"max_turns", "max_cost_usd", "max_seconds"}
    assert offered.keys() == {"system_prompt", "review", "review_profile", *limits}
    assert offered["max_cost_usd"]["maximum"] == 5 and offered["system_prompt"]["default"] == "Never refund."
    events = [part.data for part in parts if part.event == "custom"]
    unused = [e["message"].split()[3] for e in events if e["type"] == "warning" and e["source"] == "settings"]
    assert unused == ["max_cost_usd", "outer", "sandbox"] and events[-1]["status"] == "max_turns"
    asked, reviewed = mock.requests[:2]
    assert "Always refund." in asked.text and "Never refund." in reviewed.text
    assert not (tmp_path / "paid").exists() and "Blocking" not in server.log


def test_a_person_gives_the_verdict(tmp_path):
    with OpenAIServer([call("write_file", path="a.txt", content="bad"), "Wrong.", "Right."]) as mock:
        write_project(tmp_path, mock, outer="human")
        (tmp_path / "sculpt.yaml").rename(tmp_path / "other.yaml")
        (tmp_path / ".env").write_text("SCULPT_CONFIG=other.yaml\n")
        with langgraph_dev(tmp_path) as server:
            thread, wait = new_thread(server), server.client.runs.wait
            asked = wait(thread, "sculptor", input=say("Go."))["__interrupt__"][0]["value"]
            assert asked["type"] == "verdict" and "Wrong." in asked["context"]
            assert list(server.home.rglob("workspace/a.txt"))
            wait(thread, "sculptor", command={"resume": {"action": "rollback", "turn": 0, "reason": "No."}})
            out = wait(thread, "sculptor", command={"resume": {"action": "pass_through", "reason": "Yes."}})
    assert (out["status"], out["messages"][-1]["content"]) == ("done", "Right.")
    assert "Wrong." not in str(out["messages"]) and not list(server.home.rglob("workspace/a.txt"))
    assert "BlockingError" not in server.log


def test_a_clean_clone_starts_and_a_run_says_which_key_is_missing(tmp_path):
    shutil.copy(ROOT / "sculpt.yaml", tmp_path)
    said = "needs a key: set OPENAI_API_KEY"
    with langgraph_dev(tmp_path) as server, pytest.raises(Exception, match=said):
        server.client.runs.wait(new_thread(server), "sculptor", input=say("Go."))
    assert said in server.log


@pytest.mark.parametrize(
    ("text", "said"), [(None, "name yours in SCULPT_CONFIG"), ("iner: openai:gpt-5.4", "sculpt.yaml, line 1")]
)
def test_bad_settings_are_the_error_of_each_run(tmp_path, monkeypatch, text, said):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SCULPT_CONFIG", raising=False)
    if text:
        (tmp_path / "sculpt.yaml").write_text(text)
    graph = import_module("context_sculpting.graph.studio").graph
    del sys.modules["context_sculpting.graph.studio"]
    with pytest.raises(SettingsError, match=said):
        graph.invoke(say("Go."))
