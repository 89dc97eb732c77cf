"""Where a thread is kept."""

import os
import re
import sqlite3
from collections.abc import Generator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.base import BaseStore
from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from ..checkpoints import open_sqlite, passwords_in, without_password
from ..checkpoints.reading import Opened, reading_sqlite
from ..checkpoints.sqlite import use_large_pages
from ..core.errors import SettingsError
from ..core.secrets import remember_secret

_VARIABLE = re.compile(r"^\$(\w+)(?=/|$)|\$\{(\w+)\}")
_SCHEME = re.compile(r"([a-z][\w+]*)://(.*)", re.IGNORECASE | re.DOTALL)
_EXPECTED = "expected a SQLite file such as threads.db, a postgresql:// URL, or $NAME for one in a variable"


@dataclass(frozen=True)
class Postgres:
    url: str = field(repr=False)
    shown: str
    """As a record of the settings has it: the variable's name, or the URL without its password."""


def _checkpointer(value: Any, info: ValidationInfo | None) -> Any:
    if value is None or isinstance(value, bool | BaseCheckpointSaver | Postgres):
        return value
    if isinstance(value, type):
        raise ValueError(f"pass an instance, not the class: {value.__name__}()")
    if hasattr(value, "__enter__") and not isinstance(value, os.PathLike):
        raise ValueError("this is a context manager: pass the saver that `with` gives, or just a path or URL")
    if not isinstance(value, str | os.PathLike):
        raise ValueError(_EXPECTED)
    given = os.fsdecode(value).strip()
    text = _VARIABLE.sub(_value_of, given)
    if url := _SCHEME.fullmatch(text):
        scheme = url[1].lower().partition("+")[0]  # SQLAlchemy's URLs name a driver
        if scheme in ("postgres", "postgresql"):
            for password in passwords_in(text):
                remember_secret(password)
            return Postgres(f"postgresql://{url[2]}", without_password(given))
        if scheme != "sqlite":
            raise ValueError(f"{scheme}:// is not supported: {_EXPECTED}")
        text = url[2].removeprefix("/")
    if text in ("", ":memory:") or re.search(r"\b(host|dbname|password)=|:.*@|\0", text):
        raise ValueError(f"{_EXPECTED}. For memory alone, pass InMemorySaver()")
    folder: Path = info.context.get("folder", Path()) if info and info.context else Path()
    return (folder / Path(text).expanduser()).absolute()


def _value_of(variable: re.Match[str]) -> str:
    name = variable[1] or variable[2]
    if not (value := os.environ.get(name, "").strip()):
        raise ValueError(f"{name} is not set. Set it in the environment or in .env")
    return value


def _shown(value: Any) -> str | bool | None:
    if isinstance(value, Postgres | Path):
        return value.shown if isinstance(value, Postgres) else str(value)
    return value if isinstance(value, bool) else None


Checkpointer = BaseCheckpointSaver[Any] | bool | None
CheckpointerSetting = Annotated[
    Checkpointer | Path | Postgres,
    PlainValidator(_checkpointer, json_schema_input_type=str | bool | None),
    PlainSerializer(_shown),
]
StoreSetting = BaseStore | None


def persistence(checkpointer: CheckpointerSetting, store: StoreSetting) -> tuple[Checkpointer, StoreSetting]:
    """Open the database, if one is named. It then holds the stash too, unless there is a store for that."""
    if isinstance(checkpointer, SqliteSaver):
        with suppress(sqlite3.Error):  # its first real use reports the fault
            use_large_pages(checkpointer)
    if not isinstance(checkpointer, Path | Postgres):
        return checkpointer, store
    saver, beside = open_sqlite(checkpointer) if isinstance(checkpointer, Path) else _postgres(checkpointer)
    return saver, beside if store is None else store


def reading(database: str | os.PathLike[str]) -> AbstractContextManager[Opened]:
    """Open a database that is named as in the `checkpointer` setting, only to read it."""
    try:
        found: Path | Postgres = _checkpointer(database, None)
    except ValueError as error:
        raise SettingsError(f"The database: {error}.") from None
    if isinstance(found, Path):
        return reading_sqlite(found)
    with _needing_the_extra():
        from ..checkpoints.postgres import reading_postgres
    return reading_postgres(found.url)


def _postgres(database: Postgres) -> tuple[Checkpointer, BaseStore]:
    with _needing_the_extra():
        from ..checkpoints.postgres import open_postgres
    return open_postgres(database.url)


@contextmanager
def _needing_the_extra() -> Generator[None]:
    try:
        yield
    except ImportError as error:
        raise SettingsError(
            'checkpointer: PostgreSQL needs an extra: pip install "context-sculpting[postgres]"'
        ) from error
