"""Where runs, snapshots and per-thread workspaces live: outside any project."""

import glob
import os
from pathlib import Path

_private: set[Path] = set()
_originals: dict[Path, Path] = {}


def sculpt_home() -> Path:
    if chosen := os.environ.get("SCULPT_HOME"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "context-sculpting"


def keep_private(path: Path) -> None:
    """Treat a folder or a database like the home: where it lies in a workspace, it is no part of that."""
    _private.add(path.resolve())


def private_paths(workspace: Path) -> list[Path]:
    """What no tool may see, and no snapshot or copy of a workspace may hold."""
    paths = [sculpt_home().resolve(), workspace / ".langgraph_api", *sorted(_private)]
    for database in [path for path in paths if workspace in path.parents and path.is_file()]:
        paths += [Path(f"{database}-{part}") for part in ("wal", "shm", "journal")]
        paths += sorted(database.parent.glob(f"{glob.escape(database.name)}-busy-*"))
    return paths


def note_copy(copy: Path, original: Path) -> None:
    """Record what a workspace is a copy of. Its repository and its editable installs are the original's."""
    _originals[copy.resolve()] = original


def original_of(folder: Path) -> Path:
    return _originals.get(folder, folder)
