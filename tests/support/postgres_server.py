"""A PostgreSQL server of the tests' own, on a loopback port, which asks for a password."""

import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

PASSWORD = "correct-horse-battery"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def programs():
    """The folder that holds initdb, or None. Debian keeps it off the path."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self, durable=False):
        self._durable, self._numbers = durable, itertools.count()
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="sculpt-postgres-")), free_port()
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run(
            "initdb", "-U", "sculpt", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-sync"
        )
        self.control("start")
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "stop", "-m", "immediate")
        shutil.rmtree(self.folder)

    def control(self, action):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -N 200 {'' if self._durable else '-F'}"
        self._run("pg_ctl", action, "-w", "-l", "log", "-o", options)

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)

    def url(self, database="postgres"):
        return f"postgresql://sculpt:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def query(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        self.query(f"CREATE DATABASE threads{(number := next(self._numbers))}")
        return self.url(f"threads{number}")
