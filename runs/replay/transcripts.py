"""Finds the recordings in a file: JSON, JSONL or either in gzip."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage

from ...core.errors import SettingsError
from ...core.files import MEGABYTE, decode, read_bytes
from .formats import DEEPEST, Json, fields_of, read_message, read_tool, shallow
from .recording import Recording

LARGEST = 100 * MEGABYTE

_TOO_DEEP = f"it nests deeper than the limit of {DEEPEST} levels."
_BLANK = re.compile(r"\s*")
_EXPECTED = (
    'Expected a list of messages, or an object with "messages", as OpenAI, Anthropic or LangChain write.'
)


def read_transcripts(path: Path) -> list[Recording]:
    data = read_bytes(path, LARGEST)
    try:
        return list(_recordings(list(_values(decode(_unpacked(data))))))
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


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
            raise SettingsError(f"line {line}: {_TOO_DEEP}") from None
        except ValueError:
            raise SettingsError(f"line {line}: a number has too many digits. Put it in quotes.") from None
        yield line, value


def _recordings(values: Sequence[tuple[int, Any]]) -> Iterator[Recording]:
    if len(values) == 1 and isinstance(values[0][1], list):
        items = [(f"item {number}", item) for number, item in enumerate(values[0][1], 1)]
    else:
        items = [(f"line {line}", value) for line, value in values]
    if any(fields_of(item) for _, item in items):
        yield _recording("run 1", items, {})
        return
    for number, (place, item) in enumerate(items, 1):
        run = _run_in(item)
        if run is None:
            raise SettingsError(f"{place} holds no messages. {_EXPECTED}")
        messages = [(f"{place}, message {n}", message) for n, message in enumerate(run["messages"], 1)]
        yield _recording(str(run.get("id") or f"run {number}"), messages, run)


def _run_in(item: Any) -> Json | None:
    match item:
        case list():
            return {"messages": item}
        case {"messages": list()}:
            return item
        case {"values": {"messages": list()} as run} | {"body": {"messages": list()} as run}:
            return run  # a LangGraph thread's state, or a line of an OpenAI batch
        case _:
            return None


def _recording(name: str, records: Sequence[tuple[str, Any]], run: Json) -> Recording:
    messages: list[BaseMessage] = []
    if system := run.get("system"):
        messages += read_message({"role": "system", "content": system})
    # A log that wraps each message has other entries between them.
    wrapped = [(place, r) for place, r in records if fields_of(r) and isinstance(r.get("message"), dict)]
    model = run.get("model")
    for place, record in wrapped or records:
        if (fields := fields_of(record)) is None:
            raise SettingsError(f'{place} is not a message. Expected an object with "role" and "content".')
        try:
            messages += read_message(fields)
        except RecursionError:
            raise SettingsError(f"{place}: {_TOO_DEEP}") from None
        except ValueError as error:
            raise SettingsError(f"{place}: {error}.") from None
        model = model or _model_in(fields)
    tools = run.get("tools")
    definitions = list(filter(None, map(read_tool, tools))) if isinstance(tools, list) else []
    return Recording(name, messages, definitions, model if isinstance(model, str) else None)


def _model_in(fields: Json) -> Any:
    metadata = fields.get("response_metadata")
    return fields.get("model") or (isinstance(metadata, dict) and metadata.get("model_name"))
