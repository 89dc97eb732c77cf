"""Runs one call. Whatever the tool does, the model gets a result that it can act on."""

from asyncio import CancelledError
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, ToolCall, ToolMessage
from langgraph.errors import GraphBubbleUp, is_invalid_resume
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from ..core.calling import calling_thread
from ..core.events import ResultEvent
from ..core.messages import from_user, tagged
from ..core.secrets import concealed, storable
from ..core.thread import LimitReached, Thread
from ..core.tokens import message_tokens
from .gate import hand_down, refusal_of
from .harness import Harness
from .journal import Journal
from .order import in_order
from .timeouts import Execute, TooSlow, within
from .working import at_work

Result = ToolMessage | Command[Any]


async def run_call(
    harness: Harness, request: ToolCallRequest, execute: Execute, thread: Thread | None = None
) -> Result:
    thread, call = thread or harness.open(request.state), request.tool_call
    had = thread.left().seconds
    async with in_order(thread, harness, call):
        refusal = refusal_of(thread, harness, call)
        result = _error(call, refusal) if refusal else await _once(thread, harness, request, execute)

    if isinstance(result, ToolMessage):
        result = tagged(result, turn=thread.ledger.turn)
        result = tagged(result, delegated=thread.delegated) if thread.delegated else result
    if had is not None:  # calls run side by side, so none can write its time to the ledger
        seconds = round(had - (thread.left().seconds or 0), 3)
        result = _changed(result, lambda message: tagged(message, seconds=seconds))
    for message in [result] if isinstance(result, ToolMessage) else _messages_in(result):
        event = ResultEvent(
            type="result",
            turn=thread.ledger.turn,
            tool=call["name"],
            failed=message.status == "error",
            tokens=message_tokens(message),
        )
        thread.emit(event, result=[message])
    if not thread.spent:
        return result
    spent = {f"{thread.host.prefix}usage": thread.spent}
    if isinstance(result, ToolMessage):
        return Command(update={"messages": [result], **spent})
    if isinstance(result, Command) and result.graph is None and isinstance(result.update, dict):
        return replace(result, update=result.update | spent)
    return result


async def _once(thread: Thread, harness: Harness, request: ToolCallRequest, execute: Execute) -> Result:
    journal = Journal(thread, harness, request.tool_call)
    if earlier := await journal.earlier_result():
        return earlier
    await journal.started()
    try:
        async with at_work(thread, harness, request.tool_call["name"]):
            result = _changed(await _outcome(thread, harness, request, execute), _storable)
    except (Exception, CancelledError, KeyboardInterrupt) as error:
        await journal.cut_short(may_repeat=isinstance(error, Exception))
        raise
    await journal.finished(result)
    return result


async def _outcome(thread: Thread, harness: Harness, request: ToolCallRequest, execute: Execute) -> Result:
    call = request.tool_call
    own = harness.metadata(call["name"]).get("timeout", harness.tool_timeout)
    left = thread.left().seconds
    limits = [] if own is False else [own, None if left is None else max(1, round(left))]
    seconds = min(filter(None, limits), default=None)
    hand_down(thread, harness)
    token = calling_thread.set(thread)
    try:
        return await within(seconds, execute, request)
    except TooSlow:
        return _error(call, f"No result after {seconds:g} seconds. The call may still be running.")
    except LimitReached:
        return _error(call, "The run's budget is spent.")
    except Exception as error:
        if isinstance(error, GraphBubbleUp) or is_invalid_resume(error):
            raise
        return _error(call, f"{type(error).__name__}: {error}")
    finally:
        calling_thread.reset(token)


def _error(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call["id"] or "", name=call["name"], status="error")


def _messages_in(result: Any) -> list[ToolMessage]:
    update = result.update if isinstance(result, Command) else None
    messages = update.get("messages") if isinstance(update, dict) else None
    return [m for m in messages if isinstance(m, ToolMessage)] if isinstance(messages, list) else []


def _changed(result: Any, change: Callable[[BaseMessage], BaseMessage]) -> Any:
    """The result with each of its messages changed."""
    if isinstance(result, BaseMessage):
        return change(result)
    if _messages_in(result):
        messages = _changed(result.update["messages"], change)
        return replace(result, update={**result.update, "messages": messages})
    return [_changed(item, change) for item in result] if isinstance(result, list) else result


def _storable(message: BaseMessage) -> BaseMessage:
    update = {"content": concealed(storable(message.content)) or ""}  # [] is refused
    if isinstance(message, ToolMessage):
        update["artifact"] = concealed(message.artifact)
    message = message.model_copy(update=update)
    # What a tool adds in the user's role is not the user's.
    return tagged(message, note="notice") if from_user(message) else message
