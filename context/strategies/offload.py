"""Truncate, summarize and drop: the strategies that users combine."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Any, ClassVar, Protocol, Self, runtime_checkable

from langchain_core.messages import BaseMessage, ToolMessage
from pydantic import ConfigDict, Field, model_validator

from ...core.config.documents import validate
from ...core.config.values import AnySpelling, Count, Options
from ...core.messages import media_of, tag_of, text_of
from ...core.tokens import MESSAGE_FRAME, text_tokens, total_tokens
from ...models import Model, ModelSetting, make_model
from ..editing.draft import Draft
from ..editing.groups import groups
from ..editing.previews import Ends, ends
from ..stash.retrieval import RETRIEVE
from .conditions import Target, When, matches
from .summaries import BLOCK_PROMPT, may_summarize, summarize, summarize_run

Run = list[BaseMessage]

_WORTH_A_CUT = 0.18  # of the size at which the strategy acts
_STAND_IN_TOKENS = 600


@runtime_checkable
class Strategy(Protocol):
    """A strategy of the user's own. `apply` may be a coroutine, and runs before each turn."""

    def apply(self, draft: Draft) -> Any: ...


class Rule(ABC):
    """A built-in strategy."""

    def calls_model(self, draft: Draft) -> bool:
        """Whether it would call a model now. If so, it waits for the summarizer's node."""
        return False

    @abstractmethod
    async def apply(self, draft: Draft) -> None: ...


class _Offloading(Options, Rule):
    model_config = ConfigDict(serialize_by_alias=True)
    replaces: ClassVar[tuple[str | None, ...]] = (None, "compact")
    """The forms of a block that it may still act on."""

    target: Target
    conditions: When = Field(When(), alias="when")

    def when(
        self,
        *,
        threshold: int | str | None = None,
        utilization: float | str | None = None,
        preserve_recent: int | str | None = None,
    ) -> Self:
        """The same strategy, with these conditions added."""
        given = {"threshold": threshold, "utilization": utilization, "preserve_recent": preserve_recent}
        conditions = dict(self.conditions) | {key: value for key, value in given.items() if value is not None}
        fields = {field.alias or name: getattr(self, name) for name, field in type(self).model_fields.items()}
        return validate(type(self), fields | {"when": conditions})

    @property
    def on_messages(self) -> bool:
        """Whether it acts on stretches of whole messages, not on single blocks."""
        return self.target == "*" and self.conditions.threshold is None

    def matching(self, draft: Draft) -> Sequence[BaseMessage]:
        if not draft.overflowed and draft.tokens < self.conditions.trigger(draft.window):
            return []
        return self.conditions.unspared([m for m in draft.messages if matches(self.target, m)])

    def blocks(self, draft: Draft) -> list[BaseMessage]:
        if self.on_messages:
            return []
        limit = self.conditions.block_limit(draft.window)
        gated = self.conditions.utilization is not None or self.conditions.preserve_recent != 0
        spared = {
            RETRIEVE,
            *draft.frame.kept_tools.difference(self.target if isinstance(self.target, list) else ()),
        }

        def eligible(message: BaseMessage) -> bool:
            tag = tag_of(message)
            if "note" in tag or (isinstance(message, ToolMessage) and message.name in spared):
                return False
            if self.target == "media":
                return total_tokens([message]) > limit
            size = text_tokens(text_of(message))
            return tag.get("form") in self.replaces and size > limit and bool(size or media_of(message))

        found = [m for m in self.matching(draft) if eligible(m) and not draft.protects(m)]
        return [message for message in found if not (gated and message is draft.messages[-1])]

    def runs(self, draft: Draft) -> list[Run]:
        if not self.on_messages or not (chosen := {message.id for message in self.matching(draft)}):
            return []
        whole = all if self.target == "*" else any
        old = [group for group in groups(draft.messages)[:-1] if whole(m.id in chosen for m in group)]
        found = [run for run in draft.removable_runs(m for group in old for m in group) if _fresh_tokens(run)]
        return found if self.worthwhile(draft, found) else []

    def worthwhile(self, draft: Draft, runs: list[Run]) -> bool:
        """Whether the cut frees enough.

        A cut that leaves the window as full as it was would be made again on every turn.
        """
        if self.conditions.utilization is None or draft.overflowed:
            return True
        after = draft.gauge.size(draft.estimate - sum(map(_fresh_tokens, runs)))
        trigger = self.conditions.trigger(draft.window)
        worth = max(_WORTH_A_CUT * trigger, _STAND_IN_TOKENS)
        return after + _STAND_IN_TOKENS < trigger or draft.tokens - after >= worth

    def cut_media(self, draft: Draft, message: BaseMessage) -> None:
        draft.cut(message, text_of(message), detail="That was media.")


