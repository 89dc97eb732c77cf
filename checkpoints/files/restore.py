"""Takes a workspace from its latest snapshot to another, and says what it had to leave."""

import os
import stat
from dataclasses import dataclass

from .notes import Loss, modes_of, note_of, steps_between
from .scan import in_short, is_open_database, status, unsaved_since
from .shadow import Files, Shadow
from .sparing import files_to_leave
from .writing import folders_of, put_back, put_folders_back, set_aside


@dataclass(frozen=True)
class Restored:
    restored: list[str]
    """Files that were put back or removed."""
    left: list[str]
    """Files that may still differ: someone else's, not covered, not writable, or perhaps an only copy."""


class Restore:
    def __init__(self, shadow: Shadow, id: str, head: str, force: bool) -> None:
        """Plan the way from `head`, the workspace as it is, to the snapshot `id`. Nothing changes yet."""
        self._shadow, self._root = shadow, shadow.workspace
        self._then = then = note_of(shadow, id)
        self._now = note_of(shadow, head)
        self._steps = steps = steps_between(shadow, id, head)
        self._wanted, self._present = shadow.files(id), shadow.files(head)
        self._old_modes, self._modes_now = modes_of(shadow, then), modes_of(shadow, self._now)

        self._lost = {p for p in then.uncovered + then.ignored if not os.path.lexists(self._root / p)}
        if then.folders is None and steps:  # the first format records no losses
            steps[-1].note.losses.extend(Loss(path, "gone", 1, 0) for path in self._lost)
        self._unsaved = self._unsaved_changes()

        self._spared = files_to_leave(steps, self._wanted, self._present, then.time, force)
        self._theirs = set[str]() if force else {path for step in steps for path in step.note.foreign}
        self._target = {p: entry for p, entry in self._wanted.items() if p not in self._theirs} | self._spared
        self._chmod = self._other_permissions()
        self._to_change = _differing(self._target, self._present) | self._chmod
        self._to_change -= then.lacks(self._to_change)  # what a snapshot did not see may not be new

    def run(self) -> None:
        self._make_room()
        self._bring_back_spared()
        self._write_files()
        self._restore_folders()

    def outcome(self, end: Files) -> Restored:
        """What was restored and what was left, given the workspace's files after `run`."""
        differing = _differing(self._wanted, end)
        restored = (_differing(self._wanted, self._present) | self._chmod) - differing
        left = (differing - self._then.lacks(differing)) | (self._unsaved - restored)
        return Restored(sorted(restored), sorted(left))

    def _unsaved_changes(self) -> set[str]:
        """What no snapshot holds, and is not as it was. A lost folder stands for its files."""
        folders, time = tuple(path for path in self._lost if path.endswith("/")), self._then.time
        paths = {loss.path for step in self._steps for loss in step.note.losses if loss.since <= time}
        paths = {path for path in paths if not path.startswith(folders)}
        return in_short(self._lost | paths | unsaved_since(self._shadow, time))

    def _other_permissions(self) -> set[str]:
        """The files whose permissions go back, whether or not their content does."""
        if not (self._then.modes and self._now.modes):
            return set()
        paths = {path for path, _ in self._old_modes.items() ^ self._modes_now.items()}
        return (paths & self._wanted.keys() & self._present.keys()) - self._theirs - self._spared.keys()

    def _make_room(self) -> None:
        """Rename each unsaved file that is where a saved one belongs. One that cannot move is left."""
        for path in [path for path in self._to_change - self._present.keys() if self._is_file(path)]:
            if path not in self._spared and not is_open_database(f"{self._root}/{path}"):
                self._unsaved.add(set_aside(self._root, path))
            if self._is_file(path):
                self._to_change.remove(path)

    def _bring_back_spared(self) -> None:
        """Put back the files to spare that the agent has deleted or renamed."""
        if not (paths := sorted(self._to_change & self._spared.keys())):
            return
        modes: dict[str, int] = {}
        for note in {step.note.modes: step.note for step in self._steps}.values():
            modes |= modes_of(self._shadow, note)
        if put_back(self._shadow, self._target, paths, modes):
            # Delete nothing: any new file may now be the only copy of the one that failed.
            self._to_change &= self._target.keys()

    def _write_files(self) -> None:
        paths, target = sorted(self._to_change - self._spared.keys()), self._target
        failed = put_back(self._shadow, target, paths, self._old_modes if self._then.modes else None)
        self._chmod -= set(failed)
        # A renamed file that could not get its old name back keeps its new one.
        missing = {target[path].blob for path in failed if path in target}
        renamed = [path for path in self._to_change - target.keys() if self._present[path].blob in missing]
        put_back(self._shadow, self._present, renamed, self._modes_now)

    def _restore_folders(self) -> None:
        """Make the empty folders that the snapshot had, and remove the new ones that are now empty."""
        then, empty, new = self._then, set[str](), list[str]()
        if then.folders is not None:
            empty = {path for path in then.folders if not path.startswith(tuple(self._lost))} - self._theirs
            new = [path for path in self._now.folders or () if not path.startswith(tuple(then.ignored))]
        theirs = [path for path in self._theirs if path.endswith("/")]
        needed = folders_of([*self._target, *empty, *then.ignored, *theirs])
        unwanted = folders_of([*self._to_change, *new]) - needed
        put_folders_back(self._root, folders_of(empty), unwanted, self._old_modes, then.time)

    def _is_file(self, path: str) -> bool:
        """Whether something other than a folder is there, or may be."""
        try:
            found = status(self._root, path)
        except OSError:
            return True
        return found is not None and not stat.S_ISDIR(found.st_mode)


def _differing(these: Files, those: Files) -> set[str]:
    return {path for path, _ in these.items() ^ those.items()}
