"""What a provider needs and its LangChain client leaves out."""

import re
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from ..core.internals import with_payload_edit
from ..core.messages import text_of
from .blocks import blocks_of
from .providers import api_of, is_deepseek, name_of


def with_whole_payload(chat: BaseChatModel) -> BaseChatModel:
    """The model or, if its client leaves out what the provider needs, a copy that sends it."""
    if api_of(chat) != "chat":
        return chat
    if is_deepseek(chat):
        return with_payload_edit(chat, _add_reasoning)
    return with_payload_edit(chat, _add_marks) if re.search("(?i)claude", name_of(chat)) else chat


def _add_reasoning(message: BaseMessage, sent: dict[str, Any]) -> None:
    """Send each reply's reasoning. In thinking mode DeepSeek wants the field, even if it is empty."""
    if isinstance(message, AIMessage):
        sent["reasoning_content"] = message.additional_kwargs.get("reasoning_content") or ""
    elif isinstance(message, ToolMessage):
        sent["content"] = text_of(message)  # its client would send a list of blocks as JSON


def _add_marks(message: BaseMessage, sent: dict[str, Any]) -> None:
    """Put Claude's cache marks back on a tool's result, for a gateway. OpenAI's client takes them off."""
    if isinstance(message, ToolMessage) and isinstance(sent["content"], list):
        for block, part in zip(blocks_of(message), sent["content"], strict=False):
            if "cache_control" in block and isinstance(part, dict):
                part["cache_control"] = block["cache_control"]
