"""The default policy: preview large results as they arrive, and fold old turns into a log in batches.

An edit makes all that follows it uncached. So the log only grows, and turns are folded only once keeping
them has cost as much as the edit will.
"""

import re
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolCall

from ..core.messages import calls_of, tag_of, text_of
from ..core.tokens import text_tokens, total_tokens
from .draft import Draft
from .excerpts import excerpt, interests, is_source, names
from .groups import Group, groups
from .log import log_of
from .previews import ends, whole_lines
from .retrieval import RETRIEVE
from .strategies import Offload, Rule
from .summaries import may_summarize, summarize_run

# Tokens
_LARGE_OUTPUT, _OUTPUT_ENDS = 1_000, 450
_LARGE_SOURCE, _SOURCE_ENDS, _SOURCE_PASSAGES = 3_000, 200, 1_200
_LARGE_RANGE = 20_000
_NAMES = 150
_RECENT = 2_500
_LEAST_SAVING = 3_000
_LONG_ANSWER, _ANSWER_ENDS = 400, 150
_LONGEST_LOG = 16_000

_LOG_SHARE = 0.25  # of a turn's size, roughly
_CROWDED = 0.75  # of the window

_RANGE_ARGUMENT = re.compile(r"(^|_)(range|lines?|offset|page)($|_)|(?<=[a-z])(Range|Line)", re.ASCII)
_RANGE_COMMAND = re.compile(r"\bsed +-n\b|\b(head|tail) +-(n *)?\+?\d|\bNR *[<>=]")


def auto_strategies() -> list[Rule]:
    return [PreviewLarge(), Fold(), SummarizeLog(), summarize_at(0.85)]


def summarize_at(utilization: float) -> Rule:
    return Offload.summarize("*").when(utilization=utilization, preserve_recent=4)


class PreviewLarge(Rule):
    async def apply(self, draft: Draft) -> None:
        for reply, *results in [group for group in groups(draft.messages) if group[0].type == "ai"][-1:]:
            for call, result in zip(calls_of(reply), results, strict=False):
                text = text_of(result)
                size = text_tokens(text)
                if size <= _LARGE_OUTPUT or "form" in tag_of(result) or draft.protects(result):
                    continue
                # What was asked for by range would only be asked for again.
                if _is_ranged(call) and size <= min(_LARGE_RANGE, draft.window * 2 // 3):
                    continue
                if not (source := is_source(text)) or size > _LARGE_SOURCE:
                    _preview(draft, result, text, source)


def _is_ranged(call: ToolCall) -> bool:
    return call["name"] == RETRIEVE or any(
        value is not None and (_RANGE_ARGUMENT.search(name) or _RANGE_COMMAND.search(str(value)[:500]))
        for name, value in call["args"].items()
    )


def _preview(draft: Draft, result: BaseMessage, text: str, source: bool) -> None:
    start, end = whole_lines(*ends(text, _SOURCE_ENDS if source else _OUTPUT_ENDS))
    wanted = interests(draft.messages)
    passages = excerpt(text, _SOURCE_PASSAGES, wanted, start + end) if source else ""
    first, last = start.count("\n") + 2, text.count("\n") - end.count("\n")
    detail = [f"That is lines {first}-{last}."] if first <= last else []
    if hidden := names(text[len(start) : len(text) - len(end)], _NAMES, wanted, start + passages + end):
        detail.append(f"It mentions: {hidden}")
    if passages:
        end = f"[Parts of it, each after @ and its line number:]\n{passages}\n[Its end:]\n{end}"
    draft.cut(result, start, end, detail=" ".join(detail), keep_media=True)


class Fold(Rule):
    async def apply(self, draft: Draft) -> None:
        found = groups(draft.messages)
        sizes = list(map(total_tokens, found))
        old = [
            index for index in range(_recent_start(draft, sizes)) if _folds(draft, found[index], sizes[index])
        ]
        if not old or not _due(draft, sizes, old):
            return
        for answer in (found[index][0] for index in old if not calls_of(found[index][0])):
            draft.shorten(answer, *ends(text_of(answer), _ANSWER_ENDS))
        for run in draft.removable_runs(
            m for index in old if calls_of(found[index][0]) for m in found[index]
        ):
            log = await log_of(draft, run)
            if text_tokens(log) < total_tokens(run):
                draft.replace_with(run, "log", log)


def _recent_start(draft: Draft, sizes: Sequence[int]) -> int:
    start, room = len(sizes), min(_RECENT, draft.window // 4)
    while start and (room >= sizes[start - 1] or len(sizes) - start < 2):
        start -= 1
        room -= sizes[start]
    return start


def _folds(draft: Draft, group: Group, size: int) -> bool:
    """Rounds of calls do. What the user and the agent said to each other stays, but for long answers."""
    reply = group[0]
    long_answer = isinstance(reply, AIMessage) and size > _LONG_ANSWER and "note" not in tag_of(reply)
    return bool(calls_of(reply) or long_answer) and not draft.protects(reply)


def _due(draft: Draft, sizes: Sequence[int], old: Sequence[int]) -> bool:
    saving = sum(sizes[index] for index in old) * (1 - _LOG_SHARE)
    if draft.overflowed or (draft.utilization >= _CROWDED and saving >= draft.window / 10):
        return True
    cached = draft.frame.model.cache_ratio
    spent_on_keeping = (
        cached * (1 - _LOG_SHARE) * sum(sizes[i] * age for age, i in enumerate(reversed(old), 1))
    )
    cost_of_edit = (1 - cached) * (sum(sizes[old[0] :]) - saving)
    return saving >= _LEAST_SAVING and spent_on_keeping >= cost_of_edit


class SummarizeLog(Rule):
    """Keeps a very long run's context, and so the cost of each turn, from growing with the window."""

    def calls_model(self, draft: Draft) -> bool:
        return may_summarize(draft.thread) and bool(self._long_runs(draft))

    async def apply(self, draft: Draft) -> None:
        for run in self._long_runs(draft):
            await summarize_run(draft, run)

    def _long_runs(self, draft: Draft) -> list[list[BaseMessage]]:
        notes = [m for m in draft.messages if tag_of(m).get("note") in ("log", "summary", "marker")]
        if total_tokens(notes) <= _LONGEST_LOG:
            return []
        # The newest log stays: it is what the agent was doing a moment ago.
        return [run for run in draft.removable_runs(notes[:-1]) if total_tokens(run) > _LONGEST_LOG]
