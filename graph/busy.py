"""One invocation at a time on a thread. Two would go on from the same checkpoint, and one would be lost."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import Any

from langchain_core.runnables import RunnableConfig, patch_config
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel

from ..checkpoints.database import Saver
from ..checkpoints.running import running, thread_key
from ..core.errors import SculptError
from ..core.io import either, run_blocking, sleep
from .resent import without_resent
from .threads import address

_TRIES, _PAUSE = 20, 0.05  # a stream that was cancelled or left needs a moment to close

_running: dict[tuple[object, str], "Invocation"] = {}


class Invocation:
    """Holds its thread for as long as its stream is open."""

    def __init__(
        self, graph: Pregel[Any, Any, Any, Any], saver: BaseCheckpointSaver[Any], config: RunnableConfig
    ) -> None:
        self._graph, self._saver, self._config = graph, saver, config
        self._id: str = config.get("configurable", {})["thread_id"]
        self._key = thread_key(saver, self._id)
        self._stream: Any = None
        self._reader: object = None
        """Who was given the last chunk, and has not asked for the next."""
        self._cut_short = self._ended = False
        self._held, self._changing = ExitStack(), threading.Lock()

    def stream(self, start: Callable[[Any], Any], given: Any) -> Generator[Any]:
        try:
            self._stream = start(run_blocking(self._begin(given)))
            for chunk in self._stream:
                self._reader = _current_reader()
                yield chunk
                self._reader = None
            self._check_whole()
        finally:
            run_blocking(self._end())

    async def astream(self, start: Callable[[Any], Any], given: Any) -> AsyncGenerator[Any]:
        try:
            self._stream = start(await self._begin(given))
            async for chunk in self._stream:
                self._reader = _current_reader()
                yield chunk
                self._reader = None
            self._check_whole()
        finally:
            await self._end()

    @asynccontextmanager
    async def holding(self) -> AsyncGenerator[None]:
        """Hold the thread with no stream."""
        try:
            await self._begin(None)
            yield
        finally:
            await self._end()

    async def _begin(self, given: Any) -> Any:
        for _ in range(_TRIES):
            if (first := _running.get(self._key)) and first._reader == _current_reader():
                await first._give_way()
            is_free = self._key not in running and _running.setdefault(self._key, self) is self
            if is_free and await self._in_database(self._lock):
                return await without_resent(given, self._saver, address(self._config))
            await sleep(_PAUSE)
        raise SculptError(
            f"The thread {str(self._id)!r} is busy with another invocation, so nothing was changed. "
            "Try again when that one has ended, or close its stream."
        )

    async def _give_way(self) -> None:
        """End this stream.

        Its own reader invokes the thread again, as to answer an interrupt, and would wait for ever.
        """
        await self._end()
        latest = patch_config(self._config, configurable={"checkpoint_id": None})
        state = await either(self._graph.get_state, self._graph.aget_state, latest)
        self._cut_short = bool(state.next) and not state.interrupts

    def _check_whole(self) -> None:
        if self._cut_short:
            raise SculptError(f"This stream was ended by a later invocation on the thread {str(self._id)!r}.")

    async def _end(self) -> None:
        stream = self._stream
        try:
            if isinstance(stream, Generator):
                stream.close()
            elif stream and not stream.ag_running:  # an event loop that ends closes it by itself
                await either(lambda: None, stream.aclose)
        finally:
            try:
                await self._in_database(self._unlock)
            finally:
                if _running.get(self._key) is self:
                    del _running[self._key]

    async def _in_database(self, change: Callable[[Saver], bool]) -> bool:
        """Lock or unlock the thread in the database.

        Other processes are kept out only of one that we opened.
        """
        if not isinstance(saver := self._saver, Saver):
            return True
        return await either(lambda: change(saver), lambda: asyncio.shield(saver.database.call(change, saver)))

    def _lock(self, saver: Saver) -> bool:
        with self._changing:  # after a cancel, this may come later than `_unlock`
            return not self._ended and saver.lock_thread(str(self._id), self._held)

    def _unlock(self, saver: Saver) -> bool:
        with self._changing:
            self._ended = True
            self._held.close()
        return True


def _current_reader() -> object:
    with suppress(RuntimeError):
        if task := asyncio.current_task():
            return task
    return threading.current_thread()
