"""A request on its way through a host's middleware, which may yet add cache marks or change the model."""

from contextvars import ContextVar
from dataclasses import fields, replace
from typing import Any

from langchain.agents.middleware import ModelRequest

from .marks import has_our_mark, with_lifetime, without_our_mark
from .payloads import with_whole_payload
from .providers import api_of
from .shaping import with_properties

versions: ContextVar[list[ModelRequest[Any]]] = ContextVar("versions")
"""Gets each version of the request that is on its way. The last is what the model is sent."""


def hosted(request: ModelRequest[Any], system: Any, messages: list[Any]) -> ModelRequest[Any]:
    """The host's request, with the shaped messages in place of its own."""
    own = {field.name: getattr(request, field.name) for field in fields(ModelRequest)}
    own["model"] = with_whole_payload(_refusing_cut_streams(own["model"]))
    own["tools"] = list(map(with_properties, own["tools"]))
    return _MarkedRequest(**own).override(system_message=system, messages=messages)


def _refusing_cut_streams(chat: Any) -> Any:
    """The model itself, or a copy. By default these clients may take half of a stream for a whole reply."""
    if api_of(chat) in ("chat", "responses", "gemini") and chat.require_finish_signal is None:
        return chat.model_copy(update={"require_finish_signal": True})
    return chat


class _MarkedRequest(ModelRequest[Any]):
    """A request that drops our cache marks when later middleware adds its own or changes the model."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields)
        versions.get([]).append(self)

    def override(self, **overrides: Any) -> ModelRequest[Any]:
        request = super().override(**overrides)
        theirs = request.model_settings.get("cache_control")
        if request.model is self.model and not theirs:
            return request
        messages: list[Any] = list(map(without_our_mark, request.messages))
        ours = [index for index, message in enumerate(request.messages[:-1]) if has_our_mark(message)]
        if request.model is self.model and theirs and ours:
            # LangChain's caching middleware marks the tools, the system prompt and the end: one is left.
            messages[ours[-1]] = with_lifetime(request.messages[ours[-1]], theirs.get("ttl"))
        system: Any = request.system_message and without_our_mark(request.system_message)
        return replace(request, messages=messages, system_message=system)
