import shutil
from pathlib import Path

import pytest
from databases import database, postgres  # noqa: F401

from context_sculpting.runs import Job, Recipe, start_run
from context_sculpting.runs.report import write_report

_FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"


@pytest.fixture(scope="module")
def browser():
    """No longer than a module: it keeps an event loop running, under which `asyncio.run` fails."""
    api = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_FLAGS.split())


@pytest.fixture
def show(browser):
    """Opens a file offline. No page may raise, log an error, open an alert or fetch anything."""
    contexts, problems = [], []

    def show(path, width=1200, **options):
        contexts.append(
            browser.new_context(viewport={"width": width, "height": 800}, offline=True, **options)
        )
        page = contexts[-1].new_page()
        for kind in ("pageerror", "console", "dialog"):
            page.on(kind, lambda problem: problems.append(problem))
        page.on("request", lambda request: request.url.endswith("report.html") or problems.append(request))
        page.goto(Path(path).as_uri())
        return page

    yield show
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture
def report_of(tmp_path):
    """Runs a prompt with these settings, and gives the report's path."""

    def report_of(prompt="The task.", **settings):
        summary = start_run(Job(prompt, Recipe(settings)), tmp_path / "runs")
        return write_report(Path(summary["path"]))

    return report_of
