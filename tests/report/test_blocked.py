"""What the gate decided, and how a run ended, in Chromium."""

import tarfile
from pathlib import Path

import pytest
from experiment_files import experiment, write_experiment
from hosts import REWRITE, TERMINATE, host, refund_tool
from langchain_core.messages import AIMessage
from langgraph.types import Command
from openai_server import Failure, OpenAIServer
from openai_server import call as wire_call
from pages import figure, overflows, tables_overflow, unfold, unfold_all, weakest_contrast
from scripted import PASS, THREAD, Scripted, call, calls, fetch, run, sculptor
from shorthand import back_to

from context_sculpting.cli import main
from context_sculpting.graph import SculptError, SculptMiddleware
from context_sculpting.review import Allow, Ask, Block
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
    assert figure(page, "Reviews") == "2\n1 blocked · 1 corrected"
    assert "1 not run" in facts(page, 2) and "failed" not in page.inner_text("main")
    assert "rm exports/2023-*.csv" in page.inner_text(".entry.blocked")
    assert all(f"2023-1[{months}].csv" in page.inner_text("main") for months in ("0-2", "02"))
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
    assert figure(page, "Reviews").endswith("1 blocked")
    assert page.locator(".entry:is(.blocked, .rollback, .rewrite) .gist > strong").all_inner_texts() == [
        title
    ]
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


@pytest.fixture(params=["run", "graph", "middleware"])
def any_page(request, show, report_of, tmp_path):
    """The page of a run, or of a stored thread."""

    def any_page(script, outer, **review):
        inner, tools, review = Scripted(*script), [refund_tool([])], {"schedule": "chat"} | review
        if request.param == "run":
            return show(report_of(inner=inner, outer=outer, tools=tools, review=review))
        if request.param == "graph":
            agent = sculptor(inner, outer, tools=tools, review=review)
        else:
            agent = host(inner, SculptMiddleware(outer, review=review), tools=tools)
        run(agent)
        return show(write_thread_report(agent, "1", tmp_path / "report.html"))

    return any_page


def saying(*verdicts):
    return Scripted(*verdicts, then=PASS)


def cap(call):
    return Block("That is over the cap.") if call.args["amount"] > 100 else Allow()


def test_a_rules_decisions_and_a_blocked_call_that_did_not_fail(any_page):
    page = any_page([call("refund", amount=500), call("refund", amount=5)], saying(), rules=[cap])
    row = page.inner_text(".entry.blocked")
    assert all(text in row for text in ("Blocked before the call, by a rule", "cap", "That is over the cap."))
    assert "Allowed, by a rule: cap" in page.inner_text("main")
    unfold_all(page)
    assert "Result: not run" in page.inner_text("main") and "failed" not in page.inner_text("main")


def test_a_rule_that_asks_a_person(show, tmp_path):
    rules = [lambda call: Ask("Is five all right?")]
    run(
        agent := sculptor(
            Scripted(call("refund", amount=5)), tools=[refund_tool([])], review={"rules": rules}
        )
    )
    assert "on refund. Is five all right?" in show(
        write_thread_report(agent, "1", tmp_path / "1.report.html")
    ).inner_text("header")
    agent.invoke(Command(resume="yes"), THREAD)
    text = show(write_thread_report(agent, "1", tmp_path / "2.report.html")).inner_text("main")
    assert "Sent to a person, by a rule" in text and "Pass, before the call, by a person" in text


def test_a_verdict_that_was_only_observed(any_page):
    page = any_page([call("refund", amount=5), call("refund", amount=6)], saying(OBJECTION), verdicts=[])
    assert figure(page, "Reviews") == "2\n2 observed · 1 objected"
    row = page.inner_text(".entry.observed")
    assert "it would have stopped the call" in row and "Its note, not sent: Ask first." in row
    assert "Observed only: pass" in page.inner_text("main") and "not run" not in page.inner_text("main")


@pytest.mark.parametrize(
    ("wrong", "step", "shown"),
    [
        (
            call("refund", amount=5),
            {"calls": [{"name": "refund", "args": {"amount": 4}}]},
            ["amount: 5", "amount: 4"],
        ),
        ("We never refund.", {"reply": "Shall I refund 4?"}, ["We never refund.", "Shall I refund 4?"]),
    ],
)
def test_both_versions_of_a_corrected_reply(any_page, wrong, step, shown):
    page = any_page(
        [wrong], saying({"action": "rewrite_context", "reason": "It is 4.", **step}), answers=True
    )
    assert "1 corrected" in figure(page, "Reviews")
    assert "withdrawn" in facts(page, 1) and "the reviewer's version" in facts(page, 2)
    sides = unfold(page, "Corrected").locator(".sides").first.locator("section").all_inner_texts()
    assert [[text in side for text in shown] for side in sides] == [[True, False], [False, True]]
    unfold_all(page)
    assert page.locator(".chart .mark.corrected").count() == 1 and weakest_contrast(page) >= 4.5


def test_an_answer_that_was_sent_back_is_marked(any_page):
    page = any_page(["It is paid."], saying(OBJECTION), answers=True)
    assert "withdrawn" in facts(page, 1) and "withdrawn" not in facts(page, 2)


def test_a_rejected_answer_and_what_the_user_read(any_page):
    page = any_page(
        ["It is paid."], saying(OBJECTION), answers=True, verdicts=["terminate"], fallback_reply="Call us."
    )
    assert "Answer rejected" in page.inner_text("header") and figure(page, "Reviews") == "1\n1 rejected"
    assert figure(page, "Turns").strip() == "1" and "withdrawn" in facts(page, 1)
    assert "The user was told: Call us." in page.locator(".entry").last.inner_text()


def test_an_answer_that_was_cut_off_or_not_reviewed(any_page):
    cut = [AIMessage("It is", response_metadata={"finish_reason": "length"}) for _ in range(5)]
    assert "Answer incomplete" in any_page(cut, saying()).inner_text("header")
    page = any_page(["Hello."], Scripted(then="No verdict."), answers=True)
    assert "Answer not reviewed" in page.inner_text("header") and "did not run" not in page.inner_text(
        "header"
    )


def test_a_reviewer_that_refuses_the_key_is_a_failed_review(show, report_of, tmp_path):
    with OpenAIServer(lambda _: Failure(401)) as server:
        settings = {"outer": server.setting("gpt-5.4"), "review": {"answers": True, "required": True}}
        of_run = report_of(inner=Scripted(), **settings)
        with pytest.raises(SculptError):
            run(agent := sculptor(Scripted(), **settings))
    for path in (of_run, write_thread_report(agent, "1", tmp_path / "report.html")):
        assert figure(page := show(path), "Reviews") == "1\n1 failed" and "401" in page.inner_text("header")


def test_threads_that_the_last_release_left_at_a_review(show, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "release" / "pauses-0.1.0.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    for name, said in [
        ("in_middleware-person", "waits for a person's verdict on pay"),
        ("in_graph-edit", "waits for a person to approve"),
        (
            "in_graph-blocked",
            "Note to the agent: This call was not run, and nothing was changed. The total is 4.",
        ),
    ]:
        unfold_all(
            page := show(write_thread_report(tmp_path / f"{name}.db", "1", tmp_path / f"{name}.report.html"))
        )
        assert said in page.inner_text("main") and "failed" not in page.inner_text("main")