def _fresh_tokens(run: Run) -> int:
    return total_tokens(m for m in run if tag_of(m).get("note") not in ("summary", "marker"))


class Truncate(_Offloading):
    """Leave a preview."""

    target: Target = Field(alias="truncate")
    preview_tokens: Count = 1_000
    preview: Annotated[Ends, AnySpelling] = "head_tail"

    @model_validator(mode="after")
    def _shrinks(self) -> Self:
        threshold = self.conditions.threshold
        if isinstance(threshold, int) and threshold <= self.preview_tokens:
            raise ValueError(
                f"a threshold of {threshold:,} must be above the preview of {self.preview_tokens:,} tokens. "
                "Raise it, or lower preview_tokens"
            )
        return self

    async def apply(self, draft: Draft) -> None:
        for message in self.blocks(draft):
            if self.target == "media":
                self.cut_media(draft, message)
            elif text_tokens(text := text_of(message)) > self.preview_tokens:
                draft.cut(message, *ends(text, self.preview_tokens, self.preview), keep_media=True)
        middles = [self._middle(run) for run in self.runs(draft)]
        if self.worthwhile(draft, middles):
            draft.remove(message for middle in middles if _fresh_tokens(middle) for message in middle)

    def _middle(self, run: Run) -> Run:
        found = groups(run)
        sizes = [total_tokens(group) - MESSAGE_FRAME * len(group) for group in found]
        first = {"head_tail": 0.6, "head": 1, "tail": 0}[self.preview] * self.preview_tokens
        start = sum(total <= first for total in accumulate(sizes))
        end = len(found) - sum(total <= self.preview_tokens - first for total in accumulate(reversed(sizes)))
        return [message for group in found[start:end] for message in group]


class Drop(_Offloading):
    """Leave only a marker with the reference."""

    replaces = (None, "compact", "preview", "summary")
    target: Target = Field(alias="drop")

    async def apply(self, draft: Draft) -> None:
        for message in self.blocks(draft):
            if self.target == "media":
                self.cut_media(draft, message)
            else:
                draft.cut(message, form="stub", keep_media=self.target in ("user_text", "assistant_text"))
        draft.remove(message for run in self.runs(draft) for message in run)


class Summarize(_Offloading):
    """Leave a model's summary."""

    target: Target = Field(alias="summarize")
    model: ModelSetting | None = None
    """Default: the context manager's `summarizer`, else the inner model."""
    system_prompt: str | None = None

    @cached_property
    def writer(self) -> Model | None:
        return None if self.model is None else make_model(self.model)

    @property
    def on_messages(self) -> bool:
        whole = self.target == "*" or (self.conditions.utilization is not None and self.target != "media")
        return whole and self.conditions.threshold is None

    def calls_model(self, draft: Draft) -> bool:
        return may_summarize(draft.thread) and bool(self.blocks(draft) or self.runs(draft))

    async def apply(self, draft: Draft) -> None:
        model = self.writer or draft.frame.summarizer or draft.frame.model
        prompt = self.system_prompt or BLOCK_PROMPT
        for message in self.blocks(draft):
            of_media = self.target == "media"
            text, media = text_of(message), media_of(message) if of_media else []
            if summary := await summarize(draft.thread, model, prompt, text, media):
                start = text if of_media else ""
                draft.cut(message, start, summary, "summary", "In short:", keep_media=not of_media)
        for run in self.runs(draft):
            await summarize_run(draft, run, model, self.system_prompt)


class Offload:
    """Makes strategies. `config` and the keywords are the same options."""

    @staticmethod
    def truncate(
        target: str | list[str], config: Mapping[str, Any] | None = None, **options: Any
    ) -> Truncate:
        """Leave a preview.

        Options: `preview_tokens` (1,000) and `preview` ("head_tail", "head" or "tail").
        """
        return validate(Truncate, {"truncate": target, **(config or {}), **options})

    @staticmethod
    def summarize(
        target: str | list[str], config: Mapping[str, Any] | None = None, **options: Any
    ) -> Summarize:
        """Leave a model's summary. Options: `model` and `system_prompt`."""
        return validate(Summarize, {"summarize": target, **(config or {}), **options})

    @staticmethod
    def drop(target: str | list[str]) -> Drop:
        return validate(Drop, {"drop": target})
