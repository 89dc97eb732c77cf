"""Fit a request to what its provider accepts. The context itself stays as it is."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, merge_message_runs
from langchain_core.tools import BaseTool

from ..core.messages import text_of
from .attachments import Attachments
from .blocks import blocks_of
from .caching import cache_rules
from .foreign import AUTHOR_KEY, with_foreign_replies_plain
from .marks import MarkKey, mark_key, with_marks
from .providers import Api, api_of, name_of, request_fields
from .thinking import PREFIX_KEY, binds_thinking, without_stale_thinking, without_thinking

Send = Callable[[list[BaseMessage]], Awaitable[AIMessage]]
Tools = Sequence[dict[str, Any]]

_ABOUT_MARKS = re.compile(r"cache_control|cache.?point|prompt_cache_breakpoint|prompt caching", re.IGNORECASE)


class Shaper:
    def __init__(self, chat: BaseChatModel) -> None:
        self._api: Api | None = api_of(chat)
        name = name_of(chat)
        self._author = f"{self._api} {name}"
        self._rules, self._fields = cache_rules(name), request_fields(chat)
        self._mark_key: MarkKey | None = mark_key(self._api, self._rules)
        self._binds_thinking = binds_thinking(name)
        self._alternates = False
        self.attachments = Attachments(self._api, chat.profile or {})

    async def send(self, send: Send, request: list[BaseMessage], tools: Tools, marks: int) -> AIMessage:
        """Fit the request to the provider and send it. `marks` is the most cache marks to add."""
        stamps = {AUTHOR_KEY: self._author} if self._api else {}
        request = self.attachments.fit(with_foreign_replies_plain(request, self._api, self._author))
        if self._api == "gemini":
            request = _with_replies_joined(request)
        if self._api == "converse":
            request = list(map(_in_blocks, request))
        if self._alternates:
            request = merge_message_runs(request, chunk_separator="\n\n")
        if self._binds_thinking:
            request, stamps[PREFIX_KEY] = without_stale_thinking(request, tools)
        if self._mark_key:
            request = with_marks(request, self._mark_key, self._rules, marks, [*tools, self._fields])
        reply = await send(request)
        return reply.model_copy(update={"response_metadata": {**reply.response_metadata, **stamps}})

    def repair(self, request: list[BaseMessage], complaint: str) -> list[BaseMessage] | None:
        """The request to send instead, if the provider named a rule that can be kept from now on."""
        if "bound to a different conversation" in complaint:
            self._binds_thinking = True
            plain = list(map(without_thinking, request))
            return plain if plain != request else None
        if "roles must alternate" in complaint.lower() and not self._alternates:
            self._alternates = True  # the chat templates of Gemma and Mistral
            return request
        if self._mark_key and _ABOUT_MARKS.search(complaint):
            self._mark_key = None
            return request
        return None


def with_properties(tool: Any) -> Any:
    """The tool with `properties` in its schema. OpenAI needs that key, and MCP servers may leave it out."""
    schema: Any = tool.args_schema if isinstance(tool, BaseTool) else None
    if isinstance(schema, dict):
        whole = {"type": "object", "properties": {}, **schema}
        return tool if whole == schema else tool.model_copy(update={"args_schema": whole})
    function: Any = tool.get("function") if isinstance(tool, dict) else None
    if function is None or "properties" in (parameters := function.get("parameters") or {}):
        return tool
    parameters = {"type": "object", **parameters, "properties": {}}
    return {**dict(tool), "function": {**function, "parameters": parameters}}


def _in_blocks(message: BaseMessage) -> BaseMessage:
    """A user's message as blocks. Bedrock's client joins adjacent strings, unless a mark is between them."""
    if isinstance(message, HumanMessage):
        return message.model_copy(update={"content": blocks_of(message)})
    return message


def _with_replies_joined(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Join replies that follow each other, as after a rewrite. Gemini refuses a call right after a reply."""
    joined: list[BaseMessage] = []
    for message in messages:
        if isinstance(message, AIMessage) and joined and isinstance(joined[-1], AIMessage):
            before = blocks_of(AIMessage(text_of(joined.pop())))
            message = message.model_copy(update={"content": [*before, *blocks_of(message)]})
        joined.append(message)
    return joined
