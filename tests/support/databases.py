"""Fixtures for a test that runs on SQLite and on PostgreSQL."""

import pytest
from postgres_server import Postgres, programs


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("langgraph.checkpoint.postgres", reason="needs the postgres extra")
    if not programs():
        pytest.skip("needs PostgreSQL's initdb")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    """The `checkpointer` setting for a database that is still empty."""
    if request.param == "sqlite":
        return str(tmp_path / "new folder" / "线程.db")
    return request.getfixturevalue("postgres").new_database()
