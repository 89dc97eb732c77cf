import asyncio

import pytest
from scripted import THREAD, Scripted, calls, sculptor


@pytest.mark.parametrize("asynchronous", [False, True])
def test_edits_and_the_command_that_tests_them_take_effect_in_order(tmp_path, asynchronous):
    edits = [("edit_file", {"path": "n.txt", "old": f"<{n}>", "new": f"<{n + 1}>"}) for n in range(12)]
    reply = calls(
        ("write_file", {"path": "n.txt", "content": "<0>"}), *edits, ("bash", {"command": "cat n.txt"})
    )
    graph = sculptor(Scripted(reply), workspace=tmp_path, sandbox="none")
    given = {"messages": "Count."}
    out = asyncio.run(graph.ainvoke(given, THREAD)) if asynchronous else graph.invoke(given, THREAD)
    assert out["messages"][-2].text == "<12>"


def test_a_command_ends_with_the_time_limit_of_the_run(tmp_path):
    inner = Scripted(calls(("bash", {"command": "sleep 600", "timeout": 900})))
    out = sculptor(inner, workspace=tmp_path, sandbox="none", max_seconds=3).invoke(
        {"messages": "Wait."}, THREAD
    )
    assert out["status"] == "max_seconds"
    assert "timed out" in out["messages"][-2].text  # before the fallback reply


@pytest.mark.parametrize("at_once", [None, 1])
def test_edits_keep_their_order_when_their_step_is_replayed(tmp_path, at_once):
    edits = [("edit_file", {"path": "n.txt", "old": f"<{n}>", "new": f"<{n + 1}>"}) for n in range(12)]
    reply = calls(("write_file", {"path": "n.txt", "content": "<0>"}), *edits)
    graph = sculptor(Scripted(reply), workspace=tmp_path, sandbox="none")
    graph.invoke({"messages": "Count."}, THREAD)
    (tmp_path / "n.txt").unlink()
    before = next(state for state in graph.get_state_history(THREAD) if "tools" in state.next)
    graph.invoke(None, {**before.config, "max_concurrency": at_once})
    assert (tmp_path / "n.txt").read_text() == "<12>"
