"""One cap for the whole, and nothing paid for twice."""

import json
import signal
import subprocess
import sys
import threading

import pytest
from experiment_files import FLAT_PRICE, LARGE, SMALL, experiment, results, states, works, write_experiment
from filelock import FileLock
from openai_server import Failure, call
from task_folders import make_task

from context_sculpting.cli import main


def test_each_run_has_a_folder_and_a_summary(server, tmp_path, capsys):
    conditions = ["inner_only", "outer_harness", "outer_only"]
    path = write_experiment(tmp_path, server, tasks=["tasks/h*"], conditions=conditions)
    assert experiment(path, "--json") == 0  # a failed task is a result
    out, err = capsys.readouterr()
    summaries = json.loads(out)
    assert [(s["labels"]["condition"], s["verified"], list(s["cost_by_model"])) for s in summaries] == [
        ("inner_only", False, [SMALL]),
        ("outer_harness", False, [SMALL, LARGE]),
        ("outer_only", True, [LARGE]),
    ]
    folders = sorted(entry for entry in (tmp_path / "runs").iterdir() if entry.is_dir())
    assert [json.loads((folder / "summary.json").read_text()) for folder in folders] == summaries
    assert all((folder / "report.html").exists() for folder in folders)
    assert str(tmp_path / "runs" / "trial.report.html") in err
    reviewed = results(path)["conditions"]["outer_harness"]
    assert (reviewed["passed"], reviewed["claimed_success"], reviewed["wrong_claims"]) == (0, 1, 1)


def test_the_results_are_as_private_as_the_runs_whose_answers_they_hold(server, tmp_path):
    assert experiment(write_experiment(tmp_path, server)) == 0
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "runs").glob("trial.*")} == {0}


def test_runs_go_side_by_side(server, tmp_path):
    together = threading.Barrier(2, timeout=60)
    server.respond = lambda request: (together.wait(), works(request))[1]
    assert experiment(write_experiment(tmp_path, server, repeats=2), "--jobs", "2") == 0


def test_the_cap_covers_all_runs_and_all_sittings(server, tmp_path, capsys):
    path = write_experiment(tmp_path, server, price=FLAT_PRICE, repeats=3, max_cost_usd=0.25)
    for _ in range(2):
        assert experiment(path, "-j", "1") == 1
        assert len(server.requests) == 3
        assert "raise max_cost_usd" in capsys.readouterr().out
    assert states(path) == ["finished", "cut_short", "not_started"]
    figures = results(path)["conditions"]["inner_only"]
    assert (figures["finished"], figures["unfinished"], figures["limits"]) == (1, 2, {})

    assert experiment(path, "--max-cost-usd", "1") == 0
    assert len(server.requests) == 6
    assert results(path)["spent_usd"] == pytest.approx(0.6)


