"""Finds the recordings in a folder, a database, or a file of JSON or JSONL, which may be in gzip."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...core.errors import SettingsError
from ...core.files import MEGABYTE, decode, read_bytes
from ..log import LOG, is_run, run_folders
from .formats import TOO_DEEP, shallow
from .own_runs import read_run
from .readers import checkpoints, read_items, unknown_kind
from .readers.transcript import Items, Transcript, numbered
from .recording import Recording

LARGEST = 100 * MEGABYTE

_BLANK = re.compile(r"\s*")
_OPENING = re.compile(rb'\[*(?:\{["}]|\]|\Z)')  # of JSON that holds objects, or nothing
_ZIP = b"PK\x03\x04"


def read_recordings(source: Path | str) -> list[Recording]:
    """Read a log, a run's folder, a folder of runs, a SQLite file, or PostgreSQL by its URL or `$NAME`."""
    if isinstance(source, str) and ("://" in source or source.startswith("$")):
        return _numbered(checkpoints.read(source))
    path = Path(source)
    if path.name in (LOG, "summary.json") and is_run(path.parent):
        path = path.parent
    if is_run(path):
        return [read_run(path)]
    if runs := run_folders(path):
        return [read_run(run) for run in runs]
    if path.is_dir():
        raise SettingsError(f"{path}: this folder holds no runs. For transcripts, name the files.")
    return _numbered(checkpoints.read(path) if is_database(path) else _read_json(path))


def _numbered(found: list[Transcript]) -> list[Recording]:
    return [transcript.recording(number) for number, transcript in enumerate(found, 1)]


def _read_json(path: Path) -> list[Transcript]:
    data = read_bytes(path, LARGEST)
    try:
        return read_items(_items(_unpacked(data)))
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def is_database(path: Path) -> bool:
    with suppress(OSError):  # `read_bytes` explains it
        if path.is_file():  # a pipe can be read only once
            with path.open("rb") as file:
                return file.read(len(checkpoints.SIGNATURE)) == checkpoints.SIGNATURE
    return False


def _items(data: bytes) -> Items:
    if data.startswith(_ZIP):
        raise SettingsError(f"{unknown_kind()} For an .eval log, run `inspect log convert --to json` first.")
    # With these bytes gone, it is the same in any Unicode encoding.
    if not _OPENING.match(data[:1_000].translate(None, b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")):
        raise unknown_kind()
    values = list(_values(decode(data)))
    if len(values) == 1 and isinstance(values[0][1], list):
        return numbered("item", values[0][1])
    return [(f"line {line}", value) for line, value in values]


def _unpacked(data: bytes) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(LARGEST + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise SettingsError(f"the gzip data is damaged ({error}). Copy or compress the file again.") from None
    if len(data) > LARGEST:
        raise SettingsError(f"it unpacks to more than the limit of {LARGEST // MEGABYTE} MB. Split it.")
    return data


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value with the line that it starts on: one in JSON, many in JSONL."""
    decoder, line, start, end = json.JSONDecoder(strict=False), 1, 0, 0
    while (blank := _BLANK.match(text, end)) and blank.end() < len(text):
        line, start = line + text.count("\n", start, blank.end()), blank.end()
        try:
            value, end = decoder.raw_decode(text, start)
            shallow(value)
        except json.JSONDecodeError as error:
            raise SettingsError(
                f"line {error.lineno}, column {error.colno}: this is not JSON "
                f"({error.msg.removesuffix(' at')}). Fix it, or remove the line if it was cut short."
            ) from None
        except RecursionError:
            raise SettingsError(f"line {line}: {TOO_DEEP}") from None
        except ValueError:
            raise SettingsError(f"line {line}: a number has too many digits. Put it in quotes.") from None
        yield line, value
