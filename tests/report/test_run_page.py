"""A run's page, in Chromium."""

from pathlib import Path

import pytest
from hosts import refund_tool
from pages import overflows, unfold, unfold_all, weakest_contrast
from scripted import Scripted, call, calls, fetch, fetches, filler, reviewer

from context_sculpting.runs import Hooks, Job, Recipe, resume_run, rewind_run, start_run
from context_sculpting.runs.report import write_report
from context_sculpting.tasks import load_task

MARKUP = "</script><!--<script><img src=x onerror=alert(1)>\"'&amp;$data"
SUMMARIES = {"strategies": [{"summarize": "*", "when": {"utilization": 0.5, "preserve_recent": 2}}]}


def demo(runs_dir):
    return Path(start_run(Job(load_task("dead-end"), Recipe({}), scripted=True), runs_dir)["path"])


@pytest.fixture(scope="module")
def rollback(tmp_path_factory):
    return write_report(demo(tmp_path_factory.mktemp("runs")))


def abandoned(page):
    return [n for n in page.locator(".abandoned > summary .number").all_inner_texts() if n]


def test_a_rollback(show, rollback):
    page = show(rollback)
    assert "scripted" in page.inner_text("header")
    assert abandoned(page) == ["2", "3", "4"]
    row = unfold(page, "Rollback to turn 1")
    for text in ("making currencies up", "Clean totals do not prove", "ledgers/north.csv"):
        assert text in row.inner_text()
    before, after = (row.get_by_label(side).inner_text() for side in ("Before", "After"))
    assert "probably all euros" in before and "probably all euros" not in after
    assert "Do not run tools/to_utf8.py" in after
    assert "# Review after turn 4" in unfold(row, "What the reviewer saw").inner_text()


def test_undoing_a_rollback_abandons_the_other_branch(show, tmp_path):
    rewind_run(folder := demo(tmp_path), 3)
    assert abandoned(show(write_report(folder))) == ["4", "5", "6", "7", "8"]


def test_each_turn_shows_exactly_what_the_model_saw(show, report_of):
    inner = Scripted(
        *[calls(("fetch", {"label": f"d{n}", "tokens": 900}), text=f"Go {n}.") for n in range(8)],
        window=8_000,
    )
    rewrite = {
        "action": "rewrite_context",
        "context": [{"role": "user", "text": "In short."}, {"turns": "2"}],
    }
    manager = SUMMARIES | {"summarizer": Scripted(then="A summary.")}
    settings = {"review": "every_turn", "context_manager": manager, "system_prompt": "Be brief."}
    page = show(report_of(inner=inner, outer=reviewer({2: rewrite}), tools=[fetch], **settings))
    unfold_all(page)
    seen = page.locator(".fold", has=page.locator("> summary", has_text="What the inner model saw")).all()
    assert len(seen) == len(inner.requests) == 9
    for fold, request in zip(seen, inner.requests, strict=True):
        assert fold.locator(".message > pre:first-of-type").all_text_contents() == [m.text for m in request]
    assert "In short." in page.locator(".rewrite_context .added").last.inner_text()
    assert "A summary." in page.locator(".entry.compaction .added").first.inner_text()
    assert "Unmanaged" in page.inner_text("main")


def test_a_reference_opens_the_stashed_text(show, report_of):
    page = show(report_of(inner=Scripted(*fetches(1, 20_000)), tools=[fetch]))
    assert "went to the stash on arrival" in unfold(page, "1 offloaded").inner_text()
    link = unfold(unfold(page, "Done."), "What the inner model saw").locator(".reference").first
    link.press("Enter")
    assert page.locator("dialog pre").text_content() == filler("doc1", 20_000)
    page.keyboard.press("Escape")
    assert link.evaluate("(node) => node === document.activeElement")


