"""A call's time limit. A blocking tool gets a thread of its own, so none of its time is spent in a queue."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from copy import copy
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, Tool
from langgraph.prebuilt.tool_node import ToolCallRequest

from ..core.io import abandoned, either, wait_for

Execute = Callable[[ToolCallRequest], Any]
"""ToolNode's own way to run the call: blocking under `invoke`, awaitable under `ainvoke`."""


class TooSlow(Exception):
    pass


async def within(seconds: float | None, execute: Execute, request: ToolCallRequest) -> Any:
    if seconds is None:
        return await either(execute, execute, request)
    return await either(_within, _awithin, seconds, execute, request)


def _within(seconds: float, execute: Execute, request: ToolCallRequest) -> Any:
    signal = Future[None]()

    def run() -> Any:
        abandoned.set(signal)
        return execute(request)

    outcome = _start(run)
    try:
        if not wait([outcome], seconds).done:
            raise TooSlow
    except BaseException:  # Ctrl-C too
        signal.set_result(None)
        raise
    return outcome.result()


async def _awithin(seconds: float, execute: Execute, request: ToolCallRequest) -> Any:
    if request.tool and _only_blocks(request.tool):
        request = request.override(tool=_on_own_thread(request.tool))
    limit = asyncio.timeout(seconds)
    try:
        async with limit:
            return await execute(request)
    except TimeoutError:
        if limit.expired():
            raise TooSlow from None
        raise


def _only_blocks(tool: BaseTool) -> bool:
    """Whether LangChain would run it in the event loop's small pool of threads."""
    base = next((kind for kind in (StructuredTool, Tool) if isinstance(tool, kind)), BaseTool)
    inherited = all(getattr(type(tool), name) is getattr(base, name) for name in ("ainvoke", "arun", "_arun"))
    return inherited and not getattr(tool, "coroutine", None)


def _on_own_thread(tool: BaseTool) -> BaseTool:
    async def ainvoke(*args: Any, **kwargs: Any) -> Any:
        return await wait_for(_start(lambda: tool.invoke(*args, **kwargs)))

    stand_in = copy(tool)
    vars(stand_in)["ainvoke"] = ainvoke
    return stand_in


def _start(run: Callable[[], Any]) -> Future[Any]:
    outcome: Future[Any] = Future()

    def work() -> None:
        try:
            outcome.set_result(run())
        except SystemExit as error:  # as argparse raises
            outcome.set_exception(RuntimeError(f"the tool exited with {error.code!r}"))
        except StopIteration as error:  # which asyncio cannot pass on
            outcome.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            outcome.set_exception(error)

    # Python cannot stop a thread. As a daemon, one that hangs at least lets the process end.
    threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
    return outcome
