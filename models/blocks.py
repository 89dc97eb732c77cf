"""A message's content as blocks."""

from typing import Any

from langchain_core.messages import BaseMessage

Block = dict[str, Any]


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def blocks_of(message: BaseMessage) -> list[Block]:
    """A message's content as a new list, with each string as a text block."""
    parts = [message.content] if isinstance(message.content, str) else message.content
    return [text_block(part) if isinstance(part, str) else part for part in parts if part]
