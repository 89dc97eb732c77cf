"""The user's git repository, where it lies outside the workspace: for a worktree, or for a subfolder."""

import os
import shutil
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from uuid import uuid4

from ..checkpoints.files.users_git import git, git_paths
from ..core.errors import SculptError
from ..core.home import original_of, sculpt_home
from ..core.thread import fingerprint

# Named one by one, since a bare repository's folder may hold other worktrees.
_PARTS = "HEAD config index info logs modules objects packed-refs refs reftable shallow worktrees"


def repository_mounts(folder: Path) -> dict[Path, Path]:
    """What git needs to read from outside a workspace: each place in the sandbox, with what to show there."""
    if (folder / ".git").is_dir():
        return {}
    with suppress(OSError, ValueError, RuntimeError):
        # A command can write a `.git` that points anywhere, so the repository must point back.
        own = (folder / _pointer(folder / ".git")).resolve()
        back = os.path.normpath(own / _pointer(own / "gitdir"))
        if Path(back) == original_of(folder) / ".git" and not own.is_relative_to(folder):
            return _parts_of(own.parent.parent)
    with suppress(OSError, StopIteration, SculptError):
        top = next(parent for parent in folder.parents if (parent / ".git").exists())
        common, index = git(top, "rev-parse", "--git-common-dir", "--git-path", "index").split("\n")
        real, own = (top / index).resolve(), sculpt_home() / "indexes" / fingerprint(str(folder))
        if _write_own_index(top, folder, real, real.stat().st_mtime_ns, own):
            pointer = {} if (top / ".git").is_dir() else {top / ".git": top / ".git"}
            return _parts_of((top / common).resolve()) | pointer | {real: own}
    return {}


def _pointer(file: Path) -> str:
    return file.read_text().removeprefix("gitdir:").strip() if file.is_file() else ""


def _parts_of(store: Path) -> dict[Path, Path]:
    parts = [*(store / name for name in _PARTS.split()), *store.glob("sharedindex.*")]
    return {part: part for part in parts if part.exists()}


@lru_cache
def _write_own_index(top: Path, folder: Path, index: Path, _changed: int, own: Path) -> bool:
    """Copy the index, marked so that git does not call the files outside the folder deleted.

    False if the repository tracks nothing in the folder, as with one for the dotfiles of a home.
    """
    tracked = git_paths(top, "ls-files", "-z")
    outside = [path for path in tracked if not f"{path}/".startswith(f"{folder.relative_to(top)}/")]
    if len(outside) == len(tracked):
        return False
    own.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    draft = shutil.copy2(index, own.with_name(uuid4().hex))
    mark = ["update-index", "--skip-worktree", "-z", "--stdin"]
    git_paths(top, *mark, given=outside, env={"GIT_INDEX_FILE": str(draft)})
    os.replace(draft, own)
    return True
