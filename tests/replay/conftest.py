import json
import socket

import pytest
from databases import postgres  # noqa: F401
from logs import lines

from context_sculpting.cli import main
from context_sculpting.runs.recordings import read_recordings


@pytest.fixture
def replay(tmp_path, monkeypatch, capsys):
    """Runs `sculpt replay --json` on a file, or on bytes or JSON put in one. It has no key and no network."""

    def refuse(*_):
        pytest.fail("replay opened a connection")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    for key in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.delenv(key, raising=False)

    def run(given, *flags, settings=(), code=0, as_json=True):
        if not isinstance(given, str):
            data = given if isinstance(given, bytes) else json.dumps(given).encode()
            (tmp_path / (given := "my 对话.json")).write_bytes(data)
        for number, text in enumerate(settings):
            (tmp_path / f"{number}.yaml").write_text(text, encoding="utf-8")
            flags += ("-c", f"{number}.yaml")
        capsys.readouterr()
        result = main(["replay", given, *flags, *(["--json"] if as_json else [])])
        out, err = capsys.readouterr()
        assert result == code, err
        return err if code else json.loads(out) if as_json else out

    return run


@pytest.fixture
def read(tmp_path):
    """Reads the recordings in a log of these JSON values."""

    def recordings(values):
        (tmp_path / "log").write_bytes(lines(values))
        return read_recordings(tmp_path / "log")

    return recordings
