"""Ignored and large files: which of them fit in the snapshots, and what happens to those that do not."""

import ctypes
import json
import os
import stat
import struct
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

from .notes import Loss
from .scan import CACHES, DRAFT_SUFFIX, INSTALLED, is_open_database, is_storable, lstat, own_paths
from .shadow import Shadow

MOST_FILES = 20_000  # since each scan looks at them all
_WATCHED = 5_000  # entries that are looked at in a folder with more than MOST_FILES
_MOST_LEFT = 100  # if more of a folder's files do not fit, the folder stays out as a whole
_REBUILT = ("build", "dist", "target")
_MARKS_A_CACHE = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800
_statx = getattr(ctypes.CDLL(None), "statx", None) if os.name == "posix" else None


class Identity(NamedTuple):
    """What identifies a file after a move. The inode is not enough: a new file reuses a deleted one's."""

    inode: int
    size: int
    """0 for what can be installed or built again."""
    modified: int


Inventory = dict[str, tuple[Identity, int]]
"""Each unsaved file or folder, with its `Loss.since`. A folder ends in a slash."""


@dataclass
class Others:
    """What is not in the index."""

    files: dict[str, os.stat_result] = field(default_factory=dict[str, os.stat_result])
    """Those to save."""
    unsaved: dict[str, Identity] = field(default_factory=dict[str, Identity])
    wholes: dict[str, Identity] = field(default_factory=dict[str, Identity])
    """Each folder with all that is in it, whether or not it is saved."""
    empty_folders: list[str] = field(default_factory=list[str])

    @property
    def size(self) -> int:
        return sum(about.st_size for about in self.files.values())


def find_others(shadow: Shadow, free_bytes: int, free_files: int) -> Others:
    """List what is not in the index, and choose what to save of it, the smallest first."""
    workspace, found, ours = shadow.workspace, Others(), own_paths(shadow)
    roots = shadow.paths("ls-files", "--others", "--directory", "-z")
    listed = [(root, *_list(workspace, root, ours)) for root in roots]
    if own_paths(shadow, [path for _, inside, _ in listed for path in inside.files]) != ours:
        return find_others(shadow, free_bytes, free_files)
    for root, inside, complete in sorted(listed, key=lambda listing: listing[1].size):
        files = sorted(inside.files.items(), key=lambda file: file[1].st_size)
        totals = [0, *accumulate(about.st_size for _, about in files)]
        fitting = max(0, min(free_files, bisect_right(totals, free_bytes) - 1))
        found.wholes |= inside.wholes
        if (fitting < len(files) or not complete) and root in inside.wholes and Path(root).name in _REBUILT:
            found.unsaved[root] = Identity(inside.wholes[root].inode, 0, 0)
        elif len(files) - fitting > _MOST_LEFT or not complete:
            found.unsaved[root] = inside.wholes[root]
        else:
            found.unsaved |= inside.unsaved
            found.empty_folders += inside.empty_folders
            for rank, (path, about) in enumerate(files):
                if rank < fitting and is_storable(f"{workspace}/{path}", about):
                    found.files[path] = about
                    free_bytes, free_files = free_bytes - about.st_size, free_files - 1
                else:
                    found.unsaved[path] = _identity(about)
    return found


def _list(workspace: Path, root: str, ours: tuple[str, ...]) -> tuple[Others, bool]:
    """What is at a path, and whether that is all."""
    found, pending, complete, latest = Others(), [root.rstrip("/")], True, 0
    for number, path in enumerate(pending):
        if not complete and number > _WATCHED:
            break
        name, full = path.rpartition("/")[2], f"{workspace}/{path}"
        if (name in CACHES and name not in INSTALLED) or name.endswith(DRAFT_SUFFIX):
            continue
        if f"{path}/".startswith(ours) or not (about := lstat(full)):
            continue
        latest = max(latest, about.st_mtime_ns)
        if not stat.S_ISDIR(about.st_mode):
            found.files[path] = about
            continue
        room = max(0, MOST_FILES - len(pending))
        names = None if name.lower() in (".git", *INSTALLED) else _names(full, room + 1)
        if names is None or _MARKS_A_CACHE.intersection(names):
            found.unsaved[f"{path}/"] = Identity(about.st_ino, 0 if names or name in INSTALLED else 1, 0)
        elif names:
            complete = complete and len(names) <= room
            pending += [f"{path}/{entry}" for entry in names[:room]]
        else:
            found.empty_folders.append(f"{path}/")
    if root.endswith("/"):
        about = lstat(f"{workspace}/{root}")
        found.wholes[root] = Identity(about.st_ino if about else 0, max(1, found.size), latest)
    return found, complete


def compare(
    workspace: Path, old: Inventory, now: Others, saved: list[str], by_agent: bool, scanned: int, time: int
) -> tuple[Inventory, list[Loss]]:
    """The new inventory, and what happened to the old one's files. `saved` have just entered the tree."""
    fresh = {path: it for path, it in now.unsaved.items() if path not in old or old[path][0] != it}
    arrived = {it: path for path, it in fresh.items()}
    arrived |= {_identity(about): path for path in saved if old and (about := lstat(f"{workspace}/{path}"))}
    losses: list[Loss] = []
    for path, (was, since) in old.items():
        if (it := now.unsaved.get(path)) == was:
            continue
        if it is None and (about := lstat(f"{workspace}/{path}")):  # saved now, or listed otherwise
            if not path.endswith("/"):
                it = _identity(about)
            else:
                it = now.wholes.get(path, was) if was.modified else was
        if it == was or path.endswith(("-wal", "-shm")) or (it and is_open_database(f"{workspace}/{path}")):
            continue
        if was in arrived:
            losses += [Loss(name, "moved", was.size, since) for name in (path, arrived[was])]
        elif it is None or it.size < was.size / 2:
            losses.append(Loss(path, "gone", was.size, since))
        else:
            losses.append(Loss(path, "changed", was.size, since))

    moved = {loss.path: loss.since for loss in losses if loss.how == "moved"}

    def age(path: str) -> int:
        if path in moved:
            return moved[path]
        if path in old and (by_agent or path not in fresh):
            return old[path][1]
        return time if by_agent and born_at(f"{workspace}/{path}") >= scanned else 0

    return {path: (it, age(path)) for path, it in now.unsaved.items()}, losses


def read_inventory(shadow: Shadow) -> Inventory:
    rows = json.loads(shadow.read("unsaved") or "{}")
    return {path: (Identity(*identity), since) for path, (identity, since) in rows.items()}


def born_at(path: str) -> int:
    """When a file was made. Where the system does not record that, when it was last written."""
    answer = ctypes.create_string_buffer(256)
    if _statx and _statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, answer) == 0:
        known, seconds, nanoseconds = struct.unpack_from("=I76xqI", answer)  # Python has no call for it
        if known & _STATX_BTIME and seconds:
            return seconds * 10**9 + nanoseconds
    about = lstat(path)
    return about.st_mtime_ns if about else 0


def _identity(about: os.stat_result) -> Identity:
    return Identity(about.st_ino, about.st_size, about.st_mtime_ns)


def _names(folder: str, most: int) -> list[str] | None:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in islice(entries, most)]
    except OSError:
        return None
