"""Rollback of a real thread whose work is paused, killed and mixed with a person's."""

import gzip
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from scripted import THREAD, Scripted, call, reviewer, run, sculptor, text_in
from shorthand import back_to
from workspaces import contents, eventually, put

from context_sculpting.checkpoints import Restored, SnapshotError
from context_sculpting.core.thread import Thread
from context_sculpting.graph import rewind

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

START = {".gitignore": "data/\n", "data/rows": "ignored rows", ".env": "KEY=1", "saved": "saved text"}
LARGE = "too large " * 1_000_001
MOVES = ["mv data moved", "gzip large", "mv .env keys", "gzip data/rows", "mv saved renamed", "gzip mine1"]


def killed_during(command, folder, store):
    """A real kill of a process whose tool has run this command, and is still running."""
    if pid := os.fork():
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL
        time.sleep(0.02)  # file times move in ticks
        return
    try:
        with store.agent_at_work():
            subprocess.run(command, shell=True, cwd=folder, capture_output=True)
            done = time.time_ns()
            eventually(lambda: (store.store / "pulse").stat().st_mtime_ns > done)
            os.kill(os.getpid(), signal.SIGKILL)
    finally:
        os._exit(1)


@settings(max_examples=6)
@given(
    st.lists(
        st.tuples(st.sampled_from(MOVES), st.sampled_from(["run", "pause", "wait", "kill"])),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from([0, 2]),
)
@example([("mv saved renamed", "kill")], 2)
@example([("mv data moved", "kill"), ("gzip mine1", "pause"), ("gzip large", "wait")], 0)
@example([("gzip large", "run")], 2)
def test_a_rollback_takes_back_the_agents_work_and_loses_nothing_else(steps, gigabytes):
    with tempfile.TemporaryDirectory() as scratch:
        folder, valued = Path(scratch), {text.encode() for text in START.values()}
        put(folder, START)
        if any("large" in move for move, _ in steps):
            put(folder, {"large": LARGE})
            valued.add(LARGE.encode())

        def work(command: str, ask: bool) -> str:
            """Work, and perhaps ask."""
            subprocess.run(command, shell=True, cwd=folder, capture_output=True)
            return interrupt("May I?") if ask else "Done."

        inner = Scripted()
        workspace = {"path": folder, "snapshot_gb": gigabytes}
        graph = sculptor(
            inner, tools=[work], workspace=workspace, sandbox="none", checkpointer=InMemorySaver()
        )
        for number, (move, way) in enumerate(steps, 1):
            command = f"{move}; touch agents{number}"
            inner.script[:] = [call("work", command=command, ask=way == "pause")]
            before = ["tools"] if way in ("wait", "kill") else None
            graph.invoke({"messages": "Go."}, THREAD, interrupt_before=before)
            if way == "kill":
                killed_during(command, folder, graph.harness.workspace.snapshots(Thread({}, config=THREAD)))
            put(folder, {f"mine{number}": f"a person's {number}"})
            valued.add(f"a person's {number}".encode())
            if way != "run":
                graph.invoke(Command(resume="Yes.") if way == "pause" else None, THREAD)
        told = rewind(graph, THREAD, 0)["messages"][-1].text.splitlines()

        found = {name: data for name, (data, _) in contents(folder).items()}
        assert valued <= {
            gzip.decompress(data) if name.endswith(".gz") else data for name, data in found.items()
        }
        assert found["saved"] == b"saved text" and not [
            n for n in found if n.startswith(("agents", "renamed"))
        ]
        assert all(name in told for name in found.keys() - START.keys() - {"large"})


def test_after_a_kill_a_deletion_that_may_be_a_persons_is_left_with_what_may_replace_it(folder, snapshots):
    put(folder, {"saved": "text"})
    start = snapshots.take(by_agent=False)
    killed_during("gzip saved", folder, snapshots)
    put(folder, {"mine": ""})
    assert snapshots.restore(start) == Restored([], ["mine", "saved", "saved.gz"])


@pytest.mark.parametrize("fault", [SnapshotError, KeyboardInterrupt])
@pytest.mark.parametrize("by", ["the reviewer", "a person"])
def test_a_new_message_after_a_failed_rollback_tells_what_it_changed(folder, monkeypatch, fault, by):
    def fail(*_):
        (folder / "b").unlink()
        raise fault

    inner = Scripted(*[call("write_file", path=name, content=name) for name in "ab"])
    outer = reviewer({3: back_to(0)} if by == "the reviewer" else {})
    graph = sculptor(inner, outer, workspace=folder, sandbox="none")
    with monkeypatch.context() as patch, pytest.raises(fault):
        patch.setattr("context_sculpting.checkpoints.files.restore.put_back", fail)
        run(graph)
        rewind(graph, THREAD, 0)
    run(graph, "Go on.")
    assert "differ from what you saw above:\nb" in inner.requests[-1][-1].text
    run(graph, "And on.")
    assert text_in(inner.requests[-1]).count("differ from") == 1


@pytest.mark.parametrize("pause", ["tools", "inner", "a person's review", "between messages"])
@pytest.mark.parametrize("step", [call("list_files"), call("write_file", path="own", content="")])
def test_the_agent_is_told_once_of_an_edit_during_a_pause(folder, pause, step):
    put(folder, {"app.py": "old\n"})
    inner, review = Scripted(step), {"outer": "human", "review": "every_turn"} if "review" in pause else {}
    graph = sculptor(inner, workspace=folder, sandbox="none", **review)
    graph.invoke({"messages": "Go."}, THREAD, interrupt_before=[pause] if pause in graph.nodes else None)
    put(folder, {"app.py": "a person's\n", "server.log": "noise"})
    given = {"messages": "More."} if pause == "between messages" else None
    graph.invoke(Command(resume={"action": "pass_through"}) if review else given, THREAD)
    told = [message.text for message in inner.requests[-1] if "someone else" in message.text]
    assert len(told) == 1 and "app.py" in told[0] and "server.log" not in told[0]


def test_the_reviewers_diff_says_whose_each_change_is(folder):
    put(folder, {"both": "1\n2\n", "theirs": ""})
    inner, outer = Scripted(call("bash", command="sed -i s/2/agent/ both; echo x > own")), reviewer()
    graph = sculptor(inner, outer, workspace=folder, sandbox="none")
    graph.invoke({"messages": "Go."}, THREAD, interrupt_before=["tools"])
    put(folder, {"both": "person\n2\n", "theirs": "x"})
    graph.invoke(None, THREAD)
    shown = "\n".join(line.lstrip("|> ") for line in text_in(outer.requests[-1]).splitlines())
    assert "both\nBoth the agent and someone else" in shown and "own\n@@" in shown
    assert "someone else's change:\n@@ -1 +1 @@\n-1\n+person\n" in shown
    assert "theirs\nSomeone else made this change" in shown
