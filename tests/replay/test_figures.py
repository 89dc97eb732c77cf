import json
import math

import pytest
from scripted import filler
from transcripts import asks, reading, result, says, user

from context_sculpting.cli import main

DROP = "context_manager: {strategies: [{drop: tool_results, when: {threshold: 100}}]}"


def test_the_unmanaged_cost_is_what_the_prices_give_by_hand(replay):
    run = [user("x" * 7_989), says("y" * 386), user("z" * 391), says("y" * 386)]
    price = "price: {input: 10, cached_input: 1, output: 100, cache_write: 20}"
    row = replay(run, settings=[f"inner: {{model: 'openai:mine', window: 9k, {price}}}"])["rows"][0]
    # Requests of 2,000 and 2,200 tokens, of which 15 blocks of 128 are cached, and two replies of 100.
    assert (row["input_tokens"], row["cached_tokens"], row["peak_tokens"]) == (4_200, 1_920, 2_200)
    assert math.isclose(row["cost_usd"], (2_280 * 20 + 1_920 * 1 + 200 * 100) / 1e6)


def test_the_defaults_save_on_a_run_that_would_overflow(replay):
    found = replay(reading(20, 2_000), "--window", "16k", settings=["{}", "context_manager: false"])
    unmanaged, managed, off = found["rows"]
    assert (unmanaged["ratio"], unmanaged["over_window"]) == (1, 1) and unmanaged["peak_tokens"] > 40_000
    assert managed["charged"] < 0.9 and managed["peak_tokens"] < 16_000
    assert (managed["finished"], managed["over_window"], managed["task"]) == (1, 0, 100)
    assert (off["finished"], off["turns"], off["ratio"]) == (0, 8, 1)  # to stop early is no saving
    assert "stopped after turn 8" in found["notes"][0]


def test_what_was_out_of_view_when_it_was_used_is_named(replay):
    line = "the retry loop never gives up \x1b[31m[bold]"
    run = [
        user("Mend setup.py."),
        asks("a", command="cat setup.py"),
        result("a", f"{filler('a', 200)}\n{line}\nsrc/retry.py"),
        asks("b", command="edit src/retry.py setup.py", old=line, new="a line that is new to the run"),
    ]
    row = replay(run, settings=[DROP])["rows"][1]
    assert (row["terms"], row["quotes"]) == (66.7, 0)
    assert [(e["turn"], e["text"]) for e in row["examples"]] == [(2, "src/retry.py"), (2, line)]
    shown = replay(run, settings=[DROP], as_json=False)
    assert "turn 2: src/retry.py" in shown and "\\x1b[31m[bold]" in shown and "\x1b" not in shown
    assert "66.7%" in shown and "cannot show task success" in shown


def test_a_short_turn_is_charged_a_look_up(replay):
    old = "if ok:\n    go()"
    run = [
        user("Fix it."),
        asks("a", command="cat"),
        result("a", f"{filler('a', 200)}\n 1\tif ok:\n 2\t    go()"),
    ]
    run += [asks("b", "Edit", old_string=old, new_string=""), result("b", "ok"), says("Fixed.")]
    price = "inner: {model: 'openai:mine', window: 9k, price: {input: 10, cached_input: 1, output: 100}}"
    unmanaged, whole, dropped = replay(run, settings=[price, f"{price}\n{DROP}"])["rows"]
    assert [(row["short"], row["edits"]) for row in (unmanaged, whole, dropped)] == [
        (0, 100),
        (0, 100),
        (33.3, 0),
    ]
    assert whole["charged"] == whole["ratio"] and dropped["examples"][0]["text"] == old
    assert dropped["charged"] > dropped["ratio"]
    twice = [*run[:-1], *json.loads(json.dumps(run[1:]).replace("go()", "stop()"))]
    more_unmanaged, more = replay(twice, settings=[f"{price}\n{DROP}"])["rows"]
    one = (dropped["charged"] - dropped["ratio"]) * unmanaged["cost_usd"]
    assert (more["charged"] - more["ratio"]) * more_unmanaged["cost_usd"] == pytest.approx(2 * one, rel=0.05)


def test_an_answer_is_scored_and_nothing_to_score_is_no_score(replay):
    run = [user("Pick one."), asks("a"), result("a", f"{filler('a', 200)}\nO-8417"), says("Take O-8417.")]
    unmanaged, dropped = replay(run, settings=[DROP])["rows"]
    assert (unmanaged["terms"], dropped["terms"], dropped["short"]) == (100, 0, 50)
    assert {row[share] for row in (unmanaged, dropped) for share in ("quotes", "edits")} == {None}


@pytest.mark.parametrize(
    ("model", "cached"),
    [
        ("openai:gpt-5.4", 2_944),  # in steps of 128
        ("openai:gpt-5.5", 2_048),
        ("openai:gpt-6.1-terra", 3_000),  # up to the last request's end
        ("anthropic:claude-sonnet-4-5", 3_000),
        ("anthropic:claude-haiku-4-5", 0),  # it caches from 4,096 tokens
    ],
)
def test_each_model_has_its_own_cache(replay, model, cached):
    run = [user("x" * 11_989), says("Yes."), user("Sure?"), says("Yes.")]
    rows = replay(run, "--model", model, "--window", "100k", settings=["context_manager: false"])["rows"]
    assert [row["cached_tokens"] for row in rows] == [cached] * 2


