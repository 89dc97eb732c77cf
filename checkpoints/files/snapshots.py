"""Snapshots of a workspace, which know the agent's changes from anyone else's.

Each is a commit in a shadow repository, with a `Note` as its message. Small files beside it say what was
under way, so that work cut short by a kill is finished and credited to the right party.
"""

import os
import stat
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...core.home import sculpt_home
from ...core.thread import fingerprint
from .comparing import by_file, compare_snapshots, lost_in
from .notes import Loss, Note, Step, changes_between, modes_of, note_of, steps_between
from .pulse import PULSE, Pulse, recorded_work
from .restore import folders_of, put_back, put_folders_back, set_aside
from .saving import Sizes, save
from .scan import in_short, is_env_file, is_open_database, status, unsaved_since
from .shadow import Files, Shadow, SnapshotError, open_shadow
from .sparing import files_to_leave
from .unsaved import read_inventory

LIMIT_GB = 2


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
    named: list[str] = field(default_factory=list[str])
    """Ignored, large and unsaved files that changed too. Neither `files` nor the patch has them."""
    makers: dict[str, set[str]] = field(default_factory=dict[str, set[str]])
    """Who changed each file that is not ignored: the `agent`, `others`, or both."""


@dataclass(frozen=True)
class News:
    """What happened between two snapshots, besides the agent's ordinary work."""

    undone: list[str]
    """Changed by a restore."""
    foreign: list[str]
    """Changed by someone else."""
    lost: list[str]
    """Changed or deleted by the agent, and in no snapshot."""


def thread_home(thread_id: str | None) -> Path:
    """Where a thread's snapshots and its own workspace are kept."""
    return sculpt_home() / "threads" / fingerprint(thread_id or "", 32)


