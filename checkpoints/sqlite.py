"""Threads in a SQLite file."""

import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

from filelock import FileLock
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.sqlite import SqliteStore

from ..core.errors import SettingsError
from .database import Database, Saver, Store

_BUSY_SECONDS = 60


class _Saver(Saver, SqliteSaver): ...


class _Store(Store, SqliteStore): ...


def open_sqlite(path: Path) -> tuple[Saver, Store]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # The switch to WAL and the store's migrations both fail if another process is at them.
        with FileLock(f"{path}.lock"), ExitStack() as opened:
            if not path.exists():
                path.touch(0o600)  # it will hold whole conversations
            saver, store = _Saver(_connect(path, opened)), _Store(_connect(path, opened))
            store.conn.isolation_level = None  # it begins its own transactions
            store.lock = saver.lock  # SQLite itself would make the second writer poll
            saver.setup()
            store.setup()
            saver.database = store.database = Database(opened)
    except (OSError, sqlite3.Error) as error:
        raise SettingsError(
            f"checkpointer: {path} cannot be used as a SQLite database: {error}. "
            "Name a new file in a folder that you can write to, or a file that a sculptor made."
        ) from None
    return saver, store


def _connect(path: Path, opened: ExitStack) -> sqlite3.Connection:
    return opened.enter_context(closing(sqlite3.connect(path, _BUSY_SECONDS, check_same_thread=False)))
