"""What an experiment's file may say, and what a dry run makes of it."""

import json

import pytest
from experiment_files import experiment
from task_folders import make_task

from context_sculpting.cli import main
from context_sculpting.runs.experiment import load_experiment

MODELS = "inner: openai:gpt-5.4-mini\nouter: openai:gpt-5.4\n"


@pytest.fixture
def write(tmp_path):
    def write(text, models=MODELS):
        (tmp_path / "trial.yaml").write_text(models + text)
        return tmp_path / "trial.yaml"

    return write


@pytest.mark.parametrize(
    "conditions",
    [
        "[inner_only, {short: {max_turns: 3}}]",
        "{Inner-Only: , short: {max_turns: 3}}",
        "[{inner_only: {}, short: {max_turns: 3}}]",
    ],
)
def test_the_forms_of_conditions(write, conditions):
    settings = load_experiment(write(f"tasks: dead-end\nconditions: {conditions}")).design["settings"]
    found = {name: (own["outer"], own["max_turns"]) for name, own in settings.items()}
    assert found == {"inner_only": (None, 100), "short": ("openai:gpt-5.4", 3)}


def test_a_condition_keeps_the_review_options_that_it_does_not_name(write):
    text = "review: every_turn\ntasks: dead-end\nconditions: {keen: {review: {profile: interventionist}}}"
    review = load_experiment(write(text)).design["settings"]["keen"]["review"]
    assert (review["schedule"], review["profile"]) == ("every_turn", "interventionist")


def test_tasks_are_found_from_the_file(write, tmp_path):
    for folder in ("a/fix", "b/fix", "b/[odd]", "runs/one/task"):
        make_task(tmp_path / folder)
    (tmp_path / "runs/one/events.jsonl").touch()
    tasks = load_experiment(write("tasks: ['b/[odd]', '**', 'co*']")).tasks
    assert list(tasks) == ["[odd]", "a/fix", "b/fix", "code-repair", "corpus-synthesis"]


@pytest.mark.parametrize(
    ("text", "most"),
    [
        ("max_cost_usd: 1", "$1.00"),
        ("", "$5.00"),
        ("conditions: {a: {max_cost_usd: 0.1}, b: {max_cost_usd: 0.2}}", "$0.90"),
        ("max_cost_usd: null", "no limit"),
    ],
)
def test_a_dry_run_needs_no_key_and_gives_the_most_that_it_can_cost(write, tmp_path, capsys, text, most):
    assert experiment(write(f"tasks: dead-end\nrepeats: 3\n{text}"), "--dry-run", "--json") == 0
    out, err = capsys.readouterr()
    assert [run["state"] for run in json.loads(out)] == ["not_started"] * 6
    assert f"At most   {most}" in err
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("conditions: [inner_onyl]", "Did you mean 'inner_only'?"),
        ("conditions: [inner_only, inner_only]", "twice"),
        ("conditions: []", "at least one"),
        ("conditions: [{name: mine}]", "a name with settings"),
        ("conditions:\n- inner_only\n- mine: {max_turn: 3}", "line 6: conditions[1].mine: max_turn"),
        ("conditions: {mine: {repeats: 3}}", "top level"),
        ("conditions: {mine: {outer: human}}", "nobody is asked"),
        ("conditions: {inner_only: {outer: 'openai:gpt-5.4'}}", "no reviewer"),
        ("repeats: 0", "line 4: repeats"),
        ("repeats: 1000m", "the most is"),
        ("repeat: 2", "Did you mean 'repeats'?"),
    ],
)
def test_a_mistake_is_named(write, capsys, text, message):
    assert experiment(write(f"tasks: dead-end\n{text}")) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "tasks"),
        ("tasks: []", "tasks"),
        ("tasks: [nothing/*]", "matches no folder"),
        ("tasks: [dead-ned]", "Did you mean 'dead-end'?"),
        ("tasks: dead-end\nconditions: [outer_only]", "needs an outer model"),
        ("tasks: dead-end\nconditions: [outer_harness]", "needs an outer model"),
    ],
)
def test_what_is_missing_is_named(write, capsys, text, message):
    assert experiment(write(text, "inner: openai:gpt-5.4-mini\n")) == 2
    assert message in capsys.readouterr().err


def test_check_reads_an_experiment(write, capsys):
    assert main(["check", str(write("tasks: dead-end\nrepeats: 2k\nmax_cost_usd: $1")), "--json"]) == 0
    understood = json.loads(capsys.readouterr().out)
    assert (understood["repeats"], understood["max_cost_usd"]) == (2000, 1)
    assert main(["check", str(write("tasks: dead-end\nconditions: {a: {max_turns: no}}"))]) == 2


def test_an_edited_tool_makes_new_runs_only_where_it_is_used(write, tmp_path):
    path = write("tasks: dead-end\nconditions: [inner_only, {with_tool: {tools: ['edited_tools:look']}}]")

    def ids(result):
        (tmp_path / "edited_tools.py").write_text(
            f'def look() -> int:\n    """Look."""\n    return {result}\n'
        )
        return [slot["id"] for slot in load_experiment(path).design["runs"]]

    first, same, edited = ids(1), ids(1), ids(2)
    assert first == same and edited[0] == first[0] and edited[1] != first[1]
