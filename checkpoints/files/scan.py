"""Finds what changed in a workspace, and brings the shadow repository's index up to date."""

import os
import re
import stat
from collections import Counter
from pathlib import Path

from ...core.home import private_folders
from .shadow import Shadow, join

DRAFT_SUFFIX = ".sculpt-draft"
"""Ends the name of a file that is about to replace another."""
INSTALLED = (".venv", "node_modules")
_SCRATCH = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox")
CACHES = (*INSTALLED, *_SCRATCH, ".langgraph_api")
"""Folders that no snapshot holds."""
_ENV_TEMPLATES = (".env.example", ".env.sample", ".env.template")
_MANY = 20
EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


def is_env_file(name: str) -> bool:
    name = name.lower()
    return (name in (".env", ".envrc") or name.startswith(".env.")) and name not in _ENV_TEMPLATES


def is_open_database(path: str) -> bool:
    """Part of a SQLite database that is in use, such as the checkpointer's. To replace one part spoils it."""
    database = path.removesuffix("-wal").removesuffix("-shm")
    return os.path.lexists(f"{database}-shm") and os.path.lexists(f"{database}-wal")


def own_folders(shadow: Shadow) -> tuple[str, ...]:
    """Those of ours that lie in the workspace, each with a slash at its end."""
    ours = [path for path in (shadow.store, *private_folders()) if shadow.workspace in path.parents]
    return tuple(f"{path.relative_to(shadow.workspace)}/" for path in ours)


def survey(shadow: Shadow) -> tuple[list[str], list[str]]:
    """Files that differ from the last snapshot, and new ones that are not ignored."""
    folders = own_folders(shadow)
    patterns = [*CACHES, f"*{DRAFT_SUFFIX}", *("/" + re.sub(r"([\\*?\[])", r"\\\1", f) for f in folders)]
    if shadow.read("info/exclude") != (text := "\n".join(patterns)):
        shadow.write("info/exclude", text)

    rows = shadow.paths("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules")
    new = [row[3:] for row in rows if row[0] == "?"]
    if any(path.endswith("/") for path in new):
        new = _new_with_nested(shadow, new)
    # Not left to the patterns, which a .gitignore can overrule.
    new = [path for path in new if not (path.startswith(folders) or is_env_file(os.path.basename(path)))]
    return [row[3:] for row in rows if row[0] != "?"], new


def _new_with_nested(shadow: Shadow, found: list[str]) -> list[str]:
    """git enters a nested repository only if the index has a file there, so each is lent one."""
    lent: set[str] = set()
    while nested := {path + DRAFT_SUFFIX for path in found if path.endswith("/")} - lent:
        entries = join(f"100644 {EMPTY_BLOB}\t{path}" for path in nested)
        shadow.git("update-index", "-z", "--index-info", stdin=entries)
        lent |= nested
        found = shadow.paths("ls-files", "--others", "-z", "--exclude-standard")
    stage(shadow, [], lent)
    return [path for path in found if not path.endswith("/")]


def unsaved_since(shadow: Shadow, time: int) -> set[str]:
    """Files that no snapshot holds and that changed since."""
    found = shadow.paths("ls-files", "--others", "-z", f"--exclude-from={shadow.store}/info/exclude")
    ignored = shadow.paths("ls-files", "--others", "--ignored", "--directory", "-z", "--exclude-standard")
    installed = [path for path in ignored if Path(path).name in INSTALLED]
    return {path for path in found if changed_at(shadow.workspace, path) >= time} | {
        path for path in installed if _holds_newer(shadow.workspace / path, time)
    }


def in_short(paths: set[str]) -> set[str]:
    """A folder stands for many of its files."""
    counts = Counter(path.split("/")[0] for path in paths)
    return {f"{top}/" if counts[top := path.split("/")[0]] > _MANY else path for path in paths}


def _holds_newer(folder: Path, time: int) -> bool:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in _SCRATCH]
        if any(changed_at(Path(parent), name) >= time for name in files):
            return True
    return False


def status(folder: Path, path: str) -> os.stat_result | None:
    """Of the entry itself. None if there is none, or the way to it is through a link."""
    full = f"{folder}/{path}"
    try:
        found, parent = os.lstat(full), os.path.dirname(full)
        return found if os.path.realpath(parent, strict=True) == parent else None
    except (FileNotFoundError, NotADirectoryError):
        return None


def sort_out(folder: Path, paths: list[str], max_bytes: int) -> tuple[list[str], list[str]]:
    """Those that can be stored, and those that are there but cannot."""
    storable: list[str] = []
    uncovered: list[str] = []
    for path in paths:
        try:
            found = status(folder, path)
        except OSError:
            uncovered.append(path)
            continue
        if found is None or stat.S_ISDIR(found.st_mode):
            continue
        fits = stat.S_ISREG(found.st_mode) and found.st_size <= max_bytes
        fits = fits and not is_open_database(f"{folder}/{path}")
        readable = stat.S_ISLNK(found.st_mode) or (fits and os.access(f"{folder}/{path}", os.R_OK))
        (storable if readable else uncovered).append(path)
    return storable, sorted(uncovered)


def stage(shadow: Shadow, add: list[str], remove: set[str]) -> None:
    if remove:
        shadow.git("update-index", "--force-remove", "-z", "--stdin", stdin=join(remove))
    if add:
        packed = ["-c", "core.bigFileThreshold=1"] if len(add) > 200 else []  # one pack, not a file each
        shadow.git(
            *packed, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=join(add)
        )


def changed_at(folder: Path, path: str) -> int:
    """When a file last changed or, if it is gone, the nearest folder above it did."""
    while True:
        try:
            return os.lstat(f"{folder}/{path}").st_ctime_ns
        except OSError:
            if not path:
                raise
            path = os.path.dirname(path)
