"""The default policy: preview large results, fold old turns into a log, and summarize as a last step."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from langchain_core.messages import BaseMessage

from ..core.io import off_loop
from ..core.messages import from_user, tag_of
from ..core.tokens import text_tokens, total_tokens
from .conditions import amount_of
from .draft import MARKER_TOKENS, Changes, Draft
from .exchanges import Exchange, agent_question, exchanges, user_question
from .folding import Fold
from .groups import groups
from .guidance import is_from_person, is_instruction, keeps_list
from .names import hidden_names, names_in
from .reducers import is_source, reduce
from .retrieval import RETRIEVE
from .strategies import Offload, Rule
from .summaries import may_summarize, summarize_run
from .transcript import readable
from .working_set import WorkingSet

# Tokens
THRESHOLD = 4_000
RECENT = 2_000
_PREVIEW, _SOURCE_PREVIEW = 1_000, 1_600
_NAMES = 100
_ASKED_FOR = 20_000
_LONGEST_LOG = 32_000

# Shares of the window
_LARGEST_RESULT = 0.5
_FULL = 0.85
_USERS_WORDS = 0.1


def auto_strategies(threshold: int | str, recent: int | str) -> list[Rule]:
    return [PreviewLarge(threshold), Fold(recent), SummarizeLog(), Summarize()]


def summarize_at(utilization: float) -> Rule:
    return Offload.summarize("*").when(utilization=utilization, preserve_recent=4)


@dataclass(frozen=True)
class PreviewLarge(Rule):
    threshold: int | str

    async def apply(self, draft: Draft) -> None:
        limit = min(amount_of(self.threshold, draft.window), int(draft.window * _LARGEST_RESULT))
        latest = [group for group in groups(draft.messages) if group[0].type == "ai"][-1:]
        large = [
            exchange
            for exchange in exchanges(latest)
            if text_tokens(readable(exchange.result)) > limit
            and not (exchange.shortened or draft.protects(exchange.result))
        ]
        if large:
            await off_loop(_preview, draft, latest[0][0], large, limit)


def _preview(draft: Draft, reply: BaseMessage, large: list[Exchange], limit: int) -> None:
    asked = user_question(draft.messages)
    past = exchanges(groups(draft.messages))
    changed = max((exchange.turn for exchange in past if exchange.changes_file), default=0)
    earlier = {(e.key, tag_of(e.result).get("tokens")) for e in past if e.turn > changed}
    changes: Changes = {}
    for exchange in large:
        text = readable(exchange.result)
        size = text_tokens(text)
        if exchange.call["name"] in draft.frame.kept_tools:
            continue
        # A preview of these would only make the agent ask again.
        wanted = (
            exchange.call["name"] == RETRIEVE
            or (exchange.file is not None and exchange.file.ranged)
            or (exchange.key, size) in earlier
            or is_instruction(exchange, asked)
            or is_from_person(exchange)
            or keeps_list(exchange)
        )
        if wanted and size <= min(_ASKED_FOR, draft.window * _LARGEST_RESULT):
            continue
        tokens = min(_SOURCE_PREVIEW if is_source(text) else _PREVIEW, limit * 3 // 4)
        if size > tokens + 2 * MARKER_TOKENS:
            shown = reduce(text, tokens, f"{asked}\n{agent_question(reply)}")
            names = hidden_names(text, names_in(shown), _NAMES)
            detail = f"It also mentions: {names}. An excerpt:" if names else "An excerpt:"
            changes |= draft.cutting(exchange.result, end=shown, detail=detail, keep_media=True)
    draft.change(changes)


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
    """When the window is nearly full."""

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
