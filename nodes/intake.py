"""Takes in whatever has joined the context: gives it turn numbers, pairs its calls and notes what it did."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from ..context.groups import groups, paired
from ..context.previews import clip
from ..core.messages import call_text, calls_of, encodable, tag_of, tagged, text_of, turn_of
from ..core.state import Deed
from ..core.thread import Thread, fingerprint
from ..review.schedule import note_turn
from ..review.view import add_to_digest
from .harness import Harness


async def take_in(thread: Thread, harness: Harness) -> None:
    ledger = thread.ledger
    given = [_numbered(thread, message) for message in thread.messages if _is_message(thread, message)]
    thread.messages = paired(given)
    kept = {message.id for message in thread.messages}
    for stray in (m for m in given if m.id not in kept and "turn" not in tag_of(m)):
        thread.warn("input", f"This result answers no call, and is left out: {clip(text_of(stray), 30)}")
    closed, wrote = ledger.closed, False
    keeps_digest = harness.reviewer is not None and harness.reviewer.options.schedule == "adaptive"
    for group in groups([message for message in thread.messages if turn_of(message) > closed]):
        kind = tag_of(group[0]).get("note")
        if keeps_digest and kind in (None, "notice") and group[0].id not in thread.digest:
            add_to_digest(thread, group)
        if isinstance(group[0], AIMessage) and not kind:
            wrote |= _close(thread, harness, group)
    ledger.closed, ledger.refused = ledger.turn, {}
    if wrote:
        await harness.snapshot(thread, by_agent=True)


def _is_message(thread: Thread, message: BaseMessage) -> bool:
    if message.type == "invalid":
        thread.warn("input", f"This is not a message, and is left out: {text_of(message)}")
    return message.type != "invalid"


def _numbered(thread: Thread, message: BaseMessage) -> BaseMessage:
    """A conversation may come with replies that were made elsewhere, numbered or not."""
    ledger, tag = thread.ledger, tag_of(message)
    if "turn" not in tag and not isinstance(message, ToolMessage):
        message = tagged(message, turn=ledger.turn + 1)
        message.content = encodable(message.content)
    if isinstance(message, AIMessage) and "note" not in tag and (turn := turn_of(message)) > ledger.turn:
        thread.turns[str(turn)] = {"parent": ledger.head}
        ledger.turn = ledger.head = ledger.reviewed = turn
    for number, deeds in tag.get("deeds", {}).items():
        if "deeds" not in (record := thread.turns.get(number, {})):
            thread.turns[number] = {**record, "deeds": deeds}
            ledger.edited = max(ledger.edited, int(number))  # so that a repeat is held
    return message


def _close(thread: Thread, harness: Harness, group: Sequence[BaseMessage]) -> bool:
    """Returns whether the turn may have changed anything."""
    reply, *results = group
    made = list(zip(calls_of(reply), results, strict=False))
    deeds = [_deed(harness, call, result) for call, result in made if call["id"] not in thread.ledger.refused]
    deeds += [deed for result in results for deed in tag_of(result).get("delegated", [])]
    if deeds := [deed for deed in deeds if deed["effects"] != "none"]:
        turn = str(turn_of(reply))
        thread.turns[turn] = {**thread.turns.get(turn, {}), "deeds": deeds}
        thread.ledger.acted = True
    if made:
        thread.ledger.used.seconds += max(tag_of(result).get("seconds", 0) for result in results)
        direct = [result for call, result in made if _returns_direct(harness, call, result)]
        answering = harness.answer_format and any(r.name == harness.answer_format.tool.name for r in direct)
        thread.ledger.answered = bool(answering) or len(direct) == len(made)
    if harness.review and harness.review.schedule == "adaptive" and turn_of(reply) > thread.ledger.reviewed:
        note_turn(thread, group)
    return bool(deeds)


def _returns_direct(harness: Harness, call: ToolCall, result: BaseMessage) -> bool:
    tool = harness.tools.get(call["name"])
    return bool(tool and tool.return_direct) and isinstance(result, ToolMessage) and result.status != "error"


def _deed(harness: Harness, call: ToolCall, result: BaseMessage) -> Deed:
    effects = harness.effects(call["name"])
    if effects != "irreversible":
        return Deed(call=clip(call_text(call), 30), effects=effects)
    outcome = " ".join(clip(text_of(result), 30).split())
    return Deed(
        call=f"{clip(call_text(call), 100)} -> {outcome}", effects=effects, key=call_key(harness, call)
    )


def call_key(harness: Harness, call: ToolCall) -> str:
    """Of the arguments as the tool gets them: "1" may be 1, and a default may be spelled out."""
    arguments = call["args"]
    with suppress(Exception):  # it may have a JSON Schema, or refuse them
        schema: Any = harness.tools[call["name"]].tool_call_schema
        parsed = schema.model_validate(arguments)
        arguments = parsed.model_dump(mode="json", exclude_unset=True, exclude_defaults=True)
    return fingerprint(json.dumps([call["name"], arguments], sort_keys=True, default=str))
