"""Chat tasks, from the command line. The replies are scripted, and prove only the plumbing."""

import json
from pathlib import Path

import pytest
import yaml
from commands import PASS, sculpt
from experiment_files import FLAT_PRICE, SMALL, experiment, results, states, write_experiment
from openai_server import Failure, call
from task_folders import write_files

from context_sculpting.runs import Hooks, Job, Recipe, start_run
from context_sculpting.tasks import load_task
from context_sculpting.tools import sandbox_problem

MESSAGES = ["Hello.", "Refund my order.", "Thank you."]
BLOCK = {"action": "rollback", "reason": "It is not broken.", "note": "Only broken orders are refunded."}
REFUND = [{"tool": "chat_shop:refund", "effects": "irreversible"}]
SHOP = 'def refund(order: str) -> str:\n    """Pay an order back."""\n    return "Paid."\n'
NO_REFUND = """
import json, sys
items = json.load(open("transcript.json"))
sys.exit(any(item.get("name") == "refund" and not item["failed"] for item in items))
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"chat_shop.py": SHOP})


def chat(verify="cat transcript.json", **keys):
    text = yaml.safe_dump({"messages": MESSAGES, "verify": verify, **keys})
    return write_files(Path("tasks/chat"), {"task.yaml": text, "verify/check.py": NO_REFUND})


def settings(server, script, **more):
    replies = iter(script)
    server.respond = lambda _: next(replies)
    inner = server.setting(SMALL, api_key="unused", max_retries=0, price=FLAT_PRICE)
    more |= {"outer": inner} if "review" in more else {}
    Path("sculpt.yaml").write_text(json.dumps({"inner": inner, "sandbox": "none", **more}))


def transcript(ran):
    """As the latest verification read it."""
    return json.loads(ran.entries("verification")[-1]["output"])


def said(ran):
    return [item["content"] for item in transcript(ran)]


def heard(request):
    return [m["content"] for m in request.get("input") or request["messages"] if m.get("role") == "user"]


@pytest.mark.parametrize("sandbox", ["none", "auto"])
def test_the_messages_go_in_order_on_one_thread_and_the_verifier_reads_them(server, sandbox):
    if problem := sandbox_problem(sandbox):
        pytest.skip(problem)
    forged = {"path": "transcript.json", "content": "[]"}
    settings(server, ["Hi.", call("write_file", **forged), "Noted.", "Bye."], sandbox=sandbox)
    ran = sculpt("run", chat(), "--json")
    assert [heard(request) for request in server.requests] == [MESSAGES[:n] for n in (1, 2, 2, 3)]
    items = transcript(ran)
    assert "transcript.json" in items[3].pop("content")
    assert items == [
        {"role": "user", "content": "Hello."},
        {"role": "assistant", "content": "Hi."},
        {"role": "user", "content": "Refund my order."},
        {"role": "tool", "name": "write_file", "args": forged, "failed": False, "rolled_back": False},
        {"role": "assistant", "content": "Noted."},
        {"role": "user", "content": "Thank you."},
        {"role": "assistant", "content": "Bye."},
    ]
    assert (ran.code, ran.json["turns"], ran.json["answer"]) == (0, 4, "Bye.")
    assert ran.json["cost_usd"] == pytest.approx(0.4)
    assert "message 3  Thank you." in ran.err
    assert "Thank you." in (ran.folder / "report.html").read_text()

    assert sculpt("resume", ran.folder).code == 0
    assert (len(server.requests), len(ran.entries("verification"))) == (4, 1)


def test_an_experiment_tells_a_blocked_refund_from_a_paid_one(server, tmp_path):
    def respond(request):
        if request.schema:
            return BLOCK if "have not run yet" in request.text else PASS
        assert "bash" not in request.tools and "You work on the files" not in request.text
        tried = "Paid." in request.text or "was not run" in request.text
        return call("refund", order="A1") if len(heard(request)) == 2 and not tried else "I see."

    server.respond = respond
    folder = chat("python check.py", workspace_tools=False)
    options = {"tasks": [str(folder)], "conditions": ["inner_only", "outer_harness"], "review": "chat"}
    path = write_experiment(tmp_path, server, price=FLAT_PRICE, tools=REFUND, **options)
    assert experiment(path) == 0
    alone, reviewed = results(path)["conditions"].values()
    assert (alone["passed"], reviewed["passed"]) == (0, 1)
    assert (alone["cost_usd"], reviewed["cost_usd"]) == pytest.approx((0.4, 0.6))

    before = {run["id"] for run in results(path)["runs"]}
    (folder / "task.yaml").write_text((folder / "task.yaml").read_text().replace("Thank you", "Thanks"))
    assert experiment(path) == 0
    assert before.isdisjoint(run["id"] for run in results(path)["runs"])


@pytest.mark.parametrize(("flag", "low", "high"), [("--max-turns", 2, 3), ("--max-cost-usd", 0.15, 1)])
def test_a_limit_covers_the_whole_chat_which_cannot_pass_until_it_is_resumed(server, flag, low, high):
    settings(server, ["One.", "Two.", "Three."])
    ran = sculpt("run", chat(), flag, low, "--json")
    assert (ran.code, ran.json["turns"], ran.json["verified"], ran.json["answer"]) == (1, 2, False, None)
    assert "The chat stopped at message 3 of 3" in ran.err

    ran = sculpt("resume", ran.folder, flag, high, "--json")
    assert said(ran) == ["Hello.", "One.", "Refund my order.", "Two.", "Thank you.", "Three."]
    assert (ran.code, heard(server.requests[-1])) == (0, MESSAGES)


def test_an_answer_whose_review_came_in_a_later_sitting_is_verified(server):
    settings(server, ["One.", PASS, "Two.", PASS, "Three.", PASS], review="adaptive")
    ran = sculpt("run", chat(), "--max-cost-usd", 0.45, "--json")
    assert (ran.json["turns"], ran.json["verified"]) == (3, False)
    ran = sculpt("resume", ran.folder, "--max-cost-usd", 1, "--json")
    assert (ran.code, said(ran)[-1]) == (0, "Three.")


def test_the_experiments_cap_pauses_a_chat_and_does_not_fail_it(server, tmp_path):
    server.respond = lambda _: "I see."
    path = write_experiment(tmp_path, server, price=FLAT_PRICE, tasks=[str(chat())], max_cost_usd=0.1)
    assert (experiment(path), states(path)) == (1, ["cut_short"])
    assert (experiment(path, "--max-cost-usd", "1"), states(path)) == (0, ["finished"])
    assert (results(path)["conditions"]["inner_only"]["passed"], len(server.requests)) == (1, 3)


@pytest.mark.parametrize("stop_at", range(1, 12))
def test_a_stop_at_any_point_neither_skips_nor_repeats_a_message(server, stop_at):
    settings(server, [])
    server.respond = lambda request: f"Answer {len(heard(request))}."
    seen = []

    def watch(entry, _):
        if entry["type"] in ("user", "call", "turn", "end"):
            seen.append(entry)
            if len(seen) == stop_at:
                raise KeyboardInterrupt

    job = Job(load_task(chat()), Recipe.read(Path("sculpt.yaml")))
    summary = start_run(job, Path("runs"), Hooks(watch=watch))
    assert summary["status"] == "interrupted"
    ran = sculpt("resume", summary["path"], "--json")
    assert said(ran) == ["Hello.", "Answer 1.", "Refund my order.", "Answer 2.", "Thank you.", "Answer 3."]
    assert heard(server.requests[-1]) == MESSAGES


def test_a_message_of_ones_own_comes_before_the_rest(server):
    settings(server, ["One.", Failure(500), "Two.", "Three."])
    ran = sculpt("run", chat(), "--json")
    assert (ran.json["status"], ran.json["verified"]) == ("error", None)
    ran = sculpt("resume", ran.folder, "-m", "It is A1.", "--json")
    assert said(ran) == ["Hello.", "One.", "Refund my order.", "It is A1.", "Two.", "Thank you.", "Three."]


@pytest.mark.parametrize(("turn", "kept"), [(0, 0), (1, 1), (2, 2)])
def test_after_a_rewind_the_later_messages_are_sent_again(server, turn, kept):
    old, new = ["Old 1.", "Old 2.", "Old 3."], ["New 1.", "New 2.", "New 3."]
    settings(server, [*old, *new[kept:]])
    folder = sculpt("run", chat(), "--json").folder
    assert sculpt("rewind", folder, turn).code == 0
    ran = sculpt("resume", folder, "--json")
    assert (said(ran)[::2], said(ran)[1::2]) == (MESSAGES, old[:kept] + new[kept:])
    assert heard(server.requests[-1]) == MESSAGES


def test_an_answer_that_was_taken_back_is_left_out_and_a_call_is_not(server):
    undo = {"action": "rollback", "turn": 1, "reason": "It is not broken.", "note": "Own up."}
    middle = [call("refund", order="A1"), PASS, "All is well.", undo, "Sorry.", PASS]
    review = {"schedule": "every_turn", "before": False}
    settings(server, ["Hi.", PASS, *middle, "Bye.", PASS], tools=REFUND, review=review)
    ran = sculpt("run", chat(), "--json")
    assert said(ran) == ["Hello.", "Hi.", "Refund my order.", "Paid.", "Sorry.", "Thank you.", "Bye."]
    assert (transcript(ran)[3]["rolled_back"], transcript(ran)[3]["failed"]) == (True, False)


def test_a_sub_agents_calls_are_in_the_transcript_and_its_words_are_not_answers(server):
    script = [
        "Hi.",
        call("clerk", input="Refund A1."),
        call("refund", order="A1"),
        "Did it.",
        "Done.",
        "Bye.",
    ]
    settings(server, script, subagents={"clerk": {"tools": REFUND}})
    items = transcript(sculpt("run", chat(), "--json"))
    assert [item["name"] for item in items if item["role"] == "tool"] == ["refund", "clerk"]
    assert [item["content"] for item in items if item["role"] == "assistant"] == ["Hi.", "Done.", "Bye."]


@pytest.mark.parametrize(
    "middle",
    [
        [step for order in "ABC" for step in (call("refund", order=order), BLOCK)],
        [call("refund", order="A"), {"action": "terminate", "status": "unachievable", "reason": "No way."}],
    ],
    ids=["blocked", "terminated"],
)
def test_the_user_goes_on_after_a_message_that_got_no_answer(server, middle):
    settings(server, ["Hi.", *middle, "Bye."], tools=REFUND, review="chat")
    ran = sculpt("run", chat(), "--json")
    spoken = [item["content"] for item in transcript(ran) if item["role"] != "tool"]
    assert spoken == ["Hello.", "Hi.", "Refund my order.", "Thank you.", "Bye."]


def test_check_shows_each_message():
    ran = sculpt("check", chat(), "--json")
    assert (ran.code, ran.json["messages"]) == (0, MESSAGES)
    assert "message 2 Refund my order." in ran.err
