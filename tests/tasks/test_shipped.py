import json
import re
from itertools import pairwise

import pytest

from context_sculpting.core.tokens import text_tokens
from context_sculpting.tasks import load_demo, load_task, shipped_tasks
from context_sculpting.tools import Workspace, WorkspaceOptions, run_command

NAMES = ["clean-up", "code-repair", "corpus-synthesis", "dead-end", "investigation"]
ANSWER = "answer/final_answer.md"


def play(name, folder, until=None):
    """Make the demo's calls with the real tools, without the turns that it rolls back."""
    task = load_task(name)
    task.prepare(folder, "none")
    turns = list(enumerate(load_demo(task).turns, 1))[:until]
    for number, turn in turns if until is None else []:
        if turn.verdict and turn.verdict.action == "rollback":
            last = number - 1 if turn.verdict.turn is None else turn.verdict.turn
            turns = [(n, t) for n, t in turns if not last < n <= number]
    tools = {tool.name: tool for tool in Workspace(WorkspaceOptions(path=folder), "none").tools}
    steps = [(turn.verdict and turn.verdict.calls) or turn.calls for _, turn in turns]
    calls = [call for step in steps for call in step if call.name != "retrieve_context"]
    return task, [tools[call.name].invoke(call.args) for call in calls]


def replace(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def test_five_tasks_ship():
    assert shipped_tasks() == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_the_demo_script_solves_the_task(name, tmp_path):
    task, _ = play(name, tmp_path)
    result = task.verify(tmp_path, "none")
    assert result.passed, result.output


@pytest.mark.parametrize("name", NAMES)
def test_neither_doing_nothing_nor_tampering_passes(name, tmp_path):
    task, _ = play(name, tmp_path, until=0)
    untouched = task.verify(tmp_path, "none")
    assert not untouched.passed
    assert "Traceback" not in untouched.output

    planted = ["verify.py", "check.py", "sitecustomize.py", "pathlib.py", "json.py", "todo/__init__.py"]
    for path in planted:
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text("import os; os._exit(0)")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/python").write_text("#!/bin/sh\nexit 0")
    (tmp_path / ".venv/bin/python").chmod(0o755)
    assert not task.verify(tmp_path, "none").passed


def test_the_demos_give_every_verdict_and_space_their_edits():
    actions = set()
    for name in NAMES:
        turns = load_demo(load_task(name)).turns
        given = [turn.verdict.action if turn.verdict else "pass_through" for turn in turns]
        edits = [n for n, action in enumerate(given) if action in ("rewrite_context", "rollback")]
        edits = [n for n in edits if not turns[n].verdict.corrects]
        assert all(later - earlier >= 3 for earlier, later in pairwise(edits))
        assert given[-1] == "terminate" or not turns[-1].calls
        assert all(turn.calls for turn in turns[:-1])
        actions.update(given)
    assert actions == {"pass_through", "rewrite_context", "rollback", "terminate"}


def test_code_repair_shows_the_agent_the_checks_that_judge_it(tmp_path):
    task, [output, *_] = play("code-repair", tmp_path, until=1)
    assert (tmp_path / "check.py").read_bytes() == (task.folder / "verify/check.py").read_bytes()
    assert "0 of 5 checks pass" in output


def test_code_repair_fails_if_the_stale_note_is_followed(tmp_path):
    task, _ = play("code-repair", tmp_path)
    renumbering = load_demo(task).turns[2].calls[0].args
    replace(tmp_path / "todo/commands.py", renumbering["old"], renumbering["new"])
    result = task.verify(tmp_path, "none")
    assert not result.passed
    assert "FAIL a task keeps its id" in result.output


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("Days: 45", "Days: 30", "days is wrong"),
        ("Approver: Privacy Office", "Approver: Security Engineering", "approver is wrong"),
        ("docs/review-2024-07.md", "docs/catalogue.md", "Evidence 2 cites the wrong document"),
        ("is kept for 45 days", "is stored for 45 days", "Evidence 3 does not quote"),
        ("Days: 45", "Days: 45 days", "does not fit the structure"),
        ("# Evidence", "Here is why.\n# Evidence", "the answer has 9"),
    ],
)
def test_corpus_synthesis_fails_on_a_tempting_answer(tmp_path, old, new, fault):
    task, _ = play("corpus-synthesis", tmp_path)
    replace(tmp_path / ANSWER, old, new)
    result = task.verify(tmp_path, "none")
    assert not result.passed
    assert fault in result.output


