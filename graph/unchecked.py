"""Keeps a hand-written graph's own nodes from running a call that the gate must see.

The gate stands in each `ToolNode`. A call that another node ran would pass it by.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.tracers.context import register_configure_hook

from ..core.errors import SettingsError
from ..core.messages import unanswered_calls
from ..review.gate.checks import holds
from ..tools.effects import risk_of
from .middleware import SculptMiddleware


def refuse_if_checked(middleware: SculptMiddleware, name: str, metadata: Mapping[str, Any], but: str) -> None:
    """Raise if a rule or the reviewer must see this tool's calls. `but` says why none can."""
    review, rules = middleware.checks
    if rules or (review and review.verdicts and holds(review, name, risk_of(metadata, {}))):
        raise SettingsError(
            f"Calls of {name} must be checked before they run, but {but}. Run it in a ToolNode. "
            "If it only reads and you have no rules, mark its effects as none."
        )


class _Guard(BaseCallbackHandler):
    raise_error = run_inline = True

    def __init__(self, middleware: SculptMiddleware, messages: Callable[[], Sequence[BaseMessage]]) -> None:
        self._middleware, self._messages = middleware, messages

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **more: Any) -> None:
        if (name := serialized["name"]) in [call["name"] for call in unanswered_calls(self._messages())]:
            refuse_if_checked(self._middleware, name, more.get("metadata") or {}, "another node runs one")


_guard: ContextVar[_Guard | None] = ContextVar("guard", default=None)
register_configure_hook(_guard, inheritable=False)


@contextmanager
def guarding(middleware: SculptMiddleware, messages: Callable[[], Sequence[BaseMessage]]) -> Generator[None]:
    """Refuse a tool that starts meanwhile, if a call of it in `messages` waits for the gate."""
    token = _guard.set(_Guard(middleware, messages))
    try:
        yield
    finally:
        _guard.reset(token)
