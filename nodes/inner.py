"""One turn of the inner model: a request that fits, and its reply made safe to act on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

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
from ..models.replies import continued, was_paused
from ..review.briefing import record_injected
from .corrections import Correction, step_of
from .gate import is_supervised, must_wait, waiting_calls
from .harness import Harness
from .replies import refuse_calls, with_unique_ids
from .rollback import mark_rollback_point

_OVERFLOW_RETRIES = 3
_SMALLEST_WINDOW = 2_000
_NUDGES = 2
_PAUSES = 8


async def inner(thread: Thread, harness: Harness, send: Send | None = None) -> str:
    """Take one turn: the model's, or a verdict's correction. `send` takes the place of the model's call."""
    ledger, parent = thread.ledger, thread.ledger.head
    if not ledger.correction:
        thread.check_limits(for_turn=True)
    mark_rollback_point(thread, harness)
    await harness.look_after_pause(thread)
    if isinstance(thread.messages[-1], AIMessage):
        _tell(thread, "Continue.")
    raw, event = await (_corrected(thread, harness) if ledger.correction else _asked(thread, harness, send))
    reply = tagged(with_unique_ids(thread, harness, raw), turn=ledger.turn)
    reply.name = harness.name or reply.name
    calls = calls_of(reply)
    thread.turns.begin(ledger.turn, parent)
    thread.messages.append(reply)
    refuse_calls(thread, harness, raw, reply)
    event["parent"], event["message_id"], event["tools"] = parent, reply.id or "", [c["name"] for c in calls]
    thread.emit(event, reply=[reply])
    if not calls:
        ledger.record_answer(event.get("corrected") or _is_answer(thread, harness, reply))
        return "offloader"
    ledger.record_nudge(False)
    return "call_review" if must_wait(thread, harness, waiting_calls(thread)) else "tools"


async def _corrected(thread: Thread, harness: Harness) -> tuple[AIMessage, TurnEvent]:
    correction = Correction.model_validate(thread.ledger.correction)
    step = step_of(correction.verdict)
    thread.ledger.begin_corrected_turn(list(map(harness.key, step.tool_calls)) if correction.vouched else [])
    event = _event(thread, (await harness.draft(thread)).tokens)
    event["corrected"] = True
    return step, event


async def _asked(thread: Thread, harness: Harness, send: Send | None) -> tuple[AIMessage, TurnEvent]:
    ledger = thread.ledger
    outer = harness.reviewer.model if harness.reviewer and ledger.escalated else None
    acting = replace(harness, frame=replace(harness.frame, model=outer)) if outer else harness
    context = list(thread.messages)
    try:
        raw, sent, estimate = await _ask(thread, acting, "escalation" if outer else "inner", send)
        spared = record_saving(thread, sent.frame, harness.manager)
    finally:
        if outer:  # what was cut for its window may well fit the inner model's
            (restored := await harness.draft(thread)).become(context)
            await commit_edit(restored, "compaction", "end_of_escalation")
    ledger.begin_turn(sent.window, sent.gauge.calibration(estimate, raw))
    event = _event(thread, ledger.reported[0] if ledger.reported else sent.tokens + estimate - sent.estimate)
    event["unmanaged_tokens"] = event["context_tokens"] + spared
    if outer:
        event["escalated"] = True
    return raw, event


def _event(thread: Thread, tokens: int) -> TurnEvent:
    turn, window = thread.ledger.turn, thread.ledger.window
    event = TurnEvent(
        type="turn", turn=turn, parent=0, message_id="", tools=[], context_tokens=tokens, window=window
    )
    event["estimated_saving"] = thread.saving
    return event


async def _ask(
    thread: Thread, harness: Harness, role: str, send: Send | None
) -> tuple[AIMessage, Draft, int]:
    """The reply, the context that was sent, and its estimated size with the injected text."""
    frame, ledger = harness.frame, thread.ledger
    draft = await harness.draft(thread)
    await _fit(draft, harness, draft.gauge.capacity)
    injected = await injection(draft, harness.injectors)
    if harness.injectors and is_supervised(thread, harness):
        record_injected(thread, "".join(map(text_of, injected)), ledger.turn + 1)
    extra = total_tokens(injected)
    await _fit(draft, harness, draft.gauge.capacity - extra)
    if harness.manager and not ledger.learned:
        check_fits(draft, extra)
    retries, (theirs, ours) = 0, ledger.reported or (1, 1)
    while True:
        context = (_unsigned(labelled(message), harness.name) for message in thread.messages)
        request = [*([frame.system] if frame.system else []), *context, *injected]
        try:
            ask = partial(frame.model.ask, thread, role, tools=frame.tools, send=send)
            reply = await ask(request, token_ratio=theirs / max(ours, 1))
            for _ in range(_PAUSES):  # the provider's own tools take long, and it wants the reply back
                if was_paused(reply):
                    reply = continued(reply, await ask([*request, reply]))
            reply = continued(reply, None) if was_paused(reply) else reply
            return reply, draft, draft.estimate + extra
        except Overflow as overflow:
            retries += 1
            if retries > _OVERFLOW_RETRIES:
                raise
            draft = await _after_overflow(draft, harness, overflow, injected)


def _unsigned(message: BaseMessage, name: str | None) -> BaseMessage:
    """The message without the agent's own name. A model needs none, and a provider may refuse one."""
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
        thread.warn("inner", f"The answer is incomplete, though the model was told twice: {problem}")
        thread.ledger.record_incomplete()
        return True
    thread.ledger.record_nudge(True)
    _tell(thread, problem)
    return False


def _tell(thread: Thread, text: str) -> None:
    thread.messages.append(note("notice", text, thread.ledger.turn + 1))
