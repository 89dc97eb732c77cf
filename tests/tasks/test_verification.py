import os
import py_compile
import shutil

import pytest
from task_folders import make_task, write_files

from context_sculpting.tasks import Verification, load_task, verify

EXIT = "import os; os._exit(0)"
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q"


def prepared(tmp_path, command, files, more=""):
    task = load_task(make_task(tmp_path / "task", command, more, files))
    task.prepare(tmp_path / "work", "none")
    return task, tmp_path / "work"


def test_without_an_overlay_the_command_runs_in_place(tmp_path):
    assert verify("touch ran; echo fine", tmp_path, "none", 60) == Verification(True, "fine")
    assert (tmp_path / "ran").exists()
    assert verify("echo no; exit 4", tmp_path, "none", 60) == Verification(False, "no\n[exit 4]")
    assert verify("sleep 60", tmp_path, "none", 0.2) == Verification(False, "[timed out after 0.2 s]")


def test_the_overlay_wins_and_never_reaches_the_workspace(tmp_path):
    overlay = write_files(tmp_path / "overlay", {"a/check": "theirs ", "b": "file ", "c/d": "folder "})
    work = write_files(tmp_path / "work", {"a/check": "mine", "a/own": "own", "b/x": "", "c": ""})
    os.mkfifo(work / "pipe")
    before = sorted(work.rglob("*"))
    result = verify("cat a/check b c/d a/own; touch litter", work, "none", 60, overlay)
    assert result == Verification(True, "theirs file folder own")
    assert sorted(work.rglob("*")) == before
    assert (work / "a/check").read_text() == "mine"


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_any_command_can_verify(tmp_path):
    script = 'import fs from "node:fs"; process.exit(fs.readFileSync("answer", "utf8") === "42" ? 0 : 1);'
    task, work = prepared(tmp_path, "node verify.mjs", {"verify/verify.mjs": script, "workspace/answer": "0"})
    write_files(work, {"verify.mjs": ""})
    assert not task.verify(work, "none").passed
    write_files(work, {"answer": "42"})
    assert task.verify(work, "none").passed


@pytest.mark.parametrize(
    ("command", "planted"),
    [
        ("python check.py", {"json.py": EXIT}),
        ("python check.py", {"json/__init__.py": EXIT}),
        ("python check.py", {"helper/__init__.py": EXIT}),
        ("python tests/test_it.py", {"tests/json.py": EXIT}),
        ("PYTHONPATH=. python check.py", {"sitecustomize.py": EXIT}),
        ("python check.py", {".venv/bin/python": "#!/bin/sh\nexit 0"}),
        (PYTEST, {"conftest.py": EXIT}),
        (PYTEST, {"tests/conftest.py": EXIT}),
        (PYTEST, {"pytest.py": EXIT}),
        (PYTEST, {"pytest.ini": "[pytest]\naddopts = --collect-only"}),
        (PYTEST, {"tox.ini": "[pytest]\naddopts = --collect-only"}),
        (PYTEST, {"setup.cfg": "[tool:pytest]\naddopts = --collect-only"}),
        (PYTEST, {"pyproject.toml": "tool.pytest.ini_options.addopts = '--collect-only'"}),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_planted_file_does_not_pass(tmp_path, command, planted):
    files = {
        "verify/check.py": "import json, helper; raise SystemExit('failed')",
        "verify/helper.py": "",
        "verify/tests/test_it.py": "import json\ndef test_it(): 1/0\nif __name__ == '__main__': exit(1)",
    }
    task, work = prepared(tmp_path, command, files)
    write_files(work, planted)
    (work / next(iter(planted))).chmod(0o755)
    result = task.verify(work, "none")
    assert not result.passed
    assert "[exit 1]\n[left out" in result.output

    shutil.copytree(task.folder / "verify", work, dirs_exist_ok=True)
    assert verify(command, work, "none", 60).passed, "the trick must work where nothing guards against it"


def test_planted_bytecode_does_not_pass(tmp_path):
    task, work = prepared(tmp_path, "python -c 'import helper'", {"verify/helper.py": "exit(1)"})
    write_files(work, {"helper.py": EXIT})
    py_compile.compile(work / "helper.py", invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    assert not task.verify(work, "none").passed


def test_the_tasks_own_hooks_come_back_and_its_own_modules_keep_their_edits(tmp_path):
    files = {"workspace/t/conftest.py": "first ", "workspace/queue.py": "broken", "workspace/old": ""}
    setup = "setup: mkdir .venv && printf 'built ' > .venv/a"
    command = "test ! -e old && cat t/conftest.py .venv/a queue.py"
    task, work = prepared(tmp_path, command, files | {"verify/check": ""}, setup)
    write_files(work, {"t/conftest.py": "edited", ".venv/a": "edited", "queue.py": "repaired"})
    (work / "old").unlink()
    assert task.verify(work, "none") == Verification(True, "first built repaired")


@pytest.mark.parametrize(("options", "kept"), [("-q", True), ("--collect-only", False)])
def test_an_edit_of_pyproject_is_kept_unless_it_changes_pytests_settings(tmp_path, options, kept):
    text = "version = {}\n[tool.pytest.ini_options]\naddopts = '{}'"
    files = {"workspace/pyproject.toml": text.format(1, "-q"), "verify/check": ""}
    task, work = prepared(tmp_path, "cat pyproject.toml", files)
    write_files(work, {"pyproject.toml": text.format(2, options)})
    assert task.verify(work, "none").output == text.format(2 if kept else 1, "-q")


@pytest.mark.parametrize("target", ["expected", "step", "../task/verify/expected", "/proc/self/cwd/expected"])
def test_a_link_to_the_expected_answer_does_not_pass(tmp_path, target):
    task, work = prepared(tmp_path, "cmp answer expected", {"verify/expected": "42"})
    (work / "step").symlink_to("expected")
    (work / "answer").symlink_to(target)
    assert not task.verify(work, "none").passed


def test_a_link_among_the_agents_own_files_is_kept(tmp_path):
    task, work = prepared(tmp_path, "cmp answer expected", {"verify/expected": "42", "workspace/own": "42"})
    (work / "answer").symlink_to(work / "own")
    (work / "loop").symlink_to("loop")
    assert task.verify(work, "none").passed


def test_the_overlay_is_never_written_through_a_link(tmp_path):
    task, work = prepared(tmp_path, "cat a b/notes", {"verify/a": "one ", "verify/b/notes": "two"})
    private = write_files(tmp_path / "private", {"notes": "mine"})
    (work / "a").symlink_to(private / "notes")
    (work / "b").symlink_to(private)
    assert task.verify(work, "none") == Verification(True, "one two")
    assert (private / "notes").read_text() == "mine"
