"""Commits a run's changes to a branch, and leaves the user's index, files and current branch alone."""

import logging
import os
import re
import shutil
import tempfile
from pathlib import Path

from ..core.errors import SculptError, SettingsError
from ..tools.repository import git, git_paths
from .entries import Branch, Start

_warn = logging.getLogger(__name__).warning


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


def commit_changes(start: Start, workspace: Path, files: list[str], patch: bytes, ending: str) -> str | None:
    """Bring the run's branch up to date. Returns its name, or None if there has been nothing to commit."""
    branch = start.get("branch")
    assert branch
    top, name, mark = Path(branch["repository"]), branch["name"], f"Sculpt-Run: {start['id']}"
    prefix = Path(start["copied_from"] or workspace).relative_to(top)
    tree = _tree(branch, prefix, {str(prefix / file): workspace / file for file in files}, patch)
    tip = git(top, "rev-parse", "--quiet", "--verify", f"refs/heads/{name}", ok=1)
    if tree == git(top, "rev-parse", f"{tip or branch['base']}^{{tree}}"):
        return name if tip else None
    if tip and mark not in git(top, "cat-file", "commit", tip):
        raise SculptError("Its last commit is not this run's. Rename that branch, and resume.")
    known = git(top, "config", "user.email", ok=1)
    author = () if known else ("-c", "user.name=sculpt", "-c", "user.email=sculpt@localhost")
    subject = start["prompt"].strip().splitlines()[0]
    subject = subject if len(subject) <= 72 else f"{subject[:69]}..."
    message = f"{subject}\n\n{ending}\n\n{mark}\n"
    commit = git(top, *author, "commit-tree", tree, "-p", tip or branch["base"], stdin=message)
    git(top, "branch", "--force", name, commit)  # it refuses a branch that is checked out
    return name


def _tree(branch: Branch, prefix: Path, files: dict[str, Path], patch: bytes) -> str:
    """The tree of the commit that the run began on, with the run's changes."""
    top = Path(branch["repository"])
    with tempfile.TemporaryDirectory(prefix="sculpt-branch-") as temporary:
        (stage := Path(temporary, "files")).mkdir()
        own = {"GIT_INDEX_FILE": f"{temporary}/index"}
        git(top, "read-tree", branch["base"], **own)
        whole: list[str] = []
        for path in _committable(top, list(files), git_paths(top, "ls-files", "-z", "--stage", **own)):
            if path in branch["uncommitted"]:
                only = [
                    "--include=" + re.sub(r"[*?[\\]", r"\\\g<0>", path),
                    f"--directory={'/'.join(prefix.parts)}",
                ]
                try:
                    git(
                        top,
                        "apply",
                        "--cached",
                        "--whitespace=nowarn",
                        *only,
                        stdin=os.fsdecode(patch),
                        **own,
                    )
                    continue
                except SculptError:
                    _warn(f"The branch has your uncommitted work in {path}: the run built on it.")
            whole.append(path)
            source = files[path]
            if source.parent.resolve() == source.parent and (source.is_symlink() or source.is_file()):
                (stage / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, stage / path, follow_symlinks=False)
        # As `git add` would take them, with the user's filters and line ends.
        own |= {"GIT_DIR": git(top, "rev-parse", "--absolute-git-dir"), "GIT_WORK_TREE": str(stage)}
        git_paths(
            stage, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=whole, **own
        )
        return git(stage, "write-tree", **own)


def _committable(top: Path, paths: list[str], index: list[str]) -> list[str]:
    """Leave out what git ignores, and what belongs to a submodule."""
    modes = {row.partition("\t")[2]: row[:6] for row in index}
    submodules = tuple(f"{path}/" for path, mode in modes.items() if mode == "160000")
    if inside := [path for path in paths if path.startswith(submodules)]:
        _warn(f"The branch lacks these changes, which are in a submodule: {', '.join(inside)}")
    new = [
        f"./{path}"
        for path in paths
        if path not in modes and (top / path).parent.resolve() == (top / path).parent
    ]
    ignored = git_paths(top, "check-ignore", "--no-index", "-z", "--stdin", given=new, ok=1)
    return [path for path in paths if path not in inside and f"./{path}" not in ignored]
