"""Python objects that settings name by import path."""

import importlib
import sys
from functools import reduce
from typing import Any

from pydantic import ValidationInfo


def imported(path: str, info: ValidationInfo) -> Any:
    """The object at `module:name`. Modules beside the settings file are found too."""
    module, colon, name = path.strip().partition(":")
    if not (module and colon and name):
        raise ValueError(f"{path!r} is not an import path such as my_module:my_name")
    folder = (info.context or {}).get("folder")
    if folder and str(folder.absolute()) not in sys.path:
        sys.path.append(str(folder.absolute()))
    try:
        importlib.invalidate_caches()
        return reduce(getattr, name.split("."), importlib.import_module(module))
    except Exception as error:
        raise ValueError(f"cannot import {path!r}: {type(error).__name__}: {error}") from error


def import_path(thing: Any) -> str:
    """How a record of the settings names a function, a class or an instance."""
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    return f"{named.__module__}:{named.__qualname__}"
