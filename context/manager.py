"""The context manager: its settings, and running its strategies in order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel, BeforeValidator, Field, PlainSerializer, PlainValidator, ValidationInfo

from ..core.config.imports import import_path, imported
from ..core.config.problems import suggestion
from ..core.config.values import Options, word
from ..core.io import call_back
from ..core.thread import LimitReached
from ..models import Model, ModelSetting, make_model
from ..models.options import public_form
from .agentic import GAUGE, Requested, agentic_tools
from .editing.draft import Draft
from .editing.edits import commit_edit
from .injection import ContextInjector
from .policy.auto import RECENT, auto_strategies, summarize_at
from .stash.retrieval import retrieval_tool
from .strategies.conditions import Amount
from .strategies.offload import Drop, Offload, Rule, Strategy, Summarize, Truncate

_ACTIONS: dict[str, type[Truncate | Summarize | Drop]] = {
    "truncate": Truncate,
    "summarize": Summarize,
    "drop": Drop,
}


class _Own(Options):
    """A strategy of your own."""

    strategy: str
    """Its class, as module:name."""
    options: Mapping[str, Any] = Field(default_factory=dict[str, Any])
    """Keyword arguments for the class."""


@dataclass(frozen=True)
class _Made:
    """Keeps the options, so that a record of the settings tells two such strategies apart."""

    step: Strategy
    written: _Own


def _strategy(value: Any, info: ValidationInfo) -> Strategy | _Made | Literal["auto"]:
    if isinstance(value, type):
        raise ValueError(f"pass an instance, not the class: {value.__name__}()")
    if isinstance(value, Strategy | _Made):
        return value
    if word(value) == "auto":
        return "auto"
    keys = [key for key in (*_ACTIONS, "strategy") if isinstance(value, Mapping) and key in value]
    if len(keys) != 1:
        written = list(value) if isinstance(value, Mapping) else [value]
        hints = (suggestion(str(key), (*_ACTIONS, "strategy", "auto")) for key in written if not keys)
        hint = next((f" {hint}" for hint in hints if hint.endswith("?")), "")
        raise ValueError(
            'a strategy is "auto", an object with an apply method, or a mapping with exactly one of the keys '
            f"truncate, summarize, drop and strategy.{hint}"
        )
    if keys[0] in _ACTIONS:
        return _ACTIONS[keys[0]].model_validate(value, context=info.context)
    own = _Own.model_validate(value)
    try:
        made = imported(own.strategy, info)(**own.options)
    except TypeError as error:
        raise ValueError(f"{own.strategy} cannot be made with these options: {error}") from error
    if not isinstance(made, Strategy):
        raise ValueError(f"{own.strategy} has no apply method")
    return _Made(made, own)


def _as_written(strategy: Any) -> Any:
    if isinstance(strategy, _Made):
        return public_form(strategy.written)
    if isinstance(strategy, BaseModel) and isinstance(strategy, Rule):
        return strategy.model_dump(mode="json")
    return strategy if isinstance(strategy, str) else {"strategy": import_path(strategy)}


_StrategySetting = Annotated[
    Strategy | _Made | Literal["auto"] | Mapping[str, Any],
    PlainValidator(_strategy, json_schema_input_type=Truncate | Summarize | Drop | _Own | Literal["auto"]),
    PlainSerializer(_as_written),
]


def _listed(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


class ContextManager(Options):
    """How the context is kept small."""

    strategies: Sequence[_StrategySetting] = ("auto",)
    """Run in order before each turn. "auto" stands for the default ones."""
    stash: bool = True
    """Keep what leaves the context, and give the model `retrieve_context`."""
    agentic: bool = False
    """Give the model tools to summarize, truncate and pin, and a gauge."""
    summarizer: ModelSetting | None = None
    """Who writes summaries. Default: the inner model."""
    threshold: Amount | None = None
    """Preview a result above so many tokens, or that share of the window. Default: 4,000, more for code."""
    keep_recent: Amount = RECENT
    """Fold none of the latest turns that take so many tokens, or that share of the window."""
    keep_tools: Annotated[
        Sequence[str], BeforeValidator(_listed, json_schema_input_type=list[str] | str)
    ] = ()
    """The tools whose results stay whole while they fit."""

    @cached_property
    def steps(self) -> list[Strategy]:
        steps: list[Strategy] = [Requested()] if self.agentic else []
        for strategy in self.strategies:
            step = strategy.step if isinstance(strategy, _Made) else strategy
            steps += (
                [step] if isinstance(step, Strategy) else auto_strategies(self.threshold, self.keep_recent)
            )
        return steps

    def make_summarizer(self) -> Model | None:
        """Make the summarizer and every strategy's model, so that a missing key shows before the run."""
        for step in self.steps:
            _ = isinstance(step, Summarize) and step.writer
        return None if self.summarizer is None else make_model(self.summarizer)

    def tools(self) -> list[BaseTool]:
        return ([retrieval_tool()] if self.stash else []) + (agentic_tools() if self.agentic else [])

    def injectors(self) -> list[ContextInjector]:
        return [GAUGE] if self.agentic else []

    async def run(self, draft: Draft, start: int = 0, may_pay: bool = True) -> int | None:
        """Apply the strategies from `start`. Unless it may pay, stop before a model call and say where."""
        for index, step in enumerate(self.steps[start:], start):
            if not may_pay and isinstance(step, Rule) and step.calls_model(draft):
                return index
            name = type(step).__name__
            try:
                await (step.apply(draft) if isinstance(step, Rule) else call_back(step.apply, draft))
            except (GraphBubbleUp, LimitReached):
                await commit_edit(draft, "compaction", word(name))  # what is paid for is kept
                raise
            except Exception as error:
                draft.discard()
                draft.thread.warn("strategy", f"{name} raised {error!r}, so it was skipped.")
            else:
                await commit_edit(draft, "compaction", word(name))
        return None


def _manager(value: Any) -> Any:
    if value is None or value is False or word(value) in ("false", "off", "none", "no"):
        return False
    if value is True or word(value) == "auto":
        return ContextManager()
    if word(value) == "agentic":
        large = Offload.truncate("tool_results", preview_tokens=750).when(threshold=8_000)
        return ContextManager(strategies=[large, summarize_at(0.85)], agentic=True)
    if isinstance(value, str):
        raise ValueError(f"expected auto, agentic, false or a mapping with strategies, not {value[:40]!r}")
    return value


ManagerSetting = Annotated[
    ContextManager | Literal[False],
    BeforeValidator(_manager, json_schema_input_type=ContextManager | Literal["auto", "agentic"] | bool),
]
