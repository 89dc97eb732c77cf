"""What a caller may do to a thread from outside, through the input's `steer` key."""

from typing import Any

from ..context.editing.edits import commit_edit
from ..context.editing.groups import removable_ids, span
from ..context.strategies.summaries import ROLE, summarize_run
from ..core.config.documents import validate
from ..core.config.values import Count, Options
from ..core.errors import SettingsError
from ..core.thread import LimitReached, Thread
from ..review import Verdict
from ..review.choices import choices_for, ranges
from ..review.rewriting import of_turns, turn_ranges
from ..review.verdict import Opinion, Unusable, read_verdict
from .harness import Harness
from .verdicts import STEER, enact

SOURCE = STEER


class Steer(Options):
    verdict: Any = None
    rewind: Count | None = None
    """Any turn with a checkpoint, on any branch, even before the latest user message."""
    note: str | None = None
    force: bool = False
    """Restore files that someone else changed, too."""
    compact: str | None = None
    """Turns such as `3-9`."""
    summary: str | None = None
    """What to put in their place. Default: the summarizer's summary."""


async def steer(thread: Thread, harness: Harness, request: Any) -> None:
    """Carry out a caller's verdict or compaction.

    One that cannot be met is a warning, since an error would leave the thread stuck on it.
    """
    try:
        asked, verdict = checked(thread, request)
        if verdict is None:
            return await _compact(thread, harness, asked.compact or "", asked.summary)
        await enact(thread, harness, Opinion(verdict=verdict, by="person", trigger=SOURCE), asked.force)
    except (Unusable, SettingsError) as problem:
        thread.warn(SOURCE, str(problem))
    except LimitReached as reached:
        thread.warn(SOURCE, f"Nothing was changed, as the limit {reached.limit} is reached.")


def checked(thread: Thread, request: Any) -> tuple[Steer, Verdict | None]:
    """The request, with its verdict unless it is a compaction. Raises `Unusable` or `SettingsError`."""
    asked = validate(Steer, request)
    if asked.compact is not None:
        _check_compact(thread, asked.compact, asked.summary)
        return asked, None
    if asked.rewind is not None:
        return asked, rewind_verdict(thread, asked.rewind, asked.note)
    verdict = read_verdict(asked.verdict)
    choices_for(thread, None).check(thread, verdict)
    return asked, verdict


def _check_compact(thread: Thread, turns: str, summary: str | None) -> None:
    named = of_turns(thread.messages, turns)
    if not (going := removable_ids(thread.messages, {message.id for message in named})):
        raise Unusable(f"Turns {turns} hold nothing that may leave the context.")
    wanted = turn_ranges(turns)
    for start, end in (span([m]) for m in named if m.id in going and summary is not None):
        if not any(first <= start and end <= last for first, last in wanted):
            raise Unusable(f"Turns {start}-{end} are one entry by now. Give a summary of all of them.")


def rewind_verdict(thread: Thread, turn: int, note: str | None) -> Verdict:
    points = sorted(number for number in thread.turns if "checkpoint" in thread.turns[number])
    if turn not in points:
        why = (
            "The thread is at that turn." if turn == thread.ledger.head else f"Turn {turn} has no checkpoint."
        )
        raise Unusable(f"{why} It can be rewound to turns: {ranges(points)}.")
    return Verdict(action="rollback", turn=turn, note=note, reason="Rewound by a person.")


async def _compact(thread: Thread, harness: Harness, turns: str, summary: str | None) -> None:
    draft = await harness.draft(thread)
    runs = draft.removable_runs(of_turns(draft.messages, turns))
    if not thread.caller.cumulative:
        thread.renew_allowance()
    thread.ledger.record_success(ROLE)  # a person asks, so there is no waiting
    for run in runs:
        if summary is None:
            if not await summarize_run(draft, run):
                raise Unusable("No summary could be made, so nothing was changed.")
        elif run is runs[0]:
            draft.replace_with(run, "summary", f"{draft.marker_for(run)}\n{summary}".strip())
        else:
            draft.remove(run)
    await commit_edit(draft, "compaction", SOURCE)
