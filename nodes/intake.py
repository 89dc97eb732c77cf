"""Takes in whatever has joined the context: gives it turn numbers, pairs its calls and notes what it did."""

import json
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from ..context.editing.groups import groups, paired
from ..context.editing.previews import clip
from ..core.events import STANDING
from ..core.messages import call_text, calls_of, encodable, tag_of, tagged, text_of, turn_of
from ..core.state import SideEffect
from ..core.thread import Thread
from ..review.schedule import with_turn
from ..review.view import add_to_digest, note_previews
from ..tools.effects import risk_of
from .harness import END, Harness


async def take_in(thread: Thread, harness: Harness) -> None:
    ledger = thread.ledger
    given = [_numbered(thread, message) for message in thread.messages if message.type != "invalid"]
    for invalid in (message for message in thread.messages if message.type == "invalid"):
        thread.warn("input", f"This is not a message, and is left out: {text_of(invalid)}")
    thread.messages = paired(given)
    if new_results := [m for m in given if m.type == "tool" and "turn" not in tag_of(m)]:
        kept = {message.id for message in thread.messages}
        for stray in (result for result in new_results if result.id not in kept):
            thread.warn("input", f"This result answers no call, and is left out: {clip(text_of(stray), 30)}")
    if harness.rules:  # before a strategy shortens anything
        await harness.host.history(thread)
    closed, wrote = ledger.closed, False
    keeps_digest = harness.reviewer is not None and harness.reviewer.options.schedule != "every_turn"
    note_previews(thread)
    for group in groups([message for message in thread.messages if turn_of(message) > closed]):
        kind = tag_of(group[0]).get("note")
        if keeps_digest and kind in (None, "notice") and group[0].id not in thread.digest:
            add_to_digest(thread, group)
        if isinstance(group[0], AIMessage) and not kind:
            wrote |= _close(thread, harness, group)
    ledger.close_turn()
    if wrote:
        await harness.snapshot(thread, by_agent=True)


async def take_results(thread: Thread, harness: Harness) -> str:
    """Take in a turn that another agent has finished. It is the answer if that agent would end here.

    The agent may want another reply after an answer. A limit or a verdict that ended the run holds.
    """
    ledger = thread.ledger
    if ledger.next != END or (ledger.answered and thread.status in STANDING and thread.status != "success"):
        thread.reopen()
    await take_in(thread, harness)
    ledger.record_answer(ledger.host_end == "reached")
    ledger.record_host_end(None)
    return "offloader"


def _with_its_data(result: ToolMessage) -> ToolMessage:
    """Fill an empty result with its structured content.

    LangChain's MCP adapters leave a result empty if the server gave only structured content.
    """
    data = result.artifact.get("structured_content") if isinstance(result.artifact, dict) else None
    if result.content or data is None:
        return result
    return result.model_copy(update={"content": json.dumps(data, ensure_ascii=False, default=str)})


def _numbered(thread: Thread, message: BaseMessage) -> BaseMessage:
    """Give a message its turn.

    A conversation may come with replies that were made elsewhere, numbered or not.
    """
    ledger, tag = thread.ledger, tag_of(message)
    if isinstance(message, ToolMessage):
        message = _with_its_data(message)
    elif "turn" not in tag:
        message = tagged(message, turn=ledger.turn + 1)
        message.content = encodable(message.content)
    if isinstance(message, AIMessage) and "note" not in tag and (turn := turn_of(message)) > ledger.turn:
        thread.turns.begin(turn, ledger.head)
        ledger.adopt_turn(turn)
    for number, effects in tag.get("deeds", {}).items():
        if "deeds" not in thread.turns[int(number)]:
            thread.turns.record_effects(int(number), effects)
            ledger.record_edit(int(number))  # so that a repeat is held
    return message


def _close(thread: Thread, harness: Harness, group: Sequence[BaseMessage]) -> bool:
    """Record what a turn's calls did. Returns whether they may have changed anything."""
    reply, *results = group
    made = list(zip(calls_of(reply), results, strict=False))
    ledger, turn = thread.ledger, turn_of(reply)
    effects: list[SideEffect] = []
    for call, result in made:
        ran = call["id"] not in ledger.refused and not tag_of(result).get("not_run")
        if ran:
            effects.append(_side_effect(harness, call, result))
        if call["id"] not in ledger.refused and tag_of(result).keys() & {"not_run", "blocked_below"}:
            ledger.record_stopped(call["name"])
        elif ran and isinstance(result, ToolMessage) and result.status != "error":
            ledger.record_call(call["name"], harness.effects(call["name"]) != "none")
    effects += [effect for result in results for effect in tag_of(result).get("delegated", [])]
    if effects := [effect for effect in effects if effect["effects"] != "none"]:
        thread.turns.record_effects(turn, effects)
    if made:
        ledger.use(seconds=max(tag_of(result).get("seconds", 0) for result in results))
        direct = [result for call, result in made if _returns_direct(harness, call, result)]
        answering = harness.answer_format and any(r.name == harness.answer_format.tool.name for r in direct)
        ledger.record_answer(bool(answering) or len(direct) == len(made))
    watched = harness.review and harness.review.schedule != "every_turn" and turn > ledger.reviewed
    ledger.record_results(bool(effects), with_turn(ledger.recent, group) if watched else ledger.recent)
    return bool(effects)


def _returns_direct(harness: Harness, call: ToolCall, result: BaseMessage) -> bool:
    tool = harness.tools.get(call["name"])
    return bool(tool and tool.return_direct) and isinstance(result, ToolMessage) and result.status != "error"


def _side_effect(harness: Harness, call: ToolCall, result: BaseMessage) -> SideEffect:
    effects = harness.effects(call["name"])
    if effects == "workspace" and risk_of(harness.metadata(call["name"]), call["args"]) == "needs_pass":
        effects = "unknown"  # it had the network
    if effects == "none":
        return SideEffect(call="", effects=effects)
    text = clip(call_text(call), 30)
    if effects == "irreversible":
        text = f"{clip(call_text(call), 100)} -> {' '.join(clip(text_of(result), 30).split())}"
    return SideEffect(call=text, effects=effects, key=harness.key(call))
