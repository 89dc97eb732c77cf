"""Runs one call. Whatever the tool does, the model gets a result that it can act on."""

from asyncio import CancelledError
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.errors import GraphBubbleUp, is_invalid_resume
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from ..core.calling import calling_thread
from ..core.events import ResultEvent
from ..core.messages import error_result, from_user, tag_of, tagged
from ..core.secrets import concealed, storable
from ..core.thread import LimitReached, Thread
from ..core.tokens import message_tokens
from ..core.usage import add_usage
from .gate import is_supervised, refusal_of, supervising
from .harness import Harness
from .journal import Journal
from .order import in_order
from .timeouts import Execute, TooSlow, within
from .watch import Refused, Watch, watching
from .working import at_work

Result = ToolMessage | Command[Any]


async def run_call(
    harness: Harness, request: ToolCallRequest, execute: Execute, thread: Thread | None = None
) -> Result:
    thread, call = thread or harness.open(request.state), request.tool_call
    async with in_order(thread, harness, call):
        refusal = refusal_of(thread, harness, call)
        result = error_result(call, refusal) if refusal else await _once(thread, harness, request, execute)

    if isinstance(result, ToolMessage):
        result = tagged(result, turn=thread.ledger.turn)
    if thread.delegated:
        result = _changed(result, lambda message: tagged(message, delegated=thread.delegated))
    if thread.blocked_below:
        result = _changed(result, lambda message: tagged(message, blocked_below=True))
    if thread.left().seconds is not None:  # calls run side by side, so none can write its time to the ledger
        result = _changed(result, lambda message: tagged(message, seconds=round(thread.elapsed, 3)))
    for message in [result] if isinstance(result, ToolMessage) else _messages_in(result):
        announce_result(thread, call["name"], message)
    return _with_records(thread, result)


def announce_result(thread: Thread, tool: str, result: ToolMessage) -> None:
    failed, tokens = result.status == "error", message_tokens(result)
    event = ResultEvent(type="result", turn=thread.ledger.turn, tool=tool, failed=failed, tokens=tokens)
    if result.tool_call_id in thread.ledger.refused or tag_of(result).get("not_run"):
        event["not_run"] = True
    thread.emit(event, result=[result])


def _with_records(thread: Thread, result: Result) -> Result:
    """Add what was spent while the call ran, and the verdicts on the calls that it made."""
    usage, verdicts = f"{thread.prefix}usage", f"{thread.prefix}reviewer_verdicts"
    if not thread.spent and verdicts not in thread.writes:
        return result
    command: Any = Command(update={"messages": [result]}) if isinstance(result, ToolMessage) else result
    if not (isinstance(command, Command) and command.graph is None and isinstance(command.update, dict)):
        return result
    update = command.update | {usage: add_usage(command.update.get(usage, {}), thread.spent)}
    if verdicts in thread.writes:
        update[verdicts] = [*update.get(verdicts, []), *thread.writes[verdicts]]
    return replace(command, update=update)


async def _once(thread: Thread, harness: Harness, request: ToolCallRequest, execute: Execute) -> Result:
    call = request.tool_call
    journal = Journal(thread, harness, call)
    if instead := await journal.earlier_result() or await journal.start():
        return instead
    watch = (
        Watch(thread, harness, call, journal.once) if journal.once or is_supervised(thread, harness) else None
    )
    try:
        async with at_work(thread, harness, call["name"]):
            with supervising(thread, harness), watching(watch):
                result = _changed(await _outcome(thread, harness, request, execute), _storable)
    except (Exception, CancelledError, KeyboardInterrupt) as error:
        await journal.cut_short(error)
        raise
    await journal.finished(result)
    return result


async def _outcome(thread: Thread, harness: Harness, request: ToolCallRequest, execute: Execute) -> Result:
    call = request.tool_call
    own = harness.metadata(call["name"]).get("timeout", harness.tool_timeout)
    left = thread.left().seconds
    limits = [] if own is False else [own, None if left is None else max(1, round(left))]
    seconds = min(filter(None, limits), default=None)
    token = calling_thread.set(thread)
    try:
        return await within(seconds, execute, request)
    except Refused as refused:
        result = error_result(call, str(refused))
        return result if refused.ran else tagged(result, not_run=True)
    except TooSlow:
        return error_result(call, f"No result after {seconds:g} seconds. The call may still be running.")
    except LimitReached:
        return error_result(call, "The run's budget is spent.")
    except Exception as error:
        if isinstance(error, GraphBubbleUp) or is_invalid_resume(error):
            raise
        return error_result(call, f"{type(error).__name__}: {error}")
    finally:
        calling_thread.reset(token)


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
