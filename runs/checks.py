"""Finds the files that decide a check's result. If the agent changed them, a pass proves less."""

import os
import re

from pathspec import GitIgnoreSpec

_TESTS = """
    test/ tests/ __tests__/ spec/ e2e/ testdata/ __snapshots__/ __mocks__/
    test_* tests.* test.* *_test.* *_tests.* *.test.* *.spec.* *_spec.* *Test.* *Tests.* *.snap *.feature
"""
_CONFIGURATION = """
    conftest.py sitecustomize.py pytest.ini .pytest.ini pytest.toml tox.ini noxfile.py setup.cfg
    pyproject.toml .coveragerc mypy.ini ruff.toml package.json jest.config.* jest.setup.* vitest.config.*
    .mocharc* playwright.config.* phpunit.xml* .rspec Cargo.toml pom.xml build.gradle* Makefile justfile
"""
_FILES = GitIgnoreSpec.from_lines([*_TESTS.split(), *_CONFIGURATION.split()])
_NO_SCRIPT = re.compile(r"-.*|\w+=.*|\d+[sm]?|env|time(out)?|exec|run|uv|poetry|pipenv|pdm|bundle|npx")


def tests_among(files: list[str], command: str | None) -> list[str]:
    """Pick the tests and their configuration by name, and the scripts that the check's command starts."""
    parts = re.split(r"[;&|\n]", re.sub(r"""["'()]""", " ", command or ""))
    started = ([word for word in part.split() if not _NO_SCRIPT.fullmatch(word)][:2] for part in parts)
    scripts = tuple(f"/{os.path.normpath(word)}" for words in started for word in words)  # after any `cd`
    return [path for path in files if f"/{path}".endswith(scripts) or _FILES.match_file(path)]
