"""Puts stored files back, one whole file at a time."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from .scan import DRAFT_SUFFIX, stage, status
from .shadow import Entry, Files, Shadow, SnapshotError
from .unsaved import born_at

_IN_MEMORY = 2_000_000  # bytes of a file


def put_back(shadow: Shadow, files: Files, paths: list[str], modes: dict[str, int] | None) -> list[str]:
    """Make these paths as they are in `files`. Returns those for which that failed."""
    root, done = shadow.workspace, set[str]()
    for path in paths:
        with suppress(OSError):
            if path not in files:
                if status(root, path):
                    (root / path).unlink()
                done.add(path)
    wanted = {path: files[path] for path in paths if path in files}
    large = shadow.larger_than(_IN_MEMORY, (entry.blob for entry in wanted.values()))
    small = shadow.blobs([entry.blob for entry in wanted.values() if entry.blob not in large])
    for path, entry in wanted.items():
        with suppress(OSError, SnapshotError):
            content = None if entry.blob in large else next(small)
            if _write(shadow, path, entry, content, None if modes is None else modes.get(path, 0o644)):
                done.add(path)
    stage(shadow, done & wanted.keys())  # so that they do not count as new
    return [path for path in paths if path not in done]


def set_aside(root: Path, path: str) -> str:
    """Make room for a saved version without deleting one that is not saved. Returns the new name."""
    name = next(name for n in count(1) if not os.path.lexists(root / (name := f"{path}.unsaved-{n}")))
    with suppress(OSError):
        (root / path).rename(root / name)
    return name


def folders_of(paths: Iterable[str]) -> set[str]:
    """Each folder on the way to these. A path that ends in a slash is a folder itself."""
    found, level = set[str](), set(paths)
    while level := {os.path.dirname(path) for path in level} - found - {""}:
        found |= level
    return found


def put_folders_back(root: Path, make: set[str], remove: set[str], modes: dict[str, int], since: int) -> None:
    """Make and remove folders, and give those that were made after `since` their old permissions.

    A folder that is not empty is never removed.
    """
    for folder in sorted(remove, reverse=True):
        with suppress(OSError):
            if status(root, folder):
                (root / folder).rmdir()
    for folder in sorted(make):
        with suppress(OSError):
            if _is_clear(root, folder):
                (root / folder).mkdir(exist_ok=True)
    for folder in (path[:-1] for path in modes if path.endswith("/")):
        with suppress(OSError):
            found = status(root, folder)
            if found and stat.S_ISDIR(found.st_mode) and born_at(f"{root}/{folder}") >= since:
                (root / folder).chmod(modes[f"{folder}/"])


def _is_clear(root: Path, path: str) -> bool:
    """Whether no link or file stands in place of a folder on the way to this path."""
    return not any((root / p).is_symlink() or (root / p).is_file() for p in Path(path).parents)


def _write(shadow: Shadow, path: str, entry: Entry, content: bytes | None, bits: int | None) -> bool:
    """Write one file, all or nothing, and return whether that worked.

    Without `content`, git streams it. Without `bits`, the permissions stay as they are.
    """
    root, target = shadow.workspace, shadow.workspace / path
    if not _is_clear(root, path):
        return False
    old = status(root, path)
    if old and stat.S_ISDIR(old.st_mode):
        for folder, _, _ in os.walk(target, topdown=False):
            with suppress(OSError):
                os.rmdir(folder)
        if target.exists():
            return False
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(DRAFT_SUFFIX)
    draft.unlink(missing_ok=True)
    try:
        if entry.mode == "120000":
            draft.symlink_to(os.fsdecode(content or b""))
        else:
            draft.touch(0o666 if bits is None else 0o600, exist_ok=False)
            if bits is None:
                bits = stat.S_IMODE((old if old and stat.S_ISREG(old.st_mode) else draft.stat()).st_mode)
            with draft.open("wb") as file:
                if content is None:
                    shadow.git("cat-file", "blob", entry.blob, into=file)
                else:
                    file.write(content)
            draft.chmod(_with_executable(bits, entry.mode == "100755"))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return True


def _with_executable(bits: int, executable: bool) -> int:
    """The permissions, changed as needed so that either all readers may run the file, or nobody may."""
    if executable == bool(bits & stat.S_IXUSR):
        return bits
    return bits | (bits & 0o444) >> 2 if executable else bits & ~0o111
