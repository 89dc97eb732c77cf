"""The one way in which an edit reaches a thread: stashed, recorded, with irreversible calls still listed."""

from collections.abc import Sequence
from typing import Literal

from langchain_core.messages import AIMessage, BaseMessage

from ...core.events import EditEvent
from ...core.messages import calls_of, from_user, note, tag_of, tagged, text_of, turn_of
from ...core.thread import Thread
from ...core.tokens import head, total_tokens
from .draft import Draft

EditKind = Literal["compaction", "rewrite", "rollback"]

_CARRIED = 100
_EFFECTS = "[These calls were made earlier and cannot be undone. Do not repeat them unless you mean to.]"


async def commit_edit(
    draft: Draft, kind: EditKind, cause: str, files: tuple[list[str], list[str]] | None = None
) -> bool:
    """Put a draft into its thread, and return whether anything changed.

    `files` are those that a rollback restored and left.
    """
    thread, before = draft.thread, draft.thread.messages
    same = _common_prefix(before, draft.messages)
    if same == len(before) == len(draft.messages) and kind == "compaction":
        await draft.commit()  # a pin changes no request
        return False
    # What came after the latest reply has never been sent, so shortening it is no edit of the prefix.
    arrival = kind == "compaction" and len(draft.messages) == len(before) and same >= _sent(before)
    if not arrival:
        _list_irreversible(draft, same)
    await draft.commit()
    ledger, tokens_before = thread.ledger, draft.gauge.size(total_tokens(before))
    if kind == "rollback":  # the turns taken back are no saving
        ledger.set_trimmed(thread.turns[ledger.head].get("trimmed", 0))
    else:
        ledger.set_trimmed(ledger.trimmed + tokens_before - draft.tokens)
    if arrival:
        return True

    thread.ledger.record_edit(thread.ledger.turn)
    event = EditEvent(
        type=kind,
        turn=thread.ledger.turn,
        cause=cause,
        tokens_before=tokens_before,
        tokens_after=draft.tokens,
        withdrawn=[] if kind == "compaction" else _withdraw(thread, kind, before),
    )
    if kind == "rollback":
        event["to_turn"] = thread.ledger.head
        event["files_restored"], event["files_left"] = files or ([], [])
    thread.emit(event, before=before, after=thread.messages)
    return True


def _withdraw(thread: Thread, kind: EditKind, before: Sequence[BaseMessage]) -> list[str]:
    """Mark the replies that are taken back, and return their ids.

    To a rewrite, those that a user has since answered are only old.
    """
    kept = {message.id for message in thread.messages}
    # A host may have added a user's message after the answer that is being sent back.
    sent = before[: _sent(before)]
    upto = sent if sent and tag_of(sent[-1]).get("withdrawn") else before
    start = max((index for index, m in enumerate(upto) if from_user(m) and m.id in kept), default=0)
    gone = [m for m in before[start if kind == "rewrite" else 0 :] if _is_reply(m) and m.id not in kept]
    for reply in gone if kind == "rewrite" else filter(_is_reply, thread.messages):
        if kind == "rewrite":
            thread.turns.withdraw(turn_of(reply))
        elif not tag_of(reply).get("withdrawn"):
            thread.turns.bring_back(turn_of(reply))
    return [reply.id or "" for reply in gone]


def _is_reply(message: BaseMessage) -> bool:
    return isinstance(message, AIMessage) and "note" not in tag_of(message)


def _common_prefix(a: Sequence[BaseMessage], b: Sequence[BaseMessage]) -> int:
    differing = (
        i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x is not y and _as_sent(x) != _as_sent(y)
    )
    return next(differing, min(len(a), len(b)))


def _as_sent(message: BaseMessage) -> tuple[object, ...]:
    return message.id, message.content, calls_of(message)


def _sent(messages: Sequence[BaseMessage]) -> int:
    return max((index + 1 for index, m in enumerate(messages) if isinstance(m, AIMessage)), default=0)


def _list_irreversible(draft: Draft, changed_at: int) -> None:
    shown = {turn_of(m) for m in draft.messages if _is_reply(m)}
    shown -= {turn_of(m) for m in draft.messages if m.type == "tool" and tag_of(m).get("form") == "stub"}
    listed = [(turn, line) for turn, line in irreversible_calls(draft.thread) if turn not in shown]
    lines = [line for _, line in listed]
    old = next((message for message in draft.messages if tag_of(message).get("note") == "effects"), None)
    if not lines and not old:
        return
    text = "\n".join([_EFFECTS, *lines])
    if (newest := head("\n".join(reversed(lines)), draft.window // 8).split("\n")) != lines[::-1] and lines:
        reference = draft.keep_text("calls that cannot be undone", text)
        rest = f'retrieve_context("{reference}") lists' if reference else "There were"
        text = "\n".join([_EFFECTS, f"{rest} {len(lines)} in all. The latest:", *reversed(newest[:-1])])
    if old and text_of(old) == text:
        return
    # It goes where the cache is broken anyway, but never between a call and its result.
    messages = list(draft.messages)
    at = changed_at
    while at < len(messages) and (messages[at].type == "tool" or "note" in tag_of(messages[at])):
        at += 1
    effects = {str(turn): draft.thread.turns[turn].get("deeds", []) for turn, _ in listed[-_CARRIED:]}
    messages[at:at] = (
        [tagged(note("effects", text, draft.thread.ledger.turn), deeds=effects)] if lines else []
    )
    draft.become(message for message in messages if message is not old)


def irreversible_calls(thread: Thread) -> list[tuple[int, str]]:
    return sorted((turn, f"turn {turn}: {made['call']}") for turn, made in thread.irreversible())
