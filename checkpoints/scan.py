"""Finds what changed in a workspace, and brings the shadow repository's index up to date."""

import os
import re
import stat
from pathlib import Path

from ..core.home import sculpt_home
from .shadow import Shadow, join

DRAFT_SUFFIX = ".sculpt-draft"
"""Ends the name of a file that is about to replace another."""
CACHES = (
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox"),
    *(".venv", "node_modules", ".langgraph_api"),
)
"""Folders that no snapshot holds."""
ENV_TEMPLATES = (".env.example", ".env.sample", ".env.template")
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


def is_env_file(name: str) -> bool:
    name = name.lower()
    return (name in (".env", ".envrc") or name.startswith(".env.")) and name not in ENV_TEMPLATES


def excludes(shadow: Shadow) -> list[str]:
    """Arguments that hide ignored files. Ours outrank the workspace's, which cannot bring a key back."""
    ours = [path for path in (shadow.store, sculpt_home().resolve()) if shadow.workspace in path.parents]
    patterns = [*CACHES, ".env", ".envrc", ".env.*", *(f"!{name}" for name in ENV_TEMPLATES)]
    patterns += ["/" + re.sub(r"([\\*?\[ ])", r"\\\1", str(p.relative_to(shadow.workspace))) for p in ours]
    return ["--exclude-standard", *(f"--exclude={pattern}" for pattern in (*patterns, f"*{DRAFT_SUFFIX}"))]


def changed_files(shadow: Shadow) -> list[str]:
    """Files of the index that are gone or may differ."""
    return shadow.paths("diff-files", "--name-only", "-z")


def new_files(shadow: Shadow) -> list[str]:
    """Files that are neither in the index nor ignored, in nested repositories too."""
    seeds: list[str] = []
    while True:
        found = shadow.paths("ls-files", "--others", "-z", *excludes(shadow))
        # git enters a nested repository only if the index has a file there.
        nested = {path + DRAFT_SUFFIX for path in found if path.endswith("/")} - set(seeds)
        if not nested:
            break
        entries = join(f"100644 {_EMPTY_BLOB}\t{path}" for path in nested)
        shadow.git("update-index", "-z", "--index-info", stdin=entries)
        seeds += nested
    if seeds:
        shadow.git("update-index", "--force-remove", "-z", "--stdin", stdin=join(seeds))
    return [path for path in found if not path.endswith("/")]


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
    for entry in (Path(path), *Path(path).parents):
        try:
            return (folder / entry).lstat().st_ctime_ns
        except OSError:
            continue
    return 0
