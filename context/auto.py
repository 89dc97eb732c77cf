"""The default policy: preview large results as they arrive, and fold old turns into a log in batches.

An edit makes all that follows it uncached. So the log only grows, and turns are folded only once keeping
them has cost as much as the edit will.
"""

import re
from collections.abc import Sequence

from langchain_core.messages import BaseMessage, ToolCall

from ..core.messages import calls_of, tag_of, text_of
from ..core.tokens import text_tokens, total_tokens
from .draft import Draft
from .groups import Group, groups
from .log import log_of
from .previews import ends, names, whole_lines
from .retrieval import RETRIEVE
from .strategies import Offload, Rule
from .summaries import may_summarize, summarize_run

LARGE_RESULT = 1_500
PREVIEW = 750
PREVIEW_NAMES = 150
RECENT = 4_000
LOG_SHARE = 0.25  # of a turn's size, roughly
LONGEST_LOG = 16_000
CROWDED = 0.75

_RANGE_ARGUMENT = re.compile(r"(^|_)(range|lines?|offset|limit|page)($|_)|(?<=[a-z])(Range|Line)", re.ASCII)
_RANGE_COMMAND = re.compile(r"\bsed +-n\b|\b(head|tail) +-(n *)?\+?\d|\bNR *[<>=]")


def auto_strategies() -> list[Rule]:
    return [PreviewLarge(), Fold(), SummarizeLog(), summarize_at(0.85)]


def summarize_at(utilization: float) -> Rule:
    return Offload.summarize("*").when(utilization=utilization, preserve_recent=4)


class PreviewLarge(Rule):
    async def apply(self, draft: Draft) -> None:
        for reply, *results in groups(draft.messages)[-1:]:
            for call, result in zip(calls_of(reply), results, strict=False):
                # What was asked for by range would only be asked for again.
                limit = (
                    max(LARGE_RESULT, min(20_000, draft.window // 2)) if _is_ranged(call) else LARGE_RESULT
                )
                text = text_of(result)
                if text_tokens(text) > limit and "form" not in tag_of(result) and not draft.protects(result):
                    _preview(draft, result, text)


def _is_ranged(call: ToolCall) -> bool:
    return call["name"] == RETRIEVE or any(
        value is not None and (_RANGE_ARGUMENT.search(name) or _RANGE_COMMAND.search(str(value)[:500]))
        for name, value in call["args"].items()
    )


def _preview(draft: Draft, result: BaseMessage, text: str) -> None:
    start, end = whole_lines(*ends(text, PREVIEW))
    first, last = start.count("\n") + 2, text.count("\n") - end.count("\n")
    detail = f"That is lines {first}-{last}. " if first <= last else ""
    if hidden := names(text[len(start) : len(text) - len(end)], PREVIEW_NAMES, start + end):
        detail += f"It mentions: {' '.join(hidden)}"
    draft.cut(result, start, end, detail=detail.strip(), keep_media=True)


class Fold(Rule):
    async def apply(self, draft: Draft) -> None:
        found = groups(draft.messages)
        sizes = list(map(total_tokens, found))
        old = _old_rounds(draft, found, sizes)
        if old and _due(draft, sizes, old):
            for run in draft.removable_runs(message for index in old for message in found[index]):
                log = log_of(draft, run)
                if text_tokens(log) < total_tokens(run):
                    draft.stand_in(run, "log", log)


def _old_rounds(draft: Draft, found: Sequence[Group], sizes: Sequence[int]) -> list[int]:
    """The rounds of calls before the recent ones. What users and the agent said to each other stays."""
    start, room = len(found), min(RECENT, draft.window // 4)
    while start and (room >= sizes[start - 1] or len(found) - start < 2):
        start -= 1
        room -= sizes[start]
    return [
        index for index in range(start) if calls_of(found[index][0]) and not draft.protects(found[index][0])
    ]


def _due(draft: Draft, sizes: Sequence[int], old: Sequence[int]) -> bool:
    saving = sum(sizes[index] for index in old) * (1 - LOG_SHARE)
    if draft.overflowed or (draft.utilization >= CROWDED and saving >= draft.window / 10):
        return True
    cached = draft.frame.model.cache_ratio
    spent_on_keeping = (
        cached * (1 - LOG_SHARE) * sum(sizes[i] * age for age, i in enumerate(reversed(old), 1))
    )
    cost_of_edit = (1 - cached) * (sum(sizes[old[0] :]) - saving)
    return saving >= RECENT and spent_on_keeping >= cost_of_edit


class SummarizeLog(Rule):
    """Keeps a very long run's context, and so the cost of each turn, from growing with the window."""

    def pays(self, draft: Draft) -> bool:
        return may_summarize(draft.thread) and bool(self._long_runs(draft))

    async def apply(self, draft: Draft) -> None:
        for run in self._long_runs(draft):
            await summarize_run(draft, run)

    def _long_runs(self, draft: Draft) -> list[list[BaseMessage]]:
        notes = [m for m in draft.messages if tag_of(m).get("note") in ("log", "summary", "marker")]
        if total_tokens(notes) <= LONGEST_LOG:
            return []
        # The newest log stays: it is what the agent was doing a moment ago.
        return [run for run in draft.removable_runs(notes[:-1]) if total_tokens(run) > LONGEST_LOG]
