"""LangGraph keeps nothing of a step that fails, and new input drops a paused one. This keeps their work."""

from asyncio import CancelledError
from collections import defaultdict
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from functools import reduce
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.channels import LastValue
from langgraph.checkpoint.base import CheckpointTuple

from ..checkpoints.attempts import attempts_in, dropped_steps, earlier_attempt, save_attempt
from ..core.channels import fold_messages
from ..core.internals import is_bookkeeping, state_channels, write_state
from ..core.messages import calls_of, new_id
from ..core.thread import LimitReached, Thread
from ..core.usage import add_usage
from .harness import END

_NOT_KEPT = ("messages", "structured_response", "jump_to")


@asynccontextmanager
async def keeping_spend(thread: Thread) -> AsyncGenerator[None]:
    """Keep what a step has paid when it fails or pauses, and count it when the step runs again."""
    if not thread.charged:
        thread.charged = earlier_attempt(thread).get("spent", {})
        thread.add_usage(thread.charged)
    try:
        yield
    except (Exception, CancelledError, KeyboardInterrupt) as error:
        if thread.charged and not isinstance(error, LimitReached):
            await save_attempt(thread, {"spent": thread.charged})
        raise


async def recover_dropped(
    thread: Thread, messages: Sequence[BaseMessage], but: str = ""
) -> list[BaseMessage]:
    """Counts a dropped step's spend, and returns the results of its calls that `messages` lack.

    What those calls wrote to the state is written again, except to the key `but`.
    """
    if thread.ledger.next in ("", END):
        return []
    calls = {call["id"] for message in messages for call in calls_of(message)}
    answered = {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}
    known = {message.id for message in messages}
    found: list[BaseMessage] = []
    for saved in await dropped_steps(thread):
        writes = saved.pending_writes or []
        tasks: dict[str, list[tuple[str, Any]]] = defaultdict(list)
        for task, key, value in writes:
            tasks[task].append((key, value))
        ended: set[str] = set()
        state: dict[str, list[Any]] = defaultdict(list)
        for own in tasks.values():
            written = fold_messages([], [value for key, value in own if key == "messages"])
            results = [message for message in written if isinstance(message, ToolMessage)]
            ended.update(result.tool_call_id for result in results)
            if any(result.tool_call_id in calls and result.id not in known for result in results):
                found += written
                for key, value in own:
                    state[key].append(value)
        for key in state.keys() - {but}:
            _keep_state(thread, key, state[key], saved)
        for (_, call), attempt in attempts_in(writes).items():
            if call in ended:
                continue
            thread.add_usage(attempt.get("spent", {}))
            result = attempt.get("result")
            if result and call in calls and (result.status != "error" or call not in answered):
                found.append(result.model_copy(update={"id": new_id()}))
    return found


def _keep_state(thread: Thread, key: str, values: Sequence[Any], dropped: CheckpointTuple) -> None:
    if key == f"{thread.prefix}usage":
        thread.add_usage(reduce(add_usage, values))
        return
    channel = state_channels(thread.config).get(key)
    if channel is None or key in _NOT_KEPT or is_bookkeeping(key):
        return
    try:
        is_set = isinstance(channel, LastValue) and channel.is_available()
        if is_set and channel.get() != dropped.checkpoint["channel_values"].get(key):
            return  # the new input has set it
        channel.copy().update(values)
    except Exception as error:  # this may be why the step failed, and it would then fail every invocation
        thread.warn("tools", f"What the last calls wrote to {key!r} is left out: {error!r}")
        return
    for value in values:
        write_state(thread.config, key, value)
