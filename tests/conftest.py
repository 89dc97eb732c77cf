import os
import sys

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """No test reads the user's keys, writes to their home or reaches a hosted model."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "LANGSMITH_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)  # so that commands find this Python
    monkeypatch.setenv("SCULPT_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def clock(monkeypatch):
    """A function that moves the harness's clock on, which else stands still."""

    class Clock:
        now = 0

        def monotonic(self):
            return self.now

        def __call__(self, seconds, value):
            self.now += seconds
            return value

    monkeypatch.setattr("context_sculpting.core.thread.time", clock := Clock())
    return clock


def pytest_sessionfinish(session):
    """CI installs every server and browser, so a skip there means that something went untested."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nA test was skipped, which in CI is a failure.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
