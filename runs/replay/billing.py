"""A request as a provider bills it: one text, with the places where a cache entry may end."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from ...core.messages import calls_of, media_of, text_of
from ...core.thread import fingerprint
from ...core.tokens import MEDIA_TOKENS

_ROLES = {"human": "user", "ai": "assistant"}


def as_json(value: object) -> str:
    """Write JSON in one fixed form, so that no client pays for its spaces or its order of keys."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def rendered(message: BaseMessage) -> str:
    return "".join(_blocks(message))


class Prompt:
    """A request as one text, with offsets into it. `marks` are the indexes of messages with a cache mark."""

    def __init__(
        self, tools: Sequence[dict[str, Any]], messages: Iterable[BaseMessage], marks: Iterable[int] = ()
    ) -> None:
        self.text = as_json(tools)
        self.block_ends: list[int] = []
        self.message_ends: list[int] = []
        self.input_ends: list[int] = []
        """Where each user message ends, and each batch of results."""
        self._last_type = ""
        self.extend(messages)
        self.marks = [self.message_ends[index] for index in marks]

    def extend(self, messages: Iterable[BaseMessage]) -> None:
        parts, size = [self.text], len(self.text)
        for message in messages:
            for block in _blocks(message):
                parts.append(block)
                self.block_ends.append(size := size + len(block))
            self.message_ends.append(size)
            if message.type == self._last_type == "tool":
                self.input_ends.pop()
            if message.type in ("human", "tool"):
                self.input_ends.append(size)
            self._last_type = message.type
        self.text = "".join(parts)


def _blocks(message: BaseMessage) -> list[str]:
    """The text, each call and each picture."""
    blocks = [f"<|{_ROLES.get(message.type, message.type)}|>{text_of(message)}"]
    blocks += [f"<|call|>{call['name']}{as_json(call['args'])}" for call in calls_of(message)]
    pictures = (str(block.get("file_id") or block) for block in media_of(message))
    blocks += [fingerprint(picture).ljust(MEDIA_TOKENS * 4) for picture in pictures]
    return [*blocks[:-1], blocks[-1] + "\n"]
