"""LangGraph keeps nothing of a step that fails, and new input drops a paused one. This keeps their work."""

from asyncio import CancelledError
from collections import defaultdict
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage

from ..checkpoints.attempts import attempts_in, dropped_steps, earlier_attempt, save_attempt
from ..core.channels import fold_messages
from ..core.internals import write_state
from ..core.messages import calls_of, new_id
from ..core.thread import LimitReached, Thread
from .harness import END


@asynccontextmanager
async def keeping_spend(thread: Thread) -> AsyncGenerator[None]:
    """What a step has paid when it fails or pauses is counted when it runs again."""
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
        for own in tasks.values():
            written = fold_messages([], [value for key, value in own if key == "messages"])
            results = [message for message in written if isinstance(message, ToolMessage)]
            ended.update(result.tool_call_id for result in results)
            if any(result.tool_call_id in calls and result.id not in known for result in results):
                found += written
                _keep_state(thread, [(key, value) for key, value in own if key != but])
        for (_, call), attempt in attempts_in(writes).items():
            if call in ended:
                continue
            thread.add_usage(attempt.get("spent", {}))
            result = attempt.get("result")
            if result and call in calls and (result.status != "error" or call not in answered):
                found.append(result.model_copy(update={"id": new_id()}))
    return found


def _keep_state(thread: Thread, writes: Sequence[tuple[str, Any]]) -> None:
    for key, value in writes:
        if key == f"{thread.host.prefix}usage":
            thread.add_usage(value)
        elif key != "messages" and not key.startswith(("__", "branch:")):  # the rest is LangGraph's routing
            write_state(thread.config, key, value)
