"""LangGraph's checkpoints in SQLite or PostgreSQL. Each thread that has `messages` is a run."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

from langchain_core.messages import BaseMessage

from ....checkpoints import without_password
from ....checkpoints.reading import reading_sqlite
from ....checkpoints.writes import Step, stored_steps
from ....core.channels import fold_messages
from ....core.errors import SettingsError
from ....core.io import run_blocking
from ....core.messages import tag_of
from ....core.thread import HOSTED
from ....graph.persistence import reading
from ....graph.threads import address
from ..formats import Compaction
from ..recording import end_answer
from .messages import add, messages_in
from .transcript import Transcript, at

SIGNATURE = b"SQLite format 3\0"
_THREADS = "SELECT thread_id FROM checkpoints GROUP BY thread_id ORDER BY min(checkpoint_id)"


def read(database: Path | str) -> list[Transcript]:
    return [_thread(thread, steps) for thread, steps in threads_in(database)]


def threads_in(database: Path | str) -> Iterator[tuple[str, list[Step]]]:
    opened = reading_sqlite(database.absolute()) if isinstance(database, Path) else reading(database)
    try:
        with opened as (saver, _):
            # The saver's own listing would load every checkpoint of every thread at once.
            rows = cast(Any, saver).conn.execute(_THREADS).fetchall()
            for thread in (row["thread_id"] if isinstance(row, dict) else row[0] for row in rows):
                yield thread, run_blocking(stored_steps(saver, address(thread)))
    except SettingsError:
        raise
    except (NotImplementedError, ValueError) as error:
        shown = without_password(str(database))
        raise SettingsError(
            f"{shown}: its checkpoints are encrypted, pickled or damaged ({error})."
        ) from None


def _thread(thread: str, steps: Sequence[Step]) -> Transcript:
    # What a sculptor removed is what replay is to measure, so its threads are played whole.
    whole = any("ledger" in step.values for step in steps)
    with at(f"thread {thread}"):
        return _transcript(thread, steps, whole)


def _transcript(thread: str, steps: Sequence[Step], whole: bool) -> Transcript:
    """Collect each message as it was first written. Unless `whole`, a removal counts as a compaction."""
    run, seen, before = Transcript(thread), set[str | None](), set[str | None]()
    answered = (0, None)
    for step, context in zip(steps, _contexts(steps), strict=True):
        ledger = step.values.get(f"{HOSTED}ledger") or step.values.get("ledger")
        turn = ledger.get("turn", 0) if isinstance(ledger, dict) else 0
        now = {message.id for message in context}
        new = [m for m in context if m.id not in seen and m.type != "invalid" and "note" not in tag_of(m)]
        if not whole and before - now:
            reply = new[-1:] if new and new[-1] is context[-1] and new[-1].type == "ai" else []
            kept = (m.model_dump() for m in context[: len(context) - len(reply)] if m.type != "invalid")
            run.messages.append(Compaction.to(messages_in(kept)))
            new = reply
        for message in new:
            # With durability="exit", one step has many turns.
            if message.type == "ai" and (which := (turn, tag_of(message).get("withdrawn"))) != answered:
                end_answer(run.messages)
                answered = which
            add(run, message.model_dump(exclude={"usage_metadata"} if whole else None))
        seen, before = seen | now, now
    return run


def _contexts(steps: Sequence[Step]) -> Iterator[list[BaseMessage]]:
    """Yield the messages at each step. A delta channel stores them whole only now and then."""
    context: list[BaseMessage] = []
    for step in steps:
        if "messages" in step.values:
            context = fold_messages([], [step.values["messages"]])
        else:
            context = fold_messages(context, [task["messages"] for task in step.tasks if "messages" in task])
        yield context
