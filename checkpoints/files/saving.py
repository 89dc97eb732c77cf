"""Makes one snapshot, and records whose changes it holds."""

import json
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .notes import Changed, Note, changes_between, modes_of, note_of
from .pulse import PULSE, Work, recorded_work
from .scan import changed_at, small_files, stage, status, survey
from .shadow import Shadow, SnapshotError, join, split
from .unsaved import MOST_FILES, Identity, Others, born_at, compare, find_others, read_inventory

_ATTEMPTS = 3
_SECOND = 10**9


class Sizes(NamedTuple):
    large: int
    """A file of more bytes is large."""
    total: int
    """For ignored and large files."""


def save(shadow: Shadow, by_agent: bool, sizes: Sizes) -> str:
    work = recorded_work(shadow)
    running = bool(work and work.running)
    shadow.delete("settled")
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            _scan(shadow, by_agent or running, work, sizes)
            break
        except SnapshotError:  # git gives up on a file that changes while it is read
            if not attempts_left:
                raise
    shadow.delete("restoring")
    if not running:
        shadow.delete(PULSE)
    return shadow.head()


def _scan(shadow: Shadow, by_agent: bool, work: Work | None, sizes: Sizes) -> None:
    """Save the workspace, with a new commit if anything has changed."""
    head, workspace, restoring = shadow.head(), shadow.workspace, shadow.read("restoring")
    last = note_of(shadow, head) if head else Note(0, [], [], [])
    scanned = changed_at(shadow.store, "unsaved") if (shadow.store / "unsaved").exists() else last.time
    touched = shadow.paths("diff-files", "--name-only", "-z")  # by a chmod too, which the survey forgets
    others, differs = _update_index(shadow, last, sizes)
    shadow.write("clock", "")
    now = changed_at(shadow.store, "clock")  # by the clock that stamps files
    differs = differs or not head
    tree = shadow.line("write-tree") if differs else f"{head}^{{tree}}"
    changes = changes_between(shadow, head, tree) if head and differs else {}

    places = [f"{folder}/" for folder in shadow.folders(tree)]
    others.unsaved |= _repositories_in(workspace, ["", *places])
    old, folders = read_inventory(shadow), sorted(others.empty_folders)
    written = [path for path, (_, entry) in changes.items() if entry]
    inventory, losses = compare(workspace, old, others, written, bool(head and by_agent), scanned, now)
    if by_agent:  # it has filled an empty folder, or changed a saved file
        inventory |= {p: (inventory[p][0], now) for p in inventory.keys() & {*changes, *(last.folders or ())}}
    looked_at = {*touched, *changes, *places, *folders, *([] if last.modes else shadow.files(tree))}
    modes, other_modes = _record_modes(shadow, last, looked_at, now)

    if differs or losses or (modes, folders, inventory.keys()) != (last.modes, last.folders, old.keys()):
        maker, foreign = work.maker if work else "command", list[str]()
        if restoring:
            unlike = changes_between(shadow, restoring, tree)
            maker, foreign = "restore", [path for path in changes if path in unlike]
        elif head and not by_agent:
            paths = [*changes, *sorted({*folders} ^ {*(last.folders or ())})]
            paths += sorted({*other_modes, *(loss.path for loss in losses)} - {*paths})
            foreign = _foreign(shadow, paths, changes, work, scanned)
        moved = {loss.path for loss in losses if loss.how == "moved"} & {*written}
        note = Note(
            time=now,
            foreign=foreign,
            uncovered=[path for path in inventory if not path.endswith("/")],
            ignored=[path for path in inventory if path.endswith("/")],
            folders=folders,
            losses=losses,
            moved_in=sorted((moved | _moved_in(shadow, changes, scanned)) - {*foreign}),
            maker=maker,
            modes=modes,
            spent=(last.spent[0] + others.size, last.spent[1] + len(others.files)),
        )
        commit = shadow.line("commit-tree", tree, *(["-p", head] if head else []), stdin=note.encode())
        shadow.write("HEAD", commit + "\n")
    shadow.write("unsaved", json.dumps(inventory))


