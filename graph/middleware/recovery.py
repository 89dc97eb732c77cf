"""Gives the host the results of calls that ended in a step which new input has dropped."""

from typing import Any

from langchain_core.messages import RemoveMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from ...context.editing.groups import paired
from ...core.internals import keep_from_stream
from ...core.thread import Thread
from ...nodes.dropped import recover_dropped
from .gating import DECISIONS


async def recovered(thread: Thread) -> dict[str, Any]:
    """An update with the results of a dropped step.

    They go to the host's own messages, so that its other middleware sees them.
    """
    messages = thread.state.get("messages", [])
    results = await recover_dropped(thread, messages, but=DECISIONS)  # a review's spend has its own record
    update: dict[str, Any] = {"sculpt_usage": thread.spent} if thread.spent else {}
    if results:
        by_id = {message.id: message for message in [*messages, *results]}
        ordered = [by_id[message.id] for message in paired(list(by_id.values())) if message.id in by_id]
        update["messages"] = [RemoveMessage(REMOVE_ALL_MESSAGES), *ordered]
        keep_from_stream(thread.config, update["messages"])
    return update
