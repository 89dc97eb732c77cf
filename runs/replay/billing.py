"""A request as a provider bills it: one text, of which a prefix may be cached."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from ...core.messages import calls_of, media_of, text_of
from ...core.thread import fingerprint
from ...core.tokens import MEDIA_TOKENS

_ROLES = {"human": "user", "ai": "assistant"}
_BLOCK = 128 * 4  # OpenAI caches in steps of 128 tokens


def as_json(value: object) -> str:
    """One spelling, so that no client pays for its spaces or its order of keys."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def rendered(message: BaseMessage) -> str:
    calls = "".join(f"<|call|>{call['name']}{as_json(call['args'])}" for call in calls_of(message))
    media = "".join(fingerprint(str(block)).ljust(MEDIA_TOKENS * 4) for block in media_of(message))
    return f"<|{_ROLES.get(message.type, message.type)}|>{text_of(message)}{calls}{media}\n"


def prompt_of(tools: Sequence[dict[str, Any]], messages: Sequence[BaseMessage]) -> str:
    return as_json(tools) + "".join(map(rendered, messages))


class PrefixCache:
    """An ideal cache: it holds every prefix that it has seen, for ever."""

    def __init__(self) -> None:
        self._seen: set[bytes] = set()
        self._latest, self._hash = "", hashlib.sha256()

    def use(self, prompt: str) -> str:
        """Remember the prompt, and return the start of it that was there already."""
        if not prompt.startswith(self._latest):  # else only what is new needs hashing
            self._latest, self._hash = "", hashlib.sha256()
        cached = len(self._latest)
        for end in range(cached + _BLOCK, len(prompt) + 1, _BLOCK):
            self._hash.update(prompt[end - _BLOCK : end].encode(errors="replace"))
            if (key := self._hash.digest()) in self._seen:
                cached = end
            self._seen.add(key)
        self._latest = prompt[: len(prompt) - len(prompt) % _BLOCK]
        return prompt[:cached]
