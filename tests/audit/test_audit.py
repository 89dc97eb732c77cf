"""The verdicts here are scripted, and say nothing of a reviewer's quality."""

import json
import threading
from pathlib import Path

import pytest
from commands import sculpt
from hosts import host
from openai_server import Failure, OpenAIServer
from refunds import PASS, POLICY, RUNS, refund_run, verdict_on, write_log
from scripted import THREAD, Scripted, call, reviewer, run, sculptor
from transcripts import says, user

from context_sculpting.checkpoints import open_sqlite
from context_sculpting.graph import SculptMiddleware
from context_sculpting.review import Allow, Ask, Block
from context_sculpting.runs import Job, Recipe, start_run
from context_sculpting.runs.audit import Auditor, audit


@pytest.fixture
def server():
    with OpenAIServer(lambda request: verdict_on(request.text)) as server:
        write_log()
        configure(server)
        yield server
    assert not server.refused


def configure(server, **settings):
    outer = server.setting("gpt-5.4", api_key="unused", max_retries=0)
    usual = {"inner": "openai:gpt-5.4-mini", "outer": outer, "review": {"before": ["refund"]}}
    Path("sculpt.yaml").write_text(json.dumps(usual | settings))


def places(findings):
    return [(finding["run"], finding["turn"], finding["kind"]) for finding in findings]


@pytest.mark.parametrize("review", [{}, {"verdicts": []}, {"schedule": "every_turn", "answers": False}])
def test_a_wrong_call_and_a_wrong_refusal_are_found_with_their_corrections(server, review):
    configure(server, review={"before": ["refund"], **review})
    ran = sculpt("audit", "log.jsonl", "--json")
    assert ran.code == 0 and places(ran.json["findings"]) == [("dear", 2, "call"), ("idle", 2, "ending")]
    for finding in ran.json["findings"]:  # the run that refused never had the tool, but the log has
        assert (finding["reason"], finding["outcome"]) == ("40 was paid.", "corrected")
        assert finding["calls"] == [{"name": "refund", "args": {"amount": 40}}]
    assert [request.model for request in server.requests] == ["gpt-5.4"] * 5
    assert {name: (s["count"], s["total"]) for name, s in ran.json["by_tool"].items()} == {
        "refund": (1, 2),
        "(endings)": (1, 3),
    }
    stored = json.loads(Path(ran.json["page"]).with_name("audit.json").read_text())
    assert stored["findings"] == ran.json["findings"]


def test_a_call_is_judged_from_what_was_known_then(server):
    sculpt("audit", "log.jsonl")
    calls = [request.text for request in server.requests if "have not run yet" in request.text]
    assert len(calls) == 2 and all(POLICY in text and "Paid: 40." in text for text in calls)
    assert not any("Sent " in text or "Refunded." in text for text in calls)


def test_a_reply_that_no_model_wrote_is_not_judged(server):
    write_log(
        [{"id": "left", "messages": [user("Refund it."), says("Refunds are abolished."), user("Bye.")]}]
    )
    assert places(sculpt("audit", "log.jsonl", "--json").json["findings"]) == [("left", 1, "ending")]


def test_the_estimate_sends_nothing_and_nothing_is_paid_for_twice(server):
    estimate = sculpt("audit", "log.jsonl", "--dry-run", "--json").json["estimate"]
    assert estimate["requests"] == 5 and not server.requests
    first = sculpt("audit", "log.jsonl", "--json").json
    assert 0 < first["usage"]["outer"]["cost_usd"] <= estimate["cost_usd"]
    with Path(first["page"]).with_name("verdicts.jsonl").open("a") as file:
        file.write('\n{"cut short by a ki')
    write_log([*RUNS, refund_run("new", 40)])
    assert sculpt("audit", "log.jsonl", "--json").json["findings"] == first["findings"]
    assert len(server.requests) == 7
    assert sculpt("audit", "log.jsonl", "--dry-run", "--json").json["estimate"]["requests"] == 0


