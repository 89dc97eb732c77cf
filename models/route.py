"""The one place where a model is called: limits, retries, the bill and tracing."""

import math
import random
from collections.abc import Sequence
from typing import Any, Protocol

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel

from ..core import io
from ..core.errors import SculptError
from ..core.messages import note
from ..core.secrets import redact
from ..core.thread import LimitReached, Limits, caller_in
from ..core.tokens import schema_tokens, total_tokens
from ..core.usage import Spend, Usage
from . import local
from .caching import cache_rules
from .clients import build_chat
from .errors import Fault, Rejected, diagnose
from .extras import Extras
from .hits import HitWatch
from .options import ModelSpec
from .prices import Tariff
from .providers import api_of, name_of
from .replies import fault_in, was_cut_off
from .shaping import Send, Shaper, Tools, with_properties
from .streamed import streamed_ids
from .structured import JsonForm, as_reply, json_form, json_in

DEFAULT_RETRIES = 5
MAX_WAIT = 60.0
_AFTER_EMPTY = "Your reply was empty. Please go on."
_ALL_MARKS = 4


class Account(Protocol):
    """What a model's call needs: a budget, and a place to report to. A thread is one."""

    config: RunnableConfig
    usage: Usage

    def left(self) -> Limits: ...
    def check_limits(self) -> None: ...
    def warn(self, source: str, message: str) -> None: ...
    def withdraw(self, message_ids: set[str]) -> None: ...
    def charge(self, role: str, spend: Spend, request: Sequence[BaseMessage], reply: BaseMessage) -> None: ...


