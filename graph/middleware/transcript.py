"""Keeps the middleware's context in step with its host's `messages`, which it only reads and tags."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from ...context.editing.groups import groups, paired
from ...core.internals import keep_from_stream
from ...core.messages import calls_of, new_id, tag_of, tagged, turn_of, untagged, with_calls
from ...core.thread import Thread, fingerprint
from ...review.choices import ancestors
from ...review.view import add_to_digest, forget

_PLACEHOLDER = "sculpt-placeholder-"
_STAMP = "sculpt_stamp"
"""In a copy's `response_metadata`: which version of the host's message it was made from."""


def placeholder() -> AIMessage:
    """The host's model step must give a reply. This one stands for none, and is removed again."""
    return AIMessage("", id=_PLACEHOLDER + new_id())


def is_placeholder(message: BaseMessage) -> bool:
    return (message.id or "").startswith(_PLACEHOLDER)


class Transcript:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._host: dict[str, BaseMessage] = {}
        self._stamps: dict[str, str] = {}
        for message in thread.state["messages"]:
            if not is_placeholder(message):
                stamp = _stamp(message)
                key = message.id or fingerprint(next(reversed(self._host), "") + stamp, 32)
                self._host[key], self._stamps[key] = message, stamp

    def __contains__(self, message_id: str | None) -> bool:
        return message_id in self._host

    def catch_up(self) -> None:
        """Follow all that the host added, changed or removed since the last step."""
        thread, before = self._thread, self._thread.messages
        seen: Mapping[str, str] = thread.state.get("sculpt_seen") or {}
        changes = {key: None for key in seen if key not in self._host}
        if seen and len(changes) == len(seen):  # the conversation was cleared, so no summary may outlive it
            thread.messages = []
            forget(thread)
        changes |= {key: stamp for key, stamp in self._stamps.items() if seen.get(key) != stamp}
        if changes:
            thread.writes["sculpt_seen"] = changes
            self.follow()
            self._add(changes.keys() - seen.keys())
            self._update_digest(changes.keys() & seen.keys(), before)

    def follow(self) -> None:
        """Renew each copy whose original has changed, and drop each whose original is gone."""
        current: list[BaseMessage] = []
        for message in self._thread.messages:
            key, stamp = message.id or "", message.response_metadata.get(_STAMP)
            if stamp is None or stamp == self._stamps.get(key):
                current.append(message)
            elif key in self._host:
                copy = tagged(self._copy(key), turn=turn_of(message))
                current.append(
                    tagged(copy, pinned="model") if tag_of(message).get("pinned") == "model" else copy
                )
        self._thread.messages = current

    def mark_withdrawn(self, before: Sequence[BaseMessage], sent_back: int | None) -> None:
        """Tag the host's copy of each reply that an edit took back, so that a reloaded page can hide it."""
        thread = self._thread
        live = set(ancestors(thread, thread.ledger.head))

        def withdrawn(turn: int) -> bool:
            return (
                turn == sent_back
                or turn not in live
                or bool(thread.turns.get(str(turn), {}).get("withdrawn"))
            )

        replies = [
            m for m in before if isinstance(m, AIMessage) and m.id in self._host and withdrawn(turn_of(m))
        ]
        if marked := [
            tagged(self._host[m.id or ""], withdrawn=True) for m in replies if self._host[m.id or ""].id
        ]:
            keep_from_stream(thread.config, marked)
            thread.writes["messages"] = [*thread.writes.get("messages", []), *marked]

    def _add(self, new: set[str]) -> None:
        thread, ledger = self._thread, self._thread.ledger
        turns = {message.id: turn_of(message) for message in thread.messages}
        ahead_of: dict[str | None, list[BaseMessage]] = defaultdict(list)
        anchor = None
        for key in reversed(self._host):
            if key in new:
                copy = self._copy(key)
                ahead_of[anchor].insert(0, tagged(copy, turn=turns[anchor]) if anchor else copy)
            elif key in turns:
                anchor = key
        tail = ahead_of[None]
        at = next((index for index, message in enumerate(tail) if isinstance(message, AIMessage)), None)
        if ledger.closed < ledger.turn and at is not None:  # the reply to the last request
            tail[at] = tagged(self._as_run(tail[at]), turn=ledger.turn)
        for message in tail:
            if isinstance(message, ToolMessage) and _source(message) == "hitl_interrupt_decision":
                ledger.refuse(message.tool_call_id, "A person answered in its place.")
        thread.messages = [m for old in thread.messages for m in (*ahead_of[old.id], old)] + tail

    def _copy(self, key: str) -> BaseMessage:
        original = self._host[key]
        metadata = {**untagged(original).response_metadata, _STAMP: self._stamps[key]}
        copy = original.model_copy(update={"id": key, "response_metadata": metadata})
        tag = tag_of(original).copy()
        tag.pop("turn", None)  # it may be of another thread's counting
        if _source(original) == "summarization":
            tag["note"] = "summary"
        return tagged(copy, **tag) if tag else copy

    def _as_run(self, reply: BaseMessage) -> BaseMessage:
        """LangChain's human-in-the-loop middleware keeps a person's edits of calls beside the reply."""
        edits: Mapping[str | None, Any] = self._thread.state.get("hitl_edited_tool_calls") or {}
        calls = calls_of(reply)
        if not isinstance(reply, AIMessage) or not any(call["id"] in edits for call in calls):
            return reply
        runs = [(call["id"], edits.get(call["id"], call)) for call in calls]
        return with_calls(reply, [ToolCall(id=key, name=run["name"], args=run["args"]) for key, run in runs])

    def _update_digest(self, stale: set[str], before: Sequence[BaseMessage]) -> None:
        if not stale:
            return
        thread = self._thread
        every = [*groups(before), *groups(list(self._host.values()))]
        now = {group[0].id: group for group in groups(thread.messages)}
        for key in stale | {group[0].id or "" for group in every if any(m.id in stale for m in group)}:
            if thread.digest.get(key) and key in now:
                add_to_digest(thread, now[key])
            elif thread.digest.get(key):
                thread.digest[key] = None

    def for_request(self, ours: Sequence[BaseMessage], theirs: Sequence[BaseMessage]) -> list[BaseMessage]:
        """`ours`, with what middleware ahead of this one changed or added for this request alone."""
        originals = set(map(id, self._host.values()))
        # Replies are left alone: summarizers trim those by the size of a transcript that is not being sent.
        whole = {m.id for m in self._thread.messages if m.type != "ai" and "form" not in tag_of(m)}
        changed: dict[str | None, BaseMessage] = {}
        first: list[BaseMessage] = []
        last: list[BaseMessage] = []
        added = first
        for message in self._with_ids(theirs):
            if id(message) in originals:
                added = last
            elif message.id in self._host:
                added = last
                if message.id in whole and message.content != self._host[message.id].content:
                    changed[message.id] = message
            elif not is_placeholder(message) and _source(message) != "summarization":
                added.append(message)
        return [*paired(first), *(changed.get(message.id, message) for message in ours), *paired(last)]

    def _with_ids(self, theirs: Sequence[BaseMessage]) -> Iterator[BaseMessage]:
        """A new message in the place of a missing one of its kind is that one, changed."""
        present, keys = {message.id for message in theirs}, list(self._host)
        following: dict[str | None, str] = dict(zip([None, *keys], keys, strict=False))
        last = None
        for message in theirs:
            key = following.get(last)
            is_new = message.id not in self._host and _source(message) != "summarization"
            if is_new and key and key not in present and self._host[key].type == message.type:
                message = message.model_copy(update={"id": key})
            last = message.id if message.id in self._host else last
            yield message


def _source(message: BaseMessage) -> str | None:
    """Which of LangChain's middleware wrote it."""
    return message.additional_kwargs.get("lc_source")


def _stamp(message: BaseMessage) -> str:
    def plain(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)

    calls = calls_of(message)
    return fingerprint(f"{plain(message.content)}{plain(calls or '')}{tag_of(message).get('pinned')}", 12)
