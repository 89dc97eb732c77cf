"""Keeps keys out of checkpoints, records and messages."""

import os
import re
from functools import lru_cache
from typing import Any

REDACTED = "[redacted]"
VARIABLE = re.compile(r"\$\{(\w+)\}")
_LOGIN = re.compile(r"(?<=://)(?<!ssh://)[^/\s]+@|(?<=ssh://)[^/\s:]*:[^/\s]*@")  # SSH's user is no token
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_|$)", re.IGNORECASE)
_SURE_NAME = re.compile(r"(TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_|$)", re.IGNORECASE)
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
def _is_secret(name: str, value: str) -> bool:
    """KEY alone says little: a table has a PARTITION_KEY, and a cache a CACHE_KEY."""
    return bool(_SURE_NAME.search(name)) or _looks_random(value)


def _looks_random(value: str) -> bool:
    """Words, numbers and paths seldom switch between letters, capitals and digits."""
    return bool(_RANDOM.search(value)) or len(_SWITCH.findall(value)) >= max(4, len(value) // 10)


def _is_path(value: str) -> bool:
    """One key in 64 that is written in Base64 begins with a slash too."""
    return value.startswith("/") and not (
        re.fullmatch(r"[A-Za-z0-9+/=]{32,}", value) and _looks_random(value)
    )


def is_credential(name: str) -> bool:
    return is_secret_name(name) or name.lower().endswith(("authorization", "cookie"))


def without_logins(text: str, instead: str = "") -> str:
    """Less the user and password of each address in it. A `${NAME}` is no password."""
    return _LOGIN.sub(lambda login: login[0] if VARIABLE.search(login[0]) else instead, text)


def remember_secret(value: str) -> None:
    """Redact this key too, though it is not in the environment."""
    _known.add(value)


def redact(text: str) -> str:
    named = ((name, os.environ[name]) for name in os.environ if is_secret_name(name))
    secrets = _known | {value for name, value in named if _is_secret(name, value)}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _MIN_LENGTH and not _is_path(secret):
            text = text.replace(secret, REDACTED)
    return text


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
