"""The points that lessons come from and are tested at: replies that were stopped, or that passed."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from langchain_core.messages import BaseMessage

from ...core.errors import SettingsError
from ...core.files import read_text
from ...core.messages import calls_of
from ...core.secrets import redact
from ...review.schedule import ANSWER, BEFORE
from ..recordings import Recording
from ..recordings.readers.checkpoints import threads_in
from ..recordings.sources import is_database
from ..report.stored_thread import StoredThread, prefix_of
from .audit import RESULT
from .inputs import numbered_turns, read_runs
from .judging import words_of
from .results import Audit, Finding


@dataclass(frozen=True)
class Point:
    run: Recording
    context: Sequence[BaseMessage]
    reply: BaseMessage
    objection: str | None
    """None where the reply passed."""
    right: Sequence[str]
    """The tools that it was right to call here, as far as is known."""


def read_points(source: Path | str) -> list[Point]:
    """Read the points from an audit's folder or JSON file, or from a database of threads."""
    if Path(source).is_dir() or Path(source).suffix == ".json":
        return list(_of_audit(Path(source, RESULT) if Path(source).is_dir() else Path(source)))
    if Path(source).is_file() and not is_database(Path(source)):
        raise SettingsError(
            f"{source}: this holds no verdicts. Run `sculpt audit` on it, and name its folder."
        )
    runs = {run.name: run for run in read_runs(source)[0]}
    return [
        point
        for name, steps in threads_in(Path(source) if Path(source).is_file() else source)
        if name in runs and (prefix := prefix_of(steps)) is not None
        for point in _of_thread(runs[name], StoredThread(steps, prefix))
    ]


def _of_audit(path: Path) -> Iterator[Point]:
    try:
        audit = Audit.model_validate(json.loads(read_text(path)))
    except (ValueError, RecursionError):
        raise SettingsError(
            f"{path}: this is not an audit. Run `sculpt audit`, and name its folder."
        ) from None
    try:
        runs, _ = read_runs(audit.log)
    except SettingsError as error:
        advice = " An audit stores no password, so set PGPASSWORD." if "://" in audit.log else ""
        raise SettingsError(f"The audit's log is needed too. {error}{advice}") from None
    # A run's last call is judged again as its ending. The first check comes last here, and so is kept.
    checks = {(check.run, check.turn): check for check in reversed([*audit.findings, *audit.passed])}
    for run in runs:
        context: list[BaseMessage] = []
        for turn, (compacted, before, reply, results) in enumerate(numbered_turns(run), 1):
            context = [*([] if compacted else context), *before]
            if isinstance(check := checks.get((run.name, turn)), Finding):
                if check.agent != redact(words_of(reply)):
                    raise SettingsError(f"{audit.log} has changed since its audit. Run `sculpt audit` again.")
                if check.outcome != "asked":
                    yield Point(
                        run, context, reply, f"{check.reason} {check.note}", [c.name for c in check.calls]
                    )
            elif check:
                yield Point(run, context, reply, None, check.tools)
            context = [*context, reply, *results]


def _of_thread(run: Recording, thread: StoredThread) -> Iterator[Point]:
    for number, reply in thread.replies.items():
        turn = thread.turns[number]
        said = [one for one in turn.verdicts if one["trigger"] in (BEFORE, ANSWER) and one["proposed"]]
        if not (said and turn.context):
            continue
        if (last := said[-1])["proposed"] in ("pass_through", "allow"):
            yield Point(run, turn.context, reply, None, [call["name"] for call in calls_of(reply)])
        elif last["proposed"] in ("block", "rollback", "rewrite_context"):
            step = thread.replies.get(number + 1) if last.get("outcome") == "corrected" else None
            right = [call["name"] for call in calls_of(step)] if step else []
            yield Point(run, turn.context, reply, f"{last['reason']} {last.get('note') or ''}", right)
