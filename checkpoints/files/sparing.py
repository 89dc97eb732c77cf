"""Decides what a restore must not take away: someone else's work, and what may be a file's only copy."""

from .notes import Step
from .scan import EMPTY_BLOB
from .shadow import Entry, Files


def files_to_leave(steps: list[Step], wanted: Files, present: Files, since: int, force: bool) -> Files:
    """Versions to leave in the workspace, whatever `wanted`, the snapshot of the time `since`, has there."""
    theirs: dict[str, Entry | None] = {}
    made: Files = {}
    copies: Files = {}
    for note, changes in steps:
        foreign = set(note.foreign)
        if not force:
            restored = changes.keys() & theirs.keys() if note.maker == "restore" else set[str]()
            for path in foreign | restored:
                theirs[path] = changes[path][1] if path in changes else present.get(path)
        if note.maker == "command":
            made |= {path: present[path] for path in changes.keys() & present.keys() if path not in foreign}
            copies |= {path: entry for path in note.moved_in if (entry := changes[path][1])}
        if any(loss.how == "gone" and loss.size and loss.since <= since for loss in note.losses):
            # A new file may be all that is left of it, as after gzip.
            copies |= {path: it for path, it in made.items() if path not in wanted and it.blob != EMPTY_BLOB}

    # Someone else's file stays as it is. If the agent has deleted or renamed it, it comes back.
    left = {path: present.get(path, entry) for path, entry in theirs.items()} | copies
    valued = {entry.blob for entry in theirs.values() if entry}
    valued -= {entry.blob for entry in left.values() if entry} | {EMPTY_BLOB}
    touched = {path for step in steps for path in step.changes}
    elsewhere = {path: entry for path, entry in present.items() if path in touched and entry.blob in valued}
    return {path: entry for path, entry in left.items() if entry} | elsewhere
