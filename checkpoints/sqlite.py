"""Threads in a SQLite file."""

import os
import sqlite3
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.sqlite import SqliteStore

from ..core.errors import SettingsError
from ..core.internals import migrations_of
from ..core.thread import fingerprint
from .database import Database, Saver, Store

_BUSY_SECONDS = 60


class _Saver(Saver, SqliteSaver):
    def erase_deleted(self) -> None:
        with self.lock:
            self.conn.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def lock_thread(self, thread_id: str, held: ExitStack) -> bool:
        """Lock a file beside the database, which is there only while the thread runs."""
        if sys.platform == "win32":
            return True
        import fcntl

        path = Path(f"{self.location}-busy-{fingerprint(thread_id)}")
        with ExitStack() as opened, suppress(BlockingIOError, FileNotFoundError):
            file = opened.enter_context(path.open("a"))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):  # else its holder has just removed it
                opened.callback(path.unlink, missing_ok=True)
                held.push(opened.pop_all())
                return True
        return False


class _Store(Store, SqliteStore): ...


def open_sqlite(path: Path) -> tuple[Saver, Store]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)  # it will hold whole conversations
        with ExitStack() as opened:
            saver, store = _Saver(_connect(path, opened)), _Store(_connect(path, opened))
            store.conn.isolation_level = None  # it begins its own transactions
            store.lock = saver.lock  # SQLite itself would make the second writer poll
            use_large_pages(saver)
            _set_up(saver)
            _migrate(store.conn)
            store.setup()
            saver.location = str(path.resolve())
            saver.database = store.database = Database(opened)
    except (OSError, sqlite3.Error) as error:
        raise SettingsError(
            f"checkpointer: {path} cannot be used as a SQLite database: {error}. "
            "Name a new file in a folder that you can write to, or a file that a sculptor made."
        ) from None
    return saver, store


def use_large_pages(saver: SqliteSaver) -> None:
    """Set up a new database for checkpoints, of which SQLite's usual page holds only one.

    SQLite ignores this once the database has a table.
    """
    with saver.lock:
        saver.conn.execute("PRAGMA page_size = 16384")


def _connect(path: Path, opened: ExitStack) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, check_same_thread=False)
    connection.execute("PRAGMA secure_delete = ON")
    return opened.enter_context(closing(connection))


def _set_up(saver: SqliteSaver) -> None:
    """Make the tables. It tries again, since the switch to WAL does not wait for another process."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while not saver.is_setup:
        try:
            saver.setup()
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _migrate(connection: sqlite3.Connection) -> None:
    """Run the store's migrations, each in a transaction.

    The store's own `setup` has no transactions, so a kill or a second process would spoil the file.
    """
    connection.execute("CREATE TABLE IF NOT EXISTS store_migrations (v INTEGER PRIMARY KEY)")
    (done,) = connection.execute("SELECT count(*) FROM store_migrations").fetchone()
    for version, script in list(enumerate(migrations_of(SqliteStore)))[done:]:
        try:
            connection.executescript(
                f"BEGIN IMMEDIATE; INSERT INTO store_migrations VALUES ({version}); {script}; COMMIT"
            )
        except sqlite3.IntegrityError:  # the other process was first
            connection.rollback()
