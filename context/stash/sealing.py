"""A server deletes a thread's checkpoints, and not its part of the store. So what goes there is encrypted."""

import json
from contextlib import suppress
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from ...core.io import either
from ...core.state import StashItem
from ...core.thread import Thread


class Seal:
    def __init__(self, thread: Thread, saver: BaseCheckpointSaver[Any] | None) -> None:
        self._at: RunnableConfig = {"configurable": {"thread_id": thread.id}}
        self._own, self._saver = thread.ledger.stash.secret if thread.ledger.stash else "", saver
        self._secrets = {self._own} - {""}

    def close(self, item: StashItem) -> str:
        text = json.dumps(item)  # as text, since PostgreSQL refuses NUL in JSON values
        return Fernet(self._own).encrypt(text.encode()).decode() if self._own else text

    async def open(self, text: str) -> StashItem | None:
        """Decrypt an item. None if it is of a deleted thread that had the same id."""
        if text.startswith("{"):
            return json.loads(text)
        for secret in self._secrets:
            with suppress(InvalidToken):
                return json.loads(Fernet(secret).decrypt(text))
        if not (saver := self._saver):
            return None

        async def alist() -> list[CheckpointTuple]:
            return [saved async for saved in saver.alist(self._at)]

        # Another agent or another branch of this thread has a secret of its own.
        for saved in await either(lambda: list(saver.list(self._at)), alist):
            values = saved.checkpoint["channel_values"]
            ledger = values.get("sculpt_ledger") or values.get("ledger") or {}
            with suppress(KeyError, TypeError):
                self._secrets.add(ledger["stash"]["secret"])
        self._saver = None
        return await self.open(text)
