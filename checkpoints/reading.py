"""Opens a database only to read it: nothing is created, migrated or locked."""

import sqlite3
from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.base import BaseStore
from langgraph.store.sqlite import SqliteStore

from ..core.errors import SettingsError

Opened = tuple[BaseCheckpointSaver[Any], BaseStore]

WITHOUT_IMPORTS = JsonPlusSerializer(allowed_msgpack_modules=None)
"""A class that a checkpoint names is not imported, since the database may be anyone's."""


@contextmanager
def reading_sqlite(path: Path) -> Generator[Opened]:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, check_same_thread=False)) as file:
            saver, store = SqliteSaver(file, serde=WITHOUT_IMPORTS), SqliteStore(file)
            saver.is_setup = store.is_setup = True
            yield saver, store
    except sqlite3.Error as error:
        raise SettingsError(
            f"{path} cannot be read as a database of threads: {error}. Name the graph's checkpointer file."
        ) from None
