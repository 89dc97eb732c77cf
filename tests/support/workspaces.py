"""Helpers for tests of the workspace."""

import os
import subprocess
import time

import pytest

from context_sculpting.tools import Workspace, WorkspaceOptions, sandbox_problem

needs_bubblewrap = pytest.mark.skipif(bool(sandbox_problem("auto")), reason="needs a working bubblewrap")


def workspace_in(folder, sandbox="none", **options):
    return Workspace(WorkspaceOptions(path=folder, **options), sandbox)


def tool_of(workspace, name):
    return next(tool for tool in workspace.tools if tool.name == name)


def call(workspace, name, configurable=None, **args):
    request = {"type": "tool_call", "id": "1", "name": name, "args": args}
    return tool_of(workspace, name).invoke(request, {"configurable": configurable or {}})


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def contents(folder):
    """Each link's target, and each file's bytes and whether it is executable."""
    return {
        str(path.relative_to(folder)): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def git(folder, *args, stdin=b""):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *args]
    env = {"PATH": os.environ["PATH"]}
    return subprocess.run(command, cwd=folder, env=env, input=stdin, check=True, capture_output=True).stdout


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
