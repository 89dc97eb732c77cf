"""Blocked calls and escalated turns, in Chromium."""

import pytest
from experiment_files import experiment, write_experiment
from hosts import REWRITE, TERMINATE, host, refund_tool
from openai_server import OpenAIServer
from openai_server import call as wire_call
from pages import figure, overflows, tables_overflow, unfold, unfold_all, weakest_contrast
from scripted import PASS, Scripted, call, calls, fetch, run
from shorthand import back_to

from context_sculpting.cli import main
from context_sculpting.graph import SculptMiddleware
from context_sculpting.runs.report import write_thread_report

OBJECTION = {"action": "rollback", "reason": "Against the rules.", "note": "Ask first."}


@pytest.fixture
def page_of(show, report_of):
    def page_of(script, *replies, then=PASS, **review):
        models = {"inner": Scripted(*script), "outer": Scripted(*replies, then=then, model_name="gpt-5.4")}
        return show(report_of(**models, tools=[fetch, refund_tool([])], review={"schedule": "chat"} | review))

    return page_of


def facts(page, turn):
    row = page.locator(".entry > summary", has=page.locator(".number", has_text=str(turn)))
    return row.locator("> .soft").inner_text()


@pytest.mark.parametrize(("width", "scheme"), [(1200, "light"), (360, "dark")])
def test_the_demos_clean_up(show, tmp_path, width, scheme):
    main(["demo", "clean-up", "--runs-dir", str(tmp_path)])
    page = show(next(tmp_path.glob("*/report.html")), width, color_scheme=scheme)
    assert figure(page, "Reviews") == "2\n1 pass · 1 blocked"
    assert "1 not run" in facts(page, 2) and "failed" not in page.inner_text("main")
    assert "rm exports/2023-*.csv" in page.inner_text(".entry.blocked")
    assert "Pass, before the call" in page.inner_text("main")
    # The exports that it deleted are in .gitignore.
    assert "those in .gitignore, are not compared" in page.inner_text(".card:has-text('Net diff')")
    unfold_all(page)
    assert not overflows(page) and not tables_overflow(page) and weakest_contrast(page) >= 4.5
    assert page.locator(".chart .mark.blocked").count() == 1


@pytest.mark.parametrize(
    ("verdict", "title"),
    [
        (OBJECTION, "Blocked before the call"),
        (TERMINATE, "Blocked before the call"),
        (back_to(1, "Ask first."), "Blocked before the call, and rolled back to turn 1"),
        (REWRITE, "Blocked before the call, and the context rewritten"),
    ],
)
def test_a_block_is_one_row_with_its_edit(page_of, verdict, title):
    page = page_of([call("fetch", label="doc1"), call("refund", amount=5)], verdict)
    assert figure(page, "Reviews") == "1\n1 blocked"
    assert page.locator(".entry.loud .gist > strong").all_inner_texts() == [title]
    row = unfold(page, 'Not run: refund({"amount": 5})')
    assert row.locator(".sides").count() == (", and" in title)


def test_a_call_beside_a_blocked_one_is_not_shown_as_failed(page_of):
    page = page_of([calls(("fetch", {"label": "doc1"}), ("refund", {"amount": 5}))], OBJECTION)
    assert "2 not run" in facts(page, 1) and "failed" not in facts(page, 1)


def test_the_top_says_why_blocks_stopped_the_run(page_of):
    page = page_of([call("refund", amount=amount) for amount in (5, 6, 7)], then=OBJECTION)
    assert "Calls blocked" in page.inner_text("header") and "several times" in page.inner_text("header")
    assert figure(page, "Reviews") == "3\n3 blocked"


def test_a_call_that_a_failed_review_kept_back_is_not_unsupervised_work(page_of):
    page = page_of([call("refund", amount=5)], then="No verdict.")
    assert "the call did not run" in page.inner_text("header")
    assert "Not supervised" not in page.inner_text("header")
    assert figure(page, "Reviews") == "1\n1 failed" and "1 not run" in facts(page, 1)


def test_an_escalated_turn(page_of):
    page = page_of([call("refund", amount=5)], OBJECTION, "May I refund it?", escalate=1)
    assert figure(page, "Turns") == "2\n1 escalated"
    page.locator(".chart .mark.escalation").wait_for()
    turn = unfold(page.locator(".entry"), "escalated")
    assert "Ask first." in unfold(turn, "What the reviewer's model saw").inner_text()
    assert "escalated turns" in page.get_by_label("Spend by model").inner_text()
    assert "not used" not in page.inner_text("main")


def test_a_hosts_thread(show, tmp_path):
    inner = Scripted(calls(("fetch", {"label": "doc1"}), ("refund", {"amount": 5})))
    ours = SculptMiddleware(Scripted(OBJECTION), review="chat")
    run(agent := host(inner, ours, tools=[fetch, refund_tool([])]))
    page = show(write_thread_report(agent, "1", tmp_path / "report.html"))
    assert "2 not run" in facts(page, 1) and "failed" not in facts(page, 1)
    assert "doc1 line" not in unfold(page, "refund").inner_text()


@pytest.mark.parametrize(
    ("verdict", "said"), [(OBJECTION, "Calls blocked"), ("No verdict.", "Calls not reviewed")]
)
def test_an_experiment_says_why_a_run_stopped(show, tmp_path, verdict, said):
    def respond(request):
        return verdict if request.schema else wire_call("write_file", path="right", content="x")

    with OpenAIServer(respond) as server:
        review = {"schedule": "chat", "before": ["write_file"]}
        conditions = [{"careful": {"outer": server.setting("gpt-5.4"), "review": review}}]
        experiment(write_experiment(tmp_path, server, conditions=conditions), "-j1")
    unfold_all(page := show(tmp_path / "runs" / "trial.report.html"))
    assert said in page.inner_text(".chip")
    assert ("the call did not run" in page.inner_text("main")) == (verdict != OBJECTION)
