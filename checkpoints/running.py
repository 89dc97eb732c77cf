"""The threads that have a step of ours in a running invocation, whichever graph hosts the step."""

from langgraph.checkpoint.base import BaseCheckpointSaver

from ..core.internals import at_end_of_invocation, checkpointer_in, shared_by_tasks
from ..core.thread import Thread
from .database import Saver

running: list[tuple[object, str]] = []


def thread_key(saver: BaseCheckpointSaver[str], thread_id: object) -> tuple[object, str]:
    return saver.location if isinstance(saver, Saver) else id(saver), str(thread_id)


def mark_running(thread: Thread) -> None:
    saver = checkpointer_in(thread.config)
    if saver and "running" not in (shared := shared_by_tasks(thread.config)):
        running.append(shared.setdefault("running", thread_key(saver, thread.id)))
        at_end_of_invocation(thread.config, lambda: running.remove(shared["running"]))
