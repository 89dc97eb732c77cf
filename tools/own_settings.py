"""Guards the settings files that the next run reads unasked: they can run code outside the sandbox."""

import logging
import os
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

_NAMES = ("sculpt.yaml", ".env")


def settings_paths(workspace: Path) -> list[str]:
    """The paths that settings files may have: at the workspace's top, and in the current folder if inside."""
    here = Path.cwd()
    places = {workspace / name for name in _NAMES} | {here / name for name in _NAMES}
    places |= {Path(os.path.realpath(place)) for place in places}
    return sorted(str(place.relative_to(workspace)) for place in places if workspace in place.parents)


@contextmanager
def setting_aside_new(workspace: Path, paths: list[str], renamed: list[str]) -> Generator[None]:
    """Rename those of the files that appear meanwhile, and add them to `renamed`.

    They are not deleted, since the user may have made one.
    """
    before = {path: _kind(workspace / path) for path in paths}
    try:
        yield
    finally:
        for path in paths:
            file = workspace / path
            if _kind(file) not in (None, before[path]) and file.parent.resolve() == file.parent:
                aside = file.rename(f"{file}.unused-{uuid4().hex[:6]}")
                logging.getLogger(__name__).warning(
                    f"{file} was made while a command ran, and the next run would trust it. "
                    f"It is now {aside.name}. Read it before you rename it back."
                )
                renamed.append(path)


def _kind(path: Path) -> str | None:
    """What is at a path: a file or a link. None for a folder too, as a virtualenv may be called .env."""
    if path.is_symlink():
        return f"a link to {path.readlink()}"
    return "a file" if path.exists() and not path.is_dir() else None
