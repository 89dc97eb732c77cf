"""Folds old turns into the log.

An edit makes all that follows it uncached. So turns are folded in batches, once keeping them has cost as
much as the edit will.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from ...core.io import off_loop
from ...core.messages import calls_of, tag_of, text_of, turn_of
from ...core.tokens import text_tokens
from ..editing.draft import MARKER_TOKENS, Changes, Draft, replacing
from ..editing.groups import removable_ids
from ..stash.store import Stash
from ..strategies.conditions import amount_of
from ..strategies.offload import Rule
from .log import Log, conclusion
from .working_set import WorkingSet

# Tokens
_LEAST_SAVING = 3_000
_LEAST_OF_A_STRETCH = 100
_LONG_REPLY, _SHORT_REPLY = 350, 120

_CROWDED = 0.75  # of the window
_LEAST_TURNS_LEFT = 10
_PATIENCE = 0.6  # below 1, since some of what an edit sends again would leave the cache at the next one


class _Stretch(NamedTuple):
    """Groups in a row that may be folded, or one long reply that may be shortened."""

    indices: list[int]
    folds: bool
    size: int
    saving: int
    wasted: int
    """Tokens times the turns for which they were sent without need."""


@dataclass(frozen=True)
class Fold(Rule):
    recent: int | str

    async def apply(self, draft: Draft) -> None:
        if draft.estimate < min(_LEAST_SAVING, draft.window / 10) and not draft.overflowed:
            return
        if not any(map(_may_shrink, draft.messages)):  # as in a chat, which may be very long
            return
        working, due = await off_loop(self._plan, draft)
        if not due:
            return
        results = (m for stretch in due for index in stretch.indices for m in working.groups[index][1:])
        stash, references = Stash(draft.thread), filter(None, (tag_of(m).get("ref") for m in results))
        originals = {ref: item["text"] for ref in references if (item := await stash.get(ref))}
        await off_loop(_fold, draft, working, due, originals)

    def _plan(self, draft: Draft) -> tuple[WorkingSet, list[_Stretch]]:
        working = WorkingSet(draft)
        room = min(amount_of(self.recent, draft.window), draft.window // 2)
        recent = max(2, sum(total <= room for total in accumulate(reversed(working.sizes))))
        found = [s for s in _stretches(draft, working, recent) if s.saving >= _LEAST_OF_A_STRETCH]
        return working, _due(draft, working, found)


def _may_shrink(message: BaseMessage) -> bool:
    return message.type == "tool" or (message.type == "ai" and text_tokens(text_of(message)) > _LONG_REPLY)


def _stretches(draft: Draft, working: WorkingSet, recent: int) -> Iterator[_Stretch]:
    log, replies = Log(draft, working), [group[0] for group in working.groups[:-recent]]
    unused = {index for index, reply in enumerate(replies) if calls_of(reply) and index not in working.kept}
    free = removable_ids(draft.messages, working.ids(unused))

    def idle(index: int, needed_until: int = 0) -> int:
        return 1 + max(0, working.now - max(turn_of(replies[index]) + recent, needed_until))

    for folds, run in groupby(range(len(replies)), lambda index: replies[index].id in free):
        indices = list(run)
        if folds:
            savings = {index: working.sizes[index] - log.size(index) for index in indices}
            wasted = sum(saving * idle(i, working.expiry.get(i, 0)) for i, saving in savings.items())
            size = sum(working.sizes[index] for index in indices)
            yield _Stretch(indices, True, size, sum(savings.values()), wasted)
            continue
        for index in indices:
            reply, size = replies[index], text_tokens(text_of(replies[index]))
            whole = reply.type == "ai" and not tag_of(reply).keys() & {"form", "note"}
            if whole and size > _LONG_REPLY and index not in working.guidance and not draft.protects(reply):
                saving = size - _SHORT_REPLY - MARKER_TOKENS
                yield _Stretch([index], False, size, saving, saving * idle(index))


def _due(draft: Draft, working: WorkingSet, stretches: list[_Stretch]) -> list[_Stretch]:
    """The latest stretches, as far back as it pays best to break the cache."""
    crowded = draft.utilization >= _CROWDED and sum(s.saving for s in stretches) >= draft.window / 10
    if draft.overflowed or crowded:
        return stretches
    # Both are in units of what it costs to write a token to the cache.
    keep, resend = draft.frame.model.cache_ratio, 1 - draft.frame.model.cache_ratio
    turns_left = max(_LEAST_TURNS_LEFT, working.now // 2)  # a guess: long runs tend to go on
    after = list(accumulate(reversed(working.sizes)))[::-1]
    best, start, size, saving, wasted = 0.0, len(stretches), 0, 0, 0
    for at, stretch in reversed(list(enumerate(stretches))):
        size, saving, wasted = size + stretch.size, saving + stretch.saving, wasted + stretch.wasted
        following = after[stretch.indices[0]]
        pays = saving >= _LEAST_SAVING and keep * saving * turns_left >= resend * (following - saving)
        overdue = keep * wasted - _PATIENCE * resend * (following - size)
        if pays and overdue >= best:
            best, start = overdue, at
    return stretches[start:]


def _fold(draft: Draft, working: WorkingSet, due: list[_Stretch], originals: dict[str, str]) -> None:
    log, changes = Log(draft, working), Changes()
    for stretch in due:
        run = [message for index in stretch.indices for message in working.groups[index]]
        if stretch.folds:
            changes |= replacing(run, log.write(stretch.indices, originals))
        else:
            changes |= draft.cutting(run[0], *conclusion(text_of(run[0]), _SHORT_REPLY))
    draft.change(changes)
