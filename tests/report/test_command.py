"""`sculpt report`, and what a page holds. These need no browser."""

import json

import pytest
from pages import data_in
from scripted import Scripted, fetch, fetches, reviewer

from context_sculpting.cli import main


def turns(path):
    return [row for row in data_in(path)["entries"] if row["kind"] == "turn"]


def test_a_run_is_named_by_its_id_or_folder_and_needs_only_its_log(report_of, tmp_path, capsys):
    folder = report_of(inner=Scripted()).parent
    for given in (folder.name, str(folder)):
        for file in folder.iterdir():
            if file.is_file() and file.name != "events.jsonl":
                file.unlink()
        assert main(["report", given, "--runs-dir", str(folder.parent), "--json"]) == 0
        assert json.loads(capsys.readouterr().out) == {"path": str(folder / "report.html")}
        assert len(turns(folder / "report.html")) == 1


def test_a_damaged_log_does_not_hide_the_other_runs(report_of, tmp_path):
    good, bad = (report_of(prompt, inner=Scripted()) for prompt in ("Good.", "Bad."))
    (bad.parent / "events.jsonl").write_text("not a log\n")
    good.unlink()
    assert main(["report", str(tmp_path / "runs")]) == 0
    states = {run["id"]: run["state"] for run in data_in(tmp_path / "runs" / "report.html")["others"]}
    assert states == {good.parent.name: "finished", bad.parent.name: "error"}
    assert good.exists()


@pytest.mark.parametrize(
    ("name", "message"), [("", "holds no runs"), ("no", "neither"), ("file", "is a file")]
)
def test_what_is_not_a_run(tmp_path, capsys, name, message):
    (tmp_path / "file").touch()
    assert main(["report", str(tmp_path / name)]) == 2
    assert message in capsys.readouterr().err


def test_the_unmanaged_size_is_that_of_the_same_run_without_management(report_of):
    def sizes(manager):
        inner = Scripted(*fetches(2, 9_000), *fetches(14, 900, "small"), *fetches(4, 900, "later"))
        outer = reviewer({16: {"action": "rollback", "turn": 12}})
        path = report_of(
            inner=inner, outer=outer, review="every_turn", tools=[fetch], context_manager=manager
        )
        return [(row["event"]["context_tokens"], row["unmanaged"]) for row in turns(path)]

    drop = {"drop": "*", "when": {"utilization": 0.05, "preserve_recent": 2}}
    managed = sizes({"strategies": [{"truncate": "tool_results", "when": {"threshold": 2500}}, drop]})
    plain = sizes(False)
    assert all(size == unmanaged for size, unmanaged in plain)
    assert managed[-1][0] < plain[-1][0] / 3
    assert [unmanaged for _, unmanaged in managed[1:]] == pytest.approx([s for s, _ in plain[1:]], rel=0.15)
