"""Decides what a restore must not take away: someone else's work, and what may be a file's only copy."""

from collections.abc import Iterator

from .notes import Loss, Step
from .scan import EMPTY_BLOB
from .shadow import Entry, Files, Shadow

_SHRINKAGE = 10  # as text, data takes no less than a tenth of its size in another format


def files_to_leave(shadow: Shadow, steps: list[Step], present: Files, since: int, force: bool) -> Files:
    """Versions to leave in the workspace, whatever the snapshot of the time `since` has at their paths."""
    theirs: dict[str, Entry | None] = {}
    copies: Files = {}
    valued: set[str] = set()
    for index, (note, changes) in enumerate(steps):
        later = [loss for step in steps[index:] for loss in step.note.losses if loss.since <= since]
        if note.maker != "restore":
            for path in (*note.moved_in, *_possible_copies(shadow, steps[index], later)):
                if entry := changes[path][1]:
                    copies[path] = entry
                    valued.add(entry.blob)
        foreign = set(note.foreign)
        for path, (_, entry) in changes.items():
            if path in foreign:
                copies.pop(path, None)
                theirs[path] = entry
            elif note.maker == "restore" and path in theirs:
                theirs[path] = entry

    # Someone else's file stays as it is. If the agent has deleted or renamed it, it comes back.
    left = {path: present.get(path, entry) for path, entry in theirs.items() if not force} | copies
    valued |= {entry.blob for entry in theirs.values() if entry and not force}
    valued -= {entry.blob for entry in left.values() if entry} | {EMPTY_BLOB}
    touched = {path for step in steps for path in step.changes}
    elsewhere = {path: entry for path, entry in present.items() if path in touched and entry.blob in valued}
    return {path: entry for path, entry in left.items() if entry} | elsewhere


def _possible_copies(shadow: Shadow, step: Step, losses: list[Loss]) -> Iterator[str]:
    """The files of a step that could hold what was lost in it or later."""
    losses = [loss for loss in losses if loss.how != "moved" and loss.size]
    if not losses:
        return
    foreign = set(step.note.foreign)
    written = {path: (old, new) for path, (old, new) in step.changes.items() if new and path not in foreign}
    names = list({entry.blob for pair in written.values() for entry in pair if entry})
    about = {
        name: (len(data), b"\0" in data[:8000])
        for name, data in zip(names, shadow.blobs(names), strict=True)
        if data is not None
    }
    sizes, grown = {loss.size for loss in losses}, dict[str, int]()
    for path, (old, new) in written.items():
        size, binary = about.get(new.blob, (0, False))
        gain = size - (about.get(old.blob, (0, False))[0] if old else 0)
        by_command = step.note.maker == "command" and gain > 0
        if (size in sizes and gain) or (binary and by_command):
            yield path
        elif by_command:
            grown[path] = gain
    # Taken together, since a file may have been split.
    if any(loss.how == "gone" and loss.size <= _SHRINKAGE * sum(grown.values()) for loss in losses):
        yield from grown
