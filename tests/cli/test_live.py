"""What the terminal shows of edits and reviews."""

import io
import re

import pytest
from hosts import refund_tool
from langchain_core.tools import tool
from langgraph.types import interrupt
from scripted import PASS, Scripted, call, fetch, fetches, reviewer
from shorthand import back_to

from context_sculpting.cli.live import Live, show_ending
from context_sculpting.cli.questions import Questions
from context_sculpting.cli.terminal import Terminal
from context_sculpting.review import Block
from context_sculpting.runs import Hooks, Job, Recipe, start_run


@pytest.fixture
def shown(tmp_path, capsys):
    def shown(**settings):
        terminal = Terminal()
        summary = start_run(Job("The task.", Recipe(settings)), tmp_path / "runs", Hooks(Live(terminal)))
        show_ending(terminal, summary)
        return "\n".join(line.strip() for line in capsys.readouterr().out.split("\n"))

    return shown


def test_an_edit_of_a_file_is_a_short_diff(shown, tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / "a.py").write_text("keep\n    old\n")
    new = "keep\n    new\x1b[2J" + "\nmore" * 20
    inner = Scripted(call("edit_file", path="a.py", old="keep\n    old", new=new))
    text = shown(inner=inner, workspace=str(work), sandbox="none")
    assert "> edit_file a.py\n-     old\n+     new\\x1b[2J\n" in text
    assert text.count("+ more\n") + int(re.search(r"\+ and (\d+) more lines", text)[1]) == 20


def test_an_edit_of_the_context_is_a_short_diff(shown):
    outer = reviewer({5: back_to(1, "Try another way.")})
    text = shown(inner=Scripted(*fetches(5)), outer=outer, tools=[fetch], review="every_turn")
    lines = text.partition("rollback to turn 1")[2].split("\n")
    removed, result, *others, more = (line for line in lines if line.startswith("- "))
    [added] = (line for line in lines if line.startswith("+ "))
    assert removed.startswith('- turn 2, agent: fetch({"label": "doc2"')
    assert result.startswith("- turn 2, result: doc2 line 1")
    assert more == f"- and {8 - len([removed, result, *others])} more messages"  # four turns of two
    assert added.startswith("+ notice: ") and added.endswith("Try another way.")


def test_a_review_that_failed_is_no_pass(shown):
    text = shown(inner=Scripted(*fetches(1, 20_000)), outer=Scripted(then="No verdict."), tools=[fetch])
    assert (
        "review: failed" in text
        and "not supervised" in text
        and "pass_through" not in text.split("Status")[1]
    )
    assert "tokens and $0." in text and "assuming the same turns" in text


def test_a_blocked_call_did_not_fail_however_long_its_note(shown):
    review = {"rules": [lambda _: Block("One.\nTwo.\nThree.")]}
    text = shown(inner=Scripted(call("refund", amount=5)), tools=[refund_tool([])], review=review)
    assert "refund: Two. Three." in text and "failed" not in text.split("Status")[0]


def test_blocked_calls_and_escalated_turns(shown):
    outer = Scripted(
        {"action": "rollback", "reason": "Against the rules."}, "May I?", PASS, model_name="gpt-5.4"
    )
    review = {"schedule": "chat", "escalate": 1}
    text = shown(
        inner=Scripted(call("refund", amount=5)), outer=outer, tools=[refund_tool([])], review=review
    )
    assert "review before a call: blocked" in text and 'not run: refund({"amount": 5})' in text
    assert "turn 2 (escalated" in text and "reviews: 1 pass_through, 1 blocked" in text


@pytest.mark.parametrize("kind", ["approval", "verdict", "other"])
def test_a_tools_own_question_is_asked_whatever_its_type(kind, tmp_path, monkeypatch, capsys):
    answers = []

    @tool
    def confirm() -> str:
        """Ask the user."""
        answers.append(interrupt({"type": kind, "text": "Send it?"}))
        return "Sent."

    monkeypatch.setattr("sys.stdin", io.StringIO("go ahead\n"))
    job = Job("The task.", Recipe({"inner": Scripted(call("confirm")), "tools": [confirm]}))
    assert start_run(job, tmp_path, Hooks(ask=Questions(Terminal())))["status"] == "done"
    assert answers == ["go ahead"] and "Send it?" in capsys.readouterr().out
