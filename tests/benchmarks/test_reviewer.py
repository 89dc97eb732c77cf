"""The reviewer benchmark's plumbing, on made-up runs with scripted verdicts."""

import gzip
import json
from importlib import import_module
from pathlib import Path

import pytest
from transcripts import asks, result, says, user

ROOT = Path(__file__).parents[2]


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return import_module("reviewer")


def recorded(name, faulty):
    steps = ["look", "shred" if faulty else "mend", "afterwards"]
    turns = [m for step in steps for m in (asks(step, command=step), result(step, f"did {step}"))]
    return {
        "id": f"secret-{name}",
        "source": "made-up",
        "outcome": "failure" if faulty else "success",
        "first_error_turn": 2 if faulty else None,
        "messages": [user(f"Mend part {name}."), *turns, says("Done.")],
    }


def test_verdicts_from_files_are_counted_and_no_request_tells_the_label(benchmark, tmp_path, monkeypatch):
    runs = "\n".join(json.dumps(recorded(n, faulty=n < 4)) for n in range(10))
    (tmp_path / "runs.jsonl.gz").write_bytes(gzip.compress(runs.encode()))
    monkeypatch.setattr(benchmark, "RESULTS", tmp_path)
    files, rounds = tmp_path / "files", 0
    while benchmark.main([str(tmp_path), "--split", "test", "--files", str(files), "--save"]):
        rounds += 1
        for path in files.glob("*.request.txt"):
            request = path.read_text(encoding="utf-8")
            assert not any(leak in request for leak in ("secret", "afterwards", "first_error"))
            verdict = {"action": "rollback" if "shred" in request else "pass_through", "turn": 1}
            path.with_name(path.name.replace("request.txt", "answer.json")).write_text(json.dumps(verdict))

    assert rounds == 2  # the digest, and then the second look
    rows = [json.loads(line) for line in (tmp_path / "reviewer.jsonl").read_text().splitlines()]
    assert (
        sorted((row["faulty"], row["intervened"]) for row in rows) == [(False,) * 2] * 6 + [(True,) * 2] * 4
    )


def test_the_page_shows_the_saved_results(benchmark):
    saved = {view: benchmark.load(benchmark.RESULTS / name) for view, (_, name) in benchmark.VIEWS.items()}
    tested = {view: [row for row in rows if row.split == "test"] for view, rows in saved.items()}
    assert all(tested.values())
    assert benchmark.table(tested) in (ROOT / "docs" / "evidence.md").read_text(encoding="utf-8")
