"""One body of code for `invoke` and `ainvoke`.

Logic is written as coroutines that wait only through this module. Under `ainvoke` they are ordinary
coroutines. Under `invoke`, `run_blocking` drives them with no event loop, and each wait blocks instead.
"""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM

T = TypeVar("T")

_blocking = ContextVar("blocking", default=False)
abandoned: ContextVar[Future[None] | None] = ContextVar("abandoned", default=None)
"""Done once nobody waits for the running code. That cancels what `run_on_new_loop` runs for it."""


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    token = _blocking.set(True)
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value
    finally:
        _blocking.reset(token)
    coroutine.close()
    raise RuntimeError("This code awaits an event loop, and invoke() has none. Use ainvoke().")


async def either(
    blocking: Callable[..., T], awaitable: Callable[..., Awaitable[T]], /, *args: Any, **kwargs: Any
) -> T:
    """Call whichever twin suits the way that the graph was invoked."""
    if not _blocking.get():
        return await awaitable(*args, **kwargs)
    token = _blocking.set(False)  # the callee may start an async graph of its own
    try:
        return blocking(*args, **kwargs)
    finally:
        _blocking.reset(token)


async def off_loop(function: Callable[..., T], /, *args: Any) -> T:
    """Call a blocking function, in a thread if there is an event loop to keep free."""
    return await either(lambda: function(*args), lambda: asyncio.to_thread(function, *args))


async def wait_for(future: Future[T]) -> T:
    """Wait for the result of another thread or task. To cancel the wait does not cancel that."""
    return await either(future.result, lambda: asyncio.shield(asyncio.wrap_future(future)))


async def sleep(seconds: float) -> None:
    await either(time.sleep, asyncio.sleep, seconds)


async def call_back(callback: Callable[..., T | Awaitable[T]], /, *args: Any) -> T:
    """Call a user's function, which may be sync or async whichever way the graph was invoked.

    A model that it calls does not speak for the agent, so its tokens are kept from the `messages` stream.
    """
    config = var_child_runnable_config.get() or {}
    token = var_child_runnable_config.set({**config, "tags": [*config.get("tags", []), TAG_NOSTREAM]})
    try:
        return await _call(callback, *args)
    finally:
        var_child_runnable_config.reset(token)


async def _call(callback: Callable[..., T | Awaitable[T]], /, *args: Any) -> T:
    result = callback(*args) if inspect.iscoroutinefunction(callback) else await off_loop(callback, *args)
    if not inspect.isawaitable(result):
        return result

    async def finish() -> T:
        return await result

    return await either(lambda: run_on_new_loop(finish()), finish)


def run_on_new_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, also where this thread already has a loop, as in a notebook."""

    async def run() -> T:
        task = asyncio.create_task(coroutine)

        def cancel(_: object) -> None:
            with suppress(RuntimeError):  # the loop is closed already
                task.get_loop().call_soon_threadsafe(task.cancel)

        if signal := abandoned.get():
            signal.add_done_callback(cancel)
        return await task

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(copy_context().run, asyncio.run, run()).result()
