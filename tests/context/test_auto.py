"""The default policy: what arrives whole, what stays, and what the log says."""

import json
import threading

import pytest
from hosts import host
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool
from scripted import THREAD, Scripted, call, calls, events, fetch, fetches, filler, run, sculptor, text_in
from shorthand import arun

from context_sculpting.context import ContextManager, Offload
from context_sculpting.context.policy import log
from context_sculpting.graph import SculptMiddleware, SettingsError, load_sculptor

CODE = "".join(f"def step_{n}(order):\n    return order.amount * {n}\n\n\n" for n in range(60))


def giving(name, *results, **metadata):
    """A tool that takes any arguments, and gives the results in turn and then the last for ever."""
    left = list(results)
    return StructuredTool(
        name=name,
        description=name,
        args_schema={"type": "object", "properties": {}},
        func=lambda **_: left.pop(0) if left[1:] else left[0],
        metadata=metadata,
    )


def uncached(inner):
    """With no cache to lose, turns fold as soon as they may."""
    return {"model": inner, "price": {"input": 1, "cached_input": 1, "output": 4}}


def work(turns=8, label="doc"):
    return fetches(turns, 1_500, label)


def last_request(*script, tools=(), task="The task.", window=128_000, **options):
    inner = Scripted(*script, window=window)
    out = run(sculptor(uncached(inner), tools=[fetch, *tools], **options), task)
    assert out["status"] == "done" and not events(out, "warning")
    return "\n".join(message.text for message in inner.requests[-1]) + text_in(inner.requests[-1])


@pytest.mark.parametrize(
    ("tokens", "options", "whole"),
    [
        (3_500, {}, True),
        (6_000, {}, False),
        (6_000, {"threshold": "8k"}, True),
        (2_000, {"threshold": "1%"}, False),
        (30_000, {"keep_tools": "fetch"}, True),
    ],
)
def test_a_result_arrives_whole_up_to_the_threshold(tokens, options, whole):
    seen = last_request(*fetches(1, tokens), context_manager=options)
    assert (filler("doc1", tokens) in seen) == whole
    assert ("retrieve_context(" in seen) != whole


@pytest.mark.parametrize(
    ("asked", "whole"),
    [
        (call("Read", file_path="a.py", offset=10, limit=900), True),
        (call("Read", command="sed -n '1,900p' a.py"), True),
        (call("Read", file_path="a.py"), False),
        (call("Read", page_id="7", date_range="2020"), False),
        (call("Read", action="GET", path="/orders", limit=500), False),
    ],
)
def test_only_a_range_of_a_file_is_spared_the_preview(asked, whole):
    text = filler("a", 6_000)
    assert (text in last_request(asked, tools=[giving("Read", text)])) == whole


def test_what_is_asked_for_again_after_its_preview_arrives_whole():
    assert filler("doc1", 6_000) in last_request(*fetches(1, 6_000), *fetches(1, 6_000))


def test_a_file_sets_how_much_recent_work_stays(tmp_path):
    (file := tmp_path / "sculpt.yaml").write_text("context_manager: {keep_recent: 8k, keep_tools: [give]}")
    inner = Scripted(*work(12))
    run(load_sculptor(file, inner=uncached(inner), tools=[fetch, giving("give", "")]))
    whole = [n for n in range(1, 13) if filler(f"doc{n}", 1_500) in text_in(inner.requests[-1])]
    assert whole[-5:] == [8, 9, 10, 11, 12] and 1 not in whole


def test_a_misspelled_tool_to_keep_is_an_error():
    with pytest.raises(SettingsError, match=r"keep_tools.*'fecth'.*fetch"):
        sculptor(Scripted(), context_manager={"keep_tools": ["fecth"]})


@pytest.mark.parametrize("strategies", [["auto"], [Offload.truncate("tool_results", preview_tokens=100)]])
def test_a_tool_can_ask_that_its_results_stay(strategies):
    terms = filler("terms", 6_000)
    tools, manager = [giving("terms", terms, context="keep")], ContextManager(strategies=strategies)
    seen = last_request(call("terms"), *work(), tools=tools, context_manager=manager)
    assert terms in seen and filler("doc1", 1_500) not in seen


def test_kept_results_give_way_when_they_do_not_fit():
    seen = last_request(*work(12), window=10_000, context_manager={"keep_tools": ["fetch"]})
    assert filler("doc10", 1_500) in seen and filler("doc1", 1_500) not in seen


