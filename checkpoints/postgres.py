"""Threads in PostgreSQL. This module needs the `postgres` extra."""

import time
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.store.postgres import PostgresStore
from psycopg import Connection, Error
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import DictRow, dict_row
from psycopg_pool import ConnectionPool

from ..core.errors import SettingsError
from ..core.secrets import REDACTED
from .database import CONNECTIONS, Database, Saver, Store
from .reading import WITHOUT_IMPORTS, Opened
from .urls import passwords_in, without_password

_SETUP_LOCK = int.from_bytes(b"sculpt")


class _Saver(Saver, PostgresSaver): ...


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
        no_lock: Any = nullcontext()  # each call has a connection to itself
        saver.lock = store.lock = no_lock
        saver.database = store.database = Database(opened)
    return saver, store


@contextmanager
def reading_postgres(url: str) -> Generator[Opened]:
    """The right to read the tables is enough."""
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
    """One process at a time. The lock ends with the connection."""
    # Polled: CREATE INDEX CONCURRENTLY waits for every running statement, one that waits for the lock too.
    while not connection.execute("SELECT 1 WHERE pg_try_advisory_lock(%s)", [_SETUP_LOCK]).fetchone():
        time.sleep(0.05)
    PostgresSaver(connection).setup()
    PostgresStore(connection).setup()
