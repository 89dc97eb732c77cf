"""Describes what the manual shows, and the stored keys: python tests/release/released_surface.py

Run it at a release, from the project's folder. The files of earlier releases stay as they are.
"""

import argparse
import importlib
import inspect
import json
import re
from importlib.metadata import version
from pathlib import Path
from typing import get_type_hints

from pydantic import BaseModel
from typing_extensions import is_typeddict

from context_sculpting.cli.arguments import parser
from context_sculpting.core.messages import Tag
from context_sculpting.core.state import Ledger, StashItem, State, TurnRecord
from context_sculpting.graph import SculptMiddleware
from context_sculpting.graph.schema import settings_schema

PACKAGES = [
    *("checkpoints", "cli", "context", "graph", "models", "review", "tasks", "tools"),
    *("runs", "runs.experiment", "runs.replay", "runs.report"),
]
NO_MANUAL = ("api", "architecture")


def parameters(function):
    def describe(parameter):
        default = parameter.default
        if default is parameter.empty:
            return {"kind": parameter.kind.name}
        plain = default is None or type(default) in (bool, int, float, str)
        return {"kind": parameter.kind.name, "default": default if plain else "an object"}

    return {name: describe(found) for name, found in inspect.signature(function).parameters.items()}


def is_ours(value):
    return getattr(value, "__module__", "").startswith("context_sculpting")


def members(cls):
    """Each public member, with its parameters if it is a method."""
    if is_typeddict(cls):
        return dict.fromkeys(cls.__annotations__)
    found = dict.fromkeys(cls.model_fields) if issubclass(cls, BaseModel) else {}
    for base in filter(is_ours, reversed(cls.__mro__)):
        for name in [*inspect.get_annotations(base), *vars(base)]:
            if name == "__init__" or not name.startswith(("_", "model_")):
                member = getattr(cls, name, None)
                is_method = inspect.isroutine(member) and callable(member)  # not a cached_property
                found[name] = parameters(member) if is_method and is_ours(member) else None
    return found


def names():
    found = {}
    for package in PACKAGES:
        module = importlib.import_module(f"context_sculpting.{package}")
        for name in module.__all__:
            value, path = getattr(module, name), f"{package}.{name}"
            found[path] = parameters(value) if inspect.isfunction(value) else None
            if inspect.isclass(value) and is_ours(value):
                found |= {f"{path}.{member}": about for member, about in members(value).items()}
    return found


def settings_keys():
    schema = settings_schema()

    def keys(node, path, inside):
        if (name := node.get("$ref", "").rpartition("/")[2]) and name not in inside:
            yield from keys(schema["$defs"][name], path, {*inside, name})
        for key, below in node.get("properties", {}).items():
            yield ".".join([*path, key])
            yield from keys(below, [*path, key], inside)
        others = [*node.get("anyOf", []), node.get("items"), node.get("additionalProperties")]
        for below in others:
            yield from keys(below, path, inside) if isinstance(below, dict) else ()

    return sorted(set(keys(schema, [], set())))


def flags():
    commands = next(a for a in parser()._actions if isinstance(a, argparse._SubParsersAction)).choices
    return sorted(
        f"{name} {flag}".strip()
        for name, command in {"": parser(), **commands}.items()
        for action in command._actions
        for flag in action.option_strings or [f"<{action.dest}>"]
    )


def stored_keys():
    """A ledger is stored without its defaults, so a changed default would change every old thread."""
    ledger = Ledger.model_validate({"setbacks": {"outer": {}}}).model_dump(mode="json", by_alias=True)
    found = {f"ledger.used.{key}": value for key, value in ledger.pop("used").items()}
    found |= {f"ledger.setbacks.{key}": value for key, value in ledger.pop("setbacks")["outer"].items()}
    found |= {f"ledger.{key}": value for key, value in ledger.items()}
    kinds = {"state": State, "middleware": SculptMiddleware.state_schema}
    kinds |= {"turn": TurnRecord, "stash": StashItem, "tag": Tag}
    return found | {f"{name}.{key}": None for name, kind in kinds.items() for key in get_type_hints(kind)}


def shown_in_manual(found):
    """Those that a page or an example has as code. The list of all names does not count."""
    pages = [path for path in [Path("README.md"), *Path("docs").glob("*.md")] if path.stem not in NO_MANUAL]
    code = [span for page in pages for span in re.findall(r"(?s)```.*?```|`.*?`", page.read_text())]
    code = " ".join([*code, *map(Path.read_text, Path("examples").glob("*.py"))])
    words, called = set(re.findall(r"\w+", code)), {"__init__", *re.findall(r"(\w+)\(", code)}

    def is_shown(path):
        package = max((package for package in PACKAGES if path.startswith(f"{package}.")), key=len)
        name, _, member = path.removeprefix(f"{package}.").partition(".")
        return name in words and (not member or member in (words if found[path] is None else called))

    return {path: about for path, about in found.items() if is_shown(path)}


if __name__ == "__main__":
    surface = {"names": shown_in_manual(names()), "settings": settings_keys(), "flags": flags()}
    file = Path(__file__).parent / f"surface-{version('context-sculpting')}.json"
    file.write_text(json.dumps(surface | {"stored": stored_keys()}, indent=1) + "\n")
