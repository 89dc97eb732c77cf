"""Puts stored files back, one whole file at a time."""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .scan import DRAFT_SUFFIX, status
from .shadow import Files, Shadow, join, split


def ignored_in(shadow: Shadow, files: Files, paths: list[str]) -> set[str]:
    """Which paths the .gitignore files of a snapshot hide. They may have existed then, unseen."""
    rules = [path for path in files if Path(path).name == ".gitignore"]
    if not (rules and paths):
        return set()
    folder = shadow.store / "rules"
    shutil.rmtree(folder, ignore_errors=True)
    for path, content in zip(rules, shadow.blobs([files[path].blob for path in rules]), strict=True):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content or b"")
    asked = join(f"./{path}" for path in paths)  # a leading colon would be pathspec magic
    found = shadow.git("check-ignore", "--no-index", "-z", "--stdin", stdin=asked, folder=folder, ok=1)
    shutil.rmtree(folder)
    return {path.removeprefix("./") for path in split(found)}


def put_back(shadow: Shadow, files: Files, paths: list[str]) -> list[str]:
    """Make these paths as they are in `files`. Returns those for which that failed."""
    root, done = shadow.workspace, set[str]()
    for path in paths:
        with suppress(OSError):
            if path not in files:
                if status(root, path):
                    (root / path).unlink()
                done.add(path)
    wanted = [path for path in paths if path in files]
    for path, content in zip(wanted, shadow.blobs([files[path].blob for path in wanted]), strict=True):
        with suppress(OSError):
            if content is not None and _write(root, path, files[path].mode, content):
                done.add(path)
    return [path for path in paths if path not in done]


def folders_of(paths: Iterable[str]) -> set[str]:
    """Each folder on the way to these. A path that ends in a slash is a folder itself."""
    found, level = set[str](), set(paths)
    while level := {os.path.dirname(path) for path in level} - found - {""}:
        found |= level
    return found


def put_folders_back(root: Path, make: set[str], remove: set[str]) -> None:
    """A folder that is not empty stays."""
    for folder in sorted(remove, reverse=True):
        with suppress(OSError):
            if status(root, folder):
                (root / folder).rmdir()
    for folder in sorted(make):
        with suppress(OSError):
            if _is_clear(root, folder):
                (root / folder).mkdir(exist_ok=True)


def _is_clear(root: Path, path: str) -> bool:
    return not any((root / p).is_symlink() or (root / p).is_file() for p in Path(path).parents)


def _write(root: Path, path: str, mode: str, content: bytes) -> bool:
    target = root / path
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
        if mode == "120000":
            draft.symlink_to(os.fsdecode(content))
        else:
            draft.touch(exist_ok=False)
            bits = stat.S_IMODE((old if old and stat.S_ISREG(old.st_mode) else draft.stat()).st_mode)
            draft.write_bytes(content)
            if (mode == "100755") != bool(bits & 0o100):
                bits = bits | (bits & 0o444) >> 2 if mode == "100755" else bits & ~0o111
            draft.chmod(bits)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return True
