"""A server copies a thread's checkpoints, but not its part of the store. So the copy fetches its stash."""

import secrets

from cryptography.fernet import Fernet
from langgraph.store.base import BaseStore, PutOp

from ...core.internals import is_served
from ...core.io import either
from ...core.state import StashMark
from ...core.thread import Thread, store_namespace
from .store import stored_pages


async def follow_copy(thread: Thread) -> None:
    """Give a copied thread a stash of its own.

    From then on the two are apart: either may be deleted, and neither sees what the other adds.
    """
    store, mark = thread.runtime.store, thread.ledger.stash
    if store is None or thread.id is None or thread.caller.agent:
        return
    top, own, _ = namespace = store_namespace(thread.id, "stash")
    mark = mark or StashMark(owner=own, key=secrets.token_hex(8))
    if is_served(thread.config) and not mark.secret:
        mark = mark.model_copy(update={"secret": Fernet.generate_key().decode()})
    thread.ledger.own_stash(mark)
    if mark.owner != own:
        try:
            await _copy(store, (top, mark.owner, "stash"), namespace, mark)
        except Exception as error:
            thread.warn("stash", f"The store failed, so this copied thread has no stash yet: {error!r}")
        else:
            thread.ledger.own_stash(mark.model_copy(update={"owner": own}))


async def _copy(store: BaseStore, source: tuple[str, ...], target: tuple[str, ...], mark: StashMark) -> None:
    async for page in stored_pages(store, source):
        puts = [
            PutOp(target, item.key, item.value, False)
            for item in page
            # An item from before there were marks has neither.
            if item.value.get("key", mark.key) == mark.key and item.value.get("write", 0) <= mark.writes
        ]
        await either(store.batch, store.abatch, puts)
