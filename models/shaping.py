"""Fit a request to what its provider accepts. The context itself stays as it is."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, merge_message_runs

from ..core.messages import media_of, text_of, with_text
from . import claude
from .providers import dialect_of, name_of

Send = Callable[[list[BaseMessage]], Awaitable[AIMessage]]
Tools = Sequence[dict[str, Any]]


class Shaper:
    def __init__(self, chat: BaseChatModel) -> None:
        dialect = dialect_of(chat)
        self._is_claude = dialect == "anthropic"
        self._binds_thinking = claude.binds_thinking(name_of(chat))
        self._text_results = dialect == "openai" and not vars(chat)["use_responses_api"]
        self._is_gemini = dialect == "google_genai"
        self._alternates = False

    async def send(self, send: Send, request: list[BaseMessage], tools: Tools, marks: int) -> AIMessage:
        if self._text_results:
            request = _with_media_after_results(request)
        if self._is_gemini:
            request = _with_replies_joined(request)
        if self._alternates:
            request = merge_message_runs(request, chunk_separator="\n\n")
        if not self._is_claude:
            return await send(request)
        if not self._binds_thinking:
            return await send(claude.with_cache_marks(request, marks))
        request, prefix = claude.without_stale_thinking(request, tools)
        return claude.stamp(await send(claude.with_cache_marks(request, marks)), prefix)

    def repair(self, request: list[BaseMessage], complaint: str) -> list[BaseMessage] | None:
        """The request to send instead, if the provider named a rule that can be kept from now on."""
        if "bound to a different conversation" in complaint:
            self._binds_thinking = True
            return list(map(claude.without_thinking, request))
        if "roles must alternate" in complaint.lower():  # the chat templates of Gemma and Mistral
            self._alternates = True
            return request
        return None


def _with_media_after_results(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Chat Completions takes only text in a result, so pictures follow the results as a user message."""
    moved: list[BaseMessage] = []
    waiting: list[str | dict[str, Any]] = []
    for message in messages:
        if not isinstance(message, ToolMessage):
            if waiting:
                moved.append(HumanMessage(waiting))
                waiting = []
        elif media := media_of(message):
            waiting += [
                {"type": "text", "text": f"Attached to the result of {message.tool_call_id}:"},
                *media,
            ]
            message = with_text(message, text_of(message) or "[See the attachment below.]")
        moved.append(message)
    return [*moved, HumanMessage(waiting)] if waiting else moved


def _with_replies_joined(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Gemini refuses a call right after the model's own turn, which is where a rewrite may put text."""
    joined: list[BaseMessage] = []
    for message in messages:
        if isinstance(message, AIMessage) and joined and isinstance(joined[-1], AIMessage):
            own = [message.content] if isinstance(message.content, str) else message.content
            parts = filter(None, [text_of(joined.pop()), *own])
            message = message.model_copy(update={"content": [_as_block(part) for part in parts]})
        joined.append(message)
    return joined


def _as_block(part: str | dict[str, Any]) -> dict[str, Any]:
    return {"type": "text", "text": part} if isinstance(part, str) else part