class Route:
    """One client of one model, with its price and its provider's rules."""

    def __init__(self, spec: ModelSpec) -> None:
        self.chat = build_chat(spec)
        self.name = name_of(self.chat)
        self.tariff = Tariff(self.chat, spec.price)
        self.attempts = 1 + _retries(spec)
        self.shaper = Shaper(self.chat)
        self._extras = Extras(self.chat)
        saves = api_of(self.chat) and self.tariff.is_known and self.tariff.cache_ratio() < 1
        self._hits = HitWatch(cache_rules(self.name)) if saves else None
        self._served_window: int | None = None
        self._bound: tuple[Tools, Runnable[Any, Any]] = ((), self.chat)
        self._forms: dict[type[BaseModel], JsonForm] = {}

    def called(self, role: str) -> str:
        return f"The reviewer ({self.name})" if role == "outer" else f"The {role} model ({self.name})"

    async def served_window(self) -> int | None:
        self._served_window = self._served_window or await io.off_loop(local.served_window, self.chat)
        return self._served_window

    async def ask(
        self,
        thread: Account,
        role: str,
        messages: Sequence[BaseMessage],
        tools: Tools,
        attempts: int,
        send: Send | None,
        token_ratio: float,
    ) -> AIMessage:
        summary = role == "summarizer"
        marks = _ALL_MARKS
        if summary:  # no later request repeats this one
            marks = 0
        elif send:  # a host's middleware may add marks of its own
            marks = 2
        send = send or self._sender(self._with_tools(tools), thread, role)
        return await self._persist(
            thread, role, messages, tools, send, attempts, marks=marks, whole=summary, token_ratio=token_ratio
        )

    async def ask_json(
        self,
        thread: Account,
        role: str,
        messages: Sequence[BaseMessage],
        schema: type[BaseModel],
        attempts: int,
    ) -> str:
        form = self._forms.get(schema) or self._forms.setdefault(schema, json_form(self.chat, schema))
        ways = form.ways
        while True:
            plain = len(ways) == 1
            request = form.with_schema(messages) if plain or form.spelled_out else messages
            send = self._sender(ways[0], thread, role)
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
                bound = self.chat.bind_tools(list(map(with_properties, tools)))
            except NotImplementedError:
                bound = self.chat  # as LangChain's own fake models, which call tools unasked
            self._bound = (tools, bound)
        return bound

    def _sender(self, runnable: Runnable[Any, Any], thread: Account, role: str) -> Send:
        hidden = [] if _is_shown(thread, role) else [TAG_NOSTREAM]
        config: RunnableConfig = {
            **thread.config,
            "run_name": role,
            "tags": [*thread.config.get("tags", []), *hidden],
            "metadata": {**thread.config.get("metadata", {}), "sculpt_role": role},
        }
        config.pop("run_id", None)
        has_tools = isinstance(runnable, RunnableBinding) and "tools" in runnable.kwargs

        async def send(messages: list[BaseMessage]) -> AIMessage:
            fields = self._extras.fields(thread.config, role, has_tools)
            return as_reply(await io.either(runnable.invoke, runnable.ainvoke, messages, config, **fields))

        return send

    async def _persist(
        self,
        thread: Account,
        role: str,
        messages: Sequence[BaseMessage],
        tools: Tools,
        send: Send,
        attempts: int,
        *,
        marks: int = _ALL_MARKS,
        whole: bool = False,
        token_ratio: float = 1,
    ) -> AIMessage:
        """Send a request until it gets a usable reply, repairing it or waiting after each failure.

        `marks` is the most cache marks to add. With `whole`, a reply that is cut off counts as a failure.
        """
        who = self.called(role)
        request: list[BaseMessage] = list(messages)
        attempt = 0
        while True:
            thread.check_limits()
            cause: Exception | None = None
            shown: set[str] = set()
            try:
                with streamed_ids(shown):
                    reply = await self.shaper.send(send, request, tools, marks)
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

            if _is_shown(thread, role):
                thread.withdraw(shown)
            if repaired := self.shaper.repair(request, fault.detail):
                request = repaired
                continue
            if fault.kind == "rejected" and self._extras.learn(fault.detail):
                continue
            if self.shaper.attachments.learn(request, fault):
                thread.warn(role, f"{fault.describe(who)} Trying again with fewer attachments.")
                continue
            attempt += 1
            if attempt >= fault.attempts(attempts):
                raise fault.error(who, attempt) from cause
            if fault.kind == "empty" and len(request) == len(messages):  # the same request would get the same
                request = [*request, note("injected", _AFTER_EMPTY, 0)]
            await back_off(thread, role, who, fault, attempt)

    def _charge(
        self, thread: Account, role: str, request: list[BaseMessage], tools: Tools, reply: AIMessage
    ) -> None:
        spend = self.tariff.spend(request, tools, reply)
        used_before = (self.name in earlier["model"].split(", ") for earlier in thread.usage.values())
        if spend["cost_usd"] is None and not any(used_before):
            thread.warn(role, self.tariff.no_price())
        thread.charge(role, spend, request, reply)
        if self._hits and reply.usage_metadata and role != "summarizer":
            series = (thread.config.get("configurable", {}).get("thread_id"), role, len(tools))
            if shortfall := self._hits.shortfall(series, request, spend):
                thread.warn(role, shortfall)

    async def _silent_cut(
        self, request: list[BaseMessage], tools: Tools, reply: AIMessage, token_ratio: float
    ) -> Fault | None:
        if not reply.usage_metadata or not local.is_from_ollama(reply):
            return None
        window, reported = await self.served_window(), reply.usage_metadata["input_tokens"]
        expected = (total_tokens(request) + schema_tokens(tools)) * token_ratio
        if not local.was_cut_by_ollama(reported, expected, window):
            return None
        detail = f"Ollama read only {reported:,} tokens; OLLAMA_CONTEXT_LENGTH sets how many it takes"
        return Fault("overflow", detail, limit=window)


def _is_shown(thread: Account, role: str) -> bool:
    """Whether the reply goes to the user's stream of messages. Only the top agent's own words do."""
    return role in ("inner", "escalation") and not caller_in(thread.config).agent


def _retries(spec: ModelSpec) -> int:
    if spec.max_retries is not None:
        return spec.max_retries
    if isinstance(spec.model, BaseChatModel) and "max_retries" in spec.model.model_fields_set:
        own = vars(spec.model)["max_retries"]
        return DEFAULT_RETRIES if own is None else own
    return DEFAULT_RETRIES


async def back_off(thread: Account, role: str, who: str, fault: Fault, attempt: int) -> None:
    wait = _wait(fault, attempt, thread)
    thread.warn(role, f"{fault.describe(who)} Trying again{f' in {wait:.1f} s' if wait else ''}.")
    await io.sleep(wait)


def _wait(fault: Fault, attempt: int, thread: Account) -> float:
    if not fault.needs_wait:
        return 0.0
    wait, left = fault.retry_after, thread.left().seconds
    if wait is None or not math.isfinite(wait):
        wait = 2 ** (attempt - 1) * random.uniform(0.75, 1)
    return max(0.0, min(wait, MAX_WAIT, MAX_WAIT if left is None else left))
