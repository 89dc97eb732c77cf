"""Keeps a list of the files that no snapshot holds, to notice when one is moved, changed or deleted."""

import ctypes
import json
import os
import stat
import struct
from collections import deque
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from .notes import Loss
from .scan import CACHES, DRAFT_SUFFIX, INSTALLED, is_open_database, own_folders
from .shadow import Shadow

_LISTED = 5_000  # entries of one ignored folder, since each scan looks at them all
_FOLDER_BYTES = 100_000  # stands for the size of a folder that is not listed
_statx = getattr(ctypes.CDLL(None), "statx", None) if os.name == "posix" else None


class Identity(NamedTuple):
    """What a move does not change. The inode alone would not do, as a new file takes a deleted one's."""

    inode: int
    size: int
    modified: int


@dataclass
class Unsaved:
    files: dict[str, Identity] = field(default_factory=dict[str, Identity])
    """A folder that is not listed counts as one file, and ends in a slash."""
    roots: list[str] = field(default_factory=list[str])
    """The same, with a folder for all that is in it."""
    empty_folders: list[str] = field(default_factory=list[str])


Inventory = dict[str, tuple[Identity, int]]
"""Each unsaved file, with its `Loss.since`."""


def find_unsaved(shadow: Shadow, tree: str) -> Unsaved:
    """The index must be up to date, and `tree` be made from it."""
    found, ours = Unsaved(), own_folders(shadow)
    places = ["", *(f"{folder}/" for folder in shadow.folders(tree))]
    repositories = [f"{place}.git" for place in places if os.path.lexists(f"{shadow.workspace}/{place}.git")]
    for root in [*shadow.paths("ls-files", "--others", "--directory", "-z"), *repositories]:
        count = len(found.files)
        _list(shadow.workspace, root.rstrip("/"), ours, found)
        if len(found.files) > count:
            found.roots.append(f"{root}/" if f"{root}/" in found.files else root)
    found.empty_folders.sort()
    return found


def _list(workspace: Path, root: str, ours: tuple[str, ...], found: Unsaved) -> None:
    pending, room = deque([root]), _LISTED
    while pending:
        path = pending.popleft()
        name, full = os.path.basename(path), f"{workspace}/{path}"
        if f"{path}/".startswith(ours) or name.endswith((DRAFT_SUFFIX, "-wal", "-shm")):
            continue
        if (name in CACHES and name not in INSTALLED) or not (about := _lstat(full)):
            continue
        if not stat.S_ISDIR(about.st_mode):
            found.files[path] = _identity(about)
            continue
        names = None if name in (".git", *INSTALLED) else _names(full, room + 1)
        if names is None or len(names) > room:
            found.files[f"{path}/"] = Identity(about.st_ino, 0 if name in INSTALLED else _FOLDER_BYTES, 0)
        elif not names:
            found.empty_folders.append(f"{path}/")
        pending += [f"{path}/{entry}" for entry in (names or [])[:room]]
        room = max(0, room - len(names or []))


def compare(
    workspace: Path, old: Inventory, now: Unsaved, saved: list[str], by_agent: bool, scanned: int, time: int
) -> tuple[Inventory, list[Loss]]:
    """The new inventory, and what happened to the old one's files. `saved` have just entered the tree."""
    fresh = {path: it for path, it in now.files.items() if path not in old or old[path][0] != it}
    arrived = {it: path for path, it in fresh.items()}
    arrived |= {_identity(about): path for path in saved if (about := _lstat(f"{workspace}/{path}"))}
    losses: list[Loss] = []
    for path, (was, since) in old.items():
        if (it := now.files.get(path)) == was:
            continue
        if it is None and (about := _lstat(f"{workspace}/{path}")):  # saved now, or past the list's end
            it = was if path.endswith("/") else _identity(about)
        if it == was or is_open_database(f"{workspace}/{path}"):
            continue
        if was in arrived:
            losses += [Loss(name, "moved", was.size, since) for name in (path, arrived[was])]
        elif it is None or it.size < was.size / 2:
            losses.append(Loss(path, "gone", was.size, since))
        elif by_agent:
            losses.append(Loss(path, "changed", was.size, since))

    # A new file may hold what a lost one did, and then counts as being as old.
    oldest = min((loss.since for loss in losses if loss.how == "gone"), default=time)
    moved = {loss.path: loss.since for loss in losses if loss.how == "moved"}

    def age(path: str) -> int:
        if path in moved:
            return moved[path]
        if path in old and (by_agent or path not in fresh):
            return old[path][1]
        return oldest if by_agent and born_at(f"{workspace}/{path}") >= scanned else 0

    return {path: (it, age(path)) for path, it in now.files.items()}, losses


def read_inventory(shadow: Shadow) -> Inventory:
    rows = json.loads(shadow.read("unsaved") or "{}")
    return {path: (Identity(*identity), since) for path, (identity, since) in rows.items()}


def born_at(path: str) -> int:
    """When a file was made. Where the system does not record that, when it was last written."""
    answer, birth_time, not_following, working_folder = ctypes.create_string_buffer(256), 0x800, 0x100, -100
    if _statx and _statx(working_folder, os.fsencode(path), not_following, birth_time, answer) == 0:
        known, seconds, nanoseconds = struct.unpack_from("=I76xqI", answer)  # Python has no call for it
        if known & birth_time and seconds:
            return seconds * 10**9 + nanoseconds
    about = _lstat(path)
    return about.st_mtime_ns if about else 0


def _identity(about: os.stat_result) -> Identity:
    return Identity(about.st_ino, about.st_size, about.st_mtime_ns)


def _lstat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _names(folder: str, most: int) -> list[str] | None:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in islice(entries, most)]
    except OSError:
        return None
