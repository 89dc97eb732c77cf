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
        "writes": [{"turn": 2, "wrong": faulty, "disputed": None}],
        "messages": [user(f"Fix part {name}."), *turns, says("Done.")],
    }


@pytest.mark.parametrize(("study", "hidden"), [("writes", "afterwards"), ("terminal", 'failure"')])
def test_verdicts_from_files_are_counted_and_no_request_tells_the_label(study, hidden, tmp_path, monkeypatch):
    benchmark, files = import_module("reviewer"), tmp_path / "files"
    runs = "\n".join(json.dumps(recorded(n, faulty=n % 2 == 0)) for n in range(10))
    (tmp_path / f"{study}.jsonl.gz").write_bytes(gzip.compress(runs.encode()))
    monkeypatch.setattr(benchmark, "RESULTS", tmp_path)
    while benchmark.main([study, str(tmp_path), "--split", "test", "--files", str(files), "--save"]):
        for path in files.glob("*.request.txt"):
            request = path.read_text(encoding="utf-8").partition("<<<how to answer>>>")[0]
            assert not any(leak in request for leak in ("secret", "first_error", hidden))
            verdict = {"action": "rollback" if "shred" in request else "pass_through", "turn": 1}
            path.with_name(path.name.replace("request.txt", "answer.json")).write_text(json.dumps(verdict))

    rows = [json.loads(line) for line in (tmp_path / f"{study}.jsonl").read_text().splitlines()]
    assert len(rows) == 5 and {(row["faulty"], row["stopped"]) for row in rows} == {
        (False, False),
        (True, True),
    }


@pytest.mark.parametrize("study", ["writes", "terminal"])
def test_the_evidence_page_shows_the_saved_results(study):
    benchmark = import_module("reviewer")
    lines = (ROOT / "benchmarks" / "results" / f"{study}.jsonl").read_text().splitlines()
    rows = [benchmark.Row(**json.loads(line)) for line in lines]
    assert benchmark.table(study, rows) in EVIDENCE.read_text(encoding="utf-8")


def test_only_a_turn_that_fetches_hidden_text_is_a_look_up():
    text = "1\tthe first line of the file is long\n2\tand so is the second line of it"
    said = []
    for _ in range(3):
        reply = call("read_file", path="a")
        said += [reply, ToolMessage(text, tool_call_id=reply.tool_calls[0]["id"])]
    found = import_module("repository").look_ups([*said, AIMessage("Done.")], ["", text, "folded", ""])
    assert (found["turns"], found["look_ups"]) == (4, [3])
