"""Recognizes stored threads in a workspace, whoever opened their database."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from ...core.home import keep_private

_TABLE = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'writes' AND sql LIKE '%checkpoint_ns%'"
_OURS = "SELECT 1 FROM writes WHERE channel IN ('ledger', 'sculpt_ledger')"


def hide_threads(workspace: Path, paths: Iterable[str]) -> None:
    """Keep private each checkpointer's database among these paths, and each run's folder that holds one."""
    for path in (path for path in paths if path.endswith((".db", ".sqlite", ".sqlite3", "-shm"))):
        database = workspace / path.removesuffix("-shm")
        in_use = Path(f"{database}-shm").exists()
        address = f"{database.as_uri()}?{'mode=ro' if in_use else 'immutable=1'}"  # neither makes a file
        with suppress(sqlite3.Error):
            if database.is_file():
                with closing(sqlite3.connect(address, uri=True)) as db:
                    if db.execute(_TABLE).fetchone() and (in_use or db.execute(_OURS).fetchone()):
                        is_run = database.parent != workspace and database.with_name("events.jsonl").exists()
                        keep_private(database.parent if is_run else database)
