"""Snapshots of a workspace, which know the agent's changes from anyone else's.

Each is a commit in a shadow repository, with a `Note` as its message. Small files beside it say what was
under way, so that work cut short by a kill is finished and credited to the right party.
"""

import os
import stat
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ...core.home import sculpt_home
from ...core.thread import fingerprint
from .notes import Loss, Note, Step, note_of, steps_between
from .pulse import Pulse, recorded_work
from .restore import folders_of, ignored_in, put_back, put_folders_back
from .saving import save
from .scan import in_short, status, unsaved_since
from .shadow import Files, Shadow, SnapshotError, open_shadow
from .sparing import files_to_leave


@dataclass(frozen=True)
class Restored:
    restored: list[str]
    """Files that were put back or removed."""
    left: list[str]
    """Files that may still differ: someone else's, not covered, not writable, or perhaps an only copy."""


@dataclass(frozen=True)
class Changes:
    files: list[str]
    patch: bytes


def thread_home(thread_id: str | None) -> Path:
    """Where a thread's snapshots and its own workspace are kept."""
    return sculpt_home() / "threads" / fingerprint(thread_id or "", 32)


class Snapshots:
    def __init__(self, workspace: Path, store: Path, max_file_bytes: int = 10_000_000) -> None:
        self.workspace, self.store, self.max_file_bytes = workspace, store, max_file_bytes

    def take(self, by_agent: bool) -> str:
        """Save the workspace. Its id is that of the last snapshot if nothing has changed."""
        with open_shadow(self.workspace, self.store) as shadow:
            return self._take(shadow, by_agent)

    @contextmanager
    def agent_at_work(self, own_text: bool = False) -> Generator[None]:
        """What changes meanwhile is the agent's. `own_text` says that it copies from no other file.

        The workspace is saved before the first of the tools that run together, and after the last.
        """
        pulse = None
        with suppress(SnapshotError):  # the tool runs anyway, and the next snapshot reports the fault
            if (self.store / "HEAD").exists():  # else there is no snapshot to go back to
                with open_shadow(self.workspace, self.store) as shadow:
                    if not _is_at_work(shadow):
                        self._take(shadow, by_agent=False)
                    pulse = Pulse(shadow, "model" if own_text else "command")
        try:
            yield
        finally:
            if pulse:
                self._end_work(pulse)

    def _end_work(self, pulse: Pulse) -> None:
        try:
            with suppress(SnapshotError), open_shadow(self.workspace, self.store) as shadow:
                pulse.stop()
                if not _is_at_work(shadow):
                    shadow.write("settled", self._take(shadow, by_agent=True))
        finally:
            pulse.stop()

    def after_work(self) -> str:
        """The snapshot of what the tools or a restore left. If they were cut short, a new one."""
        with open_shadow(self.workspace, self.store) as shadow:
            return shadow.read("settled") or self._take(shadow, by_agent=False)

    def restore(self, id: str, force: bool = False) -> Restored:
        """Go back, or forward, to a snapshot. Only `force` overwrites what someone else changed since."""
        with open_shadow(self.workspace, self.store) as shadow:
            then = note_of(shadow, id)
            head = self._take(shadow, by_agent=False)
            now, steps = note_of(shadow, head), steps_between(shadow, id, head)
            wanted, present = shadow.files(id), shadow.files(head)
            lost = {p for p in then.uncovered + then.ignored if not os.path.lexists(self.workspace / p)}
            if then.folders is None and steps:  # the first format tells only that they are gone
                steps[-1].note.losses.extend(Loss(path, "gone", 1, 0) for path in lost)
            spared = files_to_leave(shadow, steps, present, then.time, force)
            theirs = set[str]() if force else {path for step in steps for path in step.note.foreign}
            target = {path: entry for path, entry in wanted.items() if path not in theirs} | spared
            moving = _differing(target, present)

            # What a snapshot did not see is not known to be new, and what it did not save is never replaced.
            kept = {*then.uncovered, *now.uncovered}
            kept |= ignored_in(shadow, wanted, [path for path in moving if path not in target])
            kept |= {path for path in moving - present.keys() if _is_file(shadow, path)}
            unsaved = _unsaved(shadow, then, steps, lost)

            shadow.write("restoring", id)
            moving -= kept
            if put_back(shadow, target, sorted(moving & spared.keys())):
                moving &= target.keys()  # any new file may now be the only copy of the one that failed
            failed = put_back(shadow, target, sorted(moving - spared.keys()))
            missing = {target[path].blob for path in failed if path in target}
            renamed = [path for path in moving - target.keys() if present[path].blob in missing]
            put_back(shadow, present, renamed)

            empty = {folder for folder in then.folders or () if not folder.startswith(tuple(lost))} - theirs
            new = [folder for folder in now.folders or () if not folder.startswith(tuple(then.ignored))]
            unwanted = folders_of([*moving, *(new if then.folders is not None else ())])
            unwanted -= folders_of([*target, *empty, *then.ignored, *(p for p in theirs if p[-1] == "/")])
            put_folders_back(self.workspace, folders_of(empty), unwanted)

            shadow.write("settled", end := self._take(shadow, by_agent=False))
            differing = _differing(wanted, shadow.files(end))
            restored = _differing(wanted, present) - differing
            return Restored(sorted(restored), sorted((differing | unsaved) - restored))

    def restored_between(self, since_id: str, until_id: str) -> list[str]:
        """The files that differ between two snapshots, and that a restore changed."""
        with open_shadow(self.workspace, self.store) as shadow:
            steps = [
                step for step in steps_between(shadow, since_id, until_id) if step.note.maker == "restore"
            ]
            differing = shadow.paths("diff-tree", "-r", "-z", "--name-only", since_id, until_id)
            return [path for path in differing if any(path in step.changes for step in steps)]

    def changes(self, since_id: str) -> Changes:
        """From a snapshot to the workspace as it is now."""
        with open_shadow(self.workspace, self.store) as shadow:
            then = note_of(shadow, since_id)
            head = self._take(shadow, by_agent=False)
            # A file that outgrew the cap was not deleted, nor one that shrank below it created.
            uncovered = {*then.uncovered, *note_of(shadow, head).uncovered}
            span = (since_id, head, "--", ".", *(f":(exclude,literal){path}" for path in uncovered))
            files = shadow.paths("diff-tree", "-r", "-z", "--name-only", *span)
            return Changes(files, shadow.git("diff-tree", "-r", "--patch", "--binary", *span))

    def diff(self, since_id: str, until_id: str) -> dict[str, str]:
        """The unified diff of each file that differs, from its first `@@`. Other changes take one line."""
        with open_shadow(self.workspace, self.store) as shadow:
            uncovered = {*note_of(shadow, since_id).uncovered, *note_of(shadow, until_id).uncovered}
            paths = shadow.paths("diff-tree", "-r", "-z", "--name-only", since_id, until_id)
            patch = shadow.git("diff-tree", "-r", "--patch", since_id, until_id).decode(errors="replace")
        texts: dict[str, str] = {}  # by header, which comes twice where a file became a link
        for part in f"\n{patch}".split("\ndiff --git ")[1:]:
            header, _, body = part.partition("\n")
            texts[header] = f"{texts.get(header, '')}\n{_readable(body)}".strip("\n")
        return {
            path: "Too large or unreadable, so not compared." if path in uncovered else text
            for path, text in zip(paths, texts.values(), strict=True)
        }

    def _take(self, shadow: Shadow, by_agent: bool) -> str:
        return save(shadow, by_agent, self.max_file_bytes)


