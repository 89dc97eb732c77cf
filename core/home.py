"""Where runs, snapshots and per-thread workspaces live: outside any project."""

import os
from pathlib import Path


def sculpt_home() -> Path:
    if chosen := os.environ.get("SCULPT_HOME"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "context-sculpting"
