"""Guards the settings files that the next run reads unasked: they can run code outside the sandbox."""

import json
import logging
import os
from collections.abc import Generator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from .home import sculpt_home

_NAMES = ("sculpt.yaml", ".env")
_RECORDS = "commands"  # in the home: what was at those paths when each unfinished command began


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
    import fcntl

    before = {str(workspace / path): _kind(workspace / path) for path in paths}
    with ExitStack() as stack:
        if before:
            with suppress(OSError):  # a run with a folder of its own needs no home
                (records := sculpt_home() / _RECORDS).mkdir(0o700, parents=True, exist_ok=True)
                record = stack.enter_context((records / uuid4().hex).open("wb", buffering=0))
                fcntl.flock(record, fcntl.LOCK_EX)
                stack.callback(Path(record.name).unlink, missing_ok=True)
                record.write(json.dumps(before).encode())
        try:
            yield
        finally:
            renamed += (str(file.relative_to(workspace)) for file in _set_aside(before))


def set_aside_unchecked() -> None:
    """Rename the settings files made since a command began that still runs, or whose harness was killed."""
    for path in (sculpt_home() / _RECORDS).glob("*"):
        import fcntl

        # A record may be gone by now, still empty, or locked by its running command.
        with suppress(FileNotFoundError, json.JSONDecodeError, BlockingIOError), path.open("rb") as record:
            _set_aside(json.load(record))
            fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()


def _set_aside(before: Mapping[str, str | None]) -> list[Path]:
    new = [Path(path) for path, kind in before.items() if _kind(Path(path)) not in (None, kind)]
    new = [file for file in new if file.parent.resolve() == file.parent]
    for file in new:
        with suppress(FileNotFoundError):  # another process was first
            aside = file.rename(f"{file}.unused-{uuid4().hex[:6]}")
            logging.getLogger(__name__).warning(
                f"{file} may have been made by the agent's command, and the next run would trust it. "
                f"It is now {aside.name}. Read it before you rename it back."
            )
    return new


def _kind(path: Path) -> str | None:
    """What is at a path: a file or a link. None for a folder too, as a virtualenv may be called .env."""
    if path.is_symlink():
        return f"a link to {path.readlink()}"
    return "a file" if path.exists() and not path.is_dir() else None
