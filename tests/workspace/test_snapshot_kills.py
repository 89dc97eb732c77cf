"""A real SIGKILL before each step that changes the disk, in a forked process."""

import itertools
import os
import signal
import sys
import time

import pytest
from workspaces import call, contents, git, put

from context_sculpting.checkpoints import Restored
from context_sculpting.core.thread import Thread

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def killed_at(step, action):
    """False if the action finished in fewer steps."""
    if pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert code in (0, -signal.SIGKILL)
        return bool(code)
    steps = itertools.count()

    def hook(event, _):
        if event in ("subprocess.Popen", "os.rename", "os.remove") and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(hook)
        action()
        os._exit(0)
    finally:
        os._exit(1)


def test_the_users_repositories_keep_their_bytes_through_a_killed_snapshot(folder, snapshots):
    put(folder, {"a": "staged", "lib/b": "staged"})
    for repository, name in ((folder, "a"), (folder / "lib", "b")):
        git(repository, "init")
        git(repository, "add", name)
    before = contents(folder)
    for step in itertools.count():  # the very first snapshot, each try on the ruins of the last
        if not killed_at(step, lambda: snapshots.take(by_agent=False)):
            break
    start = snapshots.take(by_agent=False)
    for step in itertools.count():
        put(folder, {"a": "edited", "lib/b": "edited", "new": ""})
        killed = killed_at(step, lambda: snapshots.take(by_agent=True))
        (snapshots.store / "index.lock").touch()  # as when git is killed too
        snapshots.take(by_agent=True)
        assert snapshots.restore(start) == Restored(["a", "lib/b", "new"], [])
        assert contents(folder) == before
        if not killed:
            break
    assert step > 5


def test_a_killed_restore_is_finished_by_the_next_and_can_be_undone(folder, snapshots):
    put(folder, {"a": "old", "sub/b": "old"})
    start, old = snapshots.take(by_agent=False), contents(folder)
    put(folder, {"a": "new", "sub/b": "new", "c": "new"})
    end, new = snapshots.take(by_agent=True), contents(folder)
    for step in itertools.count():
        killed = killed_at(step, lambda: snapshots.restore(start))
        snapshots.take(by_agent=False)
        assert (snapshots.restore(start).left, contents(folder)) == ([], old)
        assert (snapshots.restore(end).left, contents(folder)) == ([], new)
        if not killed:
            break
    assert step > 10


def test_a_batch_cut_short_is_still_the_agents_and_later_edits_are_not(folder, workspace):
    snapshots = workspace.snapshots(Thread({}))
    put(folder, {"a": "old"})
    start = snapshots.take(by_agent=False)
    call(workspace, "bash", command="echo new > a; echo new > b")
    time.sleep(0.05)  # file times move in ticks
    put(folder, {"notes": "a person's"})
    snapshots.take(by_agent=False)
    assert snapshots.restore(start) == Restored(["a", "b"], ["notes"])
