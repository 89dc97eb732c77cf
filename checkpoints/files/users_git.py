"""Runs git on the user's own repository, with their settings, outside the sandbox."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from ...core.errors import SculptError
from .shadow import path_outside

# The agent may have written the programs that the first two name.
_SETTINGS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false")
_SET_IN_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def git(top: Path, *args: str, stdin: str = "", ok: int = 0, env: Mapping[str, str] = {}) -> str:
    """Run git in `top`, and return what it prints. No program under `top` is found through PATH."""
    inherited = {name: value for name, value in os.environ.items() if name not in _SET_IN_HOOKS}
    variables = {**inherited, "PATH": path_outside(top), "GIT_OPTIONAL_LOCKS": "0", **env}
    command = ["git", *_SETTINGS, *args]
    done = subprocess.run(command, input=os.fsencode(stdin), capture_output=True, cwd=top, env=variables)
    if done.returncode not in (0, ok):
        raise SculptError(done.stderr.decode(errors="replace").strip())
    return os.fsdecode(done.stdout).removesuffix("\n")


def git_paths(
    top: Path, *args: str, given: Iterable[str] = (), ok: int = 0, env: Mapping[str, str] = {}
) -> list[str]:
    """Run a git command that reads or writes paths, each ended by a zero byte."""
    stdin = "".join(f"{path}\0" for path in given)
    return git(top, *args, stdin=stdin, ok=ok, env=env).split("\0")[:-1]
