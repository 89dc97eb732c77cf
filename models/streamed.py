"""Finds the message ids under which a model call streams, also where a host makes the call."""

from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tracers.context import register_configure_hook


class _Collector(BaseCallbackHandler):
    run_inline = True

    def __init__(self, ids: set[str]) -> None:
        self._ids = ids

    @property
    def ignore_chat_model(self) -> bool:
        return True  # else LangChain turns each request into text for `on_llm_start`

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        if isinstance(chunk, ChatGenerationChunk) and chunk.message.id:
            self._ids.add(chunk.message.id)


_collector: ContextVar[_Collector | None] = ContextVar("stream_collector", default=None)
register_configure_hook(_collector, inheritable=False)


@contextmanager
def streamed_ids(ids: set[str]) -> Generator[None]:
    """Add to `ids` those of the tokens that stream meanwhile."""
    token = _collector.set(_Collector(ids))
    try:
        yield
    finally:
        _collector.reset(token)
