"""In a large workspace, the snapshot before the tools asks the kernel what changed, where it can."""

import os
import shutil
import sys

import pytest
from scripted import Scripted, call, run, sculptor
from workspaces import put

from context_sculpting.checkpoints import Restored


def test_a_persons_changes_between_turns_are_told_from_the_agents(folder, snapshots):
    put(folder, {f"{n % 10}/{'long' * 50}{n}": "" for n in range(500)} | {"0/old": "", "1/gone": ""})
    (folder / "empty").mkdir()
    snapshots.take(by_agent=False)

    def replace_the_folder():
        shutil.copytree(folder.rename(folder.with_name("moved")), folder)
        put(folder, {"0/old": "in the copy"})

    for name, person in [
        ("0/old", lambda: put(folder, {"0/old": "edited"})),
        ("0/old", lambda: (folder / "0/old").chmod(0o755)),
        ("1/gone", (folder / "1/gone").unlink),
        ("empty/a", lambda: put(folder, {"empty/a": ""})),
        ("new/deep/a", lambda: put(folder, {"new/deep/a": ""})),
        ("new/deep/b", lambda: put(folder, {"new/deep/b": ""})),
        ("0/old", replace_the_folder),
        ("0/old", lambda: put(folder, {"0/old": "after the move"})),
    ]:
        snapshots.take(by_agent=False)
        start = snapshots.take(by_agent=True)
        person()
        snapshots.take(by_agent=False)
        put(folder, {name: f"the agent's, after {start}", "own": ""})
        snapshots.take(by_agent=True)
        assert snapshots.restore(start) == Restored(["own"], [name])


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_a_turn_that_changes_nothing_looks_at_the_files_once(folder, tmp_path, monkeypatch):
    put(folder, {f"{n % 10}/{'long' * 50}{n}": "" for n in range(500)})
    put(tmp_path, {"bin/git": f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\nexec {shutil.which("git")} "$@"\n'})
    (tmp_path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    run(
        sculptor(
            Scripted(*[call("bash", command="true") for _ in range(10)]), workspace=folder, sandbox="none"
        )
    )
    assert 10 <= (tmp_path / "calls").read_text().count("status --porcelain") <= 12
