"""Walks the gate's steps in a host agent.

The checks run where the calls are about to run, since only there has every other middleware, and any person,
had its say on them. The calls of one reply run side by side, so the first to arrive asks for all. A tool's
step may not edit the context, so the last of the gate's steps waits for the next model step.
"""

from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

from langchain_core.messages import ToolCall
from pydantic import BaseModel, Field

from ...checkpoints.attempts import attempts_in, save_attempt
from ...core.internals import edited_calls, pending_writes, shared_by_tasks, step_id, write_state
from ...core.io import wait_for
from ...core.messages import calls_of, latest_reply, with_calls
from ...core.thread import Thread, fingerprint
from ...core.usage import Usage
from ...nodes.call_review import with_appeal
from ...nodes.gate import must_wait, waiting_calls
from ...nodes.harness import Harness
from ...nodes.transitions import NODES
from ...review import Allow, Ask
from ...review.gate.decision import Decision
from .transcript import Transcript

DECISIONS = "sculpt_ruling"
"""The state's key, as it is stored. It holds a `_Checked` for each call of the latest reply."""


class _Checked(BaseModel):
    decision: Decision = Field(alias="ruling")
    spent: Usage = {}


def fold_decisions(old: Any, new: Any) -> Any:
    return new and {**(old or {}), **new}


async def pass_gate(thread: Thread, harness: Harness, call: ToolCall) -> bool:
    """Leave the decision on a call in its own thread, and write it for the next model step.

    Returns False if the gate has stopped the call.
    """
    reply, call_id = latest_reply(thread.state["messages"]), call["id"] or ""
    beside: list[Any] = [*(calls_of(reply) if reply else []), *edited_calls(thread.state).values()]
    if call_id in thread.ledger.refused or not must_wait(thread, harness, [call, *beside]):
        return True
    view = _view(thread, harness, call)
    calls = [(made["id"], harness.key(made)) for made in waiting_calls(view)]
    if call_id not in dict(calls):  # no reply has it, so the last check refuses it if it needs a pass
        return True
    name = f"review {fingerprint(repr(tuple(calls)))}"
    checked = await _once(view, name, partial(_review, view, harness, name))
    if isinstance(checked.decision.result, Ask):
        if call_id in checked.decision.checked or harness.effects(call["name"]) != "none":
            # An answer goes to one task, and a ToolNode may run all calls in one.
            asking = partial(_approval, view, harness, checked)
            checked = await _once(view, f"{name} {step_id(view.config)}", asking)
        else:  # a person is not asked again for a read
            checked = _Checked(ruling=Decision(calls=checked.decision.calls, result=Allow()))
    decision = checked.decision
    if decision.opinions or decision.checked:
        write_state(thread.config, DECISIONS, {call_id: checked.model_dump(by_alias=True)})
    thread.messages = view.messages
    if isinstance(decision.result, Allow):
        thread.ledger.record_pass({call_id: harness.key(call)}, decision.checked)
    else:
        thread.ledger.refuse(call_id, decision.refusal(call_id))
    return isinstance(decision.result, Allow)


def _view(thread: Thread, harness: Harness, call: ToolCall) -> Thread:
    """A copy of the thread that has the latest reply, with the call as earlier middleware has changed it."""
    view = harness.open(thread.state)
    Transcript(view).catch_up()
    if reply := latest_reply(view.messages):
        calls = calls_of(reply)
        as_proposed = call["id"] in edited_calls(thread.state) and any(
            (made["id"], made["name"], made["args"]) == (call["id"], call["name"], call["args"])
            for made in calls_of(latest_reply(thread.state["messages"]) or reply)
        )
        if not as_proposed:  # else a person's edit, which the view has, is still to be applied to it
            changed = with_calls(reply, [call if made["id"] == call["id"] else made for made in calls])
            view.messages = [changed if message is reply else message for message in view.messages]
    return view


async def _once(view: Thread, name: str, ask: Callable[[], Awaitable[_Checked]]) -> _Checked:
    """Get one decision for the reply.

    The first call to arrive asks, and the others wait for what it is told.
    """
    info = view.runtime.execution_info
    asked: dict[object, Future[_Checked | None]] = shared_by_tasks(view.config).setdefault("gate", {})
    key = (info and info.checkpoint_id, name)
    while (first := asked.setdefault(key, mine := Future())) is not mine:
        if checked := await wait_for(first):
            return checked
    checked = None
    try:
        return (checked := await ask())
    finally:
        if checked is None:  # it was cancelled or paused, so the next call asks
            del asked[key]
        mine.set_result(checked)


async def _approval(view: Thread, harness: Harness, checked: _Checked) -> _Checked:
    view.ledger.set_pending(checked.decision.model_dump())
    await NODES["call_approval"].step(view, harness)
    return _Checked(ruling=Decision.model_validate(view.ledger.pending), spent=checked.spent)


async def _review(view: Thread, harness: Harness, name: str) -> _Checked:
    """Put the calls through the gate.

    The decision is saved with the step, so that it is not paid for again after a restart.
    """
    for (_, of), attempt in attempts_in(pending_writes(view.config)).items():
        if of == name and "ruling" in attempt:
            checked = _Checked.model_validate(attempt)
            return checked.model_copy(update={"decision": with_appeal(view, harness, checked.decision)})
    if await NODES["call_review"].step(view, harness) == "tools":
        return _Checked(ruling=Decision(calls=view.ledger.passed, checked=view.ledger.once, result=Allow()))
    await save_attempt(view, {"ruling": view.ledger.pending or {}, "spent": view.spent}, name)
    return _Checked(ruling=Decision.model_validate(view.ledger.pending), spent=view.spent)


def _stored(state: Mapping[str, Any]) -> dict[str, _Checked]:
    stored = dict(state.get(DECISIONS) or {})
    if "ruling" in stored:  # version 0.1 kept one for all calls
        whole = {"ruling": stored.pop("ruling"), "spent": stored.pop("spent")}
        stored = dict.fromkeys(whole["ruling"]["calls"], whole) | stored
    return {call_id: _Checked.model_validate(checked) for call_id, checked in stored.items()}


def blocks_calls(state: Mapping[str, Any]) -> bool:
    return any(not isinstance(checked.decision.result, Allow) for checked in _stored(state).values())


def take_decisions(thread: Thread) -> list[Decision]:
    """Count the spend of the gate's decisions, and return them with the passes first.

    There is one, unless the calls were changed one by one, or a person gave them different answers.
    """
    if DECISIONS in thread.writes or not (stored := _stored(thread.state)):
        return []
    thread.writes[DECISIONS] = None
    for spent in {str(checked.decision.calls): checked.spent for checked in stored.values()}.values():
        thread.add_usage(spent)
    decisions: list[Decision] = []
    for decision in {one.decision.model_dump_json(): one.decision for one in stored.values()}.values():
        own = {
            id: key for id, key in decision.calls.items() if id in stored and stored[id].decision == decision
        }
        decisions.append(decision.model_copy(update={"calls": own}))
    return sorted(decisions, key=lambda decision: not isinstance(decision.result, Allow))
