"""The one place where a model is called: limits, retries, the bill and tracing."""

import math
import random
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel, ValidationError

from ..core import io
from ..core.errors import SculptError, SettingsError
from ..core.messages import note
from ..core.secrets import redact
from ..core.thread import LimitReached, Limits, caller_in
from ..core.tokens import schema_tokens, total_tokens
from ..core.usage import Spend, Usage
from . import local
from .clients import build_chat
from .errors import Fault, Rejected, diagnose
from .options import ModelSpec
from .prices import Tariff
from .providers import first_set, name_of
from .replies import fault_in, was_cut_off
from .shaping import Send, Shaper, Tools
from .structured import JsonForm, as_reply, json_form, json_in

DEFAULT_WINDOW = 128_000
DEFAULT_RETRIES = 5
MAX_WAIT = 60.0
_AFTER_EMPTY = "Your reply was empty. Please go on."


class Account(Protocol):
    """What a model's call needs: a budget, and a place to report to. A thread is one."""

    config: RunnableConfig
    usage: Usage

    def left(self) -> Limits: ...
    def check_limits(self) -> None: ...
    def warn(self, source: str, message: str) -> None: ...
    def charge(self, role: str, spend: Spend, request: Sequence[BaseMessage], reply: BaseMessage) -> None: ...


def make_model(
    setting: str | Mapping[str, Any] | ModelSpec | BaseChatModel, window: int | None = None
) -> "Model":
    """`window` overrides the setting's own."""
    try:
        spec = ModelSpec.model_validate(
            setting if isinstance(setting, Mapping | ModelSpec) else {"model": setting}
        )
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, e['loc']))}: {e['msg'].removeprefix('Value error, ')}"
            for e in error.errors()
        )
        raise SettingsError("; ".join(problems)) from None
    return Model(spec, window or spec.window)


