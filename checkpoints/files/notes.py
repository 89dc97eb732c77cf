"""What each snapshot records beside its files, as its commit's message. Newer keys have defaults."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Literal, NamedTuple

from .shadow import Entry, Shadow, SnapshotError

Changed = dict[str, tuple[Entry | None, Entry | None]]
"""Each path before and after."""
Maker = Literal["command", "model", "restore"]
"""What made a step's changes. A command may copy any file. The model writes only its own text."""


class Loss(NamedTuple):
    """What happened to a file that no snapshot holds."""

    path: str
    how: Literal["gone", "changed", "moved"]
    """A move is recorded for both names."""
    size: int
    since: int
    """When the agent made this content. 0 if it is someone else's."""


@dataclass(frozen=True)
class Note:
    time: int
    foreign: list[str]
    """What someone else changed since the snapshot before. A folder ends in a slash."""
    uncovered: list[str]
    """Files that are not saved."""
    ignored: list[str]
    """Folders that are not saved, each with a slash at its end. Older snapshots have files here too."""
    folders: list[str] | None = None
    """The empty ones. None in the first format, which records neither these nor what follows."""
    losses: list[Loss] = field(default_factory=list[Loss])
    moved_in: list[str] = field(default_factory=list[str])
    """Files that came from a place that no snapshot covers."""
    maker: Maker = "command"
    modes: str | None = None
    """The blob that lists the unusual permissions. None in older snapshots."""
    spent: tuple[int, int] = (0, 0)
    """The bytes and the number of ignored and large files that were saved so far."""

    def lacks(self, paths: Iterable[str]) -> set[str]:
        """Which of these paths may have existed and were not saved."""
        unsaved = {*self.uncovered, *self.ignored}
        folders = tuple(path for path in unsaved if path.endswith("/"))
        return {path for path in paths if path in unsaved or path.startswith(folders)}

    def encode(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def decode(cls, text: str | bytes) -> "Note":
        values = json.loads(text)
        return cls(**values | {"losses": [Loss(*row) for row in values.get("losses", [])]})


class Step(NamedTuple):
    """The changes from one snapshot to the next, with the later one's note."""

    note: Note
    changes: Changed


def note_of(shadow: Shadow, id: str) -> Note:
    known = re.fullmatch("[0-9a-f]{40}", id) and shadow.git("cat-file", "commit", id, ok=128)
    if not known:
        raise SnapshotError(
            f"There is no snapshot {id} in {shadow.store}. If the thread began on another machine, "
            "both must share SCULPT_HOME."
        )
    return Note.decode(known.partition(b"\n\n")[2])


def modes_of(shadow: Shadow, note: Note) -> dict[str, int]:
    """The permissions of the files that have neither 644 nor 755, and of the folders that do not have 755."""
    return json.loads(shadow.git("cat-file", "blob", note.modes)) if note.modes else {}


def steps_between(shadow: Shadow, since: str, until: str) -> list[Step]:
    raw = ("--raw", "-z", "--no-abbrev", "--no-renames", "--format=%B")
    fields = iter(shadow.paths("log", "--reverse", *raw, f"{since}..{until}", "--"))
    steps: list[Step] = []
    for text in fields:
        if text.startswith("{"):
            steps.append(Step(Note.decode(text), {}))
        else:
            steps[-1].changes[next(fields)] = _change(text)
    return steps


def changes_between(shadow: Shadow, since: str, until: str) -> Changed:
    fields = shadow.paths("diff-tree", "-r", "-z", since, until)
    return {path: _change(raw) for raw, path in zip(fields[::2], fields[1::2], strict=True)}


def _change(raw: str) -> tuple[Entry | None, Entry | None]:
    old_mode, new_mode, old, new, _ = raw.lstrip("\n:").split()
    return Entry(old_mode, old) if int(old_mode) else None, Entry(new_mode, new) if int(new_mode) else None
