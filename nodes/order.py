"""Calls run side by side, yet models write an edit and the command that tests it in one reply."""

import time
from collections import deque

from langchain_core.messages import BaseMessage, ToolCall

from ..core.io import sleep
from ..core.messages import calls_of
from ..core.thread import Thread
from .harness import Harness

_EDITS = ("write_file", "edit_file")
_LONGEST_WAIT = 5.0  # an edit that ended before a crash is never seen to end in this process
_ended: deque[str] = deque(maxlen=2_000)


async def wait_for_earlier_edits(thread: Thread, harness: Harness, call: ToolCall) -> None:
    """A workspace tool waits for the file edits that come before it in the reply."""
    if not harness.workspace or all(tool.name != call["name"] for tool in harness.workspace.tools):
        return
    reply, deadline = _reply(thread), time.monotonic() + _LONGEST_WAIT
    for earlier in calls_of(reply):
        if earlier["id"] == call["id"]:
            return
        while (
            earlier["name"] in _EDITS and _key(reply, earlier) not in _ended and time.monotonic() < deadline
        ):
            await sleep(0.005)


def note_ended(thread: Thread, harness: Harness, call: ToolCall) -> None:
    if harness.workspace and call["name"] in _EDITS:
        _ended.append(_key(_reply(thread), call))


def _reply(thread: Thread) -> BaseMessage:
    return next(message for message in reversed(thread.messages) if calls_of(message))


def _key(reply: BaseMessage, call: ToolCall) -> str:
    return f"{reply.id} {call['id']}"
