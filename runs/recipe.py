"""Settings as the user wrote them. A run records these, since `Settings` holds live objects and keys."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ..core.config.documents import Document, validate
from ..core.errors import SettingsError
from ..core.files import load_keys
from ..core.secrets import REDACTED, VARIABLE, is_credential, redact, without_logins
from ..graph.settings import Settings
from ..tools.sources import public_source
from .entries import Written


@dataclass(frozen=True)
class Recipe:
    data: Mapping[str, Any]
    """Keys of a settings file."""
    file: Path | None = None
    folder: Path = field(default_factory=Path.cwd)
    """What relative paths and imports start from, and where a `.env` may be."""

    @classmethod
    def read(cls, path: Path, overrides: Mapping[str, Any] | None = None) -> Self:
        """Read a settings file. A mistake in it is reported with its line."""
        load_keys(path.parent)
        _, data = Document.read(path).resolve(Settings, overrides)
        return cls(data, path.absolute(), path.absolute().parent)

    def with_(self, overrides: Mapping[str, Any]) -> Self:
        return replace(self, data={**self.data, **overrides})

    def settings(self) -> Settings:
        load_keys(self.folder)
        return validate(Settings, self.data, self.folder)

    def written(self) -> Written:
        data = _without_keys(self.data)
        withheld = [key for key in data if data[key] != self.data[key]]
        return Written(
            data=data, file=self.file and str(self.file), folder=str(self.folder), withheld=withheld
        )

    @classmethod
    def recall(cls, written: Written) -> Self:
        """Rebuild a run's recipe. A withheld key is read from the file again, if that part is unchanged."""
        data, file = dict(written["data"]), Path(written["file"]) if written["file"] else None
        load_keys(Path(written["folder"]))
        now: Mapping[str, Any] = {}
        with suppress(SettingsError):
            now = Document.read(file).data if file and written["withheld"] else {}
        for key in written["withheld"]:
            if key in now and _without_keys(now).get(key) == data[key]:
                data[key] = now[key]
            elif REDACTED in str(data[key]):
                raise SettingsError(f"`{key}` held a password, which no run records. Resume with -c FILE.")
            elif file:
                logging.getLogger(__name__).warning(
                    f"`{key}` lacks a value that looked like a key and so was not recorded. It cannot be "
                    f"read again, as {file} has changed or gone. If the run needs it, resume with -c FILE."
                )
        return cls(data, file, Path(written["folder"]))


def _without_keys(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {
            key: _without_keys(public_source(item) if key in ("mcp", "mcpServers") else item)
            for key, item in value.items()
            if not (isinstance(item, str) and is_credential(str(key))) or VARIABLE.search(item)
        }
    if isinstance(value, list | tuple):
        return [_without_keys(item) for item in value]
    if isinstance(value, str | Path):
        return without_logins(redact(str(value)), f"{REDACTED}@")
    # Of a live object only the type, since its repr may hold a key.
    return value if isinstance(value, int | float | None) else f"<{type(value).__name__}>"
