"""What the user reads when an invocation ends with no accepted answer."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage

from ..core.events import Status

SORRY = "Sorry, I could not complete this request."


@dataclass(frozen=True)
class Ending:
    """What a `fallback_reply` function is given."""

    status: Status
    messages: Sequence[BaseMessage]
    """The agent's context."""
    context: Any = None
    """The run's context."""


Fallback = Callable[[Ending], str | Awaitable[str]]


def default_reply(ending: Ending) -> str:
    return "The task is done." if ending.status == "success" else SORRY