class Snapshots:
    def __init__(
        self, workspace: Path, store: Path, max_file_bytes: int = 10_000_000, limit_gb: float = LIMIT_GB
    ) -> None:
        """Files over `max_file_bytes` and ignored ones are saved up to `limit_gb`, and shown in no diff."""
        self.workspace, self.store, self.pulse = workspace, store, store / PULSE
        self._sizes = Sizes(max_file_bytes, int(limit_gb * 1e9))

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
                        shadow.delete("before")
                        shadow.write("before", self._take(shadow, by_agent=False))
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
            spared = files_to_leave(steps, wanted, present, then.time, force)
            theirs = set[str]() if force else {path for step in steps for path in step.note.foreign}
            target = {path: entry for path, entry in wanted.items() if path not in theirs} | spared
            old_modes, modes_now = modes_of(shadow, then), modes_of(shadow, now)
            chmod = {path for path, _ in old_modes.items() ^ modes_now.items() if then.modes and now.modes}
            chmod &= (wanted.keys() & present.keys()) - theirs - spared.keys()
            moving = _differing(target, present) | chmod
            moving -= then.lacks(moving)  # what a snapshot did not see is not known to be new
            unsaved = _unsaved(shadow, then, steps, lost)

            shadow.write("restoring", id)
            for path in [path for path in moving - present.keys() if _is_file(shadow, path)]:
                if path not in spared and not is_open_database(f"{self.workspace}/{path}"):
                    unsaved.add(set_aside(self.workspace, path))
                if _is_file(shadow, path):
                    moving.remove(path)
            back = sorted(moving & spared.keys())
            notes = {step.note.modes: step.note for step in steps if back}.values()
            if put_back(shadow, target, back, {p: m for n in notes for p, m in modes_of(shadow, n).items()}):
                moving &= target.keys()  # any new file may now be the only copy of the one that failed
            failed = put_back(
                shadow, target, sorted(moving - spared.keys()), old_modes if then.modes else None
            )
            missing = {target[path].blob for path in failed if path in target}
            renamed = [path for path in moving - target.keys() if present[path].blob in missing]
            put_back(shadow, present, renamed, modes_now)

            empty = {folder for folder in then.folders or () if not folder.startswith(tuple(lost))} - theirs
            new = [folder for folder in now.folders or () if not folder.startswith(tuple(then.ignored))]
            unwanted = folders_of([*moving, *(new if then.folders is not None else ())])
            unwanted -= folders_of([*target, *empty, *then.ignored, *(p for p in theirs if p[-1] == "/")])
            put_folders_back(self.workspace, folders_of(empty), unwanted, old_modes, then.time)

            shadow.write("settled", end := self._take(shadow, by_agent=False))
            differing = _differing(wanted, shadow.files(end))
            restored = (_differing(wanted, present) | chmod - {*failed}) - differing
            return Restored(sorted(restored), sorted(differing - then.lacks(differing) | unsaved - restored))

    def unsaved(self) -> list[str]:
        """Data that the last snapshot lacks, and that the agent did not make. A folder ends in a slash."""
        if not (self.store / "HEAD").exists():
            return []
        with open_shadow(self.workspace, self.store) as shadow:
            theirs = {path for path, (it, since) in read_inventory(shadow).items() if it.size and not since}
        found = sorted(path for path in theirs if path.removesuffix("-wal").removesuffix("-shm") in theirs)
        return [path for path in found if (name := Path(path).name) != ".git" and not is_env_file(name)]

    def paths_before_work(self) -> list[str]:
        """The files and folders that were there when the tools that now run began."""
        with open_shadow(self.workspace, self.store) as shadow:
            note = note_of(shadow, id := shadow.read("before"))
            folders = [*(f"{folder}/" for folder in shadow.folders(id)), *(note.folders or ())]
            return [*shadow.files(id), *folders, *note.uncovered, *note.ignored]

    @contextmanager
    def keeping(self, kept: Callable[[str], bool]) -> Generator[list[str]]:
        """Within `agent_at_work`, undo changes at the paths that are `kept`. The list then names them."""
        with open_shadow(self.workspace, self.store) as shadow:
            then, undone = note_of(shadow, start := shadow.read("before")), list[str]()
        try:
            yield undone
        finally:
            with open_shadow(self.workspace, self.store) as shadow:
                changes = changes_between(shadow, start, self._take(shadow, True))
                undone += sorted(filter(kept, changes.keys() - then.lacks(changes)))
                old = {path: entry for path in undone if (entry := changes[path][0])}
                if failed := put_back(shadow, old, undone, modes_of(shadow, then)):
                    raise SnapshotError(
                        f"These are read-only, and could not be put back: {', '.join(failed)}"
                    )

    def news(self, since_id: str, until_id: str) -> News:
        with open_shadow(self.workspace, self.store) as shadow:
            steps, changes = (
                steps_between(shadow, since_id, until_id),
                changes_between(shadow, since_id, until_id),
            )
        undone = {path for step in steps if step.note.maker == "restore" for path in step.changes}
        foreign = {path for step in steps for path in step.note.foreign}
        lost = lost_in(steps, 0).keys()
        found = (undone & changes.keys(), foreign & (changes.keys() | lost), lost - foreign)
        return News(*(sorted(in_short(paths)) for paths in found))

    def changes(self, since_id: str) -> Changes:
        """From a snapshot to the workspace as it is now."""
        with open_shadow(self.workspace, self.store) as shadow:
            found = compare_snapshots(shadow, since_id, self._take(shadow, False), self._sizes.large, True)
        makers = {path: set[str]() for path in (*found.shown, *found.large)}
        for step in found.steps:
            for path in step.changes.keys() & makers.keys() if step.note.maker != "restore" else ():
                makers[path].add("others" if path in step.note.foreign else "agent")
        named = sorted(in_short(found.named.keys() - found.shown))
        return Changes(list(found.shown), found.patch, named, makers)

    def diff(self, since_id: str, until_id: str) -> dict[str, str]:
        """The unified diff of each file that differs, from its first `@@`. Other changes take one line."""
        with open_shadow(self.workspace, self.store) as shadow:
            return by_file(shadow, compare_snapshots(shadow, since_id, until_id, self._sizes.large, False))

    def _take(self, shadow: Shadow, by_agent: bool) -> str:
        return save(shadow, by_agent, self._sizes)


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
