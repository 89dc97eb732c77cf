"""Snapshots of a workspace, which know the agent's changes from anyone else's.

Each is a commit in a shadow repository, with a `_Note` as its message. Small files beside it say what was
under way, so that work cut short by a kill is finished and credited to the right party.
"""

import json
import os
import re
import stat
import threading
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ...core.home import sculpt_home
from ...core.thread import fingerprint
from .restore import ignored_in, put_back
from .scan import changed_at, ignored, sort_out, stage, status, survey, unsaved_since
from .shadow import Shadow, SnapshotError, open_shadow

_PULSE_SECONDS = 0.1
_ATTEMPTS = 3


@dataclass(frozen=True)
class Restored:
    restored: list[str]
    """Files that were put back or removed."""
    left: list[str]
    """Files that may still differ: someone else changed them, or no snapshot covers them."""


@dataclass(frozen=True)
class Changes:
    files: list[str]
    patch: bytes


@dataclass(frozen=True)
class _Note:
    time: int
    foreign: list[str]
    """What someone else changed since the snapshot before."""
    uncovered: list[str]
    """Files that were too large, unreadable or an open database."""
    ignored: list[str]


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
    def agent_at_work(self) -> Generator[None]:
        """Record how long a tool runs, so that after a kill its changes still count as the agent's."""
        finished = threading.Event()

        def beat(ahead: float = 2 * _PULSE_SECONDS) -> None:
            with suppress(OSError):  # with no store, there is no snapshot to go back to
                (self.store / "pulse").touch()
                os.utime(self.store / "pulse", (0, time.time() + ahead))

        def keep_beating() -> None:
            while not finished.wait(_PULSE_SECONDS):
                beat()

        beat()
        pulse = threading.Thread(target=keep_beating, daemon=True)
        pulse.start()
        try:
            yield
        finally:
            finished.set()
            pulse.join()
            beat(ahead=0)

    def restore(self, id: str, force: bool = False) -> Restored:
        """Go back, or forward, to a snapshot. Only `force` overwrites what someone else changed since."""
        with open_shadow(self.workspace, self.store) as shadow:
            then = _note(shadow, id)
            head = self._take(shadow, by_agent=False)
            wanted, present = shadow.files(id), shadow.files(head)
            differing = {path for path, _ in wanted.items() ^ present.items()}

            # What a snapshot did not see is not known to be new, and what it did not save is never replaced.
            uncovered = {*then.uncovered, *_note(shadow, head).uncovered}
            kept = uncovered | ignored_in(shadow, wanted, [p for p in differing if p not in wanted])
            kept |= {path for path in differing - present.keys() if _is_file(shadow, path)}
            if not force:
                for line in shadow.line("log", "--format=%B", f"{id}..{head}", "--").split("\n"):
                    kept.update(json.loads(line)["foreign"] if line else ())
            lost = {
                path for path in then.uncovered + then.ignored if not os.path.lexists(self.workspace / path)
            }
            unsaved = lost | unsaved_since(shadow, then.time)

            shadow.write("restoring", id)
            blocked = put_back(shadow, wanted, sorted(differing - kept))
            self._take(shadow, by_agent=False)
            restored = differing - kept - set(blocked)
            return Restored(sorted(restored), sorted((differing | unsaved) - restored))

    def changes(self, since_id: str) -> Changes:
        """From a snapshot to the workspace as it is now."""
        with open_shadow(self.workspace, self.store) as shadow:
            then = _note(shadow, since_id)
            head = self._take(shadow, by_agent=False)
            # A file that outgrew the cap was not deleted, nor one that shrank below it created.
            uncovered = {*then.uncovered, *_note(shadow, head).uncovered}
            span = (since_id, head, "--", ".", *(f":(exclude,literal){path}" for path in uncovered))
            files = shadow.paths("diff-tree", "-r", "-z", "--name-only", *span)
            return Changes(files, shadow.git("diff-tree", "-r", "--patch", "--binary", *span))

    def diff(self, since_id: str, until_id: str) -> dict[str, str]:
        """The unified diff of each file that differs, from its first `@@`. Other changes take one line."""
        with open_shadow(self.workspace, self.store) as shadow:
            uncovered = {*_note(shadow, since_id).uncovered, *_note(shadow, until_id).uncovered}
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
        head = self._scan_patiently(shadow, by_agent)
        shadow.delete("restoring")
        shadow.delete("pulse")
        return head

    def _scan_patiently(self, shadow: Shadow, by_agent: bool) -> str:
        for _ in range(_ATTEMPTS - 1):
            with suppress(SnapshotError):  # git gives up on a file that changes while it is read
                return self._scan(shadow, by_agent)
        return self._scan(shadow, by_agent)

    def _scan(self, shadow: Shadow, by_agent: bool) -> str:
        head = _head(shadow)
        changed, new = survey(shadow)
        storable, uncovered = sort_out(shadow.workspace, sorted({*changed, *new}), self.max_file_bytes)
        if changed or storable or not head or json.dumps(uncovered) != shadow.read("uncovered"):
            for leftover in shadow.store.glob("objects/*/tmp_*"):
                leftover.unlink()
            shadow.write("uncovered", "")
            now = changed_at(shadow.store, "uncovered")  # by the clock that stamps files
            stage(shadow, storable, set(changed) - set(storable))
            tree = shadow.line("write-tree")
            foreign = _foreign(shadow, head, tree) if head and not by_agent else []
            note = json.dumps(asdict(_Note(now, foreign, uncovered, ignored(shadow))))
            head = shadow.line("commit-tree", tree, *(["-p", head] if head else []), stdin=note.encode())
            shadow.write("HEAD", head + "\n")
            shadow.write("uncovered", json.dumps(uncovered))
        return head


def _readable(patch: str) -> str:
    about, mark, hunks = patch.partition("\n@@ ")
    if mark:
        return f"@@ {hunks}"
    if "\nBinary files " in about:
        what = {"new": "added", "deleted": "deleted"}.get(about.split()[0], "changed")
        return f"Binary file {what}."
    return ", ".join(line for line in about.splitlines() if not line.startswith("index "))


def _head(shadow: Shadow) -> str:
    return "" if (text := shadow.read("HEAD")).startswith("ref:") else text.strip()


def _is_file(shadow: Shadow, path: str) -> bool:
    found = status(shadow.workspace, path)
    return found is not None and not stat.S_ISDIR(found.st_mode)


def _foreign(shadow: Shadow, head: str, tree: str) -> list[str]:
    """The changed paths that neither a restore nor a tool that was cut short accounts for."""
    paths = shadow.paths("diff-tree", "-r", "-z", "--name-only", head, tree)
    if target := shadow.read("restoring"):
        unlike = set(shadow.paths("diff-tree", "-r", "-z", "--name-only", target, tree))
        paths = [path for path in paths if path in unlike]
    with suppress(FileNotFoundError):
        ended = (shadow.store / "pulse").stat().st_mtime_ns
        paths = [path for path in paths if changed_at(shadow.workspace, path) > ended]
    return paths


def _note(shadow: Shadow, id: str) -> _Note:
    known = re.fullmatch("[0-9a-f]{40}", id) and shadow.git("cat-file", "commit", id, ok=128)
    if not known:
        raise SnapshotError(
            f"There is no snapshot {id} in {shadow.store}. If the thread began on another machine, "
            "both must share SCULPT_HOME."
        )
    return _Note(**json.loads(known.partition(b"\n\n")[2]))
