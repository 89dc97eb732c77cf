"""YAML files of the user's, checked against a model. Each error has the file, the line and the fix."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ValidationError

from ..errors import SettingsError
from ..files import MEGABYTE, read_text
from .problems import Problem, problems, without_keys
from .yaml_source import KeyPath, Source, YamlError, parse

M = TypeVar("M", bound=BaseModel)

_MAX_SHOWN = 10


class Document:
    def __init__(self, path: Path, source: Source) -> None:
        self.path = path
        self.data: dict[str, Any] = source.data
        self._source = source

    @classmethod
    def read(cls, path: Path | str) -> Self:
        try:
            return cls(Path(path), parse(read_text(path, MEGABYTE)))
        except YamlError as error:
            raise SettingsError(f"{path}, line {error.line}: {without_keys(str(error))}") from None

    def validate(self, model: type[M], overrides: Mapping[str, Any] | None = None) -> M:
        """Check the file's keys as a `model`. `overrides` take the place of those that it has too."""
        return self.resolve(model, overrides)[0]

    def resolve(self, model: type[M], overrides: Mapping[str, Any] | None = None) -> tuple[M, dict[str, Any]]:
        """Validate, and also return the data from which the same can be made without the file."""
        overrides = overrides or {}
        data = deepcopy(self.data) | dict(overrides)
        spellings = {path: text for path, text in self._source.spellings.items() if path[0] not in overrides}
        while True:
            try:
                return model.model_validate(data, context={"folder": self.path.parent}), data
            except ValidationError as error:
                found = problems(error, model, data)
            # `verify: true` and `PORT: 8080` are text, as written, where the model asks for text.
            texts = [problem.path for problem in found if problem.wants_text and problem.path in spellings]
            if not texts:
                break
            for path in texts:
                _put(data, path, spellings.pop(path))
        found.sort(key=lambda problem: self._line(problem.path))
        raise _error([_described(p) if p.path and p.path[0] in overrides else self._placed(p) for p in found])

    def error(self, key_path: Sequence[str | int], message: str) -> SettingsError:
        """An error that points at a key, for a check that comes after validation."""
        return SettingsError(self._placed(Problem(tuple(key_path), message)))

    def _line(self, path: KeyPath) -> int:
        """The key's line, else that of the nearest key above it. 0 if there is none."""
        while path and path not in self._source.lines:
            path = path[:-1]
        return self._source.lines.get(path, 0)

    def _placed(self, problem: Problem) -> str:
        line = self._line(problem.path)
        return f"{self.path}{f', line {line}' if line else ''}: {_described(problem)}"


def validate(model: type[M], data: Mapping[str, Any], folder: Path | None = None) -> M:
    """Check keyword arguments from code, in the words that a file's errors have."""
    try:
        return model.model_validate(dict(data), context=folder and {"folder": folder})
    except ValidationError as error:
        raise _error([_described(problem) for problem in problems(error, model, data)]) from None


def _put(data: Any, path: KeyPath, value: str) -> None:
    for part in path[:-1]:
        data = data[part]
    data[path[-1]] = value


def _described(problem: Problem) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem.path)
    return without_keys(f"{key.removeprefix('.')}: {problem.message}" if key else problem.message)


def _error(lines: list[str]) -> SettingsError:
    more = [f"... and {len(lines) - _MAX_SHOWN} more."] if len(lines) > _MAX_SHOWN else []
    return SettingsError("\n".join(lines[:_MAX_SHOWN] + more))
