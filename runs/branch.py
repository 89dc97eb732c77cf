"""Commits a run's changes to a branch, and leaves the user's index, files and current branch alone."""

import logging
import os
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from ..checkpoints import Changes, path_outside
from ..checkpoints.files.users_git import git, git_paths
from ..core.errors import SculptError, SettingsError
from .entries import Branch, Start

_warn = logging.getLogger(__name__).warning
_SUBMODULE = "160000"  # its mode in git's index


def plan_branch(name: str, workspace: Path) -> Branch:
    """Check, before anything is paid, that the branch can be made."""
    try:
        top, base = git(workspace, "rev-parse", "--show-toplevel", "HEAD").split("\n")
    except SculptError:
        raise SettingsError(
            f"--branch needs a git repository with a commit, and {workspace} is in none."
        ) from None
    if git(workspace, "check-ref-format", "--branch", name, ok=128) != name or not name:
        raise SettingsError(f"--branch: git does not allow {name!r} as a branch's name. Choose another.")
    for taken in git(workspace, "for-each-ref", "--format=%(refname:strip=2)", "refs/heads").split("\n"):
        if f"{taken}/".startswith(f"{name}/") or name.startswith(f"{taken}/"):
            raise SettingsError(f"--branch: there is a branch {taken} already. Choose another name.")
    rows = git_paths(workspace, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", ".")
    return Branch(name=name, repository=top, base=base, uncommitted=[row[3:] for row in rows])


def commit_changes(
    branch: Branch, start: Start, workspace: Path, changes: Changes, status: str
) -> str | None:
    """Bring the run's branch up to date. Returns its name, or None if there has been nothing to commit."""
    top, name, mark = Path(branch["repository"]), branch["name"], f"Sculpt-Run: {start['id']}"
    prefix = Path(start["copied_from"] or workspace).relative_to(top)
    tree = _tree(branch, prefix, workspace, changes)
    tip = git(top, "rev-parse", "--quiet", "--verify", f"refs/heads/{name}", ok=1)
    if tree == git(top, "rev-parse", f"{tip or branch['base']}^{{tree}}"):
        return name if tip else None
    if tip and mark not in git(top, "cat-file", "commit", tip):
        raise SculptError("Its last commit is not this run's. Rename that branch, and resume.")
    known = git(top, "config", "user.email", ok=1)
    author = () if known else ("-c", "user.name=sculpt", "-c", "user.email=sculpt@localhost")
    subject = start["prompt"].strip().splitlines()[0]
    subject = subject if len(subject) <= 72 else f"{subject[:69]}..."
    message = f"{subject}\n\nThe run's status: {status}.\n\n{mark}\n"
    commit = git(top, *author, "commit-tree", tree, "-p", tip or branch["base"], stdin=message)
    git(top, "branch", "--force", name, commit)  # it refuses a branch that is checked out
    return name


def _tree(branch: Branch, prefix: Path, workspace: Path, changes: Changes) -> str:
    """The tree of the commit that the run began on, with the run's changes."""
    top, whole = Path(branch["repository"]), list[str]()
    files = {str(prefix / file): file for file, makers in changes.makers.items() if "agent" in makers}
    with tempfile.TemporaryDirectory(prefix="sculpt-branch-") as temporary:
        (stage := Path(temporary, "files")).mkdir()
        own = {"GIT_INDEX_FILE": f"{temporary}/index", "PATH": path_outside(top)}
        git(top, "read-tree", branch["base"], env=own)
        for path in _committable(top, list(files), git_paths(top, "ls-files", "-z", "--stage", env=own)):
            source, shared = workspace / files[path], "others" in changes.makers[files[path]]
            # Where the user had uncommitted work too, try to commit only the run's part of the file.
            if path in branch["uncommitted"] and files[path] in changes.files and not shared:
                only = re.sub(r"[*?[\\]", r"\\\g<0>", path)
                apply = ["apply", "--cached", "--whitespace=nowarn", f"--directory={'/'.join(prefix.parts)}"]
                with suppress(SculptError):
                    git(top, *apply, f"--include={only}", stdin=os.fsdecode(changes.patch), env=own)
                    continue
            if shared or path in branch["uncommitted"]:
                _warn(f"The branch has your uncommitted work in {path}: the run changed that file too.")
            whole.append(path)
            if source.parent.resolve() == source.parent and (source.is_symlink() or source.is_file()):
                (stage / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, stage / path, follow_symlinks=False)
        # As `git add` would take them, with the user's filters and line ends.
        own |= {"GIT_DIR": git(top, "rev-parse", "--absolute-git-dir"), "GIT_WORK_TREE": str(stage)}
        update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]
        git_paths(stage, *update, given=whole, env=own)
        return git(stage, "write-tree", env=own)


def _committable(top: Path, paths: list[str], index: list[str]) -> list[str]:
    """Leave out what git ignores, and what belongs to a submodule."""
    modes = {row.partition("\t")[2]: row[:6] for row in index}
    submodules = tuple(f"{path}/" for path, mode in modes.items() if mode == _SUBMODULE)
    if inside := [path for path in paths if path.startswith(submodules)]:
        _warn(f"The branch lacks these changes, which are in a submodule: {', '.join(inside)}")
    real = [path for path in paths if (top / path).parent.resolve() == (top / path).parent]
    new = [f"./{path}" for path in real if path not in modes]
    ignored = git_paths(top, "check-ignore", "--no-index", "-z", "--stdin", given=new, ok=1)
    return [path for path in paths if path not in inside and f"./{path}" not in ignored]
