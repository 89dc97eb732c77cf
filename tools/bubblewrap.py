"""The file system as a command sees it under bubblewrap. What is not named here is not there."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

from ..checkpoints import is_env_file
from ..core.home import private_paths
from .environments import active_environment, program_folders
from .repository import repository_mounts

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store", "/sys")
_ISOLATE = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
_SPECIAL = ("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp")
_SHIPPED_TASKS = Path(__file__).resolve().parents[1] / "tasks" / "shipped"  # their answers are in there


@cache
def bubblewrap_fault(program: str | None) -> str | None:
    if program is None:
        return "bubblewrap (bwrap) is not installed"
    try:
        probe = [program, *_ISOLATE, "--ro-bind", "/", "/", *_SPECIAL, "/bin/sh", "-c", ":"]
        done = subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap does not start ({error})"
    reason = done.stderr.decode(errors="replace").strip()
    return f"bubblewrap does not work here ({reason})" if done.returncode else None


def bubblewrap_arguments(
    folder: Path, readable: Sequence[Path], network: bool, read_only: Sequence[Path]
) -> list[str]:
    """The options with which `bwrap` confines a command to the workspace `folder`."""
    programs, home = program_folders(folder), Path.home().resolve()
    shown = _shown(folder, readable, programs, network)
    mounts = {path: ["--ro-bind", str(path)] for path in shown} | {folder: ["--bind", str(folder)]}
    mounts |= {place: ["--ro-bind", str(part)] for place, part in repository_mounts(folder).items()}
    # What is written in an environment that is in use would run outside the sandbox.
    active = {path.resolve() for path in [active_environment()] if path} - {folder / ".venv"}
    for used in (Path(sys.prefix).resolve(), *active):
        if folder in used.parents:
            mounts[used] = ["--ro-bind", str(used)]

    def visible(path: Path) -> bool:
        return any(parent == folder or parent in shown for parent in path.parents)

    private = [path for path in (home, *private_paths(folder), _SHIPPED_TASKS) if visible(path)]
    for path in filter(Path.exists, private):
        mounts.setdefault(path, ["--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull])
    hidden = {path for path, how in mounts.items() if how == ["--tmpfs"]}
    for path in read_only:
        if path.exists() and path.resolve() == path and hidden.isdisjoint(path.parents):
            mounts.setdefault(path, ["--ro-bind", str(path)])
    _pin_parents(mounts, folder, [*private, *read_only])
    beside = [entry for place in {*readable, *programs, Path.cwd()} for entry in place.glob(".env*")]
    for path in (*_guarded(folder, hidden), *beside):
        real = path.resolve() if path.exists() else None
        if real is None or real in readable or real == folder or not visible(real):
            continue
        if is_env_file(path.name) and real.is_file():
            mounts[real] = ["--ro-bind", os.devnull]
        elif path.name == ".git" and real.is_relative_to(folder) and hidden.isdisjoint(real.parents):
            mounts.setdefault(real, ["--ro-bind", str(real)])
        elif real.is_dir() and not os.access(real, os.R_OK | os.X_OK):
            mounts[real] = ["--tmpfs"]

    arguments = [*_ISOLATE, *(["--share-net"] if network else []), *_SPECIAL]
    for path in sorted(mounts):  # a folder before what is in it
        arguments += [*mounts[path], str(path)]
    return [*arguments, "--remount-ro", "/", "--chdir", str(folder)]


def _shown(folder: Path, readable: Sequence[Path], programs: set[Path], network: bool) -> set[Path]:
    """What a command may read outside the workspace."""
    shown, home = {*map(Path, _SYSTEM), *readable}, Path.home().resolve()
    for path in sorted(programs):  # one mount for a folder and all in it, unless the home lies between
        above = shown.intersection(path.parents)
        if not any(place.is_relative_to(home) or not path.is_relative_to(home) for place in above):
            shown.add(path)
    if network:
        shown.add(Path("/etc/resolv.conf").resolve())  # often a link into /run
    # A path in the workspace needs no mount, and a command could have made it a link to anywhere.
    return {path for path in shown if not path.is_relative_to(folder) and os.path.exists(path)}


def _pin_parents(mounts: dict[Path, list[str]], folder: Path, protected: Sequence[Path]) -> None:
    """Mount each folder above a protected path, so that a command cannot move the path by renaming one."""
    fixed = {path for path in protected if path in mounts and folder in path.parents}
    for parent in {parent for path in fixed for parent in path.parents if folder in parent.parents}:
        above = [mounts[path] for path in parent.parents if path in mounts and folder in path.parents]
        if all(how[0] == "--bind" for how in above):  # else this mount would make it writable or visible
            mounts.setdefault(parent, ["--bind", str(parent)])


def _guarded(folder: Path, hidden: set[Path]) -> Iterator[Path]:
    """Each .git and .env in the workspace, and each folder that cannot be searched for them."""
    pending, skipped = [str(folder)], set(map(str, hidden))
    settled = time.time() - 2  # a folder that changed just now may change again within the clock's tick
    while pending:
        if (current := pending.pop()) in skipped:
            continue
        try:
            changed = os.lstat(current).st_ctime
            folders, guarded = _remembered(current, changed) if changed < settled else _listing(current)
        except OSError:
            folders, guarded = [], [Path(current)]
        pending += folders
        yield from guarded


def _listing(folder: str) -> tuple[list[str], list[Path]]:
    folders: list[str] = []
    guarded: list[Path] = []
    for entry in os.scandir(folder):
        if entry.name != ".git" and entry.is_dir(follow_symlinks=False):
            folders.append(entry.path)
        elif entry.name == ".git" or is_env_file(entry.name):
            guarded.append(Path(entry.path))
    return folders, guarded


@lru_cache(maxsize=50_000)
def _remembered(folder: str, _changed: float) -> tuple[list[str], list[Path]]:
    """`_listing`, kept for as long as the folder's time stays the same."""
    return _listing(folder)