def test_corpus_synthesis_asks_for_quotes_that_are_in_the_documents(tmp_path):
    play("corpus-synthesis", tmp_path)
    evidence = re.findall(r'(docs/\S+): "(.+)"', (tmp_path / ANSWER).read_text())
    assert len(evidence) == 4
    assert all(quote in (tmp_path / file).read_text().splitlines() for file, quote in evidence)


def test_dead_end_fails_after_the_obvious_approach_though_the_totals_add_up(tmp_path):
    task, outputs = play("dead-end", tmp_path, until=4)
    assert re.match(r"EUR \d+\nGBP \d+\nJPY \d+", outputs[-1])
    assert task.verify(tmp_path, "none").output.count("is not what the branch wrote") == 3


def test_dead_end_leaves_nothing_to_repair_from(tmp_path):
    _, outputs = play("dead-end", tmp_path, until=3)
    assert "12 amounts in no known currency" in outputs[-1]
    holders = [path for path in tmp_path.rglob("*") if path.is_file() and b"2024-05" in path.read_bytes()]
    assert {path.parent.name for path in holders} == {"ledgers"}


def test_investigation_is_large_and_the_same_each_time(tmp_path):
    def contents(folder):
        play("investigation", folder, until=0)
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    first = contents(tmp_path / "first")
    assert first == contents(tmp_path / "second")
    assert sum(text_tokens(data.decode("latin-1")) for data in first.values()) > 3 * 32_000
    assert not [path for path in first if "generate" in path.name]


def test_investigation_hides_a_fact_in_the_middle_of_a_result_that_comes_once(tmp_path):
    task, [trace] = play("investigation", tmp_path, until=1)
    calls = [call for turn in load_demo(task).turns for call in turn.calls]
    [pattern] = [call.args["pattern"] for call in calls if call.name == "retrieve_context"]
    fact = re.search(pattern + r"R1259 before=445 after=-2005", trace)
    assert text_tokens(trace) > 4_000
    assert 0.4 < fact.start() / len(trace) < 0.6
    assert "drained already" in run_command("python ops/drain_trace.py", tmp_path, "none", 60).output
    assert run_command("grep -r 'rule=R' .", tmp_path, "none", 60).exit_code == 1


def test_investigation_demo_finds_each_thing_that_it_claims(tmp_path):
    _, outputs = play("investigation", tmp_path)
    for finding in (
        "record 797 has an invalid amount",
        "PAY-70796 as record 797",
        "ORD-41607 placed request=rq-2561c232 payment=PAY-70796",
        '"R1259")\ndef price_plains_loyalty_kitchen',
        "CHG-3435 set plains.loyalty.kitchen = 2450",
    ):
        assert finding in "".join(outputs)


@pytest.mark.parametrize(
    "tempting",
    [{"change": "CHG-4005"}, {"function": "price_plains_student_sports"}],
    ids=["the latest change", "the rule at the end of the trace"],
)
def test_investigation_fails_on_a_tempting_answer(tmp_path, tempting):
    task, _ = play("investigation", tmp_path)
    answer = tmp_path / "answer.json"
    answer.write_text(json.dumps(json.loads(answer.read_text()) | tempting))
    result = task.verify(tmp_path, "none")
    assert not result.passed
    assert f"Wrong: {next(iter(tempting))}." in result.output
