import asyncio
import fcntl
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from workspaces import call, contents, eventually, git, needs_bubblewrap, put, tool_of, workspace_in

from context_sculpting.core.errors import SettingsError
from context_sculpting.tools import Completed, SandboxOptions, run_command, sandbox_problem, stop_commands

both = pytest.mark.parametrize("sandbox", ["none", pytest.param("auto", marks=needs_bubblewrap)])

# Holds a lock for as long as it lives. On Linux it first leaves the process group, as a daemon does.
LINGERER = """
import fcntl, os, sys, time
if sys.platform == "linux": os.setsid()
lock = open("lock", "w"); fcntl.flock(lock, fcntl.LOCK_EX); open("started", "w"); time.sleep(200)
"""
LINGER = "python linger.py & until [ -e started ]; do sleep 0.01; done"


def lingerer_is_gone(folder):
    with (folder / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


@both
def test_output_and_exit_code_come_back_and_stdin_is_closed(folder, sandbox):
    done = run_command(r"cat; echo out; printf '\377\n' >&2; yes | head -1; exit 3", folder, sandbox, 60)
    assert done == Completed(3, "out\n\ufffd\ny\n")


@both
def test_a_background_child_neither_hangs_the_call_nor_outlives_it(folder, sandbox):
    put(folder, {"linger.py": LINGERER})
    assert run_command(LINGER, folder, sandbox, 60).exit_code == 0
    eventually(lambda: lingerer_is_gone(folder))


@both
def test_a_timeout_ends_everything(folder, sandbox):
    put(folder, {"linger.py": LINGERER})
    done = run_command(f"trap '' TERM; {LINGER}; echo so far; wait", folder, sandbox, 2)
    assert done == Completed(None, "so far\n")
    eventually(lambda: lingerer_is_gone(folder))


@both
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_no_child_outlives_the_harness(folder, sandbox, how):
    put(folder, {"linger.py": LINGERER})
    program = f"""
import pathlib, signal, concurrent.futures as futures
from context_sculpting.tools import run_command
signal.signal(signal.SIGINT, signal.default_int_handler)
with futures.ThreadPoolExecutor() as pool:
    pool.submit(run_command, "{LINGER}; wait", pathlib.Path(), "{sandbox}", 200).result()
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=folder, start_new_session=True) as harness:
        eventually((folder / "started").exists)
        assert not lingerer_is_gone(folder)
        (os.killpg if how == signal.SIGINT else os.kill)(harness.pid, how)  # Ctrl-C reaches the group
        eventually(lambda: lingerer_is_gone(folder))


def test_cancelling_a_call_ends_its_command(folder, workspace):
    put(folder, {"linger.py": LINGERER})

    async def cancel():
        task = asyncio.create_task(tool_of(workspace, "bash").ainvoke({"command": f"{LINGER}; wait"}))
        await asyncio.to_thread(eventually, (folder / "started").exists)
        task.cancel()
        await asyncio.to_thread(eventually, lambda: lingerer_is_gone(folder))
        assert task.cancelled()

    asyncio.run(cancel())


def test_commands_can_be_stopped_from_another_thread(folder):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_command, "touch started; sleep 100", folder, "none", 200)
        eventually((folder / "started").exists)
        stop_commands()
        assert running.result().exit_code == 128 + signal.SIGKILL


def test_a_flood_keeps_its_head_and_tail(folder):
    output = run_command("echo first; yes | head -c 30000000; echo last", folder, "none", 60).output
    assert output.startswith("first\n") and output.endswith("last\n")
    head, dropped, tail = re.split(r"\n\[([\d,]+) bytes of output were dropped here\]\n", output)
    assert len(head) + int(dropped.replace(",", "")) + len(tail) == 30_000_000 + len("first\nlast\n")


@both
def test_keys_never_reach_a_command(folder, sandbox, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "short")
    monkeypatch.setenv("DATABASE_URL", "postgresql://me:word@localhost")
    output = run_command("env", folder, sandbox, 60).output
    assert "PATH=" in output and "OPENAI" not in output and "DATABASE_URL" not in output


def test_failures_are_error_results(workspace):
    failed = call(workspace, "bash", command="echo why; exit 2", timeout=None)
    assert (failed.status, failed.content) == ("error", "why\n[exit 2]")
    late = call(workspace, "bash", command="sleep 100", timeout=0.1)
    assert (late.status, late.content) == ("error", "[timed out after 0.1 s]")
    assert "null byte" in call(workspace, "bash", command="\0").content
    assert call(workspace, "bash", cmd="ls").content == "Bad arguments. command: Field required"


def test_a_wrapper_runs_the_command(folder):
    sandbox = SandboxOptions(wrapper="env 'WHERE={workspace}'", env={"N": 3})
    assert run_command("echo $WHERE $N", folder, sandbox, 60).output == f"{folder.resolve()} 3\n"
    missing = run_command("true", folder, SandboxOptions(wrapper="no-such-wrapper"), 60)
    assert missing.exit_code == 127 and "no-such-wrapper" in missing.output


@pytest.mark.parametrize(
    ("script", "reason"), [(None, "not installed"), ("echo no uid map >&2; exit 1", "uid")]
)
def test_without_bubblewrap_commands_are_refused(folder, tmp_path, monkeypatch, script, reason):
    if script:
        put(tmp_path, {"bwrap": f"#!/bin/sh\n{script}\n"})
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert reason in sandbox_problem("auto")
    assert sandbox_problem("none") is sandbox_problem(SandboxOptions(wrapper="env")) is None
    with pytest.raises(SettingsError, match="sandbox: none"):
        run_command(": > ran", folder, SandboxOptions(network=True), 60)
    assert call(workspace_in(folder, "auto"), "bash", command=": > ran").status == "error"
    assert not (folder / "ran").exists()


@needs_bubblewrap
def test_only_the_workspace_is_writable_and_not_its_repositories(folder, tmp_path):
    git(folder, "init")
    git(folder, "init", "lib")
    before = contents(tmp_path)
    run_command("touch ../outside .git/x lib/.git/x; mv .git moved; rm -rf lib/.git", folder, "auto", 60)
    assert contents(tmp_path) == before
    assert run_command("touch inside /tmp/scratch && git status", folder, "auto", 60).exit_code == 0
    assert (folder / "inside").exists()


@needs_bubblewrap
def test_home_and_env_files_are_hidden_and_readable_paths_are_not(tmp_path, monkeypatch):
    hidden = ["home/.ssh/id", "home/work/.env", "home/work/api/.env.local", "home/kit/.env"]
    put(tmp_path, dict.fromkeys(hidden, "hush") | {"home/work/.env.example": "A", "home/kit/tool": "B"})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("WANTED", "C")
    sandbox = SandboxOptions(readable=[tmp_path / "home/kit"], env=["WANTED"])
    reads = "; ".join(f"cat {tmp_path / name}" for name in hidden)
    command = f"{reads}; touch ../kit/new; cat .env.example ../kit/tool; echo $WANTED"
    output = run_command(command, tmp_path / "home/work", sandbox, 60).output
    assert "hush" not in output and output.endswith("ABC\n")
    assert not (tmp_path / "home/kit/new").exists()


@needs_bubblewrap
@pytest.mark.parametrize("network", [False, True])
def test_the_network_is_there_only_if_allowed(folder, network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f'python -c "import socket; socket.create_connection({server.getsockname()})"'
        done = run_command(command, folder, SandboxOptions(network=network), 60)
    assert (done.exit_code == 0) is network


@needs_bubblewrap
@pytest.mark.parametrize("sandbox", ["none", "auto"])
@pytest.mark.parametrize("how", ["active", "on the path", "linked"])
def test_the_users_environment_comes_before_ours(folder, tmp_path, monkeypatch, sandbox, how):
    theirs = tmp_path / "home/envs/theirs"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", theirs], check=True)
    put(tmp_path, {"home/.local/bin/own": "#!/bin/sh\necho own tool", "home/.local/share/key": "hush"})
    (tmp_path / "home/.local/bin/own").chmod(0o755)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{tmp_path}/home/.local/bin:{os.defpath}")
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.delenv("VIRTUAL_ENV")
    if how == "active":
        monkeypatch.setenv("VIRTUAL_ENV", str(theirs))
    elif how == "linked":
        (folder / ".venv").symlink_to(theirs)
    else:
        monkeypatch.setenv("PATH", f"{theirs}/bin:{os.environ['PATH']}")

    def output(command):
        return run_command(command, folder, sandbox, 60).output.strip()

    assert Path(output("python -c 'import ssl, sys; print(sys.prefix)'")).resolve() == theirs.resolve()
    assert output("own") == "own tool"
    assert (os.path.dirname(sys.executable) in output("echo $PATH")) == (how == "on the path")
    if sandbox == "auto":
        assert "hush" not in output(f"touch {theirs}/lib/new; cat {tmp_path}/home/.local/share/key")
        assert not (theirs / "lib/new").exists()


@needs_bubblewrap
def test_a_virtualenv_that_a_command_made_shows_nothing_outside(folder, tmp_path):
    put(tmp_path, {"private/key": "hush"})
    put(folder, {"made/pyvenv.cfg": "", "made/bin/python": "", ".venv/bin/other": ""})
    (tmp_path / "alias").symlink_to(folder)
    (folder / "made/lib").symlink_to(tmp_path / "private")
    (folder / ".venv/bin/python").symlink_to(tmp_path / "alias/made/bin/python")
    assert "hush" not in run_command(f"cat {tmp_path}/private/key", folder, "auto", 60).output


@needs_bubblewrap
def test_our_python_is_the_last_resort(folder, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bwrap").symlink_to(shutil.which("bwrap"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.delenv("VIRTUAL_ENV")
    assert (
        run_command("python -c 'import sys; print(sys.prefix)'", folder, "auto", 60).output.strip()
        == sys.prefix
    )


@needs_bubblewrap
def test_our_python_works_and_the_workspaces_own_comes_first(folder):
    command = "python -c 'import sys, {}; print(sys.prefix)'"
    assert run_command(command.format("pytest"), folder, "auto", 60).output == f"{sys.prefix}\n"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    assert Path(run_command(command.format("ssl"), folder, "auto", 60).output.strip()) == folder / ".venv"


@needs_bubblewrap
def test_the_harnesss_own_environment_is_read_only_inside_the_workspace(folder, monkeypatch):
    put(folder, {"env/site.py": ""})
    monkeypatch.setattr(sys, "prefix", str(folder / "env"))
    workspace = workspace_in(folder, "auto")
    assert "Read-only" in call(workspace, "bash", command="echo x > env/site.py").content
    assert "read-only" in call(workspace, "write_file", path="env/site.py", content="x").content


@needs_bubblewrap
def test_an_env_file_that_appears_between_commands_is_hidden(folder, monkeypatch):
    put(folder, {"api/a": ""})
    monkeypatch.setattr(time, "time", lambda: 2**33)  # every folder counts as long unchanged
    run_command("true", folder, "auto", 60)
    put(folder, {"api/.env": "hush"})
    assert "Permission denied" in run_command("cat api/.env", folder, "auto", 60).output
