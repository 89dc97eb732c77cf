import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from commands import COMMAND, configure, files_in, sculpt, writes
from kill_and_resume import survive
from openai_server import OpenAIServer, Reply, call
from workspaces import eventually

_CUTTING = """
import time
from pathlib import Path

def cut() -> str:
    "Act as Ctrl-C does, once the other call has ended."
    while '"type": "result"' not in next(Path().glob("runs/*/events.jsonl")).read_text():
        time.sleep(0.02)
    raise KeyboardInterrupt
"""


def test_a_run_survives_a_few_kills(tmp_path):
    tally = survive(tmp_path / "scenario", seed=1, most_kills=6)
    assert tally["kills"] == 6


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_commands_under_way_are_reported_as_interrupted(number):
    both = (("bash", {"command": f"echo >> {name}; sleep 100"}) for name in "ab")
    with OpenAIServer([Reply(calls=tuple(both)), "Done."]) as server:
        configure(server)
        command = [*COMMAND, "run", "Wait long.", "--runs-dir", "runs", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
            # The shell makes a file before it writes to it.
            eventually(lambda: [path.read_text() for path in Path("project").iterdir()] == ["\n", "\n"])
            os.killpg(process.pid, number)
            out, _ = process.communicate()
        if number == signal.SIGINT:
            assert (process.returncode, json.loads(out)["status"]) == (130, "interrupted")
        assert sculpt("resume", *Path("runs").iterdir()).code == 0
    assert ["interrupted" in m["content"] for m in server.requests[1]["messages"][-2:]] == [True, True]
    assert [Path("project", name).read_text() for name in "ab"] == ["\n", "\n"]


def test_what_a_command_wrote_in_the_moment_of_a_kill_is_the_agents():
    late = "touch started; until [ -e ../stopped ]; do sleep 0.01; done; touch late; sleep 100"
    with OpenAIServer([call("bash", command=late), "Done."]) as server:
        configure(server)
        with subprocess.Popen([*COMMAND, "run", "Wait long.", "--runs-dir", "runs"]) as process:
            eventually(Path("project/started").exists)
            process.send_signal(signal.SIGSTOP)  # it records nothing more, while its command goes on
            os.waitpid(process.pid, os.WUNTRACED)
            Path("stopped").touch()
            eventually(Path("project/late").exists)
            process.kill()
        assert sculpt("resume", *Path("runs").iterdir()).code == 0
    assert "someone else" not in json.dumps(server.requests[1]["messages"][1:])


def test_a_rollback_that_was_cut_short_is_finished_before_a_new_message(monkeypatch):
    def crash(shadow, *_):
        (shadow.workspace / "b").unlink()
        raise KeyboardInterrupt

    with OpenAIServer([*writes("a", "b", "c"), "Done.", "Done again."]) as server:
        configure(server)
        run = sculpt("run", "Make them.", "--json").folder
        with monkeypatch.context() as patch:
            patch.setattr("context_sculpting.checkpoints.files.restore.put_back", crash)
            assert sculpt("rewind", run, 1, "--json").json["status"] == "interrupted"
        assert sculpt("resume", run, "-m", "That is enough.").code == 0
    assert files_in() == ["a"]
    roles = [m["role"] for m in server.requests[-1]["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "user"]


def run_with_room(room):
    """No file may grow beyond `room`."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        return sculpt("run", "Count up.", "--json")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_disk_with_no_room_for_the_database_is_named_before_anything_is_paid():
    with OpenAIServer(["Done."]) as server:
        configure(server)
        ran = run_with_room(100_000)
    assert ran.code == 2 and "Is the disk full?" in ran.err and not server.requests


@pytest.mark.parametrize("room", [600_000, 1_200_000])
def test_a_full_disk_is_a_clean_stop(room):
    def work(request):
        count = sum(message["role"] == "tool" for message in request["messages"])
        return call("bash", command=f"echo {count} >> ran") if count < 8 else "Done."

    with OpenAIServer(work) as server:
        configure(server)
        ran = run_with_room(room)
        assert (ran.code, ran.json["status"]) == (1, "error") and "disk" in ran.err
        ran = sculpt("resume", ran.folder, "--json")
    assert (ran.code, ran.json["turns"]) == (0, 9)
    assert Path("project/ran").read_text().split() == list("01234567")


def test_a_new_message_keeps_the_results_of_the_turn_that_was_cut_short():
    Path("cutting_tools.py").write_text(_CUTTING)
    both = Reply(calls=(("bash", {"command": "echo finished | tee -a a"}), ("cut", {})))
    with OpenAIServer([both, "Done."]) as server:
        configure(server, tools=["cutting_tools:cut"])
        ran = sculpt("run", "Do both.", "--runs-dir", "runs", "--json")
        assert ran.json["status"] == "interrupted"
        assert sculpt("resume", ran.folder, "-m", "Enough.").code == 0
    finished, cut, message = (m["content"] for m in server.requests[1]["messages"][-3:])
    assert (finished, "interrupted" in cut, message) == ("finished\n", True, "Enough.")
    assert Path("project/a").read_text() == "finished\n"


def test_a_run_without_its_checkpoints_is_not_paid_for_again():
    with OpenAIServer(["Done."]) as server:
        configure(server)
        run = sculpt("run", "Say so.", "--json").folder
        (run / "checkpoints.sqlite").unlink()
        ran = sculpt("resume", run)
    assert (ran.code, len(server.requests)) == (2, 1) and "checkpoints.sqlite" in ran.err
