"""One turn of the inner model: a request that fits, and its reply made safe to act on."""

from collections.abc import Sequence
from dataclasses import replace

from langchain_core.messages import AIMessage, BaseMessage

from ..context import Draft
from ..context.editing.edits import commit_edit
from ..context.fit import check_fits, fit
from ..context.injection import injection
from ..context.policy.imitation import imitation
from ..context.saving import record_saving
from ..core.events import TurnEvent
from ..core.messages import calls_of, labelled, note, tagged, text_of
from ..core.thread import Thread
from ..core.tokens import total_tokens
from ..models import Overflow, Send, was_cut_off
from .gate import supervisor_for, waiting_calls
from .harness import Harness
from .replies import refuse_calls, with_unique_ids
from .rollback import mark_rollback_point

_OVERFLOW_RETRIES = 3
_SMALLEST_WINDOW = 2_000
_NUDGES = 2


async def inner(thread: Thread, harness: Harness, send: Send | None = None) -> str:
    """`send` takes the place of the model's own call."""
    ledger = thread.ledger
    thread.check_limits(for_turn=True)
    mark_rollback_point(thread, harness)
    if isinstance(thread.messages[-1], AIMessage):
        _tell(thread, "Continue.")
    outer = harness.reviewer.model if harness.reviewer and ledger.escalated else None
    acting = replace(harness, frame=replace(harness.frame, model=outer)) if outer else harness
    raw, sent, estimate = await _ask(thread, acting, "escalation" if outer else "inner", send)

    parent, spared = ledger.head, record_saving(thread, sent.frame, harness.manager)
    ledger.begin_turn(sent.window, sent.gauge.calibration(estimate, raw))
    reply = tagged(with_unique_ids(thread, harness, raw), turn=ledger.turn)
    reply.name = harness.name or reply.name
    calls = calls_of(reply)
    thread.turns[str(ledger.turn)] = {"parent": parent}
    thread.messages.append(reply)
    refuse_calls(thread, harness, raw, reply)
    event = TurnEvent(
        type="turn",
        turn=ledger.turn,
        parent=parent,
        message_id=reply.id or "",
        tools=[call["name"] for call in calls],
        context_tokens=ledger.reported[0] if ledger.reported else sent.tokens + estimate - sent.estimate,
        window=ledger.window,
    )
    event["unmanaged_tokens"], event["estimated_saving"] = event["context_tokens"] + spared, thread.saving
    if outer:
        event["escalated"] = True
    thread.emit(event, reply=[reply])
    if not calls:
        ledger.record_answer(_is_answer(thread, harness, reply))
        return "offloader"
    ledger.record_nudge(False)
    return "call_review" if supervisor_for(thread, harness, waiting_calls(thread)) else "tools"


async def _ask(
    thread: Thread, harness: Harness, role: str, send: Send | None
) -> tuple[AIMessage, Draft, int]:
    """The reply, the context that was sent, and its estimated size with the injected text."""
    frame, ledger = harness.frame, thread.ledger
    draft = await harness.draft(thread)
    await _fit(draft, harness, draft.gauge.capacity)
    injected = await injection(draft, harness.injectors)
    extra = total_tokens(injected)
    await _fit(draft, harness, draft.gauge.capacity - extra)
    if harness.manager and not ledger.learned:
        check_fits(draft, extra)
    retries, (theirs, ours) = 0, ledger.reported or (1, 1)
    while True:
        context = (_unsigned(labelled(message), harness.name) for message in thread.messages)
        request = [*([frame.system] if frame.system else []), *context, *injected]
        try:
            reply = await frame.model.ask(
                thread, role, request, tools=frame.tools, send=send, token_ratio=theirs / max(ours, 1)
            )
            return reply, draft, draft.estimate + extra
        except Overflow as overflow:
            retries += 1
            if retries > _OVERFLOW_RETRIES:
                raise
            draft = await _after_overflow(draft, harness, overflow, injected)


def _unsigned(message: BaseMessage, name: str | None) -> BaseMessage:
    """A model needs no name on its own replies, and a provider may refuse one."""
    own = name and message.name == name and message.type == "ai"
    return message.model_copy(update={"name": None}) if own else message


async def _fit(draft: Draft, harness: Harness, capacity: int) -> None:
    if harness.manager and draft.estimate > capacity:
        fit(draft, capacity)
        await commit_edit(draft, "compaction", "fit")


async def _after_overflow(
    refused: Draft, harness: Harness, overflow: Overflow, injected: Sequence[BaseMessage]
) -> Draft:
    thread, sent = refused.thread, refused.estimate
    if not harness.manager:
        raise Overflow(f'{overflow} The context manager is off: "auto" would make room.') from overflow
    if _SMALLEST_WINDOW <= (limit := overflow.limit or refused.tokens) < refused.window:
        thread.ledger.learn_window(refused.gauge.subject, limit)
    thread.warn("inner", f"A request of about {refused.tokens:,} tokens did not fit, so the context is cut.")
    draft = await harness.draft(thread)
    draft.overflowed = True
    await harness.manager.run(draft)
    await _fit(draft, harness, min(draft.gauge.capacity - total_tokens(injected), sent * 3 // 4))
    if draft.estimate >= sent:
        check_fits(draft, total_tokens(injected))
        raise overflow
    return draft


def _is_answer(thread: Thread, harness: Harness, reply: AIMessage) -> bool:
    form = harness.answer_format
    if was_cut_off(reply):
        problem = "Your reply was cut off at the length limit. Give it again, shorter."
    elif form and form.answer_in([reply]) is None:
        problem = f"Give your final answer by calling {form.tool.name}."
    elif not (problem := imitation(text_of(reply), harness.tools)):
        return True
    if thread.ledger.nudges >= _NUDGES:
        thread.warn("inner", f"The answer is taken as it is, though the model was told twice: {problem}")
        return True
    thread.ledger.record_nudge(True)
    _tell(thread, problem)
    return False


def _tell(thread: Thread, text: str) -> None:
    thread.messages.append(note("notice", text, thread.ledger.turn + 1))