def test_the_cap_covers_a_hosted_model_with_no_known_price(server, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("context_sculpting.models.prices.is_local", lambda url: False)
    inner = server.setting("next-years-model", api_key="unused", window="32k")
    path = write_experiment(tmp_path, server, inner=inner, repeats=2, max_cost_usd=0.001)
    for _ in range(2):
        assert experiment(path, "-j", "1") == 1
        assert len(server.requests) == 1 and "raise max_cost_usd" in capsys.readouterr().out
    assert results(path)["spent_usd"] == 0


def test_a_limit_of_its_own_counts_against_a_run(server, tmp_path):
    conditions = {"poor": {"outer": None, "max_cost_usd": 0.15}, "brief": {"outer": None, "max_turns": 1}}
    server.respond = lambda _: call("bash", command="true")
    path = write_experiment(tmp_path, server, price=FLAT_PRICE, conditions=conditions)
    assert experiment(path) == experiment(path) == 0
    figures = results(path)["conditions"].values()
    assert [(f["pass_rate"], f["limits"]) for f in figures] == [(0, {"max_cost": 1}), (0, {"max_turns": 1})]
    assert len(server.requests) == 3


def test_an_overflow_is_the_conditions_failure(server, tmp_path):
    server.respond = lambda _: Failure(
        400, "Your input exceeds the context window.", "context_length_exceeded"
    )
    path = write_experiment(tmp_path, server, context_manager=False)
    assert experiment(path) == 0
    figures = results(path)["conditions"]["inner_only"]
    assert (figures["pass_rate"], figures["errors"], figures["limits"]) == (0, 0, {"window": 1})


def test_errors_end_no_other_run_and_are_tried_again(server, tmp_path):
    make_task(tmp_path / "tasks" / "broken", more=f"setup: test -f '{tmp_path}/repaired'")
    server.respond = lambda request: Failure(500) if "Do hard" in request.text else works(request)
    path = write_experiment(tmp_path, server, tasks="tasks/*")
    assert experiment(path, "-j", "1") == 1
    assert states(path) == ["error", "finished", "error"]
    figures = results(path)["conditions"]["inner_only"]
    assert (figures["pass_rate"], figures["errors"]) == (1, 2)

    server.respond, server.requests = works, []
    (tmp_path / "repaired").touch()
    path.write_text(path.read_text().replace("max_retries: 0", "max_retries: 1"))
    assert experiment(path) == 0
    assert len(server.requests) == 4


def test_changed_settings_or_task_files_get_new_runs(server, tmp_path, capsys):
    for keys in ({}, {"max_turns": 7}):
        assert experiment(path := write_experiment(tmp_path, server, **keys)) == 0
    assert "1 earlier run had other settings" in capsys.readouterr().out
    (tmp_path / "tasks/easy/workspace").mkdir()
    (tmp_path / "tasks/easy/workspace/hint").write_text("new")
    assert experiment(path) == 0
    assert len(server.requests) == 6
    assert results(path)["conditions"]["inner_only"]["finished"] == 1


def test_a_run_that_a_person_helped_is_left_out(server, tmp_path):
    experiment(path := write_experiment(tmp_path, server))
    main(["resume", results(path)["runs"][0]["summary"]["path"], "-m", "Here is a hint."])
    assert experiment(path) == 1
    assert states(path) == ["steered"]


def test_a_condition_that_cannot_run_shows_before_anything_is_paid(server, tmp_path, capsys):
    conditions = ["inner_only", {"muddled": {"tools": ["scripted:fetch"] * 2}}]
    assert experiment(write_experiment(tmp_path, server, conditions=conditions)) == 2
    assert "two are named" in capsys.readouterr().err
    assert not server.requests and not (tmp_path / "runs").exists()


def test_two_processes_do_not_share_an_experiment(server, tmp_path, capsys):
    (tmp_path / "runs").mkdir()
    with FileLock(tmp_path / "runs" / ".trial.lock"):
        assert experiment(write_experiment(tmp_path, server)) == 2
    assert "Another process" in capsys.readouterr().err


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_experiment_continues(server, tmp_path, how):
    def interrupts(request):
        if len(server.requests) == 4:
            process.send_signal(how)
        return works(request)

    server.respond = interrupts
    path, runs = write_experiment(tmp_path, server, repeats=3), str(tmp_path / "runs")
    command = [sys.executable, "-m", "context_sculpting.cli", "experiment", path, "-j1", "--runs-dir", runs]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    assert process.wait(120) == (130 if how == signal.SIGINT else -9)
    assert len(server.requests) == 4
    assert main(["report", runs]) == 0

    assert experiment(path) == 0
    assert len(server.requests) <= 7  # only the call under way may be made again
    assert results(path)["conditions"]["inner_only"]["passed"] == 3


def test_changed_options_of_a_strategy_get_new_runs(server, tmp_path):
    (tmp_path / "own_strategy.py").write_text(
        "class Keep:\n    def __init__(self, n): ...\n    def apply(self, draft): ..."
    )
    for n, requests in ((1, 2), (1, 2), (2, 4)):
        manager = {"strategies": [{"strategy": "own_strategy:Keep", "options": {"n": n}}]}
        assert experiment(write_experiment(tmp_path, server, context_manager=manager)) == 0
        assert len(server.requests) == requests
