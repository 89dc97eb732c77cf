"""What the user reads when an invocation ends with no accepted answer."""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from ..core.events import Status
from ..core.messages import calls_of, from_user, is_fallback, tag_of, tagged, text_of
from ..core.thread import Thread, fingerprint

SORRY = "Sorry, I could not complete this request."

_ID = "sculpt-fallback-"
_given: deque[str] = deque(maxlen=10_000)
"""A hash of each fallback reply that this process gave, with the user's message before it."""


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


def fallback_message(thread: Thread, words: str) -> AIMessage:
    """Make the message for the user, so that it is known when a client sends it back."""
    asked = next((text_of(m) for m in reversed(thread.messages) if from_user(m)), "")
    _given.append(_exchange(asked, words))
    # A host may end twice at one place, and the same id then replaces the first.
    place = fingerprint(f"{thread.ledger.turn} {thread.messages[-1].id}", 32)
    return tagged(AIMessage(words, id=_ID + place), note="fallback", turn=thread.ledger.turn)


def fallbacks_in(messages: Sequence[BaseMessage], setting: object = None) -> set[int]:
    """The places of fallback replies. A client may send one back without its tag, or as mere text."""
    fixed = (SORRY, setting.strip() if isinstance(setting, str) else SORRY)
    found, asked, given = set[int](), "", set(_given)
    for index, message in enumerate(messages):
        if from_user(message):
            asked = text_of(message)
        elif is_fallback(message) or (message.id or "").startswith(_ID):
            found.add(index)
        elif message.type == "ai" and not tag_of(message) and not calls_of(message):
            words = text_of(message).strip()
            if words in fixed or _exchange(asked, words) in given:
                found.add(index)
    return found


def _exchange(asked: str, words: str) -> str:
    return fingerprint(repr((asked.strip(), words.strip())))
