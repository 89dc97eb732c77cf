"""Plays one recording through the real graph, with a stand-in for every model and tool."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langsmith import tracing_context

from ...context import ContextManager
from ...context.strategies.offload import Summarize
from ...core.errors import SculptError
from ...core.thread import LimitReached
from ...graph.assembly import assemble
from ...graph.settings import Settings
from ...graph.wiring import wire
from ...models import ModelSpec
from ...models.marks import has_our_mark
from ...models.model import DEFAULT_WINDOW
from ...models.prices import Tariff
from ...models.providers import split_name
from ...review import Review
from ..recordings import Recording
from .meter import Meter, Role
from .policy import spec_of
from .recorded import RecordedModel, known_window, recorded_tools

_NO_LIMITS = dict.fromkeys(("max_turns", "max_cost_usd", "max_seconds", "tool_timeout"))


class Player:
    def __init__(self, recording: Recording, settings: Settings) -> None:
        self._tariffs: dict[str, Tariff] = {}
        self.meter = Meter(recording, self._tariffs)
        self.notes: list[str] = []
        self._heard = -1
        """The latest turn whose user messages the graph has had."""
        inner = self._stand_in(settings.inner, settings.window)
        self.model, self.window = str(next(iter(self._tariffs))), inner.window or DEFAULT_WINDOW
        self._settings = settings.model_copy(
            update={
                "inner": inner,
                "outer": settings.outer and self._stand_in(settings.outer),
                "review": _for_tools(settings.review, recording.tool_names),
                "context_manager": settings.context_manager and self._manager(settings.context_manager),
                "system_prompt": recording.system,
                **_NO_LIMITS,
            }
        )
        self.meter.outer = settings.outer and split_name(str(spec_of(settings.outer).model))[1]

    def play(self) -> None:
        meter, recorded = self.meter, recorded_tools(self.meter.recording)
        own = assemble(
            self._settings.model_copy(update={"review": _for_tools(self._settings.review, ())})
        ).tools
        harness = assemble(self._settings, [tool for tool in recorded if tool.name not in own])
        # A recorded call gets its recorded result, also where the harness has a tool of that name.
        harness = replace(harness, tools={**harness.tools, **{tool.name: tool for tool in recorded}})
        # Msgpack refuses an integer above 64 bits. What is pickled here never leaves this process.
        graph = wire(harness).compile(InMemorySaver(serde=JsonPlusSerializer(pickle_fallback=True)))
        thread = 0
        with tracing_context(enabled=False):  # or the transcript might be uploaded
            while not meter.finished and self._heard < meter.turn:
                self._heard, turn = meter.turn, meter.recording.turns[meter.turn]
                if turn.compacted:  # the context begins again, as a new thread
                    thread += 1
                config: RunnableConfig = {
                    "recursion_limit": 10**9,
                    "configurable": {"thread_id": str(thread)},
                }
                said = [message.model_copy() for message in turn.before]
                try:
                    events = list(graph.stream({"messages": said}, config, stream_mode="custom"))
                except SculptError as error:
                    self.notes.append(f"{meter.recording.name} stopped after turn {meter.turn}: {error}")
                    return
                self.notes += [e["message"] for e in events if e.get("source") in ("strategy", "injector")]

    def _answer(
        self,
        model: str,
        window: int,
        role: Role,
        messages: list[BaseMessage],
        tools: Sequence[dict[str, Any]],
    ) -> AIMessage:
        meter = self.meter
        if role == "inner" and self._heard < meter.turn and meter.recording.turns[meter.turn].before:
            raise LimitReached("max_turns")  # the user spoke before the agent had answered: stop, and listen
        marks = [index for index, message in enumerate(messages) if has_our_mark(message)]
        return meter.answer(role, model, messages, tools, window, marks)

    def _stand_in(self, setting: Any, window: int | None = None) -> ModelSpec:
        spec = spec_of(setting)
        name, url = split_name(str(spec.model))[1], (spec.model_extra or {}).get("base_url")
        if not (window := window or spec.window or known_window(str(spec.model))):
            window = DEFAULT_WINDOW
            self.notes.append(f"The window of {name} is unknown, so {window:,} tokens are assumed.")
        chat = RecordedModel(
            model_name=name,
            base_url=url and str(url),
            max_tokens=spec.max_tokens,
            answer=partial(self._answer, name, window),
        )
        self._tariffs.setdefault(name, Tariff(chat, spec.price))
        return ModelSpec(model=chat, price=spec.price, window=window)

    def _manager(self, manager: ContextManager) -> ContextManager:
        strategies = [
            step.model_copy(update={"model": self._stand_in(step.model)})
            if isinstance(step, Summarize) and step.model
            else step
            for step in manager.strategies
        ]
        summarizer = manager.summarizer and self._stand_in(manager.summarizer)
        return manager.model_copy(update={"strategies": strategies, "summarizer": summarizer})


def _for_tools(review: Review, names: Collection[str]) -> Review:
    """Limit the review before calls to the named tools that a run has, since a log states no effects."""
    named = () if isinstance(review.before, str | bool) else review.before
    answers = "after_blocks" if review.answers == "decisions" else review.answers
    before = review.before is not False and [name for name in named if name in names]
    return review.model_copy(update={"before": before, "answers": answers, "fallback_reply": None})