class Model:
    def __init__(self, spec: ModelSpec, window: int | None) -> None:
        self.chat = build_chat(spec)
        self.name = name_of(self.chat)
        self._tariff = Tariff(self.chat, spec.price)
        self.input_price = self._tariff.input_price
        self.cache_ratio = self._tariff.cache_ratio()
        """The price of a cached input token over that of one that is sent afresh."""
        self._window = window or (self.chat.profile or {}).get("max_input_tokens")
        self._served_window: int | None = None
        self._attempts = 1 + _retries(spec)
        self._shaper = Shaper(self.chat)
        self._bound: tuple[Tools, Runnable[Any, Any]] = ((), self.chat)
        self._forms: dict[type[BaseModel], JsonForm] = {}

    async def window(self, thread: Account) -> int:
        if self._window is None:
            self._served_window = await io.off_loop(local.served_window, self.chat)
            self._window = self._served_window or DEFAULT_WINDOW
            if self._served_window is None:
                thread.warn(
                    "model",
                    f"The window of {self.name} is unknown, so {DEFAULT_WINDOW:,} tokens are assumed. "
                    "Set `window` to its true size.",
                )
        return self._window

    def reply_room(self, window: int) -> int:
        """How much of the window to keep free for the reply."""
        longest = first_set(self.chat, "max_tokens", "max_output_tokens", "num_predict")
        if isinstance(longest, int) and longest > 0:
            return min(longest, window // 2)
        return min(window // 10, 8_000)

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
        summary = role == "summarizer"
        # No request repeats a summary's. A host's middleware may use three of the four marks allowed.
        marks = 0 if summary else 1 if send else 3
        send = send or _sender(self._with_tools(tools), thread, role)
        return await self._persist(
            thread, role, messages, tools, send, attempts, marks=marks, whole=summary, token_ratio=token_ratio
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
        form = self._forms.get(schema) or self._forms.setdefault(schema, json_form(self.chat, schema))
        ways = form.ways
        while True:
            plain = len(ways) == 1
            request = form.with_schema(messages) if plain or form.spelled_out else messages
            send = _sender(ways[0], thread, role)
            try:
                reply = await self._persist(
                    thread, role, request, [form.function], send, attempts, whole=True
                )
            except Rejected:
                if plain:
                    raise
                ways = ways[1:]
                continue
            text = json_in(reply)
            form.ways = ways  # only now is it clear that the way of asking was what the provider rejected
            form.spelled_out |= not text.startswith("{")
            return text

    def _with_tools(self, tools: Tools) -> Runnable[Any, Any]:
        if not tools:
            return self.chat
        known, bound = self._bound
        if tools is not known and tools != known:
            try:
                bound = self.chat.bind_tools(tools)
            except NotImplementedError:
                bound = self.chat  # as LangChain's own fake models, which call tools unasked
            self._bound = (tools, bound)
        return bound

    async def _persist(
        self,
        thread: Account,
        role: str,
        messages: Sequence[BaseMessage],
        tools: Tools,
        send: Send,
        attempts: int | None,
        *,
        marks: int = 3,
        whole: bool = False,
        token_ratio: float = 1,
    ) -> AIMessage:
        who = f"The reviewer ({self.name})" if role == "outer" else f"The {role} model ({self.name})"
        allowed = min(attempts or self._attempts, self._attempts)
        request, attempt, repaired = list(messages), 0, False
        while True:
            thread.check_limits()
            cause: Exception | None = None
            try:
                reply = await self._shaper.send(send, request, tools, marks)
            except (GraphBubbleUp, LimitReached, SculptError):
                raise
            except Exception as error:
                fault = diagnose(error)
                cause = error if redact(str(error)) == str(error) else None
                if fault.billed:
                    self._charge(thread, role, request, tools, fault.billed)
            else:
                self._charge(thread, role, request, tools, reply)
                fault = await self._silent_cut(request, tools, reply, token_ratio) or fault_in(reply)
                fault = fault or (Fault("length") if whole and was_cut_off(reply) else None)
                if fault is None:
                    return reply

            if not repaired and (other := self._shaper.repair(request, fault.detail)):
                request, repaired = other, True
                continue
            attempt += 1
            if attempt >= fault.attempts(allowed):
                raise fault.error(who, attempt) from cause
            if fault.kind == "empty" and len(request) == len(messages):  # the same request would get the same
                request = [*request, note("injected", _AFTER_EMPTY, 0)]
            wait = _wait(fault, attempt, thread)
            thread.warn(role, f"{fault.describe(who)} Trying again{f' in {wait:.1f} s' if wait else ''}.")
            await io.sleep(wait)

    def _charge(
        self, thread: Account, role: str, request: list[BaseMessage], tools: Tools, reply: AIMessage
    ) -> None:
        spend = self._tariff.spend(request, tools, reply)
        if spend["cost_usd"] is None and not any(
            self.name in s["model"].split(", ") for s in thread.usage.values()
        ):
            thread.warn(
                role,
                f"The price of {self.name} is unknown, so max_cost_usd cannot hold for it. Set it in "
                "dollars per million tokens, as {model: ..., price: {input: 0.5, output: 2}}; 0 is allowed.",
            )
        thread.charge(role, spend, request, reply)

    async def _silent_cut(
        self, request: list[BaseMessage], tools: Tools, reply: AIMessage, token_ratio: float
    ) -> Fault | None:
        if not reply.usage_metadata or not local.is_from_ollama(reply):
            return None
        self._served_window = self._served_window or await io.off_loop(local.served_window, self.chat)
        window, reported = self._served_window, reply.usage_metadata["input_tokens"]
        expected = (total_tokens(request) + schema_tokens(tools)) * token_ratio
        if not local.was_cut_by_ollama(reported, expected, window):
            return None
        detail = f"Ollama read only {reported:,} tokens; OLLAMA_CONTEXT_LENGTH sets how many it takes"
        return Fault("overflow", detail, limit=window)


def _retries(spec: ModelSpec) -> int:
    if spec.max_retries is not None:
        return spec.max_retries
    if isinstance(spec.model, BaseChatModel) and "max_retries" in spec.model.model_fields_set:
        own = vars(spec.model)["max_retries"]
        return DEFAULT_RETRIES if own is None else own
    return DEFAULT_RETRIES


def _sender(runnable: Runnable[Any, Any], thread: Account, role: str) -> Send:
    # Only the top agent's own words belong in the user's stream of messages.
    hidden = [TAG_NOSTREAM] if role not in ("inner", "escalation") or caller_in(thread.config).agent else []
    config: RunnableConfig = {
        **thread.config,
        "run_name": role,
        "tags": [*thread.config.get("tags", []), *hidden],
        "metadata": {**thread.config.get("metadata", {}), "sculpt_role": role},
    }
    config.pop("run_id", None)

    async def send(messages: list[BaseMessage]) -> AIMessage:
        return as_reply(await io.either(runnable.invoke, runnable.ainvoke, messages, config))

    return send


def _wait(fault: Fault, attempt: int, thread: Account) -> float:
    if not fault.needs_wait:
        return 0.0
    asked = fault.retry_after
    wait = (
        asked if asked is not None and math.isfinite(asked) else 2 ** (attempt - 1) * random.uniform(0.75, 1)
    )
    left = thread.left().seconds
    return max(0.0, min(wait, MAX_WAIT, MAX_WAIT if left is None else left))
