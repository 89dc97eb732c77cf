"""Keeps keys out of checkpoints, records and messages."""

import os
import re
from functools import lru_cache
from typing import Any

REDACTED = "[redacted]"
VARIABLE = re.compile(r"\$\{(\w+)\}")
_LOGIN = re.compile(r"(?<=://)(?<!ssh://)[^/\s]+@|(?<=ssh://)[^/\s:]*:[^/\s]*@")  # SSH's user is no token
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_|$)", re.IGNORECASE)
_MIN_LENGTH = 12  # shorter values are placeholders such as "unused", and would match ordinary text
_known: set[str] = set()


@lru_cache(1024)
def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def is_credential(name: str) -> bool:
    return is_secret_name(name) or name.lower().endswith(("authorization", "cookie"))


def without_logins(text: str, instead: str = "") -> str:
    """Less the user and password of each address in it. A `${NAME}` is no password."""
    return _LOGIN.sub(lambda login: login[0] if VARIABLE.search(login[0]) else instead, text)


def remember_secret(value: str) -> None:
    """Redact this key too, though it is not in the environment."""
    _known.add(value)


def redact(text: str) -> str:
    secrets = _known | {os.environ[name] for name in os.environ if is_secret_name(name)}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _MIN_LENGTH and not secret.startswith("/"):
            text = text.replace(secret, REDACTED)
    return text


def storable(value: Any) -> Any:
    """JSON-like data with no key in it and no half of a surrogate pair, which no checkpointer can encode."""
    if isinstance(value, str):
        return redact(value if value.isascii() else value.encode(errors="replace").decode())
    if isinstance(value, bytes):
        return storable(value.decode(errors="replace"))
    if isinstance(value, dict):
        return {key: storable(item) for key, item in value.items()}
    return [storable(item) for item in value] if isinstance(value, list) else value
