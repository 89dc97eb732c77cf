"""Where runs, snapshots and per-thread workspaces live: outside any project."""

import os
from pathlib import Path

_private: set[Path] = set()


def sculpt_home() -> Path:
    if chosen := os.environ.get("SCULPT_HOME"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "context-sculpting"


def keep_private(folder: Path) -> None:
    """Treat a folder as the home is treated: where it lies in a workspace, it is no part of that."""
    _private.add(folder.resolve())


def private_folders() -> list[Path]:
    """What no tool may see, and no snapshot or copy of a workspace may hold."""
    return [sculpt_home().resolve(), *sorted(_private)]
