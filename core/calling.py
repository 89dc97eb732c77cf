"""The harness's own tools: one coroutine each, which is handed the thread that called it."""

import re
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool
from pydantic import BaseModel

from .io import run_blocking
from .state import Effects
from .thread import Thread

calling_thread: ContextVar[Thread] = ContextVar("calling_thread")
"""Set while a tool runs. What the tool charges to this thread is added to the state."""


def usable_name(name: str) -> str:
    """The nearest name that every provider allows a tool."""
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:64]


def thread_tool(
    name: str,
    description: str,
    arguments: type[BaseModel],
    run: Callable[[Thread, Any], Coroutine[Any, Any, Any]],
    effects: Effects = "none",
) -> BaseTool:
    """Make a tool that is handed the thread that calls it.

    `run` gets the thread and the checked arguments, and raises `ToolException` to tell the model no.
    """

    async def call(**values: Any) -> Any:
        return await run(calling_thread.get(None) or Thread({}), arguments(**values))

    def call_blocking(**values: Any) -> Any:
        return run_blocking(call(**values))

    return StructuredTool(
        name=name,
        description=description,
        args_schema=arguments,
        func=call_blocking,
        coroutine=call,
        handle_tool_error=True,
        metadata={"effects": effects},
    )
