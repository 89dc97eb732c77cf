"""What is done to a reply before its calls run: repair their ids, and decide which must not run."""

from langchain_core.messages import AIMessage, ToolCall, ToolMessage

from ..context.editing.previews import MARKER
from ..core.calling import usable_name
from ..core.messages import call_text, calls_of, new_id, turn_of, with_calls
from ..core.secrets import REDACTED, holds_secret, storable
from ..core.thread import LimitReached, Thread
from ..models import was_cut_off
from ..review.advisor import ADVISOR
from .gate import needs_pass
from .harness import Harness

_TWICE = "your reply has the same call twice. Repeat it if you do want it twice."


def with_unique_ids(thread: Thread, harness: Harness, reply: AIMessage) -> AIMessage:
    """The reply with well-formed calls, each with an id of its own. Some servers repeat ids, or give none."""
    taken = {call["id"] for message in thread.messages for call in calls_of(message)}
    calls: list[ToolCall] = []
    for call in calls_of(reply):
        call_id = call["id"] if call["id"] and call["id"] not in taken else f"call_{new_id()[:20]}"
        name = call["name"]
        if name not in harness.tools:  # a provider would refuse each later request over an odd one
            name = usable_name(name or "unknown")
        calls.append({**call, "id": call_id, "name": name, "args": storable(call["args"])})
        taken.add(call_id)
    if calls != reply.tool_calls:
        reply = with_calls(reply, calls)
    repeated = reply.id in thread.digest or any(message.id == reply.id for message in thread.messages)
    return reply.model_copy(
        update={"id": new_id() if repeated else reply.id, "content": storable(reply.content)}
    )


def refuse_calls(thread: Thread, harness: Harness, raw: AIMessage, reply: AIMessage) -> None:
    """Note in the ledger which calls must not run, whatever the gate says."""
    keys: set[str] = set()
    for index, call in enumerate(reply.tool_calls):
        effects = harness.effects(call["name"])
        if was_cut_off(raw):
            reason = "your reply was cut off at the length limit. Make the call again, in smaller parts."
        elif index >= len(raw.tool_calls):
            reason = "its arguments are not a valid JSON object. Make the call again."
        elif holds_secret(raw.tool_calls[index]["args"]):  # the reply that is kept no longer has it
            reason = f"it holds a secret, shown here as {REDACTED}. Make the call without that value."
        elif effects != "none" and MARKER.search(call_text(call)):
            reason = "it holds a marker that stands for text left out of your context. Give the real text."
        elif effects == "irreversible" or (effects != "none" and needs_pass(thread, harness, call)):
            key = harness.key(call)
            reason = _TWICE if key in keys else _hold_repeat(thread, key) or _past_limit(thread, effects)
            keys.add(key)
        else:
            reason = _ration_advice(thread, harness, call)
        if reason:
            thread.ledger.refuse(call["id"] or "", f"This call was not run: {reason}")


def _past_limit(thread: Thread, effects: str) -> str | None:
    try:
        thread.check_limits()
    except LimitReached:
        return "the run's budget is spent." if effects == "irreversible" else None
    return None


def _hold_repeat(thread: Thread, key: str) -> str | None:
    ledger = thread.ledger
    made = [(turn, call["call"]) for turn, call in thread.irreversible() if call.get("key") == key]
    if not made or max(made)[0] > ledger.edited:
        return None
    warned = ledger.held.get(key)
    confirmed = any(isinstance(m, ToolMessage) and turn_of(m) == warned for m in thread.messages)
    ledger.hold(key, not confirmed)
    if confirmed:
        return None
    turn, text = max(made)
    when = f"in turn {turn}" if turn else "before your task began"
    return f"it was made {when} and cannot be undone: {text}\nRepeat it if you do want it twice."


def _ration_advice(thread: Thread, harness: Harness, call: ToolCall) -> str | None:
    review = harness.review
    if not review or not review.advisor or call["name"] != ADVISOR:
        return None
    thread.ledger.use(advice=1)
    spent = thread.ledger.used.advice > review.max_advice
    return "there is no advice left. Go on by yourself." if spent else None
