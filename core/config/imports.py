"""Python objects that settings name by import path."""

import importlib
import sys
import threading
from functools import cache, reduce
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import ValidationInfo

_importing = threading.RLock()


def imported(path: str, info: ValidationInfo) -> Any:
    """The object at `module:name`. Modules beside the settings file are found too."""
    module, colon, name = path.strip().partition(":")
    if not (module and colon and name):
        raise ValueError(f"{path!r} is not an import path such as my_module:my_name")
    folder = (info.context or {}).get("folder")
    try:
        with _importing:
            importlib.invalidate_caches()
            found = _folder_at(folder.resolve()).load(module) if folder else importlib.import_module(module)
        return reduce(getattr, name.split("."), found)
    except Exception as error:
        raise ValueError(f"cannot import {path!r}: {type(error).__name__}: {error}") from error


def import_path(thing: Any) -> str:
    """How a record of the settings names a function, a class or an instance."""
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    return f"{named.__module__}:{named.__qualname__}"


class _Folder:
    """Loads modules from a settings file's folder.

    Python has one module of each name. Where a name is taken, this folder's has it while it loads.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._taken: set[str] = set()
        self._modules: dict[str, ModuleType] = {}

    def load(self, module: str) -> ModuleType:
        if str(self._path) not in sys.path:
            sys.path.append(str(self._path))
        self._taken |= {entry.stem for entry in self._path.glob("*") if self._is_taken(entry.stem)}
        others = self._swap(self._modules)
        sys.meta_path.insert(0, self)
        try:
            return importlib.import_module(module)
        finally:
            sys.meta_path.remove(self)
            self._modules = self._swap(others)

    def find_spec(self, name: str, path: object = None, target: object = None, /) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, [str(self._path)]) if name in self._taken else None
        if spec and not spec.origin:  # a package with no __init__.py would take in its namesakes
            spec.submodule_search_locations = [str(self._path / name)]
        return spec

    def _is_taken(self, name: str) -> bool:
        """Whether another module of the user's has the name.

        The standard library and installed packages keep theirs.
        """
        if not name.isidentifier() or name.startswith("__") or name in sys.stdlib_module_names:
            return False
        if not (own := PathFinder.find_spec(name, [str(self._path)])):
            return False
        usual = getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
        if not usual or (usual.origin and not own.origin):  # a mere folder is no rival to a module
            return False
        place = _place(usual)
        return place != _place(own) and not {"site-packages", "dist-packages"} & set(place.parts)

    def _swap(self, modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in self._taken]
        removed = {name: sys.modules.pop(name) for name in names}
        sys.modules.update(modules)
        return removed


_folder_at = cache(_Folder)


def _place(spec: ModuleSpec) -> Path:
    return Path(spec.origin or next(iter(spec.submodule_search_locations or ()), "")).resolve()