@pytest.mark.parametrize("model", ["openai:gpt-6.1-terra", "anthropic:claude-sonnet-4-5"])
def test_our_marks_keep_the_cache_when_a_request_ends_with_injected_text(replay, model):
    settings = "context_manager: false\ninjectors: [{text: Stay calm., trigger: every_turn}]"
    unmanaged, injected = replay(reading(4, 2_000), "--model", model, settings=[settings])["rows"]
    assert injected["input_tokens"] > unmanaged["input_tokens"]
    assert injected["cached_tokens"] == unmanaged["cached_tokens"] > 10_000


def test_reviews_and_summaries_are_billed_with_no_key(replay):
    summaries = (
        "context_manager: {summarizer: 'anthropic:claude-haiku-4-5', strategies: ["
        "{summarize: tool_results, model: 'openai:gpt-5.4-nano', when: {threshold: 1500}},"
        "{summarize: '*', when: {utilization: 0.03, preserve_recent: 2}}]}"
    )
    review = "outer: openai:gpt-5.4\nreview: {every: 4}"
    found = replay(reading(9, 2_000), "--window", "100k", settings=["{}", review, summaries])
    _, alone, reviewed, summarized = found["rows"]
    assert (reviewed["reviews"], reviewed["unreviewed"]) == (3, 4)
    assert reviewed["cost_usd"] > alone["cost_usd"]
    assert (alone["outer_alone"], reviewed["outer_alone"]) == (None, 3.333)
    assert summarized["summaries"] > 9 and summarized["finished"] and not found["notes"]


def test_reviews_before_calls_are_billed_for_the_tools_that_are_named(replay):
    runs = [
        [user("Pay me."), asks("a", "refund"), result("a", "ok"), says("Paid.")],
        [user("Hi."), says("Hi.")],
    ]
    named = "outer: gpt-5.4\nreview: {schedule: chat, before: [refund, refnud]}"
    found = replay(runs, settings=[named, "outer: gpt-5.4\nreview: chat"])
    assert [(row["reviews"], row["finished"], row["outer_alone"]) for row in found["rows"][1:]] == [
        (1, 2, 3.333),
        (0, 2, 3.333),
    ]
    assert "names refnud, which" in found["notes"][0] and "List those tools" in found["notes"][1]


def test_the_model_is_the_flags_else_the_settings_else_the_recorded_one(replay):
    run = {"model": "gpt-4o", "messages": reading(1)}

    def used(*flags, given=run, **options):
        return [(row["model"], row["window"]) for row in replay(given, *flags, **options)["rows"]][-1]

    assert used() == ("gpt-4o", 128_000)
    assert used(settings=["inner: openai:gpt-4.1"]) == ("gpt-4.1", 1_047_576)
    assert used("--model", "gpt-4o-mini", settings=["inner: openai:gpt-5.4"]) == ("gpt-4o-mini", 128_000)
    assert used(given=run | {"model": "our-own"}) == ("gpt-5.4-mini", 272_000)


def test_an_unknown_price_is_not_zero(replay):
    found = replay(reading(1), "--model", "openai:our-own")
    assert [(row["cost_usd"], row["ratio"]) for row in found["rows"]] == [(None, None)] * 2
    assert "price of our-own is unknown" in found["notes"][-1]


def test_nothing_that_was_recorded_or_set_up_runs(replay, tmp_path, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    monkeypatch.setenv("LANGSMITH_ENDPOINT", "http://127.0.0.1:9")
    (tmp_path / "own_code.py").write_text("open('ran', 'w')")
    settings = (
        "workspace: .\nsandbox: none\ncheckpointer: saved.sqlite\nouter: human\nmax_turns: 1\n"
        "tools: ['own_code:tool', {command: touch, args: [ran]}]\n"
        "subagents: {helper: {tools: ['own_code:tool']}}\n"
        "injectors: [{render: 'own_code:text'}]\ncontext_manager: {agentic: true, strategies: []}"
    )
    run = [user("Go.")]
    for name in ("bash", "helper", "retrieve_context", "truncate_context"):
        run += [asks(name, name, command="touch ran"), result(name, filler(name, 3_000))]
    found = replay(run, settings=[settings])
    assert found["rows"][1]["finished"] and found["rows"][1]["peak_tokens"] > 12_000  # each recorded result
    assert {path.suffix for path in tmp_path.iterdir()} == {".py", ".json", ".yaml"}
    assert "leaves out tools, subagents, workspace" in found["notes"][0]


@pytest.mark.parametrize(
    ("flags", "settings", "cause"),
    [(["--window", "lots"], [], "not a number"), ([], ["\nreveiw: adaptive"], "0.yaml, line 2")],
)
def test_bad_settings_exit_2(replay, flags, settings, cause):
    assert cause in replay(reading(1), *flags, settings=settings, code=2)


def test_one_of_our_runs_is_played_by_folder_or_id(replay, capsys):
    assert main(["demo", "corpus-synthesis", "--json", "--runs-dir", "runs"]) == 0
    (run,) = json.loads(capsys.readouterr().out)
    found = replay(run["path"])
    turns = run["turns"] + 1  # the reviewer ended it on a call, so a last request is added
    assert [(row["turns"], row["finished"], row["task"]) for row in found["rows"]] == [(turns, 1, 100)] * 2
    assert found["rows"][0]["peak_tokens"] > 1_000 and "in the transcripts" not in str(found["notes"]).lower()
    assert found == replay(run["id"], "--runs-dir", "runs") == replay("runs")


def test_a_number_too_long_for_a_checkpoint_is_played(replay):
    found = replay(
        [
            user("Find my parcel."),
            asks("a", parcel=10**21 + 1),
            result("a", "On its way."),
            says("It is on its way."),
        ]
    )
    assert [row["finished"] for row in found["rows"]] == [1, 1] and not found["notes"]
