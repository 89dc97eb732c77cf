"""What Anthropic's models need of a request: cache marks, and no thinking that outlived its prefix."""

import hashlib
import json
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage

from ..core.messages import calls_of, tag_of

_BINDING_MODELS = re.compile(r"claude-[a-z]+-(5-\d|[6-9])(?!\d)")
_THINKING = ("thinking", "redacted_thinking", "reasoning")
_PREFIX_KEY = "sculpt_prefix"
_MAX_MARKS = 4
_LOOK_BACK = 20


def binds_thinking(name: str) -> bool:
    return bool(_BINDING_MODELS.search(name))


def without_stale_thinking(
    messages: Sequence[BaseMessage], tools: Sequence[dict[str, Any]]
) -> tuple[list[BaseMessage], str]:
    """The request less the thinking that was written after another prefix, and its hash for `stamp`."""
    prefix = hashlib.sha256(_dump(tools))
    kept: list[BaseMessage] = []
    for message in messages:
        if message.response_metadata.get(_PREFIX_KEY) != prefix.hexdigest()[:16]:
            message = without_thinking(message)
        prefix.update(_dump([message.type, message.content, calls_of(message)]))
        kept.append(message)
    return kept, prefix.hexdigest()[:16]


def stamp(reply: AIMessage, prefix: str) -> AIMessage:
    return reply.model_copy(update={"response_metadata": {**reply.response_metadata, _PREFIX_KEY: prefix}})


def without_thinking(message: BaseMessage) -> BaseMessage:
    if isinstance(message.content, str) or not isinstance(message, AIMessage):
        return message
    blocks = [b for b in message.content if isinstance(b, str) or b.get("type") not in _THINKING]
    return message.model_copy(update={"content": blocks})


def with_cache_marks(messages: Sequence[BaseMessage], most: int = 3) -> list[BaseMessage]:
    """Mark the end of what the next request will repeat, the system prompt, and the last request's end.

    The system prompt's mark outlives edits. The API looks only 20 blocks back from a mark for an entry,
    which one turn with many calls exceeds: hence the third. With no reply to go by, it is 20 messages back.
    """
    marked = list(messages)
    stable = list(takewhile(lambda i: tag_of(messages[i]).get("note") != "injected", range(len(messages))))
    system = [i for i in stable[:1] if isinstance(messages[i], SystemMessage)]
    replies = [i for i in stable[1:] if isinstance(messages[i], AIMessage)]
    earlier = [replies[-1] - 1] if replies else stable[:-_LOOK_BACK][-1:]
    blocks = (block for m in messages if not isinstance(m.content, str) for block in m.content)
    free = _MAX_MARKS - sum(isinstance(block, dict) and "cache_control" in block for block in blocks)
    for index in list(dict.fromkeys([*stable[-1:], *system, *earlier]))[: max(0, min(most, free))]:
        marked[index] = _mark(messages[index])
    return marked


def _mark(message: BaseMessage) -> BaseMessage:
    *rest, last = [message.content] if isinstance(message.content, str) else message.content or [""]
    block = {"type": "text", "text": last} if isinstance(last, str) else last
    if block.get("type") in _THINKING or not block.get("text", "media").strip():
        return message  # the API refuses a mark on these
    return message.model_copy(update={"content": [*rest, {"cache_control": {"type": "ephemeral"}, **block}]})


def _dump(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, default=str).encode()
