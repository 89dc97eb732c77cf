"""Says in a user's words what pydantic found wrong: one problem for each mistake, with its fix."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ..secrets import REDACTED, is_secret_name, redact
from .values import word
from .yaml_source import KeyPath

_KEY_LIKE = re.compile(
    r"\b(?:(?:g?sk|hf|xai)[-_]|AIza)[\w-]{8,}|(?<![\w/])(?=[A-Za-z]{0,40}\d)[A-Za-z\d]{24,}"
)
_UNION_MEMBER = re.compile(r"[A-Z_]\w*|.*[\[-].*|str|int|float|bool|none|callable|path")
_MAPPING = "a mapping (key: value)"
_KINDS = {
    "string_type": "text",
    "path_type": "a path",
    "none_required": "null",
    "callable_type": "a function",
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "a number"),
    **dict.fromkeys(("dict_type", "mapping_type", "model_type", "model_attributes_type"), _MAPPING),
    **dict.fromkeys(("list_type", "tuple_type", "set_type", "frozen_set_type", "sequence_str"), "a list"),
}
_BOUNDS = {"gt": "more than", "ge": "at least", "lt": "less than", "le": "at most"}


@dataclass(frozen=True)
class Problem:
    path: KeyPath
    message: str
    wants_text: bool = False


@dataclass(frozen=True)
class _Finding:
    error: ErrorDetails
    path: KeyPath
    """The part of pydantic's location that the user wrote."""
    members: tuple[tuple[KeyPath, str], ...]
    """Each union on the way, and the member that was tried."""


def problems(error: ValidationError, model: type[BaseModel], data: Mapping[str, Any]) -> list[Problem]:
    by_path: dict[KeyPath, list[ErrorDetails]] = {}
    for finding in _meant([_locate(details, data) for details in error.errors()]):
        by_path.setdefault(finding.path, []).append(finding.error)
    found = [
        Problem(path, _message(path, errors, model), any(e["type"] == "string_type" for e in errors))
        for path, errors in by_path.items()
    ]
    # A misspelt key is one mistake, though it also leaves the right key missing.
    misspelt = {
        (*path[:-1], _closest(str(path[-1]), _keys_at(model, path[:-1])))
        for path, errors in by_path.items()
        if errors[0]["type"] == "extra_forbidden"
    }
    return [p for p in found if p.path not in misspelt or by_path[p.path][0]["type"] != "missing"]


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """`Did you mean 'x'?` where a choice is close, else all the choices."""
    choices = list(choices)
    if close := _closest(wrong, choices):
        return f"Did you mean {close!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "Remove it."


def without_keys(message: str) -> str:
    return _KEY_LIKE.sub(REDACTED, redact(message))


def _closest(wrong: str, choices: Sequence[str]) -> str | None:
    return next(iter(get_close_matches(word(wrong[:100]), choices, n=1, cutoff=0.65)), None)


def _locate(error: ErrorDetails, data: Any) -> _Finding:
    path: KeyPath = ()
    members: list[tuple[KeyPath, str]] = []
    for position, part in enumerate(error["loc"], 1):
        in_list = isinstance(data, list | tuple) and isinstance(part, int) and part < len(data)
        if in_list or (isinstance(data, Mapping) and part in data):
            path, data = (*path, part), data[part]  # pyright: ignore[reportArgumentType, reportCallIssue]
        elif position == len(error["loc"]) and error["type"] in ("missing", "extra_forbidden"):
            path = (*path, part)
        elif isinstance(part, str) and _UNION_MEMBER.fullmatch(part):
            members.append((path, part))
    return _Finding(error, path, tuple(members))


def _meant(findings: list[_Finding], level: int = 0) -> list[_Finding]:
    """Of each union, keep the member that the user had in mind. Where none has the value's shape, all."""
    kept = [finding for finding in findings if len(finding.members) <= level]
    unions: dict[KeyPath, dict[str, list[_Finding]]] = {}
    for finding in findings:
        if len(finding.members) > level:
            path, member = finding.members[level]
            unions.setdefault(path, {}).setdefault(member, []).append(finding)
    for path, members in unions.items():
        tried = [_meant(member, level + 1) for member in members.values()]
        near = [member for member in tried if any(f.path != path or not _expected(f.error) for f in member)]
        kept += min(near, key=_distance) if near else [finding for member in tried for finding in member]
    return kept


