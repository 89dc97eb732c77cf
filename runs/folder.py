"""A run's folder: where it is, who holds it, and the files that are written when the run stops."""

import re
import secrets
import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout

from ..core.config.problems import suggestion
from ..core.errors import SculptError, SettingsError
from .log import LOG, is_run, run_folders

CHECKPOINTS, SNAPSHOTS, TASK, WORKSPACE = "checkpoints.sqlite", "snapshots", "task", "workspace"
SUMMARY = "summary.json"


def new_id(name: str) -> str:
    words = re.findall(r"[a-z0-9]+", name.lower())[:3]
    return "-".join([time.strftime("%Y%m%d-%H%M%S"), *(word[:16] for word in words), secrets.token_hex(2)])


def runs_in(runs_dir: Path) -> list[Path]:
    """The runs' folders. The one that was active last comes first."""
    return sorted(run_folders(runs_dir), key=lambda run: ((run / LOG).stat().st_mtime, run), reverse=True)


def find_run(run: str, runs_dir: Path) -> Path:
    """Find a run by its folder, by its id, or as `last`."""
    for folder in (Path(run).expanduser(), runs_dir / run):
        if is_run(folder):
            return folder.resolve()
    ids = [folder.name for folder in runs_in(runs_dir)]
    if run == "last" and ids:
        return (runs_dir / ids[0]).resolve()
    hint = (
        suggestion(run, ids[:5]) if ids else "It has no runs: give the --runs-dir that the run was made in."
    )
    raise SettingsError(f"{run!r} is neither a run's folder nor the id of one in {runs_dir}. {hint}")


def locked(path: Path, if_busy: str) -> AbstractContextManager[object]:
    """Take a file lock, or raise `if_busy`. The system releases it when the process ends, however it ends."""
    try:
        return FileLock(path, timeout=0).acquire()
    except Timeout:
        raise SculptError(if_busy) from None


def held(folder: Path) -> AbstractContextManager[object]:
    busy = f"Another process is driving the run in {folder}. Stop it, or wait for it."
    return locked(folder / "lock", busy)


def is_held(folder: Path) -> bool:
    """Whether a process is driving the run. One that has a summary has stopped."""
    try:
        with nullcontext() if (folder / SUMMARY).exists() else held(folder):
            return False
    except SculptError:
        return True


def write_whole(path: Path, content: str | bytes, mode: int = 0o600) -> None:
    """Replace a file in one step. By default only its owner can read it, as most hold conversations."""
    draft = path.with_name(f".{path.name}")
    draft.unlink(missing_ok=True)
    draft.touch(mode)
    draft.write_bytes(content if isinstance(content, bytes) else content.encode(errors="replace"))
    draft.replace(path)
