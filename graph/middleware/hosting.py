"""The harness in another agent: its parts come from the host's requests, and calls go through the host."""

import inspect
from collections import ChainMap, OrderedDict
from collections.abc import Awaitable, Callable, Generator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest

from ...context.editing.sizes import Frame
from ...core.calling import calling_thread
from ...core.errors import SettingsError
from ...core.internals import tools_of_graph
from ...core.io import either
from ...core.messages import calls_of, new_id, tag_of, tagged, text_of, untagged
from ...core.thread import LimitReached, Thread, fingerprint
from ...models import Model, make_model
from ...models.attachments import dead_links
from ...models.errors import diagnose
from ...models.hosted import hosted, versions
from ...nodes.gate import check_names
from ...nodes.harness import Harness
from ...nodes.timeouts import Execute
from ...nodes.tools import Result, run_call
from ...review.briefing import record_frame, record_injected
from ...tools.answer import storable_answer
from ...tools.sources import check_metadata
from ..assembly import Builder
from ..hosts import OtherAgent
from ..settings import ContextSettings
from .gating import pass_gate
from .transcript import Transcript

T = TypeVar("T")
Handler = Callable[[ModelRequest[Any]], Any]
"""The host's way to call its model: blocking under `invoke`, awaitable under `ainvoke`."""

_REMEMBERED = 128


class HostError(GraphBubbleUp):
    """Carries an error of the host's model or tool past the harness, to the host's own handling."""

    def __init__(self, error: Exception) -> None:
        self.error = error


def remember(cache: OrderedDict[Any, T], key: object, value: T) -> T:
    cache[key] = value
    if len(cache) > _REMEMBERED:
        cache.popitem(last=False)
    return value


class Parts:
    """Makes and keeps a harness for each of the host's set-ups.

    One middleware serves many threads, and a host may change its model, prompt or tools at any call.
    """

    def __init__(self, settings: ContextSettings) -> None:
        self.builder = Builder(settings, OtherAgent(), lambda: self._frame(calling_thread.get().state))
        self._window = settings.window
        self._models: OrderedDict[int, tuple[object, Model]] = OrderedDict()
        self._harnesses: OrderedDict[str, Harness] = OrderedDict()
        self._known_tools: dict[str, BaseTool] = {}

    def for_request(self, thread: Thread, request: ModelRequest[Any]) -> Harness:
        model, system = self._model(request.model), request.system_message
        structured = request.response_format is not None
        key = fingerprint(
            repr((id(model), system and system.content, list(map(id, request.tools)), structured))
        )
        thread.writes["sculpt_parts"] = key
        if harness := self._harnesses.get(key):
            return harness
        harness = self.builder.harness(model, system, request.tools)
        self._known_tools.update(tools_of_graph(thread.config))
        check_names(harness := replace(harness, tools=self._with_known(harness.tools), structured=structured))
        return remember(self._harnesses, key, harness)

    def latest(self, state: Mapping[str, Any]) -> Harness | None:
        """The harness of the thread's last request, if this process made it."""
        return self._harnesses.get(state.get("sculpt_parts", ""))

    async def run_tool(self, request: ToolCallRequest, execute: Execute) -> Result:
        def run(request: ToolCallRequest) -> Any:
            with _carrying():
                outcome = execute(request)
            return finish(outcome) if inspect.isawaitable(outcome) else outcome

        async def finish(outcome: Awaitable[Result]) -> Result:
            with _carrying():
                return await outcome

        harness = self._for_call(request)
        thread = harness.open(request.state)
        passed = await pass_gate(thread, harness, request.tool_call)
        try:
            result = await run_call(harness, request, run, thread)
        except HostError as carried:
            error = carried.error
        else:
            if isinstance(result, ToolMessage) and not passed:
                return tagged(result, not_run=True)
            # The host's transcript gets no tag, unless it says more than the turn.
            if isinstance(result, ToolMessage) and tag_of(result).keys() <= {"turn"}:
                return untagged(result)
            return result
        raise error

    def _for_call(self, request: ToolCallRequest) -> Harness:
        """The harness for a call.

        After a restart no request has been seen, so the reviewer takes the prompt from the state.
        """
        offered = {tool.name: tool for tool in [*request.runtime.tools, request.tool] if tool}
        if not (harness := self.latest(request.state)):
            rules = request.state.get("sculpt_rules")  # where version 0.1 kept it
            harness = self.builder.harness(
                self.builder.bare.frame.model, SystemMessage(rules) if rules else None, list(offered.values())
            )
        return replace(harness, tools=ChainMap(offered, self._known_tools))

    def _frame(self, state: Mapping[str, Any]) -> Frame:
        return (self.latest(state) or self.builder.bare).frame

    def _model(self, given: Any) -> Model:
        if known := self._models.get(id(given)):
            return known[1]
        chat = given
        while not isinstance(chat, BaseChatModel) and (held := vars(chat).keys() & {"bound", "runnable"}):
            chat = getattr(chat, held.pop())
        return remember(self._models, id(given), (given, make_model(chat, self._window)))[1]

    def _with_known(self, offered: Mapping[str, BaseTool]) -> Mapping[str, BaseTool]:
        for own in self.builder.tools:
            if offered.get(own.name, own).args_schema is not own.args_schema:  # the host's hides ours
                raise SettingsError(f"tools: SculptMiddleware adds one named {own.name!r} too. Rename yours.")
        for tool in offered.values():
            check_metadata(tool)
        self._known_tools.update(offered)  # a tool may be withdrawn before its result is taken in
        return ChainMap(dict(offered), self._known_tools)


