"""Finds what makes a settings file code, without running any of it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_IMPORT_PATH = re.compile(r"[\w.]+:[\w.]+")
_IMPORTING = ("tools", "render", "trigger", "strategy", "response_format", "state_schema", "context_schema")


def code_in(value: Any, key: str = "") -> Iterator[str]:
    """What the settings do, each as the end of a sentence that begins with "it"."""
    if key in ("command", "wrapper") and isinstance(value, str | list):
        program = value if isinstance(value, str) else " ".join(map(str, value))
        yield f"starts {'the server' if key == 'command' else 'the program'} `{program}`"
    elif isinstance(value, Mapping):
        for name, item in value.items():
            yield from code_in(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from code_in(item, key)
    elif key in _IMPORTING and isinstance(value, str) and _IMPORT_PATH.fullmatch(value.strip()):
        yield f"imports the Python at {value.strip()}"
