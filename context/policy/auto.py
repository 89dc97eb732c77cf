"""The default policy: preview large results, fold old turns into a log, and summarize as a last step."""

from abc import ABC, abstractmethod

from langchain_core.messages import BaseMessage

from ...core.messages import from_user, tag_of
from ...core.tokens import total_tokens
from ..editing.draft import Draft
from ..strategies.offload import Offload, Rule
from ..strategies.summaries import may_summarize, summarize_run
from .arrival import PreviewLarge
from .folding import Fold
from .working_set import WorkingSet

# Tokens
RECENT = 2_000
_LONGEST_LOG = 32_000

# Shares of the window
_FULL = 0.85
_USERS_WORDS = 0.1


def auto_strategies(threshold: int | str | None, recent: int | str) -> list[Rule]:
    return [PreviewLarge(threshold), Fold(recent), SummarizeLog(), Summarize()]


def summarize_at(utilization: float) -> Rule:
    return Offload.summarize("*").when(utilization=utilization, preserve_recent=4)


class _Summarizing(Rule, ABC):
    """Summarizes stretches of the context around what must stay whole."""

    def calls_model(self, draft: Draft) -> bool:
        return may_summarize(draft.thread) and bool(self._runs(draft)[0])

    async def apply(self, draft: Draft) -> None:
        runs, staying = self._runs(draft)
        for run in runs:
            await summarize_run(draft, run, staying=staying)

    @abstractmethod
    def _runs(self, draft: Draft) -> tuple[list[list[BaseMessage]], set[str | None]]:
        """The stretches, and the messages in them that stay."""


class SummarizeLog(_Summarizing):
    """Keeps a very long run's context, and so the cost of each turn, from growing with the window."""

    def _runs(self, draft: Draft) -> tuple[list[list[BaseMessage]], set[str | None]]:
        notes = [m for m in draft.messages if tag_of(m).get("note") in ("log", "summary", "marker")]
        if total_tokens(notes) <= _LONGEST_LOG:
            return [], set()
        # The newest log stays: it is what the agent was doing a moment ago.
        old, runs = {message.id for message in notes[:-1]}, [list[BaseMessage]()]
        for message in draft.messages:
            if from_user(message):
                runs.append([])
            elif message.id in old and not draft.protects(message):
                runs[-1].append(message)
        return [run for run in runs if total_tokens(run) > _LONGEST_LOG], set()


class Summarize(_Summarizing):
    """Summarizes older turns when the window is nearly full."""

    _all = Offload.summarize("*").when(utilization=_FULL, preserve_recent=4)

    def _runs(self, draft: Draft) -> tuple[list[list[BaseMessage]], set[str | None]]:
        if not (runs := self._all.runs(draft)):
            return [], set()
        working = WorkingSet(draft)
        words, room = set[str | None](), draft.window * _USERS_WORDS
        for message in filter(from_user, reversed(draft.messages)):
            if (size := total_tokens([message])) <= room and not draft.protects(message):
                room -= size
                words.add(message.id)
        for staying in (words | working.ids(working.kept), words | working.ids(working.guidance), set()):
            going = [[message for message in run if message.id not in staying] for run in runs]
            if self._all.worthwhile(draft, going):
                return [run for run, rest in zip(runs, going, strict=True) if rest], staying
        return [], set()
