"""Copies folders that cannot be trusted: no link is followed, in the source or at the destination."""

import os
import shutil
import stat
from collections.abc import Container, Iterator
from pathlib import Path


def entries(folder: Path, skip: Container[Path] = ()) -> Iterator[Path]:
    """Everything below a folder, parents first, without bytecode."""
    for entry in sorted(folder.iterdir()):
        # pip compiles a shipped task's scripts, and Python would run planted bytecode in place of source.
        if entry.name != "__pycache__" and entry not in skip:
            yield entry
            if _is_folder(entry):
                yield from entries(entry, skip)


def lay_over(source: Path, destination: Path, skip: Container[Path] = ()) -> None:
    """Copy a folder's content into another, replacing whatever is in the way."""
    for entry in entries(source, skip):
        target = destination / entry.relative_to(source)
        if _is_folder(entry) and _is_folder(target):
            continue
        remove(target)
        if entry.is_symlink():
            target.symlink_to(os.path.relpath(end_of(entry), end_of(entry.parent)))
        elif entry.is_dir():
            target.mkdir()
        elif entry.is_file():  # not a pipe or a socket
            shutil.copyfile(entry, target)
            target.chmod(entry.stat().st_mode & 0o777 | stat.S_IWUSR)  # an installation may be read-only


def links_out(folder: Path) -> list[Path]:
    """The links below a folder that lead out of it. A path that is not a folder has none."""
    below = entries(folder) if folder.is_dir() else ()
    return [entry for entry in below if entry.is_symlink() and not end_of(entry).is_relative_to(folder)]


def end_of(link: Path) -> Path:
    """Resolve a path's links. Unlike `Path.resolve`, this does not raise on a loop."""
    return Path(os.path.realpath(link))


def remove(path: Path) -> None:
    if _is_folder(path):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()
