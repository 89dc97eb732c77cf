"""A checkpointer and a store in one database, which serve both `invoke` and `ainvoke`.

LangGraph's sync savers refuse async calls, and its async ones belong to one event loop. So these are the
sync ones, with async methods that call them on threads of their own.
"""

import asyncio
import weakref
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.store.base import BaseStore, Op, Result

T = TypeVar("T")

CONNECTIONS = 4


class Database:
    """Closes what was opened: on request, when nothing uses it any more, or when the process ends."""

    def __init__(self, opened: ExitStack) -> None:
        # Not the loop's own pool: slow tools can fill that, and saving would wait for them.
        self._threads = ThreadPoolExecutor(CONNECTIONS, thread_name_prefix="sculpt-database")
        opened.callback(self._threads.shutdown, wait=False)
        self.close = weakref.finalize(self, opened.pop_all().close)

    async def call(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        return await asyncio.wrap_future(self._threads.submit(function, *args, **kwargs))


class Saver(BaseCheckpointSaver[str]):
    database: Database
    location: str

    def close(self) -> None:
        """Close the connections now, the store's too."""
        self.database.close()

    def lock_thread(self, thread_id: str, held: ExitStack) -> bool:
        """Lock a thread until `held` or the process ends. False if another process has it."""
        raise NotImplementedError

    def erase_deleted(self) -> None:
        """Overwrite what the database's files still hold of deleted rows, where that can be done."""

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self.database.call(self.get_tuple, config)

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for saved in await self.database.call(lambda: list(self.list(config, **options))):
            yield saved

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return await self.database.call(self.put, *args, **kwargs)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        await self.database.call(self.put_writes, *args, **kwargs)

    async def adelete_thread(self, thread_id: str) -> None:
        await self.database.call(self.delete_thread, thread_id)

    async def aget_delta_channel_history(self, **options: Any) -> Any:
        return await self.database.call(self.get_delta_channel_history, **options)


class Store(BaseStore):
    database: Database

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self.database.call(self.batch, list(ops))
