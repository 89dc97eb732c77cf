"""The shipped experiments, with a mock that plays each task's demo script."""

import json
import re
from pathlib import Path

import pytest
import yaml
from experiment_files import experiment, results
from openai_server import Reply

from context_sculpting.runs.experiment import load_experiment
from context_sculpting.tasks import load_demo, load_task, shipped_tasks

EXPERIMENTS = Path(__file__).parents[2] / "experiments"
TASKS = [load_task(name) for name in shipped_tasks()]
SCRIPTS = {json.dumps(task.prompt[:40])[1:-1]: load_demo(task).turns for task in TASKS}


def plays(request):
    """It finds its place from the ids of its own calls, and after a rollback from the note."""
    if request.schema:
        return reviews(request)
    turns = next(turns for start, turns in SCRIPTS.items() if start in request.text)
    notes = [n for n, t in enumerate(turns, 1) if t.verdict and (t.verdict.note or "\0")[:30] in request.text]
    place = max([0, *notes, *map(int, re.findall(r"played_(\d+)", request.text))])
    if place == len(turns):
        return "Done."
    calls = tuple((c.name, c.args, f"played_{place + 1}_{i}") for i, c in enumerate(turns[place].calls))
    return Reply(turns[place].say, calls)


def reviews(request):
    if "probably all euros" in request.text and ": rollback: " not in request.text:
        [verdict] = [turn.verdict for turn in load_demo(load_task("dead-end")).turns if turn.verdict]
        return verdict.model_dump()
    return {"action": "pass_through", "reason": "On track."}


@pytest.fixture
def copy_of(server, tmp_path, monkeypatch):
    server.respond = plays
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")

    def copy(name):
        (tmp_path / name).write_text((EXPERIMENTS / name).read_text())
        return tmp_path / name

    return copy


def test_the_published_design(copy_of):
    path = copy_of("published.yaml")
    assert experiment(path, "--sandbox", "none") == 0
    saved = results(path)
    alone, reviewed = saved["conditions"]["inner_only"], saved["conditions"]["outer_harness"]
    assert (alone["passed"], reviewed["passed"], len(saved["runs"])) == (4, 4, 8)
    assert list(reviewed["cost_by_model"]) == ["gpt-5.4-mini", "gpt-5.4"]
    assert sum(reviewed["verdicts"].values()) == 4 * reviewed["turns_per_run"]
    assert not any(settings["context_manager"] for settings in saved["settings"].values())


def test_profiles_schedules_and_context_management(copy_of):
    path = copy_of("sculpting.yaml")
    assert list(load_experiment(path).tasks) == shipped_tasks()
    # Every condition, once, on the task that a review decides.
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"tasks": "dead-end", "repeats": 1}))
    assert experiment(path, "--sandbox", "none") == 0
    saved = results(path)
    figures, review = saved["conditions"], saved["settings"]["interventionist"]["review"]
    assert (review["profile"], review["schedule"]) == ("interventionist", "every_turn")
    assert [f["passed"] for f in figures.values()] == [0, 0, 1, 1, 1, 1]
    assert figures["adaptive"]["cost_per_run"] < figures["conservative"]["cost_per_run"]
