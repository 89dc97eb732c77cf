"""The size of a long run's report, and the time to write and to open it.

python benchmarks/report_size.py 200 2000      (needs Playwright, and chromium on PATH)
"""

import itertools
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from langchain_core.messages import AIMessage
from playwright.sync_api import Browser, sync_playwright

from context_sculpting.runs import Job, Recipe, start_run
from context_sculpting.runs.report import write_report
from context_sculpting.runs.scripted import ScriptedModel

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


def read(page: int) -> str:
    """Get 2 kB of text."""
    return "".join(f"page {page} line {line} ".ljust(39, ".") + "\n" for line in range(50))


def long_run(turns: int, runs_dir: Path) -> Path:
    """With the default context management and adaptive review, under a window of 128,000 tokens."""
    pages = itertools.count(1)

    def work() -> AIMessage:
        page = next(pages)
        call = {"name": "read", "args": {"page": page}, "id": f"call_{page}"}
        return AIMessage(f"Reading page {page}.", tool_calls=[call])

    def model(answer: Callable[[], AIMessage]) -> dict[str, object]:
        scripted = ScriptedModel(model_name="scripted", messages=iter(answer, None), disable_streaming=True)
        return {"model": scripted, "price": {"input": 0, "output": 0}, "window": 128_000}

    settings = {
        "inner": model(work),
        "outer": model(lambda: AIMessage('{"action": "pass_through", "reason": "On track."}')),
        "context_manager": {"summarizer": model(lambda: AIMessage("Many pages were read."))},
        "tools": [read],
        "max_turns": turns,
    }
    summary = start_run(Job("Read every page.", Recipe(settings)), runs_dir)
    assert summary["turns"] == turns, summary["error"]
    return Path(summary["path"])


def measure(run: Path, browser: Browser) -> str:
    page, begun = browser.new_page(), time.perf_counter()
    report = write_report(run)
    written = time.perf_counter()
    page.goto(report.as_uri())
    page.locator(".chart > svg").wait_for()
    opened = time.perf_counter()
    page.locator(".chart").press("End")
    page.locator(".chart").press("Enter")
    page.locator("details:has(> summary:focus) .fold > summary").click()
    page.locator(".fold .message").first.wait_for()
    return (
        f"{report.stat().st_size / 1e6:.1f} MB, written in {written - begun:.1f} s, opened in "
        f"{opened - written:.1f} s, the last turn's context {time.perf_counter() - opened:.1f} s later"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        runs = {turns: long_run(turns, Path(folder)) for turns in map(int, sys.argv[1:] or [200, 2000])}
        with sync_playwright() as playwright:
            chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
            for turns, run in runs.items():
                print(f"{turns:,} turns: {measure(run, chromium)}")
