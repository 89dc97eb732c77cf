"""The user's programs and Python environment: where a command finds them, and what the sandbox must show."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from ..core.home import original_of

_PROGRAM_FOLDERS = ("bin", "sbin", "shims")
_VIRTUALENV_PARTS = ("bin", "lib", "lib64", "pyvenv.cfg")
_EDITABLE = ("lib/python3*/*-packages/*.pth", "lib/python3*/*-packages/_*editable*.py")


def relocate_virtualenvs(copy: Path, original: Path) -> None:
    """Point a copied virtualenv's scripts and editable installs at the copy. They hold absolute paths."""
    old = re.compile(re.escape(os.fsencode(original)) + rb"(?=[/'\"\r\n]|$)")
    for marker in copy.glob("*/pyvenv.cfg"):
        for file in (file for pattern in ("bin/*", *_EDITABLE) for file in marker.parent.glob(pattern)):
            if file.is_file() and file.resolve() == file and b"\0" not in (text := file.read_bytes()):
                file.write_bytes(old.sub(lambda _: os.fsencode(copy), text))


def active_environment() -> Path | None:
    """The virtualenv or conda environment that was active when we were started."""
    named = (os.environ.get(name, "") for name in ("VIRTUAL_ENV", "CONDA_PREFIX"))
    return next((Path(path) for path in named if os.path.isabs(path) and os.path.isdir(f"{path}/bin")), None)


def python_variables(folder: Path) -> dict[str, str]:
    """The variables that choose a command's Python.

    PATH has the workspace's `.venv`, or else the active environment, and then the user's own PATH. Ours is
    added only where there is neither, since our `pytest` would test the packages installed beside us.
    """
    own = folder / ".venv"
    chosen = own if os.path.isdir(own / "bin") else active_environment()
    is_virtualenv = bool(chosen and os.path.isfile(chosen / "pyvenv.cfg"))
    path = [str(own / "bin"), *([f"{chosen}/bin"] if chosen else []), *os.get_exec_path()]
    if not chosen:
        path.append(os.path.dirname(sys.executable))
    variables = {
        "PATH": os.pathsep.join(dict.fromkeys(path)),
        "VIRTUAL_ENV": str(chosen) if is_virtualenv else "",
        "PYTHONPATH": os.pathsep.join(dict.fromkeys(_editable_in_copy(folder, path))),
    }
    return {name: value for name, value in variables.items() if value}


def _editable_in_copy(folder: Path, path: list[str]) -> Iterator[str]:
    """The folders of a copied workspace that stand for the original's editable installs."""
    prefixes = [Path(entry).parent for entry in path] if original_of(folder) != folder else []
    named = rf"(?m)(?:^|['\"]){re.escape(str(original_of(folder)))}(/[^'\"\n]*)?(?:$|['\"])"
    for file in (file for prefix in prefixes for pattern in _EDITABLE for file in prefix.glob(pattern)):
        if file.is_file() and not file.resolve().is_relative_to(folder):
            for rest in re.findall(named, file.read_text(errors="replace")):
                # A .pth file names folders to import from, and a finder names the packages themselves.
                yield f"{folder}{rest if file.suffix == '.pth' else os.path.dirname(rest)}"


def program_folders(folder: Path) -> set[Path]:
    """The folders of programs on that PATH, and the installations behind each Python among them."""
    entries = [*python_variables(folder)["PATH"].split(os.pathsep), os.path.dirname(sys.executable)]
    found = {Path(sys.prefix), Path(sys.base_prefix), *filter(None, [active_environment()])}
    for entry in map(Path, entries):
        if not entry.is_absolute() or entry.name not in _PROGRAM_FOLDERS:
            continue
        found.add(entry)
        if not entry.is_relative_to(folder) and entry.name == "shims":  # they run the rest of pyenv or asdf
            found.add(entry.parent)
        for name in ("python", "python3"):
            found.update(_installations(entry / name, folder))
    if (linked := folder / ".venv").is_symlink():
        found.update(_installations(Path(os.path.realpath(linked), "bin", "python"), folder))

    found = {path for path in found if not path.is_relative_to(folder)}
    found |= {Path(os.path.realpath(path)) for path in found}
    # The home and ~/.local hold the user's data too, so only their programs are shown.
    with_data = {path for path in found if (Path.home() / ".local").is_relative_to(path)}
    return (found - with_data) | {path / part for path in with_data for part in ("bin", "lib")}


def _installations(python: Path, folder: Path) -> Iterator[Path]:
    """The installations that a Python's links lead through.

    A command can point a link in the workspace anywhere, so only a real installation counts.
    """
    for _ in range(8):
        if not os.path.lexists(python):
            return
        prefix = python.parent.parent
        if any(prefix.glob("lib/python3*/os.py")):
            yield prefix
        elif os.path.isfile(prefix / "pyvenv.cfg") and not prefix.resolve().is_relative_to(folder):
            yield from (prefix / part for part in _VIRTUALENV_PARTS)
        if not python.is_symlink():
            return
        python = Path(os.path.normpath(python.parent / python.readlink()))
