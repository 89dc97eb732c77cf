"""Marks the time in which a tool runs. What changes in the workspace at any other time is someone else's."""

import threading
from collections.abc import AsyncGenerator
from contextlib import ExitStack, asynccontextmanager

from ..core.io import off_loop
from ..core.thread import Thread
from .harness import Harness


@asynccontextmanager
async def at_work(thread: Thread, harness: Harness, tool: str) -> AsyncGenerator[None]:
    workspace = harness.workspace
    if not workspace or harness.effects(tool) == "none" or any(own.name == tool for own in workspace.tools):
        yield  # the workspace's own tools mark it themselves
        return
    stack, lock = ExitStack(), threading.Lock()  # a cancelled call may reach its end while it still begins

    def begin() -> None:
        with lock:
            stack.enter_context(workspace.snapshots(thread).agent_at_work())

    def end() -> None:
        with lock:
            stack.close()

    try:
        await off_loop(begin)
        yield
    finally:
        await off_loop(end)
