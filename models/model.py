"""A model as the harness sees it: a window, and one or more routes that are tried in turn."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from pydantic import BaseModel, ValidationError

from ..core.errors import SettingsError
from .caching import cache_rules
from .errors import Fault, ModelError, Overflow
from .options import ModelSpec, WithFallbacks, chats_in
from .providers import first_set, profile_window
from .route import Account, Route, back_off
from .shaping import Send, Tools

T = TypeVar("T")

DEFAULT_WINDOW = 128_000


def make_model(
    setting: str | Mapping[str, Any] | ModelSpec | BaseChatModel | WithFallbacks, window: int | None = None
) -> "Model":
    """Make the model that a setting names. `window` overrides the setting's own."""
    given = setting if isinstance(setting, Mapping | ModelSpec) else {"model": setting}
    try:
        spec = ModelSpec.model_validate(given)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, e['loc']))}: {e['msg'].removeprefix('Value error, ')}"
            for e in error.errors()
        )
        raise SettingsError("; ".join(problems)) from None
    return Model(spec, window or spec.window)


class Model:
    def __init__(self, spec: ModelSpec, window: int | None) -> None:
        main, *spares = [spec.model] if isinstance(spec.model, str) else chats_in(spec.model)
        first = Route(spec.model_copy(update={"model": main}))
        self._routes = [first, *(Route(ModelSpec(model=chat)) for chat in spares)]
        self._falls_back_on = getattr(spec.model, "exceptions_to_handle", ())
        self._window = window
        self.chat, self.name = first.chat, first.name
        self.cache_rules = cache_rules(self.name)
        self.input_price = first.tariff.input_price
        self.cache_ratio = first.tariff.cache_ratio()
        """The price of a cached input token over that of one that is written to the cache."""

    @property
    def price_warnings(self) -> list[str]:
        """A warning for the model, and for each fallback, that has no known price."""
        return [route.tariff.no_price() for route in self._routes if not route.tariff.is_known]

    @property
    def most_pictures(self) -> int:
        return min(route.shaper.attachments.most_pictures for route in self._routes)

    async def window(self, thread: Account) -> int:
        """The most tokens that a request may have. With fallbacks, the smallest of their windows."""
        if self._window is None:
            self._window = min([await _window_of(route, thread) for route in self._routes])
        return self._window

    def reply_room(self, window: int) -> int:
        """How much of the window to keep free for the reply."""
        return max(_reply_room(route.chat, window) for route in self._routes)

    async def ask(
        self,
        thread: Account,
        role: str,
        messages: Sequence[BaseMessage],
        *,
        tools: Tools = (),
        attempts: int | None = None,
        send: Send | None = None,
        token_ratio: float = 1,
    ) -> AIMessage:
        """A reply with text or calls. Unless it is a summary, it may be cut off: see `was_cut_off`.

        `send` replaces the call of the chat model. `token_ratio` is the provider's count over our estimate.
        Raises `ModelError` or `LimitReached`.
        """
        return await self._in_turn(
            thread,
            role,
            attempts,
            lambda route, n: route.ask(thread, role, messages, tools, n, send, token_ratio),
        )

    async def ask_json(
        self,
        thread: Account,
        role: str,
        messages: Sequence[BaseMessage],
        schema: type[BaseModel],
        *,
        attempts: int | None = None,
    ) -> str:
        """The JSON text that the model gave for the schema, not validated."""
        return await self._in_turn(
            thread, role, attempts, lambda route, n: route.ask_json(thread, role, messages, schema, n)
        )

    async def _in_turn(
        self, thread: Account, role: str, attempts: int | None, ask: Callable[[Route, int], Awaitable[T]]
    ) -> T:
        """Ask each route until one answers. An attempt tries them all, and only then is there a wait."""
        first, *spares = self._routes
        allowed = min(attempts or first.attempts, first.attempts)
        if not spares:
            return await ask(first, allowed)
        attempt = 0
        while True:
            failures: list[tuple[str, Fault]] = []
            for route, following in zip(self._routes, [*spares, None], strict=True):
                try:
                    return await ask(route, 1)
                except ModelError as error:
                    if isinstance(error, Overflow) or error.fault is None:
                        raise
                    who, fault = route.called(role), error.fault
                failures.append((who, fault))
                if following is None or not issubclass(fault.raised, self._falls_back_on):
                    break
                thread.warn(role, f"{fault.describe(who)} Trying {following.name}.")
            attempt += 1
            hopeful = [(who, fault) for who, fault in failures if attempt < fault.attempts(allowed)]
            if not hopeful:
                raise failures[0][1].error(failures[0][0], attempt)
            await back_off(thread, role, *hopeful[0], attempt)


async def _window_of(route: Route, thread: Account) -> int:
    if window := profile_window(route.chat) or await route.served_window():
        return window
    thread.warn(
        "model",
        f"The window of {route.name} is unknown, so {DEFAULT_WINDOW:,} tokens are assumed. "
        "Set `window` to its true size.",
    )
    return DEFAULT_WINDOW


def _reply_room(chat: BaseChatModel, window: int) -> int:
    longest = first_set(chat, "max_tokens", "max_output_tokens", "num_predict")
    if isinstance(longest, int) and longest > 0:
        return min(longest, window // 2)
    return min(window // 10, 8_000)
