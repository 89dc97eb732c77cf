"""Settings as the user wrote them. A run records these, since `Settings` holds live objects and keys."""

import re
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, Self

from ..core.documents import Document, validate
from ..core.errors import SettingsError
from ..core.files import load_env
from ..core.secrets import redact
from ..graph.settings import Settings
from ..models.options import is_credential
from .entries import Written

_PASSWORD = re.compile(r"(?<=://)[^/@\s]+@")
_VARIABLE = re.compile(r"(Bearer )?\$\{\w+\}")


@dataclass(frozen=True)
class Recipe:
    data: Mapping[str, Any]
    """Keys of a settings file."""
    file: Path | None = None
    folder: Path = field(default_factory=Path.cwd)
    """What relative paths and imports start from, and where a `.env` may be."""

    @classmethod
    def read(cls, path: Path, overrides: Mapping[str, Any] | None = None) -> Self:
        """A file's settings. A mistake in them is reported with its line."""
        _load_keys(path.parent)
        _, data = Document.read(path).resolve(Settings, overrides)
        return cls(data, path.absolute(), path.absolute().parent)

    def with_(self, overrides: Mapping[str, Any]) -> Self:
        return replace(self, data={**self.data, **overrides})

    def settings(self) -> Settings:
        _load_keys(self.folder)
        return validate(Settings, self.data, self.folder)

    def written(self) -> Written:
        withheld: list[list[str | int]] = []
        data = _without_keys(self.data, [], withheld)
        return Written(
            data=data, file=self.file and str(self.file), folder=str(self.folder), withheld=withheld
        )

    @classmethod
    def recall(cls, written: Written) -> Self:
        """A key that stood in the file is taken from it again, if that part of the file is as it was."""
        data, file = deepcopy(written["data"]), Path(written["file"]) if written["file"] else None
        _load_keys(Path(written["folder"]))
        with suppress(SettingsError):
            now = Document.read(file).data if file and written["withheld"] else {}
            for key in {str(path[0]) for path in written["withheld"]} & now.keys():
                if _without_keys(now[key], [], []) == data[key]:
                    data[key] = now[key]
        for *parents, last in written["withheld"]:
            with suppress(LookupError):
                if "[redacted]" in str(reduce(getitem, [*parents, last], data)):
                    where = ".".join(map(str, [*parents, last]))
                    raise SettingsError(
                        f"{where} held a key, which a run does not record. Resume with -c FILE."
                    )
        return cls(data, file, Path(written["folder"]))


def _load_keys(folder: Path) -> None:
    load_env(folder)
    load_env(Path())


def _without_keys(value: Any, path: list[str | int], withheld: list[list[str | int]]) -> Any:
    if isinstance(value, Mapping):
        keys = [
            key
            for key, item in value.items()
            if isinstance(item, str) and is_credential(str(key)) and not _VARIABLE.fullmatch(item)
        ]
        withheld += [[*path, key] for key in keys]
        return {k: _without_keys(item, [*path, k], withheld) for k, item in value.items() if k not in keys}
    if isinstance(value, list | tuple):
        return [_without_keys(item, [*path, at], withheld) for at, item in enumerate(value)]
    if isinstance(value, str) and (public := _PASSWORD.sub("[redacted]@", redact(value))) != value:
        withheld.append(path)
        return public
    if isinstance(value, Path):
        return str(value)
    # A live object's repr may hold anything.
    return value if isinstance(value, str | int | float | None) else f"<{type(value).__name__}>"
