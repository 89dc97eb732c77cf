"""LangGraph's checkpoints in a SQLite file. Each thread that has `messages` is a run."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

from ....core.channels import fold_messages
from ....core.errors import SettingsError
from ....core.messages import tag_of
from ..formats import Compaction
from .messages import add, messages_in
from .transcript import Transcript, at

SIGNATURE = b"SQLite format 3\0"


def read(path: Path) -> list[Transcript]:
    try:
        # A saver writes when it is opened, so it gets a temporary copy.
        with closing(sqlite3.connect("")) as copy:
            with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as original:
                original.backup(copy)
            threads = copy.execute(
                "SELECT thread_id FROM checkpoints GROUP BY 1 ORDER BY min(rowid)"
            ).fetchall()
            # It builds only LangChain's and LangGraph's own types, whatever class the file names.
            saver = SqliteSaver(copy, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
            return [_thread(saver, thread) for (thread,) in threads]
    except sqlite3.Error as error:
        raise SettingsError(f"this is not a database of LangGraph's checkpoints ({error}).") from None
    except NotImplementedError as error:
        raise SettingsError(f"its checkpoints are encrypted or pickled ({error}).") from None


def _thread(saver: SqliteSaver, thread: str) -> Transcript:
    with at(f"thread {thread}"):
        steps: list[CheckpointTuple] = []
        step = saver.get_tuple({"configurable": {"thread_id": thread, "checkpoint_ns": ""}})
        while step:
            steps.append(step)
            step = saver.get_tuple(step.parent_config) if step.parent_config else None
        # What a sculptor removed is what replay is to measure, so its threads are played whole.
        whole = any("ledger" in step.checkpoint["channel_values"] for step in steps)
        return _transcript(thread, _contexts(steps[::-1]), whole)


def _transcript(thread: str, contexts: Iterator[list[BaseMessage]], whole: bool) -> Transcript:
    """Each message as it was first written."""
    run, seen, before = Transcript(thread), set[str | None](), set[str | None]()
    for context in contexts:
        now = {message.id for message in context}
        new = [m for m in context if m.id not in seen and m.type != "invalid" and "note" not in tag_of(m)]
        if not whole and before - now:
            reply = new[-1:] if new and new[-1] is context[-1] and new[-1].type == "ai" else []
            kept = (m.model_dump() for m in context[: len(context) - len(reply)] if m.type != "invalid")
            run.messages.append(Compaction.to(messages_in(kept)))
            new = reply
        for message in new:
            add(run, message.model_dump())
        seen, before = seen | now, now
    return run


def _contexts(steps: Sequence[CheckpointTuple]) -> Iterator[list[BaseMessage]]:
    """The messages at each step. A delta channel has them only now and then, and writes in between."""
    context, writes = list[BaseMessage](), list[Any]()
    for step in steps:
        if (saved := step.checkpoint["channel_values"].get("messages")) is not None:
            context, writes = [], [saved]
        yield (context := fold_messages(context, [getattr(write, "value", write) for write in writes]))
        writes = [value for _, channel, value in step.pending_writes or () if channel == "messages"]