def _distance(member: list[_Finding]) -> tuple[int, int]:
    wrong_keys = sum(finding.error["type"] in ("missing", "extra_forbidden") for finding in member)
    return -max(len(finding.path) for finding in member), wrong_keys + len(member)


def _expected(error: ErrorDetails) -> list[str]:
    """What would have done, if the value is of the wrong kind altogether."""
    context = error.get("ctx", {})
    if error["type"] in ("literal_error", "enum"):
        choices = re.split(r", | or ", context["expected"])
        return [{"True": "true", "False": "false", "None": "null"}.get(c, c) for c in choices]
    if error["type"] == "is_instance_of":
        return ["a list" if context["class"] == "Sequence" else f"a {context['class']}"]
    return [_KINDS[error["type"]]] if error["type"] in _KINDS else []


def _message(path: KeyPath, errors: list[ErrorDetails], model: type[BaseModel]) -> str:
    error = errors[0]
    value, context = error["input"], error.get("ctx", {})
    if error["type"] == "missing":
        return "this key is required. Add it."
    if error["type"] == "extra_forbidden":
        return f"unknown key. {suggestion(str(path[-1]), _keys_at(model, path[:-1]))}"
    if expected := list(dict.fromkeys(kind for each in errors for kind in _expected(each))):
        return _wrong_kind(path, value, expected)
    if error["type"] in ("too_short", "string_too_short") and context["min_length"] == 1:
        return "must not be empty."
    for bound, words in _BOUNDS.items():
        if bound in context:
            limit = context[bound]
            percent = (
                bound in ("lt", "le") and limit == 1 and isinstance(value, int | float) and 1 < value < 100
            )
            hint = f" For a percentage, write {value}%." if percent else ""
            return f"must be {words} {limit:g}, not {_shown(path, value)}.{hint}"
    message = str(context.get("error") or error["msg"].replace("Input should", "should"))
    if isinstance(value, str) and _is_secret(path) and len(value) > 3:
        message = message.replace(value, REDACTED)
    return message if message.endswith((".", "?")) else f"{message}."


def _wrong_kind(path: KeyPath, value: Any, expected: list[str]) -> str:
    if _MAPPING in expected:  # a Python object is of no use to someone who writes a file
        expected = [kind for kind in expected if not re.match("a [A-Z]", kind)]
    options = " or ".join(filter(None, [", ".join(expected[:-1]), expected[-1]]))
    message = f"expected {options}, not {_shown(path, value)}."
    words = [kind.strip("'") for kind in expected if kind.startswith("'")]
    if isinstance(value, str) and (close := _closest(value, words)):
        return f"{message} Did you mean {close!r}?"
    if isinstance(value, str) and "a list" in expected:
        return f"{message} Put it in [brackets]."
    if isinstance(value, dict | list) and expected == ["text"]:
        return f"{message} Put it in quotes."
    return f"{message} Give a value, or remove the key." if value is None else message


def _is_secret(path: KeyPath) -> bool:
    return any(is_secret_name(str(part)) or "header" in str(part) for part in path)


def _shown(path: KeyPath, value: Any) -> str:
    if value is None:
        return "an empty value"
    if isinstance(value, str):
        return repr(value) if len(value) <= 20 and not _is_secret(path) else "this text"
    if isinstance(value, int | float):
        return "a number" if _is_secret(path) else str(value).lower()
    return "a mapping" if isinstance(value, Mapping) else f"a {type(value).__name__}"


def _keys_at(model: type[BaseModel], path: KeyPath) -> list[str]:
    models = [model]
    for part in path:
        fields = [f for m in models for name, f in m.model_fields.items() if part in (name, f.alias)]
        if fields:  # else it is a list's index or a key of the user's choosing
            models = [m for f in fields for hint in (f.annotation, *f.metadata) for m in _models_in(hint)]
    return list(dict.fromkeys(f.alias or name for m in models for name, f in m.model_fields.items()))


def _models_in(hint: Any) -> Iterator[type[BaseModel]]:
    """The models in a type. A validator's `json_schema_input_type` names one that it parses itself."""
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        if hint.model_config.get("extra") == "forbid":
            yield hint
    elif (parsed := getattr(hint, "json_schema_input_type", None)) is not None:
        yield from _models_in(parsed)
    else:
        for argument in get_args(hint):
            yield from _models_in(argument)
