"""All that was said in a thread, put together from what the checkpointer has anyway."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel
from langgraph.pregel.remote import RemoteGraph

from ..checkpoints.writes import PRUNED, Past, served_past, stored_past
from ..context.editing.groups import paired
from ..core.channels import as_messages
from ..core.errors import SculptError
from ..core.io import off_loop, run_blocking
from ..core.messages import is_fallback, is_placeholder, tag_of, tagged, turn_of
from ..core.thread import Thread
from .threads import address, saver_of

AnyGraph = Pregel[Any, Any, Any, Any] | RemoteGraph


def history(graph: AnyGraph, config: RunnableConfig | str) -> list[BaseMessage]:
    """What users, the inner model and tools said: whole and in order, whatever has left the context.

    `response_metadata["sculpt"]` has each message's `turn`, and `withdrawn: True` if a verdict took it back.
    `config` may be just the thread's id.
    """
    return run_blocking(ahistory(graph, config))


async def ahistory(graph: AnyGraph, config: RunnableConfig | str) -> list[BaseMessage]:
    """`history`, for async code."""
    at = address(config)
    past = await (
        served_past(graph, at) if isinstance(graph, RemoteGraph) else stored_past(saver_of(graph), at)
    )
    if not past.whole:
        raise SculptError(f"{PRUNED} Its present context is in get_state().")
    return await off_loop(_history, past)


def _history(past: Past) -> list[BaseMessage]:
    said = first_versions(past.messages) if past.context is None else _hosted(past.messages, past.context)
    thread = Thread(past.values)
    live = set(thread.turns.ancestors(thread.ledger.head))

    def withdrawn(message: BaseMessage) -> bool:
        if is_fallback(message) or not (turn := thread.turns[turn_of(message)]):
            return False
        if isinstance(message, HumanMessage) or message.type == "system":
            return turn.get("parent", 0) not in live  # it came before the reply whose number it has
        return turn_of(message) not in live or turn.get("withdrawn", False)

    # A call that is still running has no result yet, so the stand-in that `paired` makes is left out.
    ordered = [message for message in paired(list(said.values())) if message.id in said]
    return [tagged(message, withdrawn=True) if withdrawn(message) else message for message in ordered]


def _hosted(writes: Sequence[Any], context: Sequence[Any]) -> dict[str | None, BaseMessage]:
    """Another agent's messages with their turns, as it last had them, since it may redact some."""
    said = {message.id: message for message in messages_in(writes) if not is_placeholder(message)}
    turns = {message.id: turn_of(message) for message in messages_in(context) if "turn" in tag_of(message)}
    known = 0
    for key, message in said.items():
        if not is_fallback(message):
            # A reply that was corrected at once is in no stored context.
            said[key] = tagged(message, turn=turns.get(key, known + 1))
            known = turns.get(key, known) if message.type == "ai" else known
    return said


def first_versions(writes: Sequence[Any]) -> dict[str | None, BaseMessage]:
    """Each message as it was first written, which is whole.

    Later it is numbered, or shortened under the same id.
    """
    said: dict[str | None, BaseMessage] = {}
    for message in messages_in(writes):
        first = said.setdefault(message.id, message)
        if "turn" not in tag_of(first) and "turn" in tag_of(message):
            said[message.id] = tagged(first, turn=turn_of(message))
    return said


def messages_in(writes: Sequence[Any]) -> Iterator[BaseMessage]:
    for write in writes:
        items = write["replace"] if isinstance(write, Mapping) and "replace" in write else write
        items = items if isinstance(items, list) else [items]
        # Input with no id is written again once it has one.
        for message in as_messages([item for item in items if isinstance(item, BaseMessage | dict)]):
            was_said = "note" not in tag_of(message) or is_fallback(message)
            if message.id and message.type not in ("remove", "invalid") and was_said:
                yield message