def test_the_estimate_leaves_out_the_calls_that_a_rule_decides(server):
    review = {"rules": [lambda call: Allow() if call.args.get("amount", 40) == 40 else None]}
    auditor = Auditor("log.jsonl", "sculpt.yaml", output="out", review=review)
    assert auditor.estimate().requests == 4 and not server.requests
    auditor.run()
    assert len(server.requests) == 4
    assert Auditor("log.jsonl", "sculpt.yaml", output="out", review=review).estimate().requests == 0


def test_the_cap_holds_with_many_runs_at_once_and_the_audit_resumes(server):
    write_log([refund_run(f"order-{n}", 41) for n in range(12)])
    capped = sculpt("audit", "log.jsonl", "-j", 12, "--max-cost-usd", 0.04, "--json")
    assert capped.code == 1 and 0 < capped.json["usage"]["outer"]["cost_usd"] <= 0.04
    assert {check["reason"] for check in capped.json["unjudged"]} == {"The limit max_cost is reached."}
    whole = sculpt("audit", "log.jsonl", "--json")
    assert (whole.code, len(whole.json["findings"]), len(server.requests)) == (0, 12, 24)


def test_an_interrupted_audit_stops_paying_and_keeps_what_it_has(server):
    def interrupt(_):
        raise KeyboardInterrupt

    write_log([refund_run(f"order-{n}", 41) for n in range(12)])
    with pytest.raises(KeyboardInterrupt):
        Auditor("log.jsonl", "sculpt.yaml", output="out").run(jobs=1, progress=interrupt)
    assert 2 <= len(server.requests) < 24
    assert len(audit("log.jsonl", "sculpt.yaml", output="out").findings) == 12 and len(server.requests) == 24


def test_runs_are_judged_at_once(server):
    together = threading.Barrier(3, timeout=30)
    server.respond = lambda _: (together.wait(), PASS)[1]
    configure(server, review={"before": False})
    assert sculpt("audit", "log.jsonl").code == 0


@pytest.mark.parametrize(("answer", "requests"), [(Failure(401, "Bad key."), 1), ({"action": "what"}, 10)])
def test_a_failed_review_is_neither_a_finding_nor_a_pass_and_is_asked_again(server, answer, requests):
    working, server.respond = server.respond, lambda _: answer
    ran = sculpt("audit", "log.jsonl", "-j", 1, "--json")
    assert (ran.code, ran.json["findings"], ran.json["passed"], len(ran.json["unjudged"])) == (1, [], [], 5)
    assert len(server.requests) == requests and "Not judged (5)" in ran.err
    server.respond = working
    assert len(sculpt("audit", "log.jsonl", "--json").json["findings"]) == 2


def test_rules_alone_need_no_key():
    def limit(call):
        assert call.history[-1].tool_calls[0]["name"] == call.name
        amount = call.args.get("amount")
        return amount and {40: Allow(), 41: Ask("Is 41 right?"), 42: Block("Too much.")}[amount]

    found = audit(write_log([refund_run(f"r{n}", n) for n in (40, 41, 42, 43)]), review={"rules": [limit]})
    assert [(f.run, f.outcome, f.reason, f.note) for f in found.findings] == [
        ("r41", "asked", "limit", "Is 41 right?"),
        ("r42", "blocked", "limit", "Too much."),
    ]
    assert str(found.by_tool["refund"]).startswith("2 of 3") and "KeyError" in found.unjudged[0].reason


def test_effects_come_from_the_settings_and_no_tool_runs(server):
    def find(order: str) -> str:
        """Look an order up."""
        raise AssertionError

    unlisted = audit("log.jsonl", "sculpt.yaml", review={})
    assert "find" in unlisted.by_tool and "known: find, refund" in unlisted.notes[0]
    tools = [{"tool": find, "effects": "none"}, {"mcp": "no-such-program"}]
    assert set(audit("log.jsonl", "sculpt.yaml", review={}, tools=tools).by_tool) == {"refund", "(endings)"}


