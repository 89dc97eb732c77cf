"""Text for one model call, which never enters the history."""

from collections import ChainMap
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Annotated, Any, Literal

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.errors import GraphBubbleUp
from pydantic import (
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
)

from ..core.config.imports import import_path, imported
from ..core.config.values import Options, word
from ..core.errors import SettingsError
from ..core.io import call_back
from ..core.messages import from_user, note
from ..core.tokens import text_tokens
from .editing.draft import Draft
from .editing.previews import clip


@dataclass(frozen=True)
class InjectionContext:
    messages: Sequence[BaseMessage]
    state: Mapping[str, Any]
    """The input's `state`, over the graph's own state, a mapping as run context, and `configurable`."""
    turn: int
    """The turn that is about to be asked for."""
    tokens: int
    window: int


Render = Callable[[InjectionContext], str | Awaitable[str | None] | None]
Predicate = Callable[[InjectionContext], bool | Awaitable[bool]]


class ContextInjector:
    """Adds what `render` returns to the end of a request. Blank text or an exception adds nothing."""

    def __init__(
        self,
        render: Render,
        trigger: Literal["userTurn", "everyTurn"] | str | Predicate = "userTurn",
        name: str | None = None,
    ) -> None:
        if not callable(render):
            raise SettingsError("ContextInjector needs a function that takes the context and returns text.")
        if not callable(trigger) and word(trigger) not in _TRIGGERS:
            raise SettingsError(f'Unknown trigger {trigger!r}. Use "userTurn", "everyTurn" or a function.')
        self.render, self.trigger = render, trigger
        self.name = name or getattr(render, "__name__", "injector")

    async def text(self, context: InjectionContext) -> str:
        if callable(self.trigger):
            due = await call_back(self.trigger, context)
        else:
            due = word(self.trigger) == "every_turn" or _is_user_turn(context.messages)
        return str(await call_back(self.render, context) or "") if due else ""


_TRIGGERS = ("user_turn", "every_turn")


def _is_user_turn(messages: Sequence[BaseMessage]) -> bool:
    spoken = (m for m in reversed(messages) if from_user(m) or isinstance(m, AIMessage))
    return (last := next(spoken, None)) is not None and from_user(last)


async def injection(draft: Draft, injectors: Sequence[ContextInjector]) -> list[BaseMessage]:
    """The message that ends the next request, if any injector has something to say."""
    if not injectors:
        return []
    thread = draft.thread
    own = thread.runtime.context if isinstance(thread.runtime.context, Mapping) else {}
    configurable = {k: v for k, v in thread.config.get("configurable", {}).items() if not k.startswith("__")}
    given = found if isinstance(found := thread.state.get("state"), Mapping) else {}  # a host's may differ
    state = ChainMap(dict(given), dict(thread.state), dict(own), configurable)
    turn = thread.ledger.turn + 1
    context = InjectionContext(
        list(draft.messages), MappingProxyType(state), turn, draft.tokens, draft.window
    )
    texts: list[str] = []
    for injector in injectors:
        try:
            texts.append(await injector.text(context))
        except GraphBubbleUp:
            raise
        except Exception as error:
            thread.warn("injector", f"{injector.name} raised {error!r}, so it adds nothing to this call.")
    text = "\n\n".join(text for text in texts if text.strip())
    if text_tokens(text) > (most := draft.window // 3):
        thread.warn("injector", f"Injected text was cut to {most:,} tokens, a third of the window.")
        text = clip(text, most)
    return [note("injected", text, turn)] if text else []


class _Written(Options):
    """Text for the end of a request: either `text`, or `render` as module:function."""

    text: str | None = None
    render: str | None = None
    trigger: str = "userTurn"
    """userTurn, everyTurn, or a predicate as module:function."""


@dataclass(frozen=True)
class _Fixed:
    text: str

    def __call__(self, context: InjectionContext) -> str:
        return self.text


def _injector(value: Any, info: ValidationInfo) -> ContextInjector:
    if isinstance(value, ContextInjector):
        return value
    if callable(value):
        raise ValueError("wrap the function: ContextInjector(function)")
    written = _Written.model_validate(value)
    if (written.text is None) == (written.render is None):
        raise ValueError("give either text, or render as module:function")
    render = imported(written.render, info) if written.render else _Fixed(written.text or "")
    return ContextInjector(
        render, imported(written.trigger, info) if ":" in written.trigger else written.trigger
    )


def _as_written(injector: ContextInjector) -> dict[str, str]:
    render, trigger = injector.render, injector.trigger
    what = {"text": render.text} if isinstance(render, _Fixed) else {"render": import_path(render)}
    return what | {"trigger": trigger if isinstance(trigger, str) else import_path(trigger)}


InjectorSetting = Annotated[
    ContextInjector, PlainValidator(_injector, json_schema_input_type=_Written), PlainSerializer(_as_written)
]
