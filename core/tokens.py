"""Token estimates that need no vocabulary. The provider's reported usage corrects them."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from .messages import NOT_THE_USER, call_text, calls_of, is_media, is_text, needs_label, text_of

MESSAGE_FRAME = 4
MEDIA_TOKENS = 1_500  # providers bill a picture by its area, which is about this at most


def text_tokens(text: str) -> int:
    """Estimate a text's tokens. Each is four ASCII characters, or about one Chinese, Japanese or Korean."""
    if text.isascii():
        return math.ceil(len(text) / 4)
    extra_bytes = len(text.encode(errors="replace")) - len(text)
    return math.ceil(len(text) / 4 + extra_bytes * 3 / 8)


def head(text: str, tokens: int) -> str:
    """The start of the text that takes at most so many tokens."""
    part = text[: max(0, tokens) * 4]
    while part and (size := text_tokens(part)) > tokens:
        part = part[: len(part) * tokens // size]
    return part


def tail(text: str, tokens: int) -> str:
    return head(text[-tokens * 4 :][::-1], tokens)[::-1]


def message_tokens(message: BaseMessage) -> int:
    size = MESSAGE_FRAME + text_tokens(text_of(message))
    if needs_label(message):
        size += len(NOT_THE_USER) // 4
    for call in calls_of(message):
        size += text_tokens(call_text(call))
    if not isinstance(message.content, str):
        size += sum(map(_block_tokens, message.content))
    return size


def total_tokens(messages: Iterable[BaseMessage]) -> int:
    return sum(map(message_tokens, messages))


def schema_tokens(schemas: Sequence[dict[str, Any]]) -> int:
    return text_tokens(json.dumps(schemas, ensure_ascii=False, default=str)) if schemas else 0


def _block_tokens(block: str | dict[str, Any]) -> int:
    if isinstance(block, str) or is_text(block):
        return 0
    if is_media(block):
        return MEDIA_TOKENS
    if block.get("type") in ("tool_use", "function_call", "tool_call", "reasoning"):
        return 0  # calls are counted already, and what reasoning items cost shows only in reported usage
    return text_tokens(str(block.get("thinking", block)))
