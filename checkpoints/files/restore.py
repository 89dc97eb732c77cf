"""Puts stored files back, one whole file at a time."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from .scan import DRAFT_SUFFIX, status
from .shadow import Shadow, join, split

Files = dict[str, tuple[str, str]]


def ignored_in(shadow: Shadow, files: Files, paths: list[str]) -> set[str]:
    """Which paths the .gitignore files of a snapshot hide. They may have existed then, unseen."""
    rules = [path for path in files if Path(path).name == ".gitignore"]
    if not (rules and paths):
        return set()
    folder = shadow.store / "rules"
    shutil.rmtree(folder, ignore_errors=True)
    for path, content in zip(rules, shadow.blobs([files[path][1] for path in rules]), strict=True):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    asked = join(f"./{path}" for path in paths)  # a leading colon would be pathspec magic
    found = shadow.git("check-ignore", "--no-index", "-z", "--stdin", stdin=asked, folder=folder, ok=1)
    shutil.rmtree(folder)
    return {path.removeprefix("./") for path in split(found)}


def put_back(shadow: Shadow, files: Files, paths: list[str]) -> list[str]:
    """Make these paths as they are in `files`. Returns those that something stands in the way of."""
    root = shadow.workspace
    for path in paths:
        if path not in files and status(root, path):
            (root / path).unlink()
            with suppress(OSError):  # stops at the first folder that is not empty
                for parent in Path(path).parents[:-1]:
                    (root / parent).rmdir()
    wanted = [path for path in paths if path in files]
    contents = shadow.blobs([files[path][1] for path in wanted])
    return [p for p, data in zip(wanted, contents, strict=True) if not _write(root, p, files[p][0], data)]


def _write(root: Path, path: str, mode: str, content: bytes) -> bool:
    target = root / path
    if any((root / p).is_symlink() or (root / p).is_file() for p in Path(path).parents):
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
    return True
