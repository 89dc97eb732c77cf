"""Snapshots of a workspace, which know the agent's changes from anyone else's.

Each is a commit in a shadow repository, with a `Note` as its message. Small files beside it say what was
under way, so that work cut short by a kill is finished and credited to the right party.
"""

from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...core.home import sculpt_home
from ...core.thread import fingerprint
from .comparing import by_file, compare_snapshots, lost_in
from .notes import changes_between, modes_of, note_of, steps_between
from .pulse import PULSE, Pulse, recorded_work
from .restore import Restore, Restored
from .saving import Sizes, save
from .scan import in_short, is_env_file
from .shadow import Shadow, SnapshotError, open_shadow
from .unsaved import read_inventory
from .writing import put_back

LIMIT_GB = 2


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
        """Snapshots of `workspace`, kept in `store`.

        Files over `max_file_bytes` and ignored ones are saved up to `limit_gb`, and shown in no diff.
        """
        self.workspace, self.store, self.pulse = workspace, store, store / PULSE
        self._sizes = Sizes(max_file_bytes, int(limit_gb * 1e9))

    def take(self, by_agent: bool) -> str:
        """Save the workspace. Its id is that of the last snapshot if nothing has changed."""
        with open_shadow(self.workspace, self.store) as shadow:
            return self._take(shadow, by_agent)

    @contextmanager
    def agent_at_work(self, own_text: bool = False) -> Generator[None]:
        """Credit the agent with what changes meanwhile. `own_text` says that it copies from no other file.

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
            note_of(shadow, id)  # an unknown id fails before anything is saved
            restore = Restore(shadow, id, self._take(shadow, by_agent=False), force)
            shadow.write("restoring", id)
            restore.run()
            shadow.write("settled", end := self._take(shadow, by_agent=False))
            return restore.outcome(shadow.files(end))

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
        """Undo the changes that are made meanwhile at the paths that are `kept`. Use it in `agent_at_work`.

        Afterwards, the list that it yields names those paths.
        """
        with open_shadow(self.workspace, self.store) as shadow:
            then, undone = note_of(shadow, start := shadow.read("before")), list[str]()
        try:
            yield undone
        finally:
            with open_shadow(self.workspace, self.store) as shadow:
                changes = changes_between(shadow, start, self._take(shadow, by_agent=True))
                undone += sorted(filter(kept, changes.keys() - then.lacks(changes)))
                old = {path: entry for path in undone if (entry := changes[path][0])}
                if failed := put_back(shadow, old, undone, modes_of(shadow, then)):
                    raise SnapshotError(
                        f"These are read-only, and could not be put back: {', '.join(failed)}"
                    )

    def news(self, since_id: str, until_id: str) -> News:
        with open_shadow(self.workspace, self.store) as shadow:
            steps = steps_between(shadow, since_id, until_id)
            changes = changes_between(shadow, since_id, until_id)
        undone = {path for step in steps if step.note.maker == "restore" for path in step.changes}
        foreign = {path for step in steps for path in step.note.foreign}
        lost = lost_in(steps, 0).keys()
        found = (undone & changes.keys(), foreign & (changes.keys() | lost), lost - foreign)
        return News(*(sorted(in_short(paths)) for paths in found))

    def changes(self, since_id: str) -> Changes:
        """What changed between a snapshot and the workspace as it is now."""
        with open_shadow(self.workspace, self.store) as shadow:
            now = self._take(shadow, by_agent=False)
            found = compare_snapshots(shadow, since_id, now, self._sizes.large, binary=True)
        makers = {path: set[str]() for path in (*found.shown, *found.large)}
        for step in found.steps:
            if step.note.maker != "restore":
                for path in step.changes.keys() & makers.keys():
                    makers[path].add("others" if path in step.note.foreign else "agent")
        named = sorted(in_short(found.named.keys() - found.shown))
        return Changes(list(found.shown), found.patch, named, makers)

    def diff(self, since_id: str, until_id: str) -> dict[str, str]:
        """The unified diff of each file that differs, from its first `@@`. Other changes take one line."""
        with open_shadow(self.workspace, self.store) as shadow:
            found = compare_snapshots(shadow, since_id, until_id, self._sizes.large, binary=False)
            return by_file(shadow, found)

    def _take(self, shadow: Shadow, by_agent: bool) -> str:
        return save(shadow, by_agent, self._sizes)


def _is_at_work(shadow: Shadow) -> bool:
    return bool((work := recorded_work(shadow)) and work.running)
