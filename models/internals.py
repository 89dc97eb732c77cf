"""Names of the providers' clients that they do not document."""

from collections.abc import Callable
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage


def uses_responses(chat: Any) -> bool:
    """Whether one of OpenAI's clients sends a request with no options of its own to the Responses API."""
    return chat._use_responses_api(chat.model_kwargs)


def with_payload_edit(
    chat: BaseChatModel, edit: Callable[[BaseMessage, dict[str, Any]], None]
) -> BaseChatModel:
    """A copy of a Chat Completions client. `edit` gets each message, and changes what is sent for it."""
    original: Any = chat

    def payload_for(messages: list[BaseMessage], **options: Any) -> dict[str, Any]:
        payload = original._get_request_payload(messages, **options)
        for message, sent in zip(messages, payload.get("messages", ()), strict=False):
            edit(message, sent)
        return payload

    return chat.model_copy(update={"_get_request_payload": payload_for})


def with_streamed_usage(chat: BaseChatModel) -> BaseChatModel:
    """A copy of a ChatAnthropic that keeps a stream's whole `usage`, as it does that of other replies."""
    original: Any = chat

    def chunk_for(event: Any, **options: Any) -> tuple[Any, ...]:
        chunk, *rest = original._make_message_chunk_from_anthropic_event(event, **options)
        if chunk is not None and event.type == "message_delta":
            chunk.response_metadata["usage"] = event.usage.model_dump()
        return chunk, *rest

    return chat.model_copy(update={"_make_message_chunk_from_anthropic_event": chunk_for})
