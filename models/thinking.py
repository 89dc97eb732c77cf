"""Removes thinking that is no longer valid. Newer Claude models sign it to all that precedes it."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from ..core.messages import calls_of
from .providers import claude_version

# Anthropic's blocks, LangChain's own, and Bedrock's. OpenRouter keeps thinking beside the content.
THINKING_BLOCKS = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_THINKING_KEYS = ("reasoning_content", "reasoning_details")
PREFIX_KEY = "sculpt_prefix"


def binds_thinking(name: str) -> bool:
    return claude_version(name) >= (5, 1)


def without_stale_thinking(
    messages: Sequence[BaseMessage], tools: Sequence[dict[str, Any]]
) -> tuple[list[BaseMessage], str]:
    """The request without thinking that followed another prefix, and the hash to keep with its reply."""
    prefix = hashlib.sha256(_dump(tools))
    kept: list[BaseMessage] = []
    for message in messages:
        if message.response_metadata.get(PREFIX_KEY) != prefix.hexdigest()[:16]:
            message = without_thinking(message)
        prefix.update(_dump([message.type, message.content, calls_of(message)]))
        kept.append(message)
    return kept, prefix.hexdigest()[:16]


def without_thinking(message: BaseMessage) -> BaseMessage:
    if not isinstance(message, AIMessage):
        return message
    content = message.content
    if not isinstance(content, str):
        content = [b for b in content if isinstance(b, str) or b.get("type") not in THINKING_BLOCKS]
    extra = {key: value for key, value in message.additional_kwargs.items() if key not in _THINKING_KEYS}
    return message.model_copy(update={"content": content, "additional_kwargs": extra})


def _dump(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, default=str).encode()
