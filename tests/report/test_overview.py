"""An experiment's page, in Chromium."""

import json

import pytest
from experiment_files import FLAT_PRICE, experiment, works, write_experiment
from openai_server import OpenAIServer
from pages import overflows, tables_overflow, unfold_all, weakest_contrast

from context_sculpting.runs import Job, Recipe, resume_run, start_run
from context_sculpting.runs.report import write_report

ODD = "<img src=x onerror=alert(1)>"


def page_of(folder, **keys):
    with OpenAIServer(works) as server:
        keys = {key: value(server) if callable(value) else value for key, value in keys.items()}
        experiment(write_experiment(folder, server, **keys), "-j1")
    return folder / "runs" / "trial.report.html"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    conditions = ["inner_only", "outer_harness", "outer_only", {ODD: {}}]
    folder = tmp_path_factory.mktemp("lab")
    return page_of(folder, price=FLAT_PRICE, tasks="tasks/hard", conditions=conditions, max_cost_usd=0.85)


def cells(page, label):
    return page.locator("tr", has=page.locator("th", has_text=label)).first.locator("td").all_inner_texts()


def test_the_table(show, report):
    page = show(report)
    assert [cell.split("\n")[0] for cell in cells(page, "Verified passes")] == [
        "0 of 1",
        "0 of 1",
        "1 of 1",
        "–",
    ]
    assert cells(page, "Cost of a run")[1] == "$0.4000\n2.0× inner_only"
    assert cells(page, "claims")[1] == "1 success\n1 wrong"
    assert "1 of 4 runs did not finish" in page.inner_text("header")
    assert "do not show a difference" in page.inner_text("header")
    assert ODD in page.inner_text("thead")


def test_the_chart_leads_to_a_run_by_keyboard(show, report):
    page = show(report)
    page.get_by_label("outer_only: 1 of 1 passed").press("Enter")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert "outer_only, repeat 1" in page.inner_text("header")


def test_it_says_why_one_run_cost_more(show, report):
    page = show(report)
    page.get_by_label("Run A").select_option(label="hard · inner_only · 1")
    page.get_by_label("Run B").select_option(label="hard · outer_harness · 1")
    assert "B cost $0.2000 more than A, 2.0× as much. The reviewer makes" in page.inner_text("main")
    assert "only in B, with 2 calls of gpt-5.4" in page.inner_text("main")


def test_a_comparison_sees_the_verifier_and_what_a_resume_changed(show, tmp_path):
    (work := tmp_path / "work").mkdir()
    with OpenAIServer(lambda _: "Done.") as server:
        settings = {"inner": server.setting("gpt-5.4-mini"), "workspace": str(work), "sandbox": "none"}
        runs = {"plain": (None, 9), "checked": ("true", 9), "raised": (None, 5)}
        for name, (verify, turns) in runs.items():
            job = Job("Go.", Recipe(settings | {"max_turns": turns}), verify=verify)
            start_run(job, tmp_path / "runs", id=name)
        resume_run(tmp_path / "runs" / "raised", message="More.", overrides={"max_turns": 9})
    page = show(write_report(tmp_path / "runs"))
    page.get_by_label("Run A").select_option(label="plain")
    page.get_by_label("Run B").select_option(label="checked")
    assert "They differ only in verify." in page.inner_text("main")
    page.get_by_label("Run B").select_option(label="raised")
    assert cells(page, "max_turns") == ["9", "5"]
    assert json.loads(cells(page, "resumed")[1]) == [{"after_turn": 1, "max_turns": 9}]


def test_without_a_price_it_compares_tokens(show, tmp_path):
    page = show(
        page_of(tmp_path, inner=lambda server: server.setting("home-made", api_key="unused"), repeats=2)
    )
    page.locator(".chart text", has_text="Tokens in a run").wait_for()
    assert "$0" not in page.inner_text("main")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_can_be_read_on_a_narrow_screen(show, report, scheme):
    unfold_all(page := show(report, 360, color_scheme=scheme))
    assert not overflows(page) and not tables_overflow(page)
    assert weakest_contrast(page) >= 4.5
