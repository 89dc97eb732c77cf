"""Recognizes stored threads in a workspace, whoever opened their database."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

from ...core.home import keep_private

_TABLE = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'writes' AND sql LIKE '%checkpoint_ns%'"
_OURS = "SELECT 1 FROM writes WHERE channel IN ('ledger', 'sculpt_ledger')"


def hide_threads(workspace: Path, paths: Iterable[str]) -> None:
    """Keep private each checkpointer's database among these paths, and each run's folder that holds one."""
    for path in (path for path in paths if path.endswith((".db", ".sqlite", ".sqlite3", "-shm"))):
        database = workspace / path.removesuffix("-shm")
        if database.is_file() and _holds_threads(database, Path(f"{database}-shm").exists()):
            is_run = database.parent != workspace and database.with_name("events.jsonl").exists()
            keep_private(database.parent if is_run else database)


@lru_cache(1024)
def _holds_threads(database: Path, in_use: bool) -> bool:
    """Whether it is a checkpointer's database.

    One that is closed may be a test's data, so it counts only if this library wrote in it.
    """
    address = f"{database.as_uri()}?{'mode=ro' if in_use else 'immutable=1'}"  # neither makes a file
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as db:
        return bool(db.execute(_TABLE).fetchone() and (in_use or db.execute(_OURS).fetchone()))
    return False