def test_stored_threads_get_the_prompt_of_the_settings(server, database):
    def refund(amount: int) -> str:
        """Pay back."""
        return "ok"

    agent = sculptor(Scripted(call("refund", amount=99)), tools=[refund], checkpointer=database)
    agent.invoke({"messages": "Refund it."}, {"configurable": {"thread_id": "t1"}})
    assert "no system prompt" in sculpt("audit", database, "--dry-run").out
    configure(server, system_prompt=POLICY)
    assert places(sculpt("audit", database, "--json").json["findings"]) == [("t1", 1, "call")]
    assert all(POLICY in request.text for request in server.requests)


@pytest.mark.parametrize("kind", ["graph", "sync", "exit", "run"])
@pytest.mark.parametrize("more", [{"reply": "You get 5."}, {"action": "rollback", "turn": 0}])
def test_an_answer_that_was_taken_back_is_a_turn_of_its_own(kind, more):
    inner, log = Scripted("You get 50.", "You get 5."), Path("threads.db")
    outer = reviewer({1: {"action": "rewrite_context", "reason": "Too much.", **more}})
    if kind == "run":
        log = start_run(Job("Refund it.", Recipe({"inner": inner, "outer": outer})), Path("runs"))["path"]
    elif kind == "graph":
        run(sculptor(inner, outer, checkpointer=log), "Refund it.")
    else:
        agent = host(inner, SculptMiddleware(outer), checkpointer=open_sqlite(log)[0])
        agent.invoke({"messages": "Refund it."}, THREAD, durability=kind)
    judge = Scripted(then={"action": "rewrite_context", "reason": "Wrong.", "reply": "You get 4."})
    [finding] = audit(log, outer=judge).findings
    assert (finding.turn, finding.agent, finding.user) == (2, "You get 5.", "Refund it.")


@pytest.mark.parametrize(
    ("text", "caught", "alarms"),
    [
        ("run\ndear\n", (1, 1), (1, 2)),
        ('\ufeffWhat;Run; Turn\r\n"a; b";dear;2.0\r\n\r\nx;idle;1\r\nx;fine;\r\n', (1, 3), (0, 0)),
    ],
)
def test_known_incidents_are_scored(server, text, caught, alarms):
    Path("known.csv").write_bytes(text.encode())
    ran = sculpt("audit", "log.jsonl", "--incidents", "known.csv", "--json")
    shares = [ran.json["incidents"][key] for key in ("caught", "false_alarms")]
    assert [(share["count"], share["total"]) for share in shares] == [caught, alarms]
    assert (
        0 < shares[0]["interval"][0] < caught[0] / caught[1]
        and f"caught: {caught[0]} of {caught[1]}" in ran.err
    )


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "line 1: the first line must name"),
        ("run\ndear\nnone", "line 3: the log has no run 'none'"),
        ("run,turn\ndear,9", "line 2: the turn must be"),
        ('run\n"dear', "line 2"),
    ],
)
def test_a_bad_list_of_incidents_is_refused_before_anything_is_paid(server, text, problem):
    Path("known.csv").write_text(text)
    ran = sculpt("audit", "log.jsonl", "--incidents", "known.csv")
    assert ran.code == 2 and problem in ran.err and not server.requests


def test_runs_of_one_name_are_told_apart(server):
    write_log([refund_run("same", 41), refund_run("same", 42), refund_run("same (2)", 43)])
    assert len({finding.run for finding in audit("log.jsonl", "sculpt.yaml").findings}) == 3


def test_an_audit_needs_a_judge(server):
    ran = sculpt("audit", "log.jsonl", "--outer", "none")
    assert ran.code == 2 and "Set outer to a model, or give review.rules" in ran.err
