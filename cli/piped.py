"""Text that is piped in, as part of a prompt."""

import select
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..core.config.values import word
from ..core.secrets import conceal
from .terminal import Terminal

_WAIT_SECONDS = 3


def with_piped(text: str, settings: Mapping[str, Any], terminal: Terminal) -> str:
    """Add standard input to a message. `-` is that input alone. `settings` are as a run records them."""
    if text == "-":
        return sys.stdin.read() if sys.stdin else ""
    if not sys.stdin or sys.stdin.isatty() or _person_reviews(settings):
        return text
    with suppress(OSError):  # input that is not a file has nothing to wait for
        if not select.select([sys.stdin], [], [], _WAIT_SECONDS)[0]:
            advice = "For a slow command, save its output first, or pipe in the whole prompt and give `-`."
            terminal.warn(f"Nothing came on standard input, so it is not read. {advice}")
            return text
    with suppress(OSError):
        if piped := sys.stdin.read().rstrip():
            return f"{text}\n\n<stdin>\n{conceal(piped)}\n</stdin>"
    return text


def _person_reviews(settings: Mapping[str, Any]) -> bool:
    """Whether a person is asked for verdicts or approvals, so that standard input holds their answers."""
    asks = word(settings["outer"]) == "human" or (settings["outer"] and settings["review"]["approve"])
    return bool(asks) or any(map(_person_reviews, settings["subagents"].values()))
