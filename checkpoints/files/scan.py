"""Finds what changed in a workspace, and brings the shadow repository's index up to date."""

import os
import re
import stat
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from ...core.home import private_paths
from .shadow import Shadow, join
from .threads import hide_threads

DRAFT_SUFFIX = ".sculpt-draft"
"""Ends the name of a file that is about to replace another."""
INSTALLED = (".venv", "node_modules")
_SCRATCH = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox")
CACHES = (*INSTALLED, *_SCRATCH, ".next", ".turbo", ".gradle", ".langgraph_api")
"""Folders that no snapshot holds."""
_ENV_TEMPLATES = {"example", "sample", "template"}
_MANY = 20
_UNCOMPRESSED = 10_000_000  # bytes, from which a file is stored as it is
EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


def is_env_file(name: str) -> bool:
    """Whether a file of this name may hold keys, as `.env`, `.env.local` and `prod.env` do."""
    first, *extensions = name.lower().split(".")
    if not extensions or _ENV_TEMPLATES.intersection([first, *extensions]):
        return False
    return extensions[-1] == "env" or (not first and extensions[0] in ("env", "envrc"))


def is_open_database(path: str) -> bool:
    """Whether it is part of a SQLite database that is in use. To replace one part would corrupt that."""
    database = path.removesuffix("-wal").removesuffix("-shm")
    return os.path.lexists(f"{database}-shm") and os.path.lexists(f"{database}-wal")


def is_storable(path: str, about: os.stat_result) -> bool:
    if is_env_file(name := os.path.basename(path)) or name.lower() == ".git":
        return False
    if stat.S_ISLNK(about.st_mode):
        return True
    return stat.S_ISREG(about.st_mode) and os.access(path, os.R_OK) and not is_open_database(path)


def own_paths(shadow: Shadow, new: Iterable[str] = ()) -> tuple[str, ...]:
    """The library's own files and folders in the workspace, each with a slash at its end.

    Stored threads among the paths of `new` are counted from now on.
    """
    hide_threads(root := shadow.workspace, new)
    ours = [path for path in (shadow.store, *private_paths(root)) if root in path.parents]
    return tuple(f"{path.relative_to(root)}/" for path in ours)


def survey(shadow: Shadow) -> tuple[list[str], bool]:
    """Saved files that have changed and new ones that are not ignored, and whether anything differs."""
    ours = ("/" + re.sub(r"([\\*?\[])", r"\\\1", path[:-1]) for path in own_paths(shadow))
    if shadow.read("info/exclude") != (text := "\n".join([*CACHES, f"*{DRAFT_SUFFIX}", *ours])):
        shadow.write("info/exclude", text)

    rows = shadow.paths("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules")
    new = [row[3:] for row in rows if row[0] == "?"]
    if any(path.endswith("/") for path in new):
        new = _new_with_nested(shadow, new)
    ours = own_paths(shadow, new)  # not left to the patterns, which a .gitignore can overrule
    new = [path for path in new if not f"{path}/".startswith(ours)]
    return [row[3:] for row in rows if row[1] not in "? "] + new, any(row[0] != "?" for row in rows)


def _new_with_nested(shadow: Shadow, found: list[str]) -> list[str]:
    """The new files, with those inside nested repositories.

    git enters such a repository only if the index has a file there, so each gets one for a moment.
    """
    lent: set[str] = set()
    while nested := {path + DRAFT_SUFFIX for path in found if path.endswith("/")} - lent:
        entries = join(f"100644 {EMPTY_BLOB}\t{path}" for path in nested)
        shadow.git("update-index", "-z", "--index-info", stdin=entries)
        lent |= nested
        found = shadow.paths("ls-files", "--others", "-z", "--exclude-standard")
    stage(shadow, [], lent)
    return [path for path in found if not path.endswith("/")]


def unsaved_since(shadow: Shadow, time: int) -> set[str]:
    """The files that no snapshot holds and that have changed since that time."""
    found = shadow.paths("ls-files", "--others", "-z", f"--exclude-from={shadow.store}/info/exclude")
    ignored = shadow.paths("ls-files", "--others", "--ignored", "--directory", "-z", "--exclude-standard")
    installed = [path for path in ignored if Path(path).name in INSTALLED]
    return {path for path in found if changed_at(shadow.workspace, path) >= time} | {
        path for path in installed if _holds_newer(shadow.workspace / path, time)
    }


def in_short(paths: set[str]) -> set[str]:
    """The paths, with a top folder in place of its files where those are many."""
    counts = Counter(path.split("/")[0] for path in paths)
    return {f"{top}/" if counts[top := path.split("/")[0]] > _MANY else path for path in paths}


def _holds_newer(folder: Path, time: int) -> bool:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in _SCRATCH]
        if any(changed_at(Path(parent), name) >= time for name in files):
            return True
    return False


def status(folder: Path, path: str) -> os.stat_result | None:
    """The `lstat` of a path. None if nothing is there, or the way to it is through a link."""
    full = f"{folder}/{path}"
    try:
        found, parent = os.lstat(full), os.path.dirname(full)
        return found if os.path.realpath(parent, strict=True) == parent else None
    except (FileNotFoundError, NotADirectoryError):
        return None


def small_files(folder: Path, paths: list[str], max_bytes: int) -> list[str]:
    found: list[str] = []
    for path in paths:
        with suppress(OSError):
            about = status(folder, path)
            if about and about.st_size <= max_bytes and is_storable(f"{folder}/{path}", about):
                found.append(path)
    return found


def stage(shadow: Shadow, add: Collection[str], remove: Collection[str] = ()) -> None:
    if remove:
        shadow.git("update-index", "--force-remove", "-z", "--stdin", stdin=join(remove))
    large = {p for p in add if (about := lstat(f"{shadow.workspace}/{p}")) and about.st_size > _UNCOMPRESSED}
    plain = ["-c", "core.bigFileThreshold=999g", "-c", "core.looseCompression=0"]  # the quickest way
    packed = ["-c", "core.bigFileThreshold=1"] if len(add) > 200 else []  # one pack, not a file each
    for paths, options in (([path for path in add if path not in large], packed), (large, plain)):
        if paths:
            shadow.git(
                *options, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=join(paths)
            )


def lstat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def changed_at(folder: Path, path: str) -> int:
    """When a file last changed or, if it is gone, the nearest folder above it did."""
    while True:
        try:
            return os.lstat(f"{folder}/{path}").st_ctime_ns
        except OSError:
            if not path:
                raise
            path = os.path.dirname(path)
