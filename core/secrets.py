"""Keeps keys out of checkpoints, records and messages."""

import operator
import os
import re
from copy import copy
from dataclasses import is_dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel

from .token_shapes import PRIVATE_KEY, SETTING, TOKEN, URL_PASSWORD, WEB_TOKEN

REDACTED = "[redacted]"
VARIABLE = re.compile(r"\$\{(\w+)\}")
_LOGIN = re.compile(r"(?<=://)(?<!ssh://)[^/\s]+@|(?<=ssh://)[^/\s:]*:[^/\s]*@")  # SSH's user is no token
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_|$)", re.IGNORECASE)
_SURE_NAME = re.compile(r"(TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_|$)", re.IGNORECASE)
_PASSWORD_NAME = re.compile(r"(PASSW(OR)?D|PASSPHRASE|(^|_)PASS|_PWD)$", re.IGNORECASE)
_CONNECTION = re.compile(r"\b(?:password|pwd)=(?P<secret>[^\s;&]+)", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"example|password|token|^(my|your)?[_-]?(pass|secret|test)|^%|[x*]{6}", re.IGNORECASE
)
_RANDOM = re.compile(
    r"""
      (?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{12}   # hexadecimal
    | (?=[A-Z]*[0-9])(?=[0-9]*[A-Z])[0-9A-Z]{16}   # capitals and digits
    | [0-9]{18} | [0-9a-z]{24} | [A-Z]{20}         # longer than a date or a word
    | (?i:[b-df-hj-np-tv-xz]{7})                   # more consonants than a word has
    | ^sk-                                         # how providers and gateways begin a key
    """,
    re.VERBOSE,
)
_SWITCH = re.compile(r"[0-9](?=[A-Za-z])|[A-Za-z](?=[0-9])|[a-z](?=[A-Z](?![a-z]{2}))")
_MIN_LENGTH = 12  # shorter values are placeholders such as "unused", and would match ordinary text
_known: set[str] = set()


@lru_cache(1024)
def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


@lru_cache(1024)
def _secrets_in(name: str, value: str) -> tuple[str, ...]:
    """The secrets in a variable's value.

    KEY alone says little: a table has a PARTITION_KEY, and a cache a CACHE_KEY.
    """
    passwords = [found["secret"] for shape in (URL_PASSWORD, _CONNECTION) for found in shape.finditer(value)]
    passwords += [*map(unquote, passwords), *([value] if _PASSWORD_NAME.search(name) else [])]
    found = [word for word in passwords if len(word) >= _MIN_LENGTH or _looks_chosen(word)]
    if len(value) >= _MIN_LENGTH and (
        _SURE_NAME.search(name) or (is_secret_name(name) and _looks_random(value))
    ):
        found.append(value)
    return tuple(secret for secret in found if not _is_path(secret))


def _looks_chosen(password: str) -> bool:
    """Whether a password looks real, unlike `postgres` or `password1`, which ordinary code is full of."""
    mixed = re.search("[A-Za-z]", password) and re.search("[0-9]", password)
    return len(password) >= (8 if mixed else _MIN_LENGTH) and not _PLACEHOLDER.search(password)


def _looks_random(value: str) -> bool:
    """Whether a value looks random.

    Words, numbers and paths seldom switch between letters, capitals and digits.
    """
    return bool(_RANDOM.search(value)) or len(_SWITCH.findall(value)) >= max(4, len(value) // 10)


def _is_path(value: str) -> bool:
    """Whether a value is a path and no key.

    One key in 64 that is written in Base64 begins with a slash too.
    """
    return value.startswith("/") and not (
        re.fullmatch(r"[A-Za-z0-9+/=]{32,}", value) and _looks_random(value)
    )


def is_credential(name: str) -> bool:
    return is_secret_name(name) or name.lower().endswith(("authorization", "cookie"))


def without_logins(text: str, instead: str = "") -> str:
    """The text without the user and password of each address in it. A `${NAME}` is no password."""
    return _LOGIN.sub(lambda login: login[0] if VARIABLE.search(login[0]) else instead, text)


def remember_secret(value: str) -> None:
    """Redact this key too, though it is not in the environment."""
    if len(value) >= _MIN_LENGTH and not _is_path(value):
        _known.add(value)


def redact(text: str) -> str:
    """The text without the secrets that this process knows."""
    secrets = _known.union(*(_secrets_in(name, value) for name, value in os.environ.items()))
    for secret in sorted((secret for secret in secrets if secret in text), key=len, reverse=True):
        text = text.replace(secret, _blanked(secret))
    return text


def conceal(text: str, from_files: bool = True) -> str:
    """The text without known secrets, or anything that looks like one. Lines keep their numbers.

    A tool may return a session's token or a new password for the agent to use, so only files lose those.
    """

    def blank(found: re.Match[str]) -> str:
        secret, (start, end) = found["secret"], found.span("secret")
        real = _looks_random(secret) or (found.re is URL_PASSWORD and _looks_chosen(secret))
        if found.re is not PRIVATE_KEY and (not real or len({*secret[-16:]}) < 4 or "EXAMPLE" in secret):
            return found[0]
        return found.string[found.start() : start] + _blanked(secret) + found.string[end : found.end()]

    text = redact(text)
    for shape in (PRIVATE_KEY, TOKEN, URL_PASSWORD, *((WEB_TOKEN, SETTING) if from_files else ())):
        text = shape.sub(blank, text)
    return text


def _blanked(secret: str) -> str:
    return re.sub(r"[^\r\n]+", REDACTED, secret)


def concealed(value: Any) -> Any:
    """What a tool returned, of the same types, less its secrets. The same object if it has none.

    Only a number that no checkpointer takes changes its type, to text.
    """
    if isinstance(value, int):
        return storable(value)
    if isinstance(value, str):
        return value if (text := conceal(value, from_files=False)) == value else text
    if isinstance(value, bytes):
        return value if (text := concealed(old := value.decode("latin-1"))) is old else text.encode("latin-1")
    if type(value) in (list, tuple):
        items = [*map(concealed, value)]
        return value if all(map(operator.is_, items, value)) else type(value)(items)
    is_object = isinstance(value, BaseModel) or (is_dataclass(value) and not isinstance(value, type))
    parts = value if isinstance(value, dict) else getattr(value, "__dict__", {}) if is_object else {}
    if changed := {key: new for key, item in parts.items() if (new := concealed(item)) is not item}:
        value = copy(value)
        (vars(value) if is_object else value).update(changed)
    return value


def holds_secret(value: Any) -> bool:
    """Whether `storable` would redact something."""
    if isinstance(value, dict | list):
        return any(map(holds_secret, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and redact(value) != value


def storable(value: Any) -> Any:
    """JSON-like data with no key in it, in a form that every checkpointer can encode.

    None takes half of a surrogate pair, or a whole number of more than 64 bits, which becomes its digits.
    """
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return str(value)
    if isinstance(value, str):
        return redact(value if value.isascii() else value.encode(errors="replace").decode())
    if isinstance(value, bytes):
        return storable(value.decode(errors="replace"))
    if isinstance(value, dict):
        return {key: storable(item) for key, item in value.items()}
    return [storable(item) for item in value] if isinstance(value, list) else value
