"""Appends to a run's event log, from any thread, in space that grows only with what is new."""

import json
import os
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from ..core.messages import tag_of
from ..core.secrets import storable
from ..core.thread import fingerprint
from ..core.usage import counted_dollars
from .entries import Entry
from .log import LOG, Delta, Log, Record, delta, track_of

Messages = Mapping[str, Sequence[BaseMessage]]


class LogWriter:
    def __init__(self, log: Log) -> None:
        self.log = Log(log.folder)
        """The records so far. Their messages are only on disk."""
        for record in log.records:
            self.log.add(Record(record.entry, record.time, step=record.step))
        self.dollars = sum(_dollars(record.entry) for record in log.records)
        self._path = log.folder / LOG
        self._stored = set(log.messages)
        self._tracks: dict[str, list[str]] = {}
        # Holding each message keeps its id() from being reused.
        self._hashed: dict[str, dict[int, tuple[BaseMessage, str]]] = {}
        self._unwritten = b""
        self._closed = False
        self._lock = threading.RLock()
        self._size = self._path.read_bytes().rfind(b"\n") + 1 if log.records else 0

    def write(self, entry: Entry, messages: Messages | None = None, step: str | None = None) -> Entry:
        """Append an entry, and return it as stored. If the disk refuses it, the next write tries again."""
        with self._lock:
            record = Record(as_stored(entry), round(time.time(), 3), step=step)
            lists = {name: self._list(track_of(entry, name), of) for name, of in (messages or {}).items()}
            more = {"time": record.time, "step": step, "messages": lists}
            self._queue({**record.entry, **{key: value for key, value in more.items() if value}})
            self.log.add(record)
            self.dollars += _dollars(entry)
            if not self._closed:
                self._flush()
            return record.entry

    def close(self) -> None:
        """Stop writing to disk. A thread may outlive the run, and another process may have it by then."""
        with self._lock:
            self._closed = True

    def _list(self, track: str, messages: Sequence[BaseMessage]) -> Delta:
        known = self._hashed.get(track, {})
        pairs = [known.get(id(message)) or (message, self._store(message)) for message in messages]
        keys = [key for _, key in pairs]
        if not track:
            return list(keys)
        items = delta(self._tracks.get(track, []), keys)
        self._tracks[track], self._hashed[track] = keys, {id(pair[0]): pair for pair in pairs}
        return items

    def _store(self, message: BaseMessage) -> str:
        unsent = ("type", "response_metadata", "usage_metadata", "artifact")
        data = {key: value for key, value in vars(message).items() if value and key not in unsent}
        data |= {"content": message.content}
        if tag := tag_of(message):
            data["response_metadata"] = {"sculpt": tag}
        elif message.type != "ai":  # the reviewer's view is made anew each time, with new ids
            data.pop("id", None)
        text = json.dumps({"type": message.type, "data": data}, default=str, sort_keys=True)
        if (key := fingerprint(text)) not in self._stored:
            stored = {"type": message.type, "data": as_stored(data)}
            self._queue({"type": "message", "hash": key, "message": stored})
            self._stored.add(key)
        return key

    def _queue(self, line: Mapping[str, Any]) -> None:
        self._unwritten += json.dumps(line, ensure_ascii=False).encode(errors="replace") + b"\n"

    def _flush(self) -> None:
        """Write the queued lines after the last whole one, replacing any that a crash or full disk cut."""
        with open(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            if file.seek(0, os.SEEK_END) > self._size:
                file.truncate(self._size)
                file.seek(self._size)
            file.write(self._unwritten)
        self._size, self._unwritten = self._size + len(self._unwritten), b""


def as_stored(value: Any) -> Any:
    """Copy a value as plain JSON data, with no secrets."""
    return storable(json.loads(json.dumps(value, default=str)))


def _dollars(entry: Entry) -> float:
    return counted_dollars([entry["spend"]]) if entry["type"] == "call" else 0
