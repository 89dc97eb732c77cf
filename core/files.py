"""Reads text files as people save them: any Unicode encoding, any line ends."""

import io
import os
from pathlib import Path

from dotenv import load_dotenv
from dotenv.parser import parse_stream

from .encodings import encoding_of
from .errors import SettingsError
from .own_settings import set_aside_unchecked

MEGABYTE = 1_000_000


def read_text(path: Path | str, limit: int = 100 * MEGABYTE) -> str:
    """The text of a file of at most `limit` bytes."""
    data = read_bytes(path, limit)
    try:
        return decode(data)
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def read_bytes(path: Path | str, limit: int) -> bytes:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            data = file.read(limit + 1) if size <= limit else b""  # a pipe does not tell its size
    except FileNotFoundError:
        raise SettingsError(f"{path}: there is no such file. Check the path.") from None
    except OSError as error:
        if os.path.isdir(path):
            raise SettingsError(f"{path}: this is a folder. Name a file.") from None
        raise SettingsError(f"{path}: cannot be read: {error.strerror}.") from None
    if max(size, len(data)) > limit:
        raise SettingsError(
            f"{path}: the file is over the limit of {limit / MEGABYTE:g} MB. "
            "Check that it is the right one, or make it smaller."
        )
    return data


def decode(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32 as text, with no byte-order mark and with `\\n` for every line end."""
    encoding = encoding_of(data) or ""
    try:
        text = data.decode(encoding if encoding.startswith("utf") else "utf-8")  # these files take no guess
    except UnicodeDecodeError as error:
        line = _with_newlines(data[: error.start].decode()).count("\n") + 1
        raise SettingsError(f"line {line} is not UTF-8 text. Save the file as UTF-8.") from None
    if "\0" in text:
        raise SettingsError("this is binary data, not text. Save the file as plain text in UTF-8.")
    return _with_newlines(text.lstrip("\ufeff"))


def load_keys(folder: Path) -> None:
    """Load the `.env` beside a settings file, and then that of the current folder."""
    load_env(folder)
    load_env(Path())


def load_env(folder: Path) -> None:
    """Add the variables of `folder/.env`, if there is one. Those already set stay as they are."""
    set_aside_unchecked()
    path = folder / ".env"
    if not path.exists() or path.is_dir():  # a virtualenv is sometimes called .env
        return
    text = read_text(path, MEGABYTE)
    for binding in parse_stream(io.StringIO(text)):
        if binding.error:
            source = binding.original.string
            line = binding.original.line + source.removesuffix(source.lstrip()).count("\n")
            raise SettingsError(f"{path}, line {line}: expected NAME=value, with every quote closed.")
    encodable = os.fsdecode(text.encode())  # the locale may be ASCII
    load_dotenv(stream=io.StringIO(encodable), override=False)


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