@pytest.mark.parametrize(
    ("read", "edit"),
    [
        (
            call("Read", file_path="/p/a.py"),
            call("Edit", file_path="/p/a.py", old_string="1", new_string="2"),
        ),
        (
            call("editor", command="view", path="/p/a.py"),
            call("editor", command="str_replace", path="/p/a.py", old_str="1", new_str="2"),
        ),
        (call("sh", command="cd /p && cat a.py"), call("sh", command="sed -i 's/1/2/' /p/a.py")),
        (
            call("sh", cmd=["bash", "-c", "nl a.py"]),
            call("apply_patch", input="*** Update File: a.py\n-1\n+2"),
        ),
        (
            call("sh", command=["cat", "a.py"]),
            call("apply_patch", operation={"type": "update_file", "path": "a.py", "diff": "-1\n+2"}),
        ),
        (
            call("sh", script="str_replace_editor view /p/a.py"),
            call("sh", script="str_replace_editor str_replace /p/a.py --old_str 1 --new_str 2"),
        ),
        (call("files", action="read", path="a.py"), call("files", action="modify", path="a.py", to="2")),
    ],
)
def test_the_file_being_edited_stays_under_the_middleware(read, edit):
    first, second = (reply.tool_calls[0]["name"] for reply in (read, edit))
    tools = {second: giving(second, "Done."), first: giving(first, CODE, "Done.")}
    inner = Scripted(read, edit, *fetches(24, 3_000))
    host(inner, SculptMiddleware(), tools=[fetch, *tools.values()]).invoke({"messages": "Go."}, THREAD)
    seen = text_in(inner.requests[-1])
    assert CODE in seen and filler("doc1", 3_000) not in seen and "may be outdated: " in seen


def test_a_file_that_was_only_read_goes_and_stays_once_it_is_read_again():
    tools, script = [giving("Read", CODE)], [call("Read", path="a.py"), *work(14)]
    assert CODE not in last_request(*script, tools=tools)
    assert CODE in last_request(*script, call("Read", path="a.py"), *work(20, "more"), tools=tools)


def test_a_passage_stays_while_the_agent_goes_on_reading_and_editing():
    tools = [giving("Read", CODE, *(filler(f"part{n}", 1_500) for n in range(14)))]
    reads = [call("Read", path=f"{n}.py", offset=10, limit=240) for n in range(15)]
    assert CODE in last_request(*reads, tools=tools)
    assert CODE not in last_request(reads[0], *work(14), tools=[giving("Read", CODE)])


def test_an_earlier_copy_of_a_file_goes_first():
    tools = [giving("Read", f"LIMIT = 300\n{CODE}", f"LIMIT = 45\n{CODE}")]
    seen = last_request(call("Read", path="a.py"), call("Read", path="./a.py"), *work(4), tools=tools)
    assert "LIMIT = 45" in seen and "LIMIT = 300" not in seen and "[superseded by turn 2]" in seen


def test_another_tool_on_the_same_path_supersedes_nothing():
    tools = [giving("Read", CODE), giving("get_file_info", "size: 9\nowner: me\nmode: 644\nlinks: 1")]
    assert CODE in last_request(
        call("Read", path="a.py"), call("get_file_info", path="a.py"), *work(4), tools=tools
    )


@pytest.mark.parametrize("place", ["repo", "ref"])
def test_the_same_path_in_another_place_supersedes_nothing(place):
    tools = [giving("get_file", f"LIMIT = 300\n{CODE}", f"LIMIT = 45\n{CODE}")]
    reads = [call("get_file", path="a.py", **{place: name}) for name in ("old", "new")]
    seen = last_request(*reads, *work(4), tools=tools)
    assert "LIMIT = 300" in seen and "LIMIT = 45" in seen and "superseded" not in seen


@pytest.mark.parametrize(
    "script",
    [
        [call("do", command=f"cd {name} && cat a.py") for name in ("api", "worker")],
        [call("do", command="cat a.py", workdir=name) for name in ("api", "worker")],
        [call("do", command="cat a.py"), call("cd", to="worker"), call("do", command="cat a.py")],
        [call("do", command="cat a.py b.py"), call("do", command="echo 1 > a.py")],
        [call("do", command="make; cat a.py"), call("do", command="cat a.py")],
        [
            call("do", action="read", path="a", sheet="Sales"),
            call("do", action="write", path="a", content="1"),
        ],
        [call("do", action="read", path="a"), call("do", action="write", path="a", content="1", mode="a")],
        [call("do", action="read", path="a", offset=n) for n in (1, 2)],
    ],
)
def test_a_text_is_not_superseded_by_another_of_its_name(script):
    tools = [giving("do", f"LIMIT = 300\n{CODE}", f"LIMIT = 45\n{CODE}"), giving("cd", "")]
    seen = last_request(*script, *work(20), tools=tools)
    assert "A shortened log" in seen and "superseded" not in seen


@pytest.mark.parametrize(("arguments", "stays"), [({"id": "7"}, False), ({}, True)])
def test_a_tool_named_policy_gives_instructions_only_if_it_has_one_text(arguments, stays):
    text = "A refund is given within nine days. " * 100
    seen = last_request(call("get_policy", **arguments), *work(20), tools=[giving("get_policy", text)])
    assert (text in seen) == stays


CARDS = [
    {
        "kind": "card",
        "id": f"c{n * 7919}",
        "owner": {"team": "packing", "site": "north"},
        "note": "Check it. " * 40,
    }
    for n in range(60)
]


