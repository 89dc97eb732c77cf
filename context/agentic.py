"""Tools by which the model manages its own context.

A call only checks its arguments. The edit is made once the turn's other calls have ended, as a strategy.
"""

from collections.abc import Sequence
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.tools import BaseTool
from pydantic import BaseModel, Field

from ..core.calling import thread_tool
from ..core.messages import calls_of, from_user, tag_of, tagged, text_of, with_text
from ..core.thread import Thread
from ..core.tokens import total_tokens
from .editing.draft import Draft
from .editing.groups import Group, groups
from .injection import ContextInjector, InjectionContext
from .strategies.offload import Rule
from .strategies.summaries import summarize_run

_ACCEPTED = "Accepted."


class _Truncation(BaseModel):
    keep_recent: int = Field(10, description="Latest messages to keep")
    message_type: Literal["all", "tools", "messages"] = "all"


class _Summary(_Truncation):
    summary_ratio: float = Field(0.3, description="Oldest share to summarize, 0.1 to 0.8")


class _Pinning(BaseModel):
    select: Literal["last_turn"] | int | list[int] = Field(
        "last_turn", description="The last turn, the last N messages, or indices from 0"
    )
    filter: Literal["user", "assistant", "tools"] | None = None
    action: Literal["pin", "unpin"] = "pin"


_TOOLS: dict[str, tuple[str, type[BaseModel]]] = {
    "summarize_context": ("Replace the oldest messages with a summary.", _Summary),
    "truncate_context": ("Remove the oldest messages. They stay retrievable.", _Truncation),
    "pin_context": ("Keep messages word for word through every cut, or release them.", _Pinning),
}


def agentic_tools() -> list[BaseTool]:
    async def accept(thread: Thread, arguments: Any) -> str:
        return _ACCEPTED

    return [thread_tool(name, text, arguments, accept) for name, (text, arguments) in _TOOLS.items()]


def _gauge(context: InjectionContext) -> str:
    used, window = context.tokens, context.window
    return (
        f"<context-status>{used:,} of {window:,} tokens used ({used / window:.0%}), "
        f"{max(0, window - used):,} remaining</context-status>"
    )


GAUGE = ContextInjector(_gauge, "everyTurn")


class Requested(Rule):
    def calls_model(self, draft: Draft) -> bool:
        return any(isinstance(request, _Summary) for _, request in _requests(draft))

    async def apply(self, draft: Draft) -> None:
        for result, request in _requests(draft):
            at = max(index for index, m in enumerate(draft.messages) if isinstance(m, AIMessage))
            earlier = draft.messages[:at]
            if isinstance(request, _Pinning):
                outcome = _pin(draft, earlier, request)
            else:
                assert isinstance(request, _Truncation)
                outcome = await _shrink(draft, earlier, request)
            draft.swap(with_text(result, outcome))


def _requests(draft: Draft) -> list[tuple[BaseMessage, BaseModel]]:
    reply, *results = next((g for g in reversed(groups(draft.messages)) if calls_of(g[0])), [None])
    return [
        (result, _TOOLS[call["name"]][1].model_validate(call["args"]))
        for call, result in zip(calls_of(reply) if reply else [], results, strict=False)
        if call["name"] in _TOOLS and result and text_of(result) == _ACCEPTED
    ]


async def _shrink(draft: Draft, earlier: Sequence[BaseMessage], request: _Truncation) -> str:
    count = len(earlier) + 1  # the reply that made the call is one of the recent
    end = count - max(2, request.keep_recent)
    if isinstance(request, _Summary):
        end = min(end, int(count * min(0.8, max(0.1, request.summary_ratio))))

    def wanted(group: Group) -> bool:
        return request.message_type in ("all", "tools" if calls_of(group[0]) else "messages")

    runs = draft.removable_runs(m for g in groups(earlier[: max(0, end)]) if wanted(g) for m in g)
    if not runs:
        return "Nothing was old enough. Lower keep_recent to cut more."
    for run in runs:
        if not isinstance(request, _Summary):
            draft.remove(run)
        elif not await summarize_run(draft, run):
            return "No summary could be made. truncate_context needs none."
    return f"Done: {sum(map(len, runs))} messages left the context."


def _pin(draft: Draft, earlier: Sequence[BaseMessage], request: _Pinning) -> str:
    if isinstance(request.select, list):
        chosen = [earlier[index] for index in request.select if -len(earlier) <= index < len(earlier)]
    elif request.select == "last_turn":
        chosen = (groups(earlier) or [[]])[-1]
    else:
        chosen = list(earlier[max(0, len(earlier) - request.select) :])
    kinds = {"user": from_user, "assistant": _is_reply, "tools": _is_tool_use, None: bool}
    chosen = [message for message in chosen if kinds[request.filter](message)]

    if request.action == "unpin":
        chosen = [message for message in chosen if tag_of(message).get("pinned") == "model"]
    else:
        chosen = [message for message in chosen if not tag_of(message).get("pinned")]
        ids = {message.id for message in chosen}
        held = [g for g in groups(earlier) if any(m.id in ids or tag_of(m).get("pinned") for m in g)]
        if sum(map(total_tokens, held)) > draft.gauge.capacity // 2:
            return "Not pinned: pins may take half of the window at most. Unpin something first."
    for message in chosen:
        draft.swap(tagged(message, pinned="model" if request.action == "pin" else False))
    return f"{request.action.capitalize()}ned {len(chosen)} messages."


def _is_reply(message: BaseMessage) -> bool:
    return isinstance(message, AIMessage)


def _is_tool_use(message: BaseMessage) -> bool:
    return isinstance(message, ToolMessage) or bool(calls_of(message))