@contextmanager
def _carrying() -> Generator[None]:
    try:
        yield
    except LimitReached:
        raise
    except Exception as error:
        raise HostError(error) from error


class ModelCall:
    """Sends the context through the rest of the host's middleware to its model."""

    def __init__(self, request: ModelRequest[Any], handler: Handler, transcript: Transcript) -> None:
        self._request, self._handler, self._transcript = request, handler, transcript
        self.response: ModelResponse[Any] | None = None
        self.error: Exception | None = None
        self._ours: list[BaseMessage] = []
        self._versions: list[ModelRequest[Any]] = []

    def use(self, model: Model) -> None:
        self._request = self._request.override(model=model.chat, model_settings={})

    async def send(self, messages: list[BaseMessage]) -> AIMessage:
        request: Any = self._request
        system = messages[0] if request.system_message else None
        context = self._transcript.for_request(messages[bool(system) :])
        self.response, self.error, self._ours = None, None, messages
        token = versions.set(self._versions)
        try:
            response: ModelResponse[Any] = await either(
                self._handler, self._handler, hosted(request, system, context)
            )
        except Exception as error:
            self.error = error
            fault = diagnose(error)
            if fault.kind == "overflow" or fault.blames_the_request or dead_links(messages, fault):
                raise  # another request may cure these
            raise HostError(error) from None
        finally:
            versions.reset(token)
        self.response = response
        reply = next(message for message in response.result if isinstance(message, AIMessage))
        return reply.model_copy(update={"id": new_id()}) if reply.id in self._transcript else reply

    def brief_reviewer(self, thread: Thread) -> None:
        """Record what other middleware made of the request: its prompt, its tools and added text."""
        if not self._versions:
            return
        sent, ours = self._versions[-1], {message.id: text_of(message) for message in self._ours}
        names = [
            t.name if isinstance(t, BaseTool) else t.get("function", t).get("name", "") for t in sent.tools
        ]
        record_frame(thread, text_of(sent.system_message) if sent.system_message else "", names)
        added = [text_of(m) for m in sent.messages if len(text_of(m)) > len(ours.get(m.id, ""))]
        known = set(ours.values())
        record_injected(thread, "\n\n".join(text for text in added if text not in known), thread.ledger.turn)

    def with_reply(self, thread: Thread, repaired: BaseMessage) -> ModelResponse[Any]:
        """The host's response, around the reply as the harness repaired it."""
        if not self.response:  # a correction
            return ModelResponse([untagged(repaired)])
        raw = next(message for message in self.response.result if isinstance(message, AIMessage))
        ids = {old["id"]: new["id"] for old, new in zip(calls_of(raw), calls_of(repaired), strict=True)}

        def renewed(message: BaseMessage) -> BaseMessage:
            if isinstance(message, ToolMessage) and message.tool_call_id in ids:
                return message.model_copy(update={"tool_call_id": ids[message.tool_call_id]})
            return untagged(repaired) if message is raw else message

        answer = storable_answer(self.response.structured_response, thread.config)
        return ModelResponse(list(map(renewed, self.response.result)), answer)
