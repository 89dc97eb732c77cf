"""The report of a thread that has no run's folder."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from hosts import host, refund_tool
from langchain.agents.middleware import HumanInTheLoopMiddleware, PIIMiddleware
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pages import data_in, overflows, unfold, unfold_all
from scripted import PASS, THREAD, Scripted, call, events, fetch, fetches, filler, reviewer, run, sculptor
from shorthand import back_to, managed, rewriting, saying

from context_sculpting.checkpoints import open_sqlite
from context_sculpting.cli import main
from context_sculpting.context import Offload
from context_sculpting.core.io import run_on_new_loop
from context_sculpting.graph import SculptError, SculptMiddleware, add_sculptor, rewind, sculpted
from context_sculpting.graph.persistence import Postgres, persistence
from context_sculpting.runs.report import awrite_thread_report, write_thread_report

MANAGER = managed(
    Offload.truncate("tool_results", preview_tokens=100).when(threshold=1_000),
    Offload.drop("*").when(utilization=0.5, preserve_recent=2),
)
VERDICTS = {3: back_to(1, "Leave doc2."), 4: "no verdict", 7: rewriting("1", saying("In short."))}


def graph(inner, outer, saver, store=None):
    options = {"review": "every_turn", "context_manager": MANAGER, "checkpointer": saver, "store": store}
    return sculptor(inner, outer, **options)


def middleware(inner, outer, saver, store=None):
    ours = SculptMiddleware(outer, review="every_turn", context_manager=MANAGER)
    return host(inner, ours, checkpointer=saver, store=store)


def handwritten(inner, outer, saver, store=None):
    def think(state):
        return {"messages": [sculpted(inner).bind_tools([fetch]).invoke(state["messages"])]}

    builder = StateGraph(MessagesState).add_node(think).add_node(ToolNode([fetch]))
    builder.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge(
        "tools", "think"
    )
    add_sculptor(builder, "think", SculptMiddleware(outer, review="every_turn", context_manager=MANAGER))
    return builder.compile(saver, store=store)


def converse(make, database):
    """A preview, a rollback, a failed review, a rewrite, a second question and compactions."""
    inner = Scripted(*fetches(1, 3_000), *fetches(6, 50, "b"), "First.", *fetches(6, 900, "c"), window=6_000)
    opened = persistence(Postgres(database, "") if "://" in database else Path(database), None)
    agent = make(inner, reviewer(VERDICTS), *opened)
    first, second = run(agent), run(agent, "Go on.")
    return agent, inner, second | {"events": first["events"] + second["events"]}


def rows(data, kind):
    return [row for row in data["entries"] if row["kind"] == kind]


def texts_sent(data, row):
    def numbers(at):
        base, *items = data["lists"][at]
        old = [] if base is None else numbers(base)
        return [n for item in items for n in (old[slice(*item)] if isinstance(item, list) else [item])]

    return [data["messages"][number].get("text", "") for number in numbers(row["context"])]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("make", [graph, middleware, handwritten])
def test_it_agrees_with_what_happened(make, database, capsys):
    agent, inner, out = converse(make, database)
    assert main(["report", database, "1", "--json"]) == 0
    data = data_in(Path(json.loads(capsys.readouterr().out)["path"]))
    assert data == data_in(write_thread_report(agent, THREAD, "from code.html"))

    turns, summary = rows(data, "turn"), data["summary"]
    assert [texts_sent(data, row) for row in turns] == [[m.text for m in sent] for sent in inner.requests]
    assert [row["event"] for row in turns] == events(out, "turn")
    assert [row["event"] for row in rows(data, "review")] == events(out, "verdict")
    assert [row["event"]["turn"] for row in turns if row["abandoned"]] == [2, 3]
    edits = [(row["edit"]["type"], row["edit"]["turn"]) for row in data["entries"] if "edit" in row]
    assert edits == [(e["type"], e["turn"]) for e in events(out, "rollback", "rewrite", "compaction")]
    assert {kind for kind, _ in edits} == {"rollback", "rewrite", "compaction"}
    assert set(data["stash"]) == {event["reference"] for event in events(out, "stash")}
    assert [row["event"]["message"] for row in rows(data, "user")] == ["Go on."]
    assert [row["event"]["turn"] for row in rows(data, "end")] == [8, 15]
    out = {key.removeprefix("sculpt_"): value for key, value in out.items()}
    assert all(summary[key] == out[key] for key in ("usage", "status", "estimated_saving"))
    assert summary["other_reviews"]["failed"] == 1


@pytest.mark.parametrize("make", [graph, middleware])
def test_the_page_says_what_it_lacks(show, make):
    agent, *_ = converse(make, "threads.db")
    page = show(run_on_new_loop(awrite_thread_report(agent, "1")), 360)
    assert "do not hold the system prompt" in page.inner_text("header")
    assert "assumes the same turns" in page.inner_text("main")
    after = unfold(page, "Rollback to turn 1").get_by_label("After").inner_text()
    assert "Leave doc2." in after and "tokens, without the system prompt" in after
    unfold(unfold(page, "b1"), "The context that it was sent").get_by_text("open the stashed text").click()
    assert page.locator("dialog pre").text_content() == filler("doc1", 3_000)
    page.keyboard.press("Escape")
    unfold_all(page)
    assert not overflows(page)


@pytest.mark.parametrize(
    ("name", "turns", "abandoned", "status"),
    [
        ("graph", 5, [3], "done"),
        ("middleware", 3, [], "done"),
        ("subgraph", 3, [], "done"),
        ("paused", 3, [], "waiting"),
    ],
)
def test_a_thread_of_the_first_release(show, name, turns, abandoned, status):
    with tarfile.open(Path(__file__).parents[1] / "release" / "threads-1.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall()
    before = Path(f"{name}.db").read_bytes()
    data = data_in(path := write_thread_report(f"{name}.db", "1"))
    assert Path(f"{name}.db").read_bytes() == before
    summary = data["summary"]
    assert (summary["turns"], summary["status"], len(data["stash"])) == (turns, status, 1 + len(abandoned))
    assert [row["event"]["turn"] for row in rows(data, "turn") if row["abandoned"]] == abandoned
    assert summary["verdicts"]["rollback"] == len(abandoned)
    assert summary["estimated_saving"]["tokens"] == pytest.approx(2_650 * (turns - 1), rel=0.05)
    assert summary["estimated_saving"]["cost_usd"] > 0
    unfold_all(page := show(path))
    assert all(text in page.inner_text("main") for text in ("The task.", "number 999", "First answer."))


@pytest.mark.parametrize("make", [graph, middleware])
def test_a_thread_that_was_saved_only_at_its_end(make):
    agent = make(Scripted(*fetches(3, 3_000)), reviewer(), *open_sqlite(Path("threads.db")))
    out = agent.invoke({"messages": "The task."}, THREAD, durability="exit")
    out = {key.removeprefix("sculpt_"): value for key, value in out.items()}
    summary = data_in(write_thread_report(agent, "1"))["summary"]
    assert (summary["turns"], summary["verdicts"]["pass_through"], summary["compactions"]) == (4, 4, 0)
    assert (summary["usage"], summary["estimated_saving"]) == (out["usage"], out["estimated_saving"])


def test_replies_from_elsewhere_and_a_rewind():
    agent = sculptor(Scripted(*fetches(2)))
    run(agent, [("user", "Hello."), ("ai", "Hello yourself."), ("user", "The task.")])
    rewind(agent, THREAD, 2)
    turns = rows(data_in(write_thread_report(agent.checkpointer, "1")), "turn")
    assert [("context" in row, row["abandoned"]) for row in turns] == [
        (False, False),
        (True, False),
        (True, True),
        (True, True),
    ]


@pytest.mark.parametrize("in_a_host", [False, True])
def test_a_blocked_call_and_an_escalated_turn(in_a_host):
    inner, tools = Scripted(call("refund", amount=5)), [refund_tool([])]
    outer = Scripted(back_to(0, "Ask first."), "May I?", then=PASS, model_name="gpt-5.4")
    review = {"schedule": "chat", "escalate": 1}
    agent = (
        host(inner, SculptMiddleware(outer, review=review), tools=tools)
        if in_a_host
        else sculptor(inner, outer, review=review, tools=tools)
    )
    out = run(agent)
    data = data_in(write_thread_report(agent, "1"))
    assert [row["event"] for row in rows(data, "turn")] == events(out, "turn")
    assert [row["event"].get("escalated") for row in rows(data, "turn")] == [None, True]
    review = rows(data, "review")[0]
    assert review["event"]["blocked"] == ['refund({"amount": 5})'] and review["edit"]["to_turn"] == 0
    assert not rows(data, "call")


def test_a_rewind_comes_after_the_answer_that_it_took_back(show):
    run(agent := sculptor(Scripted(*fetches(1), "First.", "Second.")))
    rewind(agent, THREAD, 1)
    assert "Rewound" in show(write_thread_report(agent, "1")).inner_text("header")
    run(agent, "Again.")
    titles = show(write_thread_report(agent, "1")).locator(".entry .gist > strong").all_inner_texts()
    assert titles == ["Answered", "Rollback to turn 1, by a person", "User", "Answered"]


def test_a_paused_thread_says_what_it_waits_for(show, database):
    tools, inner = [refund_tool([])], Scripted(call("refund", amount=5))
    run(agent := sculptor(inner, "human", tools=tools, review="chat", checkpointer=database))
    agent.checkpointer.close()
    page = show(write_thread_report(database, "1"))
    assert "waits for a person's verdict on refund" in page.inner_text("header")
    assert '"amount": 5' in page.evaluate("document.querySelector('header .fold').reveal().textContent")


def test_a_hosts_own_pause_is_shown_too(show):
    approval = HumanInTheLoopMiddleware({"fetch": True})
    run(agent := host(Scripted(call("fetch", label="<b>a</b>")), approval, SculptMiddleware()))
    unfold_all(page := show(write_thread_report(agent, "1")))
    assert all(text in page.inner_text("header") for text in ("waits for an answer", "fetch", "<b>a</b>"))


def test_a_step_that_failed():
    agent = sculptor(Scripted(*fetches(1), SculptError("The line is down.")))
    with pytest.raises(SculptError):
        run(agent)
    summary = data_in(write_thread_report(agent, "1"))["summary"]
    assert (summary["turns"], summary["status"]) == (1, "error") and "line is down" in summary["error"]


def test_what_the_host_redacted_stays_so():
    pii = PIIMiddleware("email", apply_to_tool_results=True)
    agent = host(Scripted(*fetches(1)), pii, SculptMiddleware())
    run(agent, "Write to ann@example.com.")
    assert "ann@example.com" not in write_thread_report(agent, "1").read_text(encoding="utf-8")


def test_each_subgraph_can_be_picked():
    parent = StateGraph(MessagesState).add_edge(START, "a").add_edge("a", "b")
    for name in "ab":
        parent.add_node(name, sculptor(Scripted(call("fetch", label=name)), checkpointer=None))
    parent.compile(open_sqlite(Path("threads.db"))[0]).invoke(
        {"messages": "Go."}, {"configurable": {"thread_id": "a/../b"}}
    )
    latest = write_thread_report("threads.db", "a/../b")
    assert latest.parent == Path.cwd() and data_in(latest)["thread"]["namespaces"] == ["b", "a"]
    assert main(["report", "threads.db", "a/../b", "--namespace", "a", "-o", "a.html"]) == 0
    assert data_in(Path("a.html"))["summary"]["turns"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.db", "1"], "cannot be read as a database"),
        (["text.db", "1"], "not a database"),
        (["other.db", "1"], "no such table"),
        (["threads.db", "2"], "has no thread_id '2'"),
        (["threads.db", "plain"], "Neither a sculptor nor its middleware"),
        (["threads.db"], "sculpt report DATABASE THREAD"),
        (["threads.db", "1", "-o", "missing/page.html"], "cannot be written"),
        (["mysql://x/y", "1"], "mysql:// is not supported"),
    ],
)
def test_what_is_no_thread(capsys, arguments, message):
    Path("text.db").write_text("Some text. " * 50)
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE orders (id)")
    saver, _ = open_sqlite(Path("threads.db"))
    run(sculptor(Scripted(), checkpointer=saver))
    run(host(Scripted(), checkpointer=saver), config={"configurable": {"thread_id": "plain"}})
    assert main(["report", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not Path("missing.db").exists()
