"""Ctrl-C, SIGTERM and a closed terminal all stop the runs at once, in a state that `resume` continues."""

import os
import signal
import sys
import threading
from contextlib import ExitStack
from typing import Self

_GRACE_SECONDS = 10
_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Signals(ExitStack):
    """Handles those signals while it is entered. `caught` is the number of the first that came."""

    caught = 0

    def __enter__(self) -> Self:
        if threading.current_thread() is not threading.main_thread():  # only that one may set a handler
            return self
        for number in _STOPPING:
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup ignores one
                self.callback(signal.signal, number, signal.signal(number, self._stop))
        return self

    def _stop(self, number: int, _: object) -> None:
        if self.caught:
            os._exit(128 + self.caught)
        self.caught = number
        self.pop_all()  # the handlers stay, for a second signal
        # Python cannot stop a thread that waits for a model or a tool. A run survives a sudden end too.
        last_resort = threading.Timer(_GRACE_SECONDS, os._exit, [128 + number])
        last_resort.daemon = True
        last_resort.start()
        # A signal handler must not import. If the module is not loaded yet, no run has begun.
        if stop_runs := getattr(sys.modules.get("context_sculpting.runs"), "stop_runs", None):
            stop_runs()
        raise KeyboardInterrupt
