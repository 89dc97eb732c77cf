"""Runs one command, bounded in time and output, and leaves no process behind."""

import os
import selectors
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from ..core.errors import SculptError
from ..core.secrets import conceal
from .sandbox import Sandbox, command_line, environment

_KEPT_BYTES = 2_000_000  # at each end
_GRACE_SECONDS = 2
_SUPERVISOR = (sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py")))
_running: set[threading.Event] = set()


@dataclass(frozen=True)
class Completed:
    exit_code: int | None
    """None if the command timed out."""
    output: str
    """Standard output and standard error, as they came."""
    interrupted: bool = False
    """It was ended from outside, as by Ctrl-C."""


def stop_commands() -> None:
    """End every command that this process is running. Safe in a signal handler."""
    for stop in _running.copy():
        stop.set()


def run_command(
    command: str,
    folder: Path,
    sandbox: Sandbox,
    timeout: float,
    stop: threading.Event | None = None,
    pulse: Path | None = None,
) -> Completed:
    """Run a shell command in a folder. Setting `stop` kills it.

    `pulse` is the snapshots' record of running tools. It stays true even if this process dies first.
    """
    stop = stop or threading.Event()
    _running.add(stop)
    try:
        folder = folder.resolve(strict=True)
        argv, env = command_line(command, folder, sandbox), environment(folder, sandbox)
        pipe = subprocess.PIPE
        # The supervisor ends the command when its input closes. That input passes through `cat`, which
        # stays in our process group, so a terminal's Ctrl-C closes it as surely as our own death does.
        with subprocess.Popen(["cat"], stdin=pipe, stdout=pipe, env={"PATH": os.defpath}) as lifeline:
            supervisor = subprocess.Popen(
                [*_SUPERVISOR, pulse.absolute() if pulse else "", *argv],
                stdin=lifeline.stdout,
                stdout=pipe,
                stderr=subprocess.STDOUT,
                cwd=folder,
                env=env,
                start_new_session=True,
            )
            assert lifeline.stdin and supervisor.stdout
            with supervisor.stdout:
                done = _collect(supervisor, supervisor.stdout, lifeline.stdin, timeout, stop)
        return replace(done, interrupted=done.exit_code != 0 and (stop.is_set() or lifeline.returncode < 0))
    except SculptError:
        raise
    except (OSError, ValueError) as error:
        raise SculptError(f"The command could not be started in {folder}: {error}") from error
    finally:
        _running.discard(stop)


def _collect(
    supervisor: subprocess.Popen[bytes],
    output: IO[bytes],
    lifeline: IO[bytes],
    timeout: float,
    stop: threading.Event,
) -> Completed:
    """Read a command's output until it ends. At the timeout or on `stop`, close the lifeline to end it."""
    head, tail, total = bytearray(), bytearray(), 0
    deadline, timed_out = time.monotonic() + timeout, False
    with selectors.DefaultSelector() as selector:
        selector.register(output, selectors.EVENT_READ)
        while True:
            late = time.monotonic() >= deadline
            if late and lifeline.closed:
                break  # something out of the supervisor's reach holds the pipe
            exited = supervisor.poll() is not None
            exiting = not threading.main_thread().is_alive()
            if not lifeline.closed and (late or exited or exiting or stop.is_set()):
                lifeline.close()
                deadline, timed_out = time.monotonic() + _GRACE_SECONDS, late and not exited
            if selector.select(0.05):
                if not (chunk := os.read(output.fileno(), 1 << 16)):
                    break
                total += len(chunk)
                (head if len(head) < _KEPT_BYTES else tail).extend(chunk)
                del tail[:-_KEPT_BYTES]
    with suppress(subprocess.TimeoutExpired):
        supervisor.wait(_GRACE_SECONDS)
    if dropped := total - len(head) - len(tail):
        head += f"\n[{dropped:,} bytes of output were dropped here]\n".encode()
    text = (head + tail).decode(errors="replace").replace("\0", "\ufffd")
    return Completed(None if timed_out else supervisor.returncode, conceal(text))
