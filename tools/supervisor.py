"""A script that runs a command, and ends all that it started once it exits or standard input closes.

Standard input is a pipe from the harness, so it closes however the harness dies.
"""

import fcntl
import os
import signal
import sys
import time
from _thread import start_new_thread  # threading is slow to import, and this starts for every command

_PR_SET_CHILD_SUBREAPER = 36


def _kill(pid: int) -> None:
    try:  # noqa: SIM105 - contextlib is slow to import too
        os.kill(pid, signal.SIGKILL)
    except OSError:
        pass


def _children() -> list[int]:
    found: list[int] = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/stat", "rb") as file:
                if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(pid))
        except (OSError, IndexError):
            continue
    return found


def _end_orphans() -> None:
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for pid in _children():
                    _kill(pid)
                os.wait()
    except ChildProcessError:
        return


def supervise(argv: list[str]) -> int:
    if sys.platform == "linux":
        import ctypes

        # Adopt orphans, to reach those that leave the process group, as daemons and `timeout` do.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        child = os.posix_spawnp(
            argv[0],
            argv,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setpgroup=0,
            setsigdef=[signal.SIGPIPE, signal.SIGXFSZ],  # Python ignores these
        )
    except OSError as error:
        print(f"Cannot start {argv[0]}: {error.strerror}")
        return 127

    def watch() -> None:
        os.read(0, 1)
        _kill(-child)
        _kill(child)

    start_new_thread(watch, ())
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    _kill(-child)
    _end_orphans()
    return code if code >= 0 else 128 - code


def main(pulse: str, argv: list[str]) -> int:
    try:
        held = os.open(pulse, os.O_RDONLY)
    except FileNotFoundError:  # no snapshots are kept
        return supervise(argv)
    fcntl.flock(held, fcntl.LOCK_SH)
    code = supervise(argv)
    os.utime(held, ns=(0, time.time_ns()))
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
