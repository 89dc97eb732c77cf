"""Keeps keys out of checkpoints, records and messages."""

import os
import re

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_|$)", re.IGNORECASE)
_MIN_LENGTH = 12  # shorter values are placeholders such as "unused", and would match ordinary text
_known: set[str] = set()


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def remember_secret(value: str) -> None:
    """Redact this key too, though it is not in the environment."""
    _known.add(value)


def redact(text: str) -> str:
    secrets = _known | {os.environ[name] for name in os.environ if is_secret_name(name)}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _MIN_LENGTH and not secret.startswith("/"):
            text = text.replace(secret, "[redacted]")
    return text
