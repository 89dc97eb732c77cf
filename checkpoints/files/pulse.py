"""Records that the agent's tools are running, and until when they ran if the process is killed.

Each tool holds a shared lock on one file, and keeps that file's time current. A command outlives a killed
process by a moment, so its supervisor holds the lock too, and sets the time at the end.
"""

import os
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from .notes import Maker
from .shadow import Shadow

PULSE = "pulse"
_BEAT_SECONDS = 0.02


class Work(NamedTuple):
    """What the tools did since the last snapshot."""

    running: bool
    until: int
    maker: Maker


class Pulse:
    """One running tool's hold on the file. Start it and stop it while the shadow repository is open."""

    def __init__(self, shadow: Shadow, maker: Maker) -> None:
        import fcntl

        self._file = (shadow.store / PULSE).open("ab", buffering=0)
        self._file.write(f"{maker}\n".encode())
        fcntl.flock(self._file, fcntl.LOCK_SH)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
        self._file.close()

    def _beat(self) -> None:
        stopped = False
        while not stopped:
            stopped = self._stopped.wait(_BEAT_SECONDS)
            with suppress(OSError):
                os.utime(self._file.fileno(), ns=(0, time.time_ns()))


def recorded_work(shadow: Shadow) -> Work | None:
    import fcntl

    with suppress(FileNotFoundError), (shadow.store / PULSE).open() as file:
        maker = "model" if set(file.read().split()) == {"model"} else "command"
        until = os.fstat(file.fileno()).st_mtime_ns
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return Work(True, until, maker)
        return Work(False, until, maker)
    return None
