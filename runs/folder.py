"""A run's folder: where it is, who holds it, and the files that are written when the run stops."""

import re
import secrets
import time
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from ..core.config.problems import suggestion
from ..core.errors import SculptError, SettingsError
from .log import LOG, is_run

CHECKPOINTS, SNAPSHOTS, TASK, WORKSPACE = "checkpoints.sqlite", "snapshots", "task", "workspace"
SUMMARY = "summary.json"


def new_id(name: str) -> str:
    words = re.findall(r"[a-z0-9]+", name.lower())[:3]
    return "-".join([time.strftime("%Y%m%d-%H%M%S"), *(word[:16] for word in words), secrets.token_hex(2)])


def find_run(run: str, runs_dir: Path) -> Path:
    """By its folder or its id."""
    for folder in (Path(run).expanduser(), runs_dir / run):
        if is_run(folder):
            return folder.resolve()
    ids = sorted(log.parent.name for log in runs_dir.glob(f"[!.]*/{LOG}"))
    hint = (
        suggestion(run, ids[-5:]) if ids else "It has no runs: give the --runs-dir that the run was made in."
    )
    raise SettingsError(f"{run!r} is neither a run's folder nor the id of one in {runs_dir}. {hint}")


def locked(path: Path, if_busy: str) -> AbstractContextManager[object]:
    """The system lets go of the lock when the process ends, however it ends."""
    try:
        return FileLock(path, timeout=0).acquire()
    except Timeout:
        raise SculptError(if_busy) from None


def held(folder: Path) -> AbstractContextManager[object]:
    busy = f"Another process is driving the run in {folder}. Stop it, or wait for it."
    return locked(folder / "lock", busy)


def write_whole(path: Path, content: str | bytes) -> None:
    draft = path.with_name(f".{path.name}")
    draft.write_bytes(content if isinstance(content, bytes) else content.encode(errors="replace"))
    draft.replace(path)