@pytest.mark.parametrize(
    "write", [json.dumps, repr, lambda cards: "\n".join(f"{c['id']} {c['note'][:70]}" for c in cards)]
)
def test_a_list_stays_in_view_while_the_agent_works_through_it(write):
    ids = [card["id"] for card in CARDS[5::9]]
    steps = [step for id in ids for step in (call("tick", id=id), *work(3, id))]
    inner = Scripted(call("cards"), *steps, *work(24))
    run(sculptor(uncached(inner), tools=[fetch, giving("cards", write(CARDS)), giving("tick", "ok")]))
    assert all(id in text_in(inner.requests[1 + 4 * n]) for n, id in enumerate(ids))
    assert not all(card["id"] in text_in(inner.requests[-1]) for card in CARDS)


@pytest.mark.parametrize(
    ("asked", "options", "as_written"),
    [
        (call("get", id="7"), {}, False),
        (call("get", id="7"), {"keep_tools": "get"}, True),
        (call("get", command="cat cards.json"), {}, True),
    ],
)
def test_records_arrive_compact_unless_their_text_matters(asked, options, as_written):
    text = json.dumps(CARDS[:20], indent=1)
    seen = last_request(asked, tools=[giving("get", text)], context_manager=options)
    assert (text in seen) == as_written and all(card["id"] in seen for card in CARDS[:20])
    assert "left out of the context" not in seen


def test_a_repeated_call_keeps_each_result_and_says_which_is_older():
    tools = [giving("next_ticket", "ticket 71", "ticket 72")]
    seen = last_request(call("next_ticket"), call("next_ticket"), *work(), tools=tools)
    assert "[older: called again in turn 2] ticket 71" in seen and "[newer than turn 1] ticket 72" in seen


@pytest.mark.parametrize(
    "asked",
    [
        call("Read", file_path="/p/AGENTS.md"),
        call("Read", command="cat docs/Releasing.md"),
        call("load_skill", name="release"),
        call("ask_user", question="Which?"),
    ],
)
@pytest.mark.parametrize("window", [128_000, 12_000])
def test_instructions_and_a_persons_answer_stay(asked, window):
    rules, name = filler("rule", 1_000), asked.tool_calls[0]["name"]
    task = "Do as Releasing.md says."
    seen = last_request(asked, *work(20), tools=[giving(name, rules)], task=task, window=window)
    assert rules in seen and filler("doc1", 1_500) not in seen


def test_only_the_latest_state_of_a_list_stays():
    def todos(status):
        return [{"content": f"Move shelf {n} to the cellar", "status": status} for n in range(40)]

    script = [call("write_todos", todos=todos(status)) for status in ("pending", "in_progress")]
    seen = last_request(*script, *work(), tools=[giving("write_todos", "Noted.")])
    assert json.dumps(todos("in_progress")) in seen and "pending" not in seen


@pytest.mark.parametrize(
    ("request_", "step"),
    [("How?", "{}."), ("怎么做？", "第{}步："), ("Plan it.", "-"), ("Составь план.", "-")],
)
def test_a_plan_that_the_user_answered_outlasts_other_long_answers(request_, step):
    plan = "\n".join(f"{step.format(n)} Copy shelf {n} to cold storage, and check it." for n in range(1, 60))
    report = "The archive is large. " + "It has many shelves. " * 200 + "So it needs a plan."
    said = ["Look.", AIMessage(report), request_, AIMessage(plan), "Yes.", AIMessage("Now?"), "Go on."]
    seen = last_request(*work(), task=said)
    assert plan in seen and report not in seen and "So it needs a plan." in seen


def test_a_folded_turn_keeps_the_agents_conclusion():
    thought = (
        "The import is slow. " + "I looked at one more thing. " * 50 + "So the cause is the 2.5 s retry."
    )
    seen = last_request(calls(("fetch", {"label": "x"}), text=thought), *work())
    assert thought not in seen and "The import is slow. [...] I looked" in seen
    assert "So the cause is the 2.5 s retry." in seen


def test_a_summary_spares_what_steers_the_work():
    rules, past = filler("rule", 500), []
    for n in range(40):  # replies too short to fold, so that only a summary makes room
        past += [HumanMessage(f"Question {n}."), AIMessage(filler(f"answer{n}", 300))]
    read = call("Read", path="AGENTS.md")
    past[1:1] = [read, ToolMessage(rules, tool_call_id=read.tool_calls[0]["id"], name="Read")]
    manager = ContextManager(summarizer=Scripted(then="In short."))
    seen = last_request(task=[*past, "And now?"], window=14_000, context_manager=manager)
    assert "In short." in seen and filler("answer3", 300) not in seen
    assert rules in seen and "Question 3." in seen


def test_a_long_thread_folds_in_one_edit_and_off_the_event_loop(monkeypatch):
    threads, reduce, past = set(), log.reduce, [HumanMessage("Go.")]
    monkeypatch.setattr(log, "reduce", lambda *given: threads.add(threading.get_ident()) or reduce(*given))
    for reply in fetches(60):
        past += [reply, ToolMessage(filler(reply.id, 900), tool_call_id=reply.tool_calls[0]["id"])]
    assert len(events(arun(sculptor(Scripted()), past), "compaction")) == 1
    assert threads and threading.get_ident() not in threads