def test_what_models_and_tools_write_stays_text(show, report_of):
    inner = Scripted(call("fetch", label=MARKUP, tokens=50), call(MARKUP), MARKUP, model_name=MARKUP)
    verdict = {"action": "rollback", "turn": 1, "reason": MARKUP, "note": MARKUP, "strategy_notes": MARKUP}
    path = report_of(
        f"Café {MARKUP}", inner=inner, outer=reviewer({2: verdict}), review="every_turn", tools=[fetch]
    )
    source = path.read_text(encoding="utf-8")
    assert "<img" not in source and "img src=x onerror=alert(1)" in source and "Café" in source
    unfold_all(page := show(path))
    assert MARKUP in page.inner_text(".entry.rollback > summary")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_an_unknown_price_is_not_zero(show, report_of):
    text = show(report_of(inner=Scripted(model_name="home-made"))).inner_text("main")
    assert "price unknown" in text and "$0" not in text


def test_a_subagent_is_shown_as_such(show, report_of):
    helper = {"inner": Scripted(*fetches(2), "Found it."), "tools": [fetch]}
    page = show(report_of(inner=Scripted(call("scout", input="Look.")), subagents={"scout": helper}))
    assert page.locator(".nested", has_text="sub-agent scout").count() == 4  # three turns and its end
    assert "doc1 line 1" in unfold(page.locator(".nested"), "doc1").inner_text()
    assert "Found it." in unfold(page, "Look.").inner_text()
    assert page.locator(".figures strong").first.inner_text() == "2"


def test_a_log_that_ends_anywhere_makes_a_page(show, rollback, tmp_path):
    log = (rollback.parent / "events.jsonl").read_bytes()
    for kind in (b"ready", b"turn", b"result", b"verdict", b"rollback", b"stop"):
        (tmp_path / "events.jsonl").write_bytes(log[: log.index(b'{"type": "%s"' % kind) + 9])
        unfold_all(page := show(write_report(tmp_path)))
        assert "did not come to an end" in page.inner_text("header")


def test_the_keyboard_leads_from_the_chart_to_a_turn(show, rollback):
    page = show(rollback)
    page.locator(".chart svg").wait_for()
    for key in ["Tab", *["ArrowRight"] * 4]:
        page.keyboard.press(key)
    assert "Turn 4" in page.inner_text(".readout") and "then rollback" in page.inner_text(".readout")
    page.keyboard.press("Enter")
    assert "probably all euros" in page.inner_text("details[open] > summary:focus")


def test_a_long_timeline_is_drawn_as_it_is_opened(show, report_of):
    script = [calls(("fetch", {"label": f"doc{n}."})) for n in range(1, 131)]
    page = show(
        report_of(
            inner=Scripted(*script),
            outer=reviewer(),
            review="every_turn",
            tools=[fetch],
            max_turns=200,
            max_cost_usd=None,
            window=4_000,
        )
    )
    assert page.locator(".entry").count() == 2
    page.locator(".chart svg").wait_for()
    for key in ("End", "Enter"):
        page.locator(".chart").press(key)
    assert page.inner_text("summary:focus .number") == "131"
    page.get_by_label("Search the turns").fill("DOC77. line")
    assert page.locator(".entry .number").all_inner_texts() == ["77"]


@pytest.mark.parametrize(("scheme", "background"), [("light", "246, 245, 241"), ("dark", "18, 20, 23")])
def test_it_can_be_read_on_a_narrow_screen(show, rollback, scheme, background):
    unfold_all(page := show(rollback, 360, color_scheme=scheme))
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == f"rgb({background})"
    assert not overflows(page)
    assert weakest_contrast(page) >= 4.5


def test_a_paused_run_shows_its_question_until_that_is_answered(show, tmp_path):
    models = {"inner": Scripted(call("refund", amount=5, why=MARKUP)), "outer": "human"}
    recipe = Recipe(models | {"tools": [refund_tool([])], "review": "chat"})
    folder = Path(start_run(Job("The task.", recipe), tmp_path)["path"])
    unfold_all(page := show(write_report(folder)))
    assert "The run is paused. It waits for a person's verdict on refund." in page.inner_text("header")
    assert '"amount": 5' in page.inner_text("header")
    resume_run(folder, Hooks(ask=lambda _: {"action": "pass_through"}), recipe=recipe)
    assert "paused" not in show(write_report(folder)).inner_text("header")
