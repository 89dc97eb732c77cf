"""Threads in PostgreSQL. This module needs the `postgres` extra."""

import threading
import time
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.store.postgres import PostgresStore
from psycopg import Connection, Error
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import DictRow, dict_row
from psycopg_pool import ConnectionPool

from ..core.errors import SettingsError
from ..core.secrets import REDACTED
from ..core.thread import fingerprint
from .database import CONNECTIONS, Database, Saver, Store
from .reading import WITHOUT_IMPORTS, Opened
from .urls import passwords_in, without_password

_SETUP_LOCK = int.from_bytes(b"sculpt")


class _ThreadLocks:
    """Advisory locks, all on one connection. It is in a transaction meanwhile, so a pooler keeps it ours."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options: dict[str, Any] = options | {"autocommit": False}
        self._connection: Connection[DictRow] | None = None
        self._keys: set[int] = set()
        self._changing = threading.RLock()  # the garbage collector may close a stream at any point

    def take(self, thread_id: str, held: ExitStack) -> bool:
        key = int(fingerprint(thread_id, 15), 16)
        with self._changing:
            try:
                taken = self._try(key)
            except Error:  # a restart of the server cut the connection, and ended its locks
                self.close()
                for lost in self._keys:
                    self._try(lost)
                taken = self._try(key)
            if taken:
                self._keys.add(key)
                held.callback(self._release, key)
            self._commit_if_idle()
        return taken

    def _try(self, key: int) -> bool:
        self._connection = self._connection or Connection[DictRow].connect(**self._options)
        return bool(self._connection.execute("SELECT 1 WHERE pg_try_advisory_lock(%s)", [key]).fetchone())

    def _release(self, key: int) -> None:
        with self._changing, suppress(Error):
            self._keys.discard(key)
            if self._connection:
                self._connection.execute("SELECT pg_advisory_unlock(%s)", [key])
                self._commit_if_idle()

    def _commit_if_idle(self) -> None:
        if self._connection and not self._keys:
            self._connection.commit()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


class _Saver(Saver, PostgresSaver):
    thread_locks: _ThreadLocks

    def lock_thread(self, thread_id: str, held: ExitStack) -> bool:
        return self.thread_locks.take(thread_id, held)


class _Store(Store, PostgresStore): ...


def open_postgres(url: str) -> tuple[Saver, Store]:
    try:
        options = _options(url)
        with Connection[DictRow].connect(**options) as connection:
            _set_up(connection)
    except Error as error:
        raise SettingsError(
            f"checkpointer: {without_password(url)} cannot be used: {_reason(error, url)} "
            "(Check the URL, that the server runs, and that the user may create tables.)"
        ) from None
    with ExitStack() as opened:
        # The check replaces a connection that a restart of the server has cut.
        pool: Any = ConnectionPool(
            kwargs=options, min_size=1, max_size=CONNECTIONS, check=ConnectionPool.check_connection, open=True
        )
        opened.callback(pool.close)
        saver, store = _Saver(pool), _Store(pool)
        saver.location, saver.thread_locks = without_password(url), _ThreadLocks(options)
        opened.callback(saver.thread_locks.close)
        no_lock: Any = nullcontext()  # each call has a connection to itself
        saver.lock = store.lock = no_lock
        saver.database = store.database = Database(opened)
    return saver, store


@contextmanager
def reading_postgres(url: str) -> Generator[Opened]:
    """Open the database only to read it. The right to read the tables is enough."""
    try:
        with Connection[DictRow].connect(**_options(url)) as connection:
            yield PostgresSaver(connection, serde=WITHOUT_IMPORTS), PostgresStore(connection)
    except Error as error:
        raise SettingsError(
            f"{without_password(url)} cannot be read as a database of threads: {_reason(error, url)} "
            "(Check the URL, and that the server runs.)"
        ) from None


def _options(url: str) -> dict[str, Any]:
    # Nothing is prepared, so that a transaction pooler such as PgBouncer may stand in between.
    fixed = {"autocommit": True, "prepare_threshold": None, "row_factory": dict_row}
    return {"connect_timeout": 10, **conninfo_to_dict(url), **fixed}


def _reason(error: Error, url: str) -> str:
    reason = " ".join(str(error).split())
    for password in passwords_in(url):
        reason = reason.replace(password, REDACTED)
    return reason


def _set_up(connection: Connection[DictRow]) -> None:
    """Make the tables, one process at a time. The lock ends with the connection."""
    # Polled: CREATE INDEX CONCURRENTLY waits for every running statement, one that waits for the lock too.
    while not connection.execute("SELECT 1 WHERE pg_try_advisory_lock(%s)", [_SETUP_LOCK]).fetchone():
        time.sleep(0.05)
    PostgresSaver(connection).setup()
    PostgresStore(connection).setup()
