"""The review before calls, in a host agent.

It happens where the calls are about to run, since only there has every other middleware, and any person,
had its say on them. The calls of one reply run side by side, so the first to arrive asks for all.
"""

from collections import OrderedDict
from concurrent.futures import Future
from typing import Any

from langchain_core.messages import AIMessage, ToolCall
from pydantic import BaseModel

from ...checkpoints.attempts import attempts_in, save_attempt
from ...core.internals import pending_writes, write_state
from ...core.io import wait_for
from ...core.messages import call_text, calls_of, with_calls
from ...core.thread import Thread, fingerprint
from ...core.usage import Usage
from ...nodes.call_review import ask_model, needs_person, overrule, refusal_for, settle
from ...nodes.gate import supervisor_for, supervisors, waiting_calls
from ...nodes.harness import Harness
from ...nodes.intake import call_key
from ...nodes.verdicts import Pending
from .transcript import Transcript

RULING = "sculpt_ruling"
_REMEMBERED = 1_000


class _Paid(BaseModel):
    ruling: Pending
    spent: Usage


class Gate:
    def __init__(self) -> None:
        self._asked: OrderedDict[object, Future[_Paid | None]] = OrderedDict()

    async def check(self, thread: Thread, harness: Harness, call: ToolCall) -> None:
        """Leaves the outcome in the call's own thread, and writes it for the next model step."""
        in_gated_reply = thread.state.get("sculpt_rules") is not None or thread.state.get(
            "hitl_edited_tool_calls"
        )
        if not (supervisors(thread, harness) and (in_gated_reply or supervisor_for(thread, harness, [call]))):
            return
        view = harness.open(thread.state)
        Transcript(view).catch_up()
        proposed = next((calls_of(m) for m in reversed(thread.state["messages"]) if m.type == "ai"), [])
        if not any(made["id"] == call["id"] and call_text(made) == call_text(call) for made in proposed):
            _as_it_will_run(view, call)
        calls = waiting_calls(view)
        if call["id"] in view.ledger.refused or not supervisor_for(view, harness, calls):
            return
        paid = await self._once(view, harness, tuple((made["id"], call_key(harness, made)) for made in calls))
        ruling = overrule(view, paid.ruling) if needs_person(view, harness, paid.ruling) else paid.ruling
        write_state(thread.config, RULING, _Paid(ruling=ruling, spent=paid.spent).model_dump())
        thread.messages = view.messages
        if ruling.passes:
            thread.ledger.record_pass({call["id"] or "": call_key(harness, call)})
        else:
            thread.ledger.refuse(call["id"] or "", refusal_for(ruling))

    async def _once(self, view: Thread, harness: Harness, calls: object) -> _Paid:
        reply = next(message for message in reversed(view.messages) if message.type == "ai")
        key = (view.id, reply.id, calls)
        while True:
            mine: Future[_Paid | None] = Future()
            if (first := self._asked.setdefault(key, mine)) is mine:
                break
            if paid := await wait_for(first):
                return paid
        if len(self._asked) > _REMEMBERED:
            self._asked.popitem(last=False)
        paid = None
        try:
            return (paid := await _ask(view, harness, calls))
        finally:
            if paid is None:  # it was cancelled, so the next call asks
                self._asked.pop(key, None)
            mine.set_result(paid)


async def _ask(view: Thread, harness: Harness, calls: object) -> _Paid:
    """The ruling is saved with the step, so that after a restart it is not paid for again."""
    name = f"review {fingerprint(repr(calls))}"
    earlier = [attempt for (_, of), attempt in attempts_in(pending_writes(view.config)).items() if of == name]
    if earlier and "ruling" in earlier[0]:
        return _Paid(ruling=Pending.model_validate(earlier[0]["ruling"]), spent=earlier[0].get("spent", {}))
    ruling = await ask_model(view, harness)
    await save_attempt(view, {"ruling": ruling.model_dump(), "spent": view.spent}, name)
    return _Paid(ruling=ruling, spent=view.spent)


def _as_it_will_run(view: Thread, call: ToolCall) -> None:
    """Middleware that is listed before ours may change a call as it starts."""
    for index, reply in reversed(list(enumerate(view.messages))):
        if isinstance(reply, AIMessage):
            calls = [call if made["id"] == call["id"] else made for made in calls_of(reply)]
            view.messages[index] = with_calls(reply, calls)
            return


def blocks_calls(state: Any) -> bool:
    return bool(state.get(RULING)) and not _Paid.model_validate(state[RULING]).ruling.passes


async def take_ruling(thread: Thread, harness: Harness) -> str:
    """The step after the calls: it records their review, and carries an objection out."""
    paid = _Paid.model_validate(thread.state[RULING])
    thread.writes[RULING] = None
    thread.add_usage(paid.spent)
    return await settle(thread, harness, paid.ruling)
