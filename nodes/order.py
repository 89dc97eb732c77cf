"""Calls run side by side, yet models write an edit and the command that tests it in one reply."""

from collections.abc import AsyncGenerator
from concurrent.futures import Future
from contextlib import asynccontextmanager

from langchain_core.messages import ToolCall

from ..core.internals import shared_by_tasks, unfinished_inputs
from ..core.io import wait_for
from ..core.thread import Thread
from .harness import Harness

_EDITS = ("write_file", "edit_file")


@asynccontextmanager
async def in_order(thread: Thread, harness: Harness, call: ToolCall) -> AsyncGenerator[None]:
    """Make a workspace tool wait for the file edits that come before it in the reply."""
    if not harness.workspace or all(tool.name != call["name"] for tool in harness.workspace.tools):
        yield
        return
    ends: dict[str, Future[None]] = shared_by_tasks(thread.config)

    def end_of(made: ToolCall) -> Future[None]:
        return ends.setdefault(f"{thread.ledger.turn} {made['id']}", Future())

    try:
        # Tasks start in this order too, so an earlier one never waits for the thread that this one holds.
        for (earlier,) in unfinished_inputs(thread.config):
            if earlier["id"] == call["id"]:
                break
            if earlier["name"] in _EDITS:
                await wait_for(end_of(earlier))
        yield
    finally:
        if call["name"] in _EDITS:
            end_of(call).set_result(None)
