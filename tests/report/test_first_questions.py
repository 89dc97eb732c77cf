"""What a reader comes to a report for, in Chromium."""

import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from pages import data_in, figure, tables_overflow, unfold, unfold_all
from scripted import PASS, Scripted, call, fetch, fetches, filler, reviewer
from shorthand import back_to

from context_sculpting.runs import Job, Recipe, start_run
from context_sculpting.runs.report import write_report

SUMMARIES = {"strategies": [{"summarize": "*", "when": {"utilization": 0.5, "preserve_recent": 2}}]}
REVIEWED = {"tools": [fetch], "review": "every_turn"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Runs that differ in the context manager, and in whether their reviewer answers."""
    runs = tmp_path_factory.mktemp("runs")
    down = Scripted(then="No verdict.", model_name="gpt-5.4")
    for name, outer, manager in [
        ("managed", reviewer(), "auto"),
        ("plain", reviewer(), False),
        ("down", down, "auto"),
    ]:
        settings = {"inner": Scripted(*fetches(4, 20_000)), "outer": outer, "context_manager": manager}
        start_run(Job("The task.", Recipe(settings | REVIEWED)), runs, id=name)
    return write_report(runs).parent


def compare(page, a, b):
    for side, name in zip("AB", (a, b), strict=True):
        page.get_by_label(f"Run {side}").select_option(label=name)
    return page.locator(".card", has_text="Why one run cost more")


def test_the_net_diff_and_an_edit(show, report_of, tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / "größe 1.py").write_text("one\ntwo\nthree\n")
    (work / "gone.bin").write_bytes(b"\0\1")
    edits = [("one\ntwo", "one\ninterim"), ("interim", "<b>2</b>")]
    script = [call("edit_file", path="größe 1.py", old=old, new=new) for old, new in edits]
    inner = Scripted(*script, lambda _: (work / "gone.bin").unlink() or "Done.")
    page = show(report_of(inner=inner, workspace=str(work), sandbox="none"))
    net = page.locator(".card", has=page.locator("h2", has_text="Net diff"))
    assert net.locator(".diff > :is(.added, .removed)").all_text_contents() == ["-two\n", "+<b>2</b>\n"]
    assert "größe 1.py +1 −1" in net.inner_text() and "binary file" in net.inner_text()
    edit = unfold(page.locator(".entry"), "edit_file").locator(".diff > span")
    assert edit.all_text_contents() == [" one\n", "-two\n", "+interim\n"]


def test_the_saving_is_what_the_run_without_management_paid_more(show, folder):
    ours, plain = (
        data_in(folder / name / "report.html")["summary"]["usage"]["inner"] for name in ("managed", "plain")
    )
    page = show(folder / "managed" / "report.html")
    tokens, dollars = re.search(
        r"saved about ([\d,]+) tokens and \$([\d.]+)\. ", page.inner_text("main")
    ).groups()
    assert int(tokens.replace(",", "")) == pytest.approx(
        plain["input_tokens"] - ours["input_tokens"], rel=0.1
    )
    assert float(dollars) == pytest.approx(plain["cost_usd"] - ours["cost_usd"], rel=0.1)
    assert f"${dollars}" in figure(page, "Estimated saving") and "assumes the same turns" in page.inner_text(
        "main"
    )


@pytest.mark.parametrize("name", ["", "managed", "down"])
def test_the_reviewer_has_one_name(show, folder, name):
    page = show(folder / name / "report.html")
    page.evaluate("document.querySelectorAll('.settings').forEach((table) => table.remove())")
    text = re.sub("They differ.*", "", page.inner_text("main"))  # a setting keeps its name
    assert "reviewer" in text and "outer" not in text


def test_a_review_that_failed_is_no_pass(show, folder):
    page = show(folder / "down" / "report.html")
    assert "Not supervised" in page.inner_text("header")
    assert re.fullmatch(r"(\d+)\n\1 failed", figure(page, "Reviews"))
    page.locator(".chart .mark.failed").first.wait_for()
    assert not page.locator(".mark.pass_through").count()
    page.locator(".chart").press("Home")
    assert "then review failed" in page.inner_text(".readout")
    assert "Not supervised" not in show(folder / "managed" / "report.html").inner_text("main")
    page = show(folder / "report.html")
    assert "Not supervised: 1 run " in page.inner_text("header")
    row = page.locator(".runs tr", has_text="down").inner_text()
    assert "Not supervised" in row and "failed" in row and "pass" not in row


def test_a_verdict_that_was_not_applied_is_no_pass(show, report_of):
    outer, review = (
        Scripted(back_to(0), back_to(0), then=PASS),
        {"schedule": "every_turn", "verdicts": ["terminate"]},
    )
    page = show(report_of(inner=Scripted(*fetches(1)), outer=outer, tools=[fetch], review=review))
    assert figure(page, "Reviews") == "2\n1 pass · 1 not applied"
    assert "Not supervised" not in page.inner_text("header")


def test_an_ending_in_failure_is_red_and_nothing_is_green(show, report_of):
    outer = reviewer({1: {"action": "terminate", "status": "failure", "reason": "It cannot be done."}})
    page = show(report_of(inner=Scripted(*fetches(3)), outer=outer, **REVIEWED))
    page.locator(".chart .mark.terminate").wait_for()

    def has_tone(node, colour):
        return node.evaluate(
            "(node, name) => ((style) => style.getPropertyValue('--tone') === style.getPropertyValue(name))"
            "(getComputedStyle(node))",
            f"--{colour}",
        )

    assert has_tone(page.locator(".entry", has_text="Reviewer: failure"), "red")
    assert not any(has_tone(node, "green") for node in page.locator(".entry, .mark, .badge").all())


def test_a_comparison_names_the_settings_that_differ(show, folder):
    card = compare(show(folder / "report.html"), "managed", "plain")
    headline = card.locator("p").first.inner_text()
    assert "They differ only in context_manager." in headline and "reviewer" not in headline
    assert card.locator(".settings tbody th").all_inner_texts() == ["context_manager"]
    assert card.locator(".settings td").last.inner_text() == "false"


def test_after_back_the_pickers_agree_with_the_figures(show, folder):
    card = compare(page := show(folder / "report.html"), "plain", "managed")
    drawn = card.locator("p").first.inner_text()
    card.get_by_role("link", name="Run A").click()
    page.get_by_label("Search the turns").wait_for()
    page.go_back()
    assert [page.get_by_label(f"Run {side}").input_value() for side in "AB"] == ["plain", "managed"]
    assert card.locator("p").first.inner_text() == drawn


def test_after_back_the_search_box_agrees_with_the_rows(show, folder):
    page = show(folder / "plain" / "report.html")
    page.get_by_label("Search the turns").fill("doc3 line")
    page.get_by_role("link", name="All runs").click()
    page.get_by_label("Run A").wait_for()
    page.go_back()
    assert page.get_by_label("Search the turns").input_value() == "doc3 line"
    assert page.locator(".entry .number").all_inner_texts() == ["3"]


def test_search_finds_shows_and_marks(show, report_of):
    manager = SUMMARIES | {"summarizer": Scripted(then="Earlier: the ferry is late.")}
    outer = reviewer({2: back_to(1, "Avoid (the) tunnel.", strategy_notes="It forgets the map.")})
    inner = Scripted(*fetches(8, 900), window=8_000)
    page = show(report_of(inner=inner, outer=outer, context_manager=manager, **REVIEWED))
    for words, label in [
        ("(the) tunnel", "Rollback to turn 1"),
        ("forgets the map", "Rollback to turn 1"),
        ("ferry is late", "Compaction"),
        ("Rollback to turn", "SECRET-REASON"),
        ("abandoned", "doc2"),
        ("The task", "User"),
        ("doc5 line 80 ", "doc5"),
    ]:
        page.get_by_label("Search the turns").fill(words.upper())
        row = page.locator(".entry > summary").first
        assert label in row.inner_text() and row.locator("mark").first.inner_text() == words.strip()
    box = unfold(page, "doc5").locator("pre:has(mark)").first
    outside, inside = box.bounding_box(), box.locator("mark").first.bounding_box()
    assert outside["y"] <= inside["y"] < outside["y"] + outside["height"]


def test_the_link_to_stashed_text_is_beside_shortened(show, folder):
    page = show(folder / "managed" / "report.html")
    request = unfold(unfold(page, "doc2"), "What the inner model saw")
    request.locator(".message > .row", has_text="shortened").get_by_role("button").click()
    assert page.locator("dialog pre").text_content() == filler("doc1", 20_000)


@pytest.mark.parametrize("name", ["", "managed"])
def test_tables_fit_a_phone(show, folder, name):
    assert not tables_overflow(show(folder / name / "report.html", 360))


def test_a_folders_page_says_when_it_was_written(show, folder):
    time = show(folder / "report.html", timezone_id="UTC").locator("header time")
    written = datetime.fromisoformat(time.get_attribute("datetime"))
    assert written.timestamp() <= (folder / "report.html").stat().st_mtime + 1
    assert written.astimezone(UTC).strftime("%Y, %H:%M") in time.inner_text()


def test_a_runs_page_links_back_once_there_is_a_page_to_link_to(show, report_of):
    path = report_of(inner=Scripted())
    assert not show(path).get_by_role("link").count()
    above = write_report(path.parents[1])
    (page := show(path)).get_by_role("link", name="All runs").click()
    page.wait_for_url(Path(above).as_uri())


def test_numbers_in_arguments_stay_as_they_were(show, report_of):
    odd = call("fetch", label="a", ratio=float("nan"), order=1234567890123456789, ids=[9007199254740993])
    unfold_all(page := show(report_of(inner=Scripted(odd), tools=[fetch])))
    for text in ("ratio: NaN", "order: 1234567890123456789", "ids: [9007199254740993]"):
        assert text in page.inner_text("main")