def _update_index(shadow: Shadow, last: Note, sizes: Sizes) -> tuple[Others, bool]:
    """Stage all that fits. Returns the ignored and large files, and whether the index may have changed."""
    changed, differs = survey(shadow)
    if changed:
        for leftover in shadow.store.glob("objects/*/tmp_*"):  # of a git that was killed
            leftover.unlink()
    small = small_files(shadow.workspace, changed, sizes.large)
    stage(shadow, small, {*changed} - {*small} if differs else ())
    room = min(sizes.total - last.spent[0], shutil.disk_usage(shadow.store).free // 2)
    others = find_others(shadow, max(0, room), MOST_FILES - last.spent[1])
    stage(shadow, others.files)
    return others, bool(differs or small or others.files)


def _repositories_in(workspace: Path, folders: list[str]) -> dict[str, Identity]:
    """The `.git` of each of these folders that has one. git itself never lists them."""
    found: dict[str, Identity] = {}
    for path in (f"{folder}.git" for folder in folders):
        if os.path.lexists(f"{workspace}/{path}") and (about := status(workspace, path)):
            found[f"{path}/" if stat.S_ISDIR(about.st_mode) else path] = Identity(about.st_ino, 1, 0)
    return found


def _record_modes(shadow: Shadow, last: Note, paths: set[str], now: int) -> tuple[str | None, list[str]]:
    """Store the unusual permissions, since git keeps only the executable bit.

    Returns `Note.modes`, and the files whose permissions changed.
    """
    old = modes_of(shadow, last)
    modes, recent = {path: mode for path, mode in old.items() if not path.endswith("/")}, list[str]()
    for path in paths.union(split(os.fsencode(shadow.read("recent")))):
        modes.pop(path, None)
        with suppress(OSError):
            about, is_folder = os.lstat(f"{shadow.workspace}/{path}"), path.endswith("/")
            usual = (0o755,) if is_folder else (0o644, 0o755)
            if (is_folder or stat.S_ISREG(about.st_mode)) and stat.S_IMODE(about.st_mode) not in usual:
                modes[path] = stat.S_IMODE(about.st_mode)
            if not is_folder and about.st_ctime_ns >= now - now % _SECOND:  # git's times are whole seconds
                recent.append(path)
    shadow.write("recent", os.fsdecode(join(recent)))
    if last.modes and modes == old:
        return last.modes, []
    blob = shadow.line("hash-object", "-w", "--stdin", stdin=json.dumps(modes, sort_keys=True).encode())
    return blob, [path for path, _ in modes.items() ^ old.items() if last.modes and not path.endswith("/")]


def _foreign(
    shadow: Shadow, paths: list[str], changes: Changed, work: Work | None, scanned: int
) -> list[str]:
    """The paths that someone else changed: all, except those that a killed tool is known to have changed."""
    if not work:
        return paths
    known = set(shadow.folders(shadow.head()))

    def when(path: str) -> int:
        # To move a folder changes no time of the files in it.
        new = [str(folder) for folder in Path(path).parents[:-1] if str(folder) not in known]
        return max(changed_at(shadow.workspace, place) for place in (path, *new))

    own = {path for path in paths if scanned <= when(path) <= work.until}
    # A deletion has no time of its own. If it may be the tool's, what the tool wrote may be the only copy.
    written = {path: new for path, (_, new) in changes.items() if new and path in own}
    deleted = {path: old for path, (old, new) in changes.items() if not new and path not in own}
    renamed = {path for path, old in deleted.items() if old in written.values()}
    own = own | renamed if renamed == deleted.keys() else own - written.keys()
    return [path for path in paths if path not in own]


def _moved_in(shadow: Shadow, changes: Changed, scanned: int) -> set[str]:
    """The changed files that are older than the last scan, which did not see them."""
    renames = any(new is None for _, new in changes.values())  # a saved file may be renamed and edited
    found: dict[str, str] = {}
    for path, (old, new) in changes.items():
        with suppress(OSError):
            if new and (about := status(shadow.workspace, path)):
                untouched = about.st_mtime_ns < scanned
                if (untouched or not (old or renames)) and born_at(f"{shadow.workspace}/{path}") < scanned:
                    found[path] = new.blob
    saved = {entry.blob for entry in shadow.files(shadow.head()).values()} if found else set[str]()
    return {path for path, blob in found.items() if blob not in saved}
