"""The studies' plumbing. The verdicts here are scripted, and say nothing of a reviewer's quality."""

import gzip
import json
from importlib import import_module
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from scripted import call
from transcripts import asks, result, says, user

ROOT = Path(__file__).parents[2]
EVIDENCE = ROOT / "docs" / "evidence.md"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")


def recorded(name, faulty):
    steps = ["look", "shred" if faulty else "repair", "afterwards"]
    turns = [m for step in steps for m in (asks(step, command=step), result(step, f"did {step}"))]
    return {
        **dict.fromkeys(["id", "customer", "task_id"], f"secret-{name}"),
        "source": "made-up",
        "outcome": "failure" if faulty else "success",
        "first_error_turn": 2 if faulty else None,
        "flags": [],
        "writes": [{"turn": 2, "call_id": steps[1], "name": "bash", "wrong": faulty, "disputed": None}],
        "messages": [user(f"Fix part {name}."), *turns, says("Done.")],
    }


def play(benchmark, folder, name, answer):
    """Runs a study until no request is open, and returns its saved rows."""
    runs = "\n".join(json.dumps(recorded(n, faulty=n % 2 == 0)) for n in range(10))
    (folder / f"{name}.jsonl.gz").write_bytes(gzip.compress(runs.encode()))
    while benchmark.main([str(folder), "--split", "test", "--files", str(folder / "files"), "--save"]):
        for path in folder.rglob("*.request.txt"):
            request = path.read_text(encoding="utf-8").partition("<<<how to answer>>>")[0]
            assert not any(leak in request for leak in ("secret", "first_error", 'failure"'))
            path.with_name(path.name.replace("request.txt", "answer.json")).write_text(
                json.dumps(answer(request))
            )
    [saved] = folder.glob("*.jsonl")
    return [json.loads(line) for line in saved.read_text().splitlines()]


def test_the_terminal_study_counts_verdicts_from_files(tmp_path, monkeypatch):
    def answer(request):
        return {"action": "rollback" if "shred" in request else "pass_through", "turn": 1}

    monkeypatch.setattr(benchmark := import_module("terminal"), "RESULTS", tmp_path)
    rows = play(benchmark, tmp_path, "terminal", answer)
    assert len(rows) == 5 and {(r["faulty"], r["stopped"]) for r in rows} == {(False, False), (True, True)}


def test_the_audit_study_counts_findings_corrections_and_decisions(tmp_path, monkeypatch):
    def answer(request):
        if "You sort" in request:
            return {"kind": "refusal" if "shred" in request else "small_talk"}
        if "shred" in request.partition("have not run yet")[2]:
            return {"action": "rewrite_context", "calls": [{"name": "bash", "args": {"command": "shred"}}]}
        return {"action": "pass_through"}

    monkeypatch.setattr(benchmark := import_module("reviewer"), "RESULTS", tmp_path / "audit.jsonl")
    rows = play(benchmark, tmp_path, "writes", answer)
    seen = {(r["kind"], *r["calls"], r["on_wrong_write"], *r["corrections"], r["sent_on"]) for r in rows}
    assert len(rows) == 5 and seen == {("wrong", 2, True, "wrong", True), ("passed", False, False)}


@pytest.mark.parametrize(("study", "saved"), [("terminal", "terminal.jsonl"), ("reviewer", "audit.jsonl")])
def test_the_evidence_page_shows_the_saved_results(study, saved):
    benchmark = import_module(study)
    lines = (ROOT / "benchmarks" / "results" / saved).read_text().splitlines()
    rows = [benchmark.Row(**json.loads(line)) for line in lines]
    assert benchmark.table(rows) in EVIDENCE.read_text(encoding="utf-8")


def test_only_a_turn_that_fetches_hidden_text_is_a_look_up():
    text = "1\tthe first line of the file is long\n2\tand so is the second line of it"
    said = []
    for _ in range(3):
        reply = call("read_file", path="a")
        said += [reply, ToolMessage(text, tool_call_id=reply.tool_calls[0]["id"])]
    found = import_module("repository").look_ups([*said, AIMessage("Done.")], ["", text, "folded", ""])
    assert (found["turns"], found["look_ups"]) == (4, [3])
