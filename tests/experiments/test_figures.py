"""The statistics, and the tables that hold them."""

import csv
import math

import pytest
from experiment_files import FLAT_PRICE, LARGE, SMALL, experiment, results, write_experiment
from openai_server import Failure

from context_sculpting.runs.experiment.intervals import paired, wilson


def rows(path, table):
    with (path.parent / "runs" / f"trial.{table}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("passes", "runs", "interval"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718)), (4, 4, (0.5101, 1))],
)
def test_wilson(passes, runs, interval):
    assert wilson(passes, runs) == pytest.approx(interval, abs=1e-4)


def test_a_few_tasks_that_agree_prove_nothing():
    assert paired([0, 0]) == pytest.approx((-0.693, 0.693), abs=1e-3)
    assert paired([1, 1, 1])[0] < 0 < paired([1] * 6)[0]


@pytest.mark.parametrize("tasks", [2, 4, 10, 30])
@pytest.mark.parametrize(("won", "lost"), [(0.25, 0.25), (0.4, 0.05), (0.05, 0.05)])
def test_the_paired_interval_covers_the_truth(tasks, won, lost):
    covered = 0
    for wins in range(tasks + 1):
        for losses in range(tasks + 1 - wins):
            ties = tasks - wins - losses
            low, high = paired([1] * wins + [-1] * losses + [0] * ties)
            ways = math.comb(tasks, wins) * math.comb(tasks - wins, losses)
            covered += (
                (low <= won - lost <= high) * ways * won**wins * lost**losses * (1 - won - lost) ** ties
            )
    assert covered > 0.92


def test_a_conditions_figures(server, tmp_path):
    conditions = ["inner_only", "outer_harness", "outer_only"]
    path = write_experiment(tmp_path, server, price=FLAT_PRICE, tasks="tasks/*", conditions=conditions)
    assert experiment(path) == 0
    alone, reviewed, large = results(path)["conditions"].values()
    assert [f["cost_multiple"] for f in (alone, reviewed, large)] == pytest.approx([1, 2, 1])
    assert [f["cost_per_solved"] for f in (alone, reviewed, large)] == pytest.approx([0.4, 0.8, 0.2])
    assert reviewed["cost_by_model"] == pytest.approx({SMALL: 0.4, LARGE: 0.4})
    assert reviewed["verdicts"] == {"pass_through": 2, "rewrite_context": 0, "rollback": 0, "terminate": 2}
    assert (large["paired"]["by_task"], large["paired"]["difference"]) == ({"easy": 0, "hard": 1}, 0.5)
    assert [row["paired_difference"] for row in rows(path, "conditions")] == ["", "0.0", "0.5"]
    assert len(results(path)["versions"]["langgraph"]) == 1


@pytest.mark.parametrize(("price", "cost"), [(None, None), ({"input": 0, "output": 0}, 0)])
def test_a_local_model_is_compared_in_tokens(server, tmp_path, capsys, price, cost):
    local = server.setting("home-made", api_key="unused", window=32_000, price=price)
    path = write_experiment(tmp_path, server, inner=local, conditions=["inner_only", "outer_harness"])
    assert experiment(path) == 0
    alone, reviewed = results(path)["conditions"].values()
    assert (alone["cost_per_run"], reviewed["cost_multiple"]) == (cost, None)
    assert (reviewed["cost_per_run"] is None) == (price is None)
    assert reviewed["token_multiple"] == pytest.approx(reviewed["tokens_per_run"] / alone["tokens_per_run"])
    assert ("$0.0000" in capsys.readouterr().out) == (price is not None)


def test_cells_and_the_terminal_hold_only_text(server, tmp_path, capsys):
    server.respond = lambda _: Failure(400, 'no,"way"\n=1+1 \x1b[2J')
    path = write_experiment(tmp_path, server, conditions={"=1+1": {}, "[/bold]\x1b[2J": {}})
    assert experiment(path) == 1
    assert [row["condition"] for row in rows(path, "conditions")] == ["'=1+1", "[/bold] [2J"]
    assert [(row["state"], "way" in row["error"]) for row in rows(path, "runs")] == [("error", True)] * 2
    out = capsys.readouterr().out
    assert "[/bold]" in out and "\x1b" not in out