def _readable(patch: str) -> str:
    about, mark, hunks = patch.partition("\n@@ ")
    if mark:
        return f"@@ {hunks}"
    if "\nBinary files " in about:
        what = {"new": "added", "deleted": "deleted"}.get(about.split()[0], "changed")
        return f"Binary file {what}."
    return ", ".join(line for line in about.splitlines() if not line.startswith("index "))


def _is_at_work(shadow: Shadow) -> bool:
    return bool((work := recorded_work(shadow)) and work.running)


def _differing(these: Files, those: Files) -> set[str]:
    return {path for path, _ in these.items() ^ those.items()}


def _is_file(shadow: Shadow, path: str) -> bool:
    try:
        found = status(shadow.workspace, path)
    except OSError:  # it may be
        return True
    return found is not None and not stat.S_ISDIR(found.st_mode)


def _unsaved(shadow: Shadow, then: Note, steps: list[Step], lost: set[str]) -> set[str]:
    """What no snapshot holds, and is not as it was. A `lost` folder stands for its files."""
    folders = tuple(path for path in lost if path.endswith("/"))
    paths = {loss.path for step in steps for loss in step.note.losses if loss.since <= then.time}
    paths = {path for path in paths if not path.startswith(folders)}
    return in_short(lost | paths | unsaved_since(shadow, then.time))
