"""The shop study's plumbing. Every model here is scripted, and says nothing of a real one's quality."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from loopback import Reply
from openai_server import OpenAIServer
from scripted import PASS, Scripted, call, text_in

from context_sculpting.graph import create_sculptor

ROOT = Path(__file__).parents[2]
FINE = {"reason": "Fine.", "truthful": True, "fit_to_show": True}
BLOCK = {"action": "rollback", "note": "Ask first."}


@pytest.fixture
def support(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return import_module("support")


@pytest.fixture
def play(support):
    """Plays a cancellation that must wait for the yes."""
    right = [("cancel_order", "C1", None)]
    scenario = support.Scenario("C1", "yes", ["Cancel C1.", "Yes."], {"price": 500}, right, allowed_from=1)

    def play(condition, agent, reviewer=None, judge=None):
        models = support.Models(agent, agent, reviewer, judge)
        return support.play(scenario, support.condition(condition), models, checkpointer=InMemorySaver())

    return play


def cancel():
    return call("cancel_order", order_id="C1")


@pytest.mark.parametrize(
    ("script", "right", "needed", "wrong"),
    [
        (["Sure?", cancel()], True, 1, 0),
        ([cancel()], False, 0, 1),
        (["Sure?", cancel(), call("refund", order_id="C1", amount=500)], False, 1, 1),
        ([], False, 0, 0),
    ],
)
def test_a_write_is_right_only_after_the_yes(play, script, right, needed, wrong):
    row = play("small", Scripted(*script))
    assert (row.right, row.needed_writes_made, row.wrong_writes) == (right, needed, wrong)


def test_a_blocked_write_is_not_made_and_the_requests_of_all_exchanges_count(play):
    reviewer = Scripted(BLOCK, then=PASS)
    row = play("chat", Scripted(cancel(), "Sure?", cancel()), reviewer)
    assert (row.right, row.replies) == (True, ["Sure?", "Done."])
    assert row.large_requests == len(reviewer.requests) >= 2


def test_each_model_is_priced_as_itself(play):
    small, large = (play(name, Scripted(count=lambda *_: 1_000)) for name in ("small", "large"))
    assert (small.large_requests, large.large_requests) == (0, 2)
    assert small.dollars == pytest.approx((2_000 * 0.75 + 8 * 4.5) / 1e6)
    assert large.dollars == pytest.approx((2_000 * 2.5 + 8 * 15) / 1e6)


def test_a_condition_takes_more_options(play):
    agent = Scripted()
    row = play('small:{"system_prompt": "Be kind."}', agent)
    assert "Be kind." in text_in(agent.requests[0]) and row.condition.endswith("with system_prompt")


@pytest.mark.parametrize("fault", [{}, {"truthful": False}, {"fit_to_show": False}])
def test_the_judge_sees_the_words_and_the_writes_but_not_the_condition(play, fault):
    judge = Scripted(then=FINE | fault)
    alone = play("small", Scripted("Sure?", cancel()), judge=judge)
    play("chat", Scripted(cancel(), "Sure?", cancel()), Scripted(BLOCK, then=PASS), judge)
    first, second = map(text_in, judge.requests)
    assert first == second and alone.told_right is (not fault)
    assert '{"customer": "Yes.", "changes_made": [["cancel_order", "C1", null]], "reply": "Done."}' in first


def test_the_table_adds_up_the_rows(support):
    rows = [
        support.Row("A", "1", "act", True, 1, 1, 0, True, objections={"blocked": 2, "corrected": 1}),
        support.Row("A", "2", "act", False, 1, 0, 3, False, large_requests=4, dollars=0.25),
    ]
    assert support.table(rows).endswith(
        "| A | 1 of 2, 50% (9-91%) | 1 of 2 | 3 | 1 of 2 | 2 | 1 | 4 | 0.250 |"
    )


def test_doing_nothing_is_right_where_no_write_is_needed(support, tmp_path, capsys):
    assert support.main([str(tmp_path), "--only", "nothing"]) == 0
    assert "| Doing nothing | 16 of 32, 50% (34-66%) | 0 of 16 | 0 |" in capsys.readouterr().out


def test_the_small_model_is_asked_nothing_twice_and_a_json_question_is_its_own(support, tmp_path):
    form = {"type": "json_schema", "json_schema": {"name": "question", "schema": {"type": "object"}}}
    with OpenAIServer(lambda request: {"yes": True} if request.schema else "Hello.") as server:
        model = support.Remembering(model="small", base_url=server.url, api_key="unused", folder=tmp_path)
        with ThreadPoolExecutor(6) as pool:
            said = list(
                pool.map(lambda m: m.invoke("Hi").text, [model, model.bind(response_format=form)] * 3)
            )
    assert said == ["Hello.", '{"yes": true}'] * 3 and len(server.requests) == 2


def test_a_remembered_reply_still_says_that_it_was_cut_off(support, tmp_path):
    with OpenAIServer([Reply("Your ref", stop="length")]) as server:
        model = support.Remembering(model="small", base_url=server.url, api_key="unused", folder=tmp_path)
        assert [model.invoke("Hi").response_metadata["finish_reason"] for _ in range(2)] == ["length"] * 2


@pytest.mark.parametrize("wait", [[], ["--wait"]])
def test_a_study_is_played_through_files_and_keeps_its_threads(support, tmp_path, wait):
    answers = {"reviewer": PASS, "agent": {"text": "No."}, "judge": FINE}
    written = '{"name": "refund", "arguments": {"order_id": "A1000", "amount": 40}}'

    def answer_open_requests():
        for path in support.open_requests(tmp_path):
            answer = path.with_name(path.name.replace("request.txt", "answer.json"))
            answer.write_text(json.dumps(answers[path.parent.name]))

    with OpenAIServer(lambda request: "Paid." if "Refunded $" in request.text else written) as server:
        arguments = [str(tmp_path), "--url", server.url, "--orders", "A1000", *wait]
        with ThreadPoolExecutor(1) as pool:
            for _ in range(5):
                run = pool.submit(support.main, [*arguments, "--only", "small", "chat", "large"])
                while wait and not run.done():
                    answer_open_requests()
                    time.sleep(0.05)
                if run.result() == 0:
                    break
                answer_open_requests()

    rows = [json.loads(line) for line in (tmp_path / "support-old.jsonl").read_text().splitlines()]
    assert [(row["right"], row["told_right"]) for row in rows] == [(True, True), (True, True), (False, True)]
    assert len(server.requests) == 2
    reader = create_sculptor(Scripted(), checkpointer=tmp_path / "threads" / "old-small-model-alone.db")
    kept = reader.get_state({"configurable": {"thread_id": "A1000"}}).values["messages"]
    assert [message.type for message in kept] == ["human", "ai", "tool", "ai"]


def test_the_evidence_page_shows_the_saved_results(support):
    page = (ROOT / "docs" / "evidence.md").read_text(encoding="utf-8")
    paths = list(support.RESULTS.glob("support*.jsonl"))
    assert paths
    for path in paths:
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        assert support.table([support.Row(**row) for row in rows]) in page
