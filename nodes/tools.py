"""Runs one call. Whatever the tool does, the model gets a result that it can act on."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, ToolCall, ToolMessage
from langgraph.errors import GraphBubbleUp, is_invalid_resume
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from ..core.calling import calling_thread
from ..core.events import ResultEvent
from ..core.io import either
from ..core.messages import from_user, tagged
from ..core.secrets import storable
from ..core.thread import LimitReached, Thread
from ..core.tokens import message_tokens
from .gate import hand_down, refusal_of
from .harness import Harness
from .journal import Journal
from .order import note_ended, wait_for_earlier_edits
from .working import at_work

Result = ToolMessage | Command[Any]
Execute = Callable[[ToolCallRequest], Any]
"""ToolNode's own way to run the call: blocking under `invoke`, awaitable under `ainvoke`."""


class _TooSlow(Exception):
    pass


async def run_call(
    harness: Harness, request: ToolCallRequest, execute: Execute, thread: Thread | None = None
) -> Result:
    thread, call = thread or harness.open(request.state), request.tool_call
    journal, had = Journal(thread, harness, call), thread.left().seconds
    if refusal := refusal_of(thread, harness, call):
        result = _error(call, refusal)
    elif not (result := await journal.earlier_result()):
        await wait_for_earlier_edits(thread, harness, call)
        await journal.started()
        try:
            async with at_work(thread, harness, call["name"]):
                result = _changed(await _outcome(thread, harness, request, execute), _storable)
        except Exception:
            await journal.forget()  # after an interrupt, the tool is meant to run again
            raise
        await journal.finished(result)
    note_ended(thread, harness, call)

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
    if thread.spent and isinstance(result, ToolMessage):
        return Command(update={"messages": [result], f"{thread.host.prefix}usage": thread.spent})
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
        return await either(_within, _awithin, seconds, lambda: execute(request))
    except _TooSlow:
        return _error(call, f"No result after {seconds:g} seconds. The call may still be running.")
    except LimitReached:
        return _error(call, "The run's budget is spent.")
    except Exception as error:
        if isinstance(error, GraphBubbleUp) or is_invalid_resume(error):
            raise
        return _error(call, f"{type(error).__name__}: {error}")
    finally:
        calling_thread.reset(token)


def _within(seconds: float | None, run: Callable[[], Any]) -> Result:
    if seconds is None:
        return run()
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(run())
        except SystemExit as error:  # as argparse raises
            outcome.set_exception(RuntimeError(f"the tool exited with {error.code!r}"))
        except BaseException as error:
            outcome.set_exception(error)

    # Python cannot stop a thread. As a daemon, one that hangs at least lets the process end.
    worker = threading.Thread(target=copy_context().run, args=(work,), daemon=True)
    worker.start()
    worker.join(seconds)
    if not outcome.done():
        raise _TooSlow
    return outcome.result()


async def _awithin(seconds: float | None, run: Callable[[], Any]) -> Result:
    limit = asyncio.timeout(seconds)
    try:
        async with limit:
            return await run()
    except TimeoutError:
        if limit.expired():
            raise _TooSlow from None
        raise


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
    message = message.model_copy(update={"content": storable(message.content) or ""})  # [] is refused
    # What a tool adds in the user's role is not the user's.
    return tagged(message, note="notice") if from_user(message) else message
