"""Reads a run's event log, also one that a crash cut short."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage, messages_from_dict

from ..core.errors import SettingsError
from .entries import FORMAT, Entry, Opening, Start

LOG = "events.jsonl"

Delta = list[str | list[int]]
"""A list of messages in terms of an earlier one. An item is a hash, or a [start, stop] slice of that list."""


@dataclass
class Record:
    entry: Entry
    time: float
    """Seconds since 1970."""
    messages: Mapping[str, Sequence[str]] = field(default_factory=dict[str, Sequence[str]])
    """Keys of `Log.messages`, under the names that `core.events` gives: request, reply, before, ..."""
    step: str | None = None
    """The graph's step that it came from."""
    superseded: bool = False
    """Its step was interrupted and not saved, so it had no effect. A call was still paid for."""


@dataclass
class Log:
    folder: Path
    records: list[Record] = field(default_factory=list[Record])
    messages: dict[str, BaseMessage] = field(default_factory=dict[str, BaseMessage])
    """Each message once, by the hash of its content."""
    _earlier: dict[str, list[Record]] = field(default_factory=dict[str, list[Record]])
    _current: dict[str, list[Record]] = field(default_factory=dict[str, list[Record]])

    @property
    def start(self) -> Start:
        first = self.records[0].entry
        assert first["type"] == "start"
        return first

    @property
    def opening(self) -> Opening:
        """The settings that the run has now."""
        return next(e for e in reversed(self.entries) if e["type"] == "start" or e["type"] == "resume")

    @property
    def verify(self) -> str | None:
        """The command that checks the work now."""
        given = (e.get("verify") for e in reversed(self.entries) if e["type"] == "resume")
        return next(filter(None, given), self.start["verify"])

    @property
    def entries(self) -> list[Entry]:
        """The top agent's entries that took effect."""
        return [r.entry for r in self.records if not r.superseded and "agent" not in r.entry]

    def add(self, record: Record) -> None:
        """Append a record, and mark as superseded those of an earlier process's step that is run again."""
        self.records.append(record)
        redone = [record.step] if record.step else []
        if record.entry["type"] == "resume":
            self._earlier, self._current = self._earlier | self._current, {}
            redone = record.entry["unsaved"]
        elif record.step:
            self._current.setdefault(record.step, []).append(record)
        for step in redone:
            for old in self._earlier.pop(step, ()):
                old.superseded = True


def is_run(folder: Path) -> bool:
    return (folder / LOG).is_file()


def run_folders(parent: Path) -> list[Path]:
    """The runs directly in a folder, by name. A hidden one is still being made."""
    return sorted(log.parent for log in parent.glob(f"[!.]*/{LOG}"))


def live_turns(head: int, parents: Mapping[int, int]) -> set[int]:
    """The turn `head` and those that led to it. All others were rolled back."""
    live = {0}
    while head not in live:
        live.add(head)
        head = parents.get(head, 0)
    return live


def read_log(folder: Path) -> Log:
    path, log = folder / LOG, Log(folder.absolute())
    tracks: dict[str, list[str]] = {}
    number = 0
    try:
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if line.endswith(b"\n"):  # otherwise it is the last line, and not yet whole
                    _take(log, json.loads(line), tracks, first=number == 1)
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}. Name a run's folder.") from None
    except SettingsError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError):
        raise SettingsError(
            f"{path}, line {number}: this is not an entry of a run's log. Restore the file, or cut it off "
            "before that line."
        ) from None
    if not log.records:
        raise SettingsError(f"{path} is empty: the run never began. Start it again.")
    return log


def _take(log: Log, line: Any, tracks: dict[str, list[str]], first: bool) -> None:
    if first and line["format"] > FORMAT:
        raise SettingsError(
            f"{log.folder} has format {line['format']}, and this version reads up to {FORMAT}. "
            "Upgrade context-sculpting."
        )
    if line["type"] == "message":
        log.messages[line["hash"]] = messages_from_dict([line["message"]])[0]
        return
    if line["type"] == "warning" and line["message"].startswith("THE RUN IS NOT SUPERVISED"):
        line.setdefault("code", "reviewer_down")  # version 0.1 wrote no code
    messages: dict[str, list[str]] = {}
    for name, items in line.pop("messages", {}).items():
        track = track_of(line, name)
        messages[name] = expand(tracks.get(track, []), items) if track else items
        tracks[track] = messages[name]
    log.add(Record(line, line.pop("time"), messages, line.pop("step", None)))


def track_of(entry: Mapping[str, Any], name: str) -> str:
    """Name the series in which a list of messages is stored as a delta on the one before. "" if none."""
    role = {"request": entry.get("role"), "context": "inner", "before": "inner", "after": "inner"}.get(name)
    return f"{entry.get('agent', '')}/{role}" if role else ""


def delta(old: Sequence[str], new: Sequence[str]) -> Delta:
    """Describe `new` as slices of `old` and the keys that `old` lacks."""
    places = {key: at for at, key in reversed(list(enumerate(old)))}
    items: Delta = []
    for key in new:
        last = items[-1] if items else None
        if isinstance(last, list) and last[1] < len(old) and old[last[1]] == key:
            last[1] += 1
        else:
            items.append([places[key], places[key] + 1] if key in places else key)
    return items


def expand(old: Sequence[str], items: Delta) -> list[str]:
    return [key for item in items for key in ([item] if isinstance(item, str) else old[slice(*item)])]
