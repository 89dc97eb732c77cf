"""Runs the `sculpt` command in a test's own process, against a loopback model."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from loopback import call

from context_sculpting.cli import main
from context_sculpting.runs import read_log

PASS = {"action": "pass_through", "reason": "On track."}
COMMAND = [sys.executable, "-m", "context_sculpting.cli"]


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def folder(self):
        return Path(self.json["path"])

    def entries(self, *kinds):
        return [entry for entry in read_log(self.folder).entries if entry["type"] in kinds]


class Keyboard(io.StringIO):
    def isatty(self):
        return True


def sculpt(*argv, stdin=""):
    out, err = io.StringIO(), io.StringIO()
    typed = io.StringIO(stdin) if isinstance(stdin, str) else stdin
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch("sys.stdin", typed),
        mock.patch.dict("os.environ"),
    ):
        code = main([str(part) for part in argv])
    return Ran(code, out.getvalue(), err.getvalue())


def configure(server, file="sculpt.yaml", **settings):
    """Settings for a model at `server`, with no reviewer, that work in ./project."""
    Path("project").mkdir(exist_ok=True)
    usual = {"inner": server.setting("gpt-5.4-mini"), "sandbox": "none", "workspace": "project"}
    Path(file).write_text(json.dumps(usual | settings, indent=1))


def writes(*names):
    return [call("write_file", path=name, content=f"{name}\n") for name in names]


def files_in(folder="project"):
    return sorted(path.name for path in Path(folder).iterdir())
