"""What left the context: in LangGraph's store where there is one, else with the checkpoints."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import BaseStore, PutOp, SearchItem
from langgraph.store.memory import InMemoryStore

from ...core.events import StashEvent
from ...core.internals import checkpointer_in
from ...core.io import either
from ...core.messages import tag_of
from ...core.state import StashItem
from ...core.thread import Thread, fingerprint, store_namespace
from ...core.tokens import message_tokens
from .sealing import Seal

REFERENCE = re.compile(r"t(\d+)-[0-9a-f]{8}")
_FIRST_PAGE = 100  # items
_PAGE_CHARS = 32_000_000


def reference_for(item: StashItem, turn: int) -> str:
    """An item's reference.

    It is made from the content, so that a step that runs twice stores the item once.
    """
    return f"t{turn}-{fingerprint(item['text'] + str(item.get('media', '')), 8)}"


class Stash:
    def __init__(self, thread: Thread, saver: BaseCheckpointSaver[Any] | None = None) -> None:
        """The stash of a thread. `saver` is needed only outside a run."""
        saver = saver or checkpointer_in(thread.config)
        self._thread, self._seal = thread, Seal(thread, saver)
        # A sub-agent shares its parent's thread id, and must not share its stash.
        shared = thread.id is not None and not thread.caller.agent
        self._store: BaseStore | None = thread.runtime.store if shared else None
        thread_lasts = saver is not None and not isinstance(saver, InMemorySaver)
        self._outlives_store = thread_lasts and type(self._store) is InMemoryStore
        self._namespace = store_namespace(thread.id or "", "stash")
        self.failure: Exception | None = None
        """Why `pages` gave only a part."""

    async def put(self, items: Mapping[str, StashItem], context: Sequence[BaseMessage] = ()) -> None:
        """Store the items. `context` holds what stands in their place."""
        thread = self._thread
        if not await self._put_in_store(items) or self._outlives_store:
            thread.stash.update({ref: item for ref, item in items.items() if ref not in thread.stash})
        previews = {tag_of(message).get("ref"): message for message in context} if items else {}
        for reference, item in items.items():
            event = StashEvent(
                type="stash", turn=thread.ledger.turn, reference=reference, label=item["label"]
            )
            if preview := previews.get(reference):
                event["tokens_before"] = tag_of(preview).get("tokens", 0)
                event["tokens_after"] = message_tokens(preview)
            thread.emit(event, content=[HumanMessage(item["text"])])

    async def _put_in_store(self, items: Mapping[str, StashItem]) -> bool:
        if not self._store or not items:
            return False
        mark = self._thread.ledger.record_stashing()
        values = {ref: {"json": self._seal.close(item), **mark} for ref, item in items.items()}
        puts = [PutOp(self._namespace, ref, value, False) for ref, value in values.items()]
        try:
            await either(self._store.batch, self._store.abatch, puts)
        except Exception as error:
            self._thread.warn("stash", f"The store failed, so this goes with the checkpoints: {error!r}")
            return False
        return True

    async def get(self, reference: str) -> StashItem | None:
        if reference in self._thread.stash or not self._store:
            return self._thread.stash.get(reference)
        found = await either(self._store.get, self._store.aget, self._namespace, reference)
        return await self._seal.open(found.value["json"]) if found else None

    async def pages(self) -> AsyncIterator[list[tuple[str, StashItem]]]:
        """Every item, in no order. The whole may be far larger than memory should be."""
        yield list(self._thread.stash.items())
        if not self._store:
            return
        try:
            async for page in stored_pages(self._store, self._namespace):
                items = [(found.key, await self._seal.open(found.value["json"])) for found in page]
                yield [(key, item) for key, item in items if item and key not in self._thread.stash]
        except Exception as error:
            self.failure = error


async def stored_pages(store: BaseStore, namespace: tuple[str, ...]) -> AsyncIterator[list[SearchItem]]:
    """Each item of a stash once."""
    offset, size, least, seen = 0, _FIRST_PAGE, _FIRST_PAGE, set[str]()
    while True:
        page = await either(store.search, store.asearch, namespace, limit=size, offset=offset)
        yield [found for found in page if found.key not in seen]
        seen.update(found.key for found in page)
        offset += len(page)
        if len(page) == size:
            # A store goes through all of its items for each page, so pages grow as far as is safe.
            chars = sum(len(found.value["json"]) for found in page)
            size = max(least, min(size * 8, size * _PAGE_CHARS // chars))
        elif len(seen) >= offset:
            return
        else:
            # PostgreSQL orders items of one moment anew for each page, so some came twice and some never.
            offset, size, least = 0, least * 4, least * 4
