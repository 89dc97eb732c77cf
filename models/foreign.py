"""Replies that another model wrote, after a fallback, an escalation or a change of settings.

Thinking, signatures and item ids are valid only for the model that made them. Text and calls suit any.
"""

import hashlib
import re
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from ..core.messages import calls_of, text_of
from .blocks import blocks_of
from .providers import Api

AUTHOR_KEY = "sculpt_author"

_PORTABLE_ID = re.compile(r"[\w-]{1,40}", re.ASCII)
# What each API's clients write as a reply's `model_provider`.
_PROVIDERS: dict[Api | None, tuple[str, ...]] = {
    "chat": ("openai", "deepseek"),
    "responses": ("openai",),
    "anthropic": ("anthropic", "bedrock"),
    "gemini": ("google_genai",),
    "converse": ("bedrock_converse", "bedrock"),
    "openrouter": ("openrouter",),
    "ollama": ("ollama",),
}
_KNOWN = {provider for providers in _PROVIDERS.values() for provider in providers}


def with_foreign_replies_plain(
    messages: Sequence[BaseMessage], api: Api | None, author: str
) -> list[BaseMessage]:
    """The messages, with only the text and the calls of each reply that `author` did not write."""
    shaped: list[BaseMessage] = []
    foreign = False
    for message in messages:
        if isinstance(message, AIMessage) and (foreign := _is_foreign(message, api, author)):
            calls = [
                ToolCall(name=c["name"], args=c["args"], id=_portable(c["id"])) for c in calls_of(message)
            ]
            message = AIMessage(text_of(message), tool_calls=calls, id=message.id, name=message.name)
        elif isinstance(message, ToolMessage) and foreign:
            message = message.model_copy(update={"tool_call_id": _portable(message.tool_call_id)})
        shaped.append(message)
    return shaped


def _is_foreign(reply: AIMessage, api: Api | None, author: str) -> bool:
    metadata = reply.response_metadata
    if metadata.get(AUTHOR_KEY, author) != author:
        return True
    # A reply of an adopted thread, or of a host's own fallback, names only its provider.
    provider = metadata.get("model_provider")
    if api and provider in _KNOWN and provider not in _PROVIDERS[api]:
        return True
    if provider != "openai" or isinstance(reply.content, str):
        return False
    items = [block for block in blocks_of(reply) if block.get("type") == "reasoning"]
    # Reasoning without its content points to a stored response, which may be gone.
    return bool(items) and (api == "chat" or not any("encrypted_content" in str(item) for item in items))


def _portable(call_id: str | None) -> str:
    if call_id and _PORTABLE_ID.fullmatch(call_id):
        return call_id
    return f"call_{hashlib.sha256(str(call_id).encode()).hexdigest()[:24]}"
