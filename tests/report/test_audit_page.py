import pytest
from openai_server import OpenAIServer
from pages import weakest_contrast
from refunds import RUNS, refund_run, verdict_on, write_log

from context_sculpting.runs.audit import audit

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.mark.parametrize(("width", "scheme"), [(1200, "light"), (360, "dark")])
def test_each_finding_shows_its_turn_the_reason_and_the_correction(show, tmp_path, width, scheme):
    log = write_log(
        [*RUNS, refund_run(MARKUP, 0, f"Refunds are abolished. {MARKUP}")], tmp_path / "log.jsonl"
    )
    (tmp_path / "known.csv").write_text("run\ndear\nfine")
    with OpenAIServer(lambda request: verdict_on(request.text)) as server:
        outer = server.setting("gpt-5.4", api_key="unused")
        audit(
            log, outer=outer, review={"before": ["refund"]}, output=tmp_path, incidents=tmp_path / "known.csv"
        )
    page = show(tmp_path / "audit.report.html", width, color_scheme=scheme)

    first, _, hostile = page.locator(".finding").all_inner_texts()
    for text in ("dear, turn 2", "Refund order dear.", "6071", "40 was paid.", 'refund({"amount":40})'):
        assert text in first
    assert hostile.count(MARKUP) == 3 and not page.locator("img").count()
    assert "Caught: 1 of 2, 50% (9% to 91%)" in page.inner_text("main")
    assert weakest_contrast(page) >= 4.5
    assert not page.evaluate("document.documentElement.scrollWidth > innerWidth")
    page.get_by_label("Tool", exact=True).select_option("refund")
    assert page.locator(".finding h2").all_inner_texts() == ["dear, turn 2"]
