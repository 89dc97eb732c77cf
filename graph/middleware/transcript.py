"""Keeps the middleware's context in step with its host's `messages`, which it only reads and tags."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from ...context.editing.groups import groups, paired
from ...core.internals import answered_by_person, edited_calls, keep_from_stream, source_of
from ...core.messages import (
    calls_of,
    is_fallback,
    is_placeholder,
    tag_of,
    tagged,
    text_of,
    turn_of,
    untagged,
    with_calls,
)
from ...core.thread import Thread, fingerprint
from ...review.view import add_to_digest, forget

_STAMP = "sculpt_stamp"
"""In a copy's `response_metadata`: which version of the host's message it was made from."""
_OVERRIDDEN = "~"
"""Begins the stamp of a message that earlier middleware changed in the request. Alone: it left that out."""


class Transcript:
    def __init__(self, thread: Thread, request: Sequence[BaseMessage] | None = None) -> None:
        """Read the host's messages.

        `request` has the messages as earlier middleware handed them on. Without it, the last one holds.
        """
        self._thread = thread
        self._seen: Mapping[str, str] = thread.state.get("sculpt_seen") or {}
        self._stored: dict[str, BaseMessage] = {}
        for message in thread.state["messages"]:
            key = message.id or fingerprint(next(reversed(self._stored), "") + _stamp(message), 32)
            self._stored[key] = message
        self._host = {
            key: m for key, m in self._stored.items() if not is_placeholder(m) and not is_fallback(m)
        }
        """What the context may hold."""
        self._stamps = {key: _stamp(message) for key, message in self._host.items()}
        self._request = list(self._with_ids(request or ()))
        if request is None:
            self._stamps |= {k: v for k, v in self._seen.items() if v[0] == _OVERRIDDEN and k in self._stamps}
        else:
            self._take_overrides()
        self._host = {key: m for key, m in self._host.items() if self._stamps[key] != _OVERRIDDEN}

    def _take_overrides(self) -> None:
        """Leave out of the context, and so of every summary, what earlier middleware keeps from the model."""
        sent = {message.id: message for message in self._request}
        summarized = any(source_of(m) == "summarization" and m.id not in self._stored for m in self._request)
        for key, original in self._host.items():
            if key not in sent and not summarized:  # a summary is for a transcript that is not being sent
                self._stamps[key] = _OVERRIDDEN
            elif (version := sent.get(key, original)) is not original and text_of(version) != text_of(
                original
            ):
                self._host[key], self._stamps[key] = version, _OVERRIDDEN + _stamp(version)

    def __contains__(self, message_id: str | None) -> bool:
        return message_id in self._stored

    def has_new(self, kind: Literal["ai", "human"]) -> bool:
        """Whether the host has such a message that the context has not taken in."""
        return any(m.type == kind and self._seen.get(k) != self._stamps[k] for k, m in self._host.items())

    def catch_up(self) -> None:
        """Follow all that the host added, changed or removed since the last step."""
        thread, before, seen = self._thread, self._thread.messages, self._seen
        taken = {key for key, stamp in seen.items() if stamp != _OVERRIDDEN}
        if taken and taken.isdisjoint(
            self._host
        ):  # the conversation was cleared, so no summary may outlive it
            thread.messages = []
            forget(thread)
        changes: dict[str, str | None] = {key: None for key in seen if key not in self._stamps}
        changes |= {key: stamp for key, stamp in self._stamps.items() if seen.get(key) != stamp}
        if changes:
            thread.writes["sculpt_seen"] = changes
            self.follow()
            self._add(self._host.keys() - taken)
            self._update_digest(changes.keys() & taken, before)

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

    def mark_withdrawn(self, before: Sequence[BaseMessage]) -> None:
        """Tag the host's copy of each reply that a verdict took back, so that a reloaded page can hide it."""
        thread = self._thread
        live = set(thread.turns.ancestors(thread.ledger.head))
        turns = {m.id or "": turn_of(m) for m in before if isinstance(m, AIMessage) and m.id in self._stored}
        gone = [
            self._stored[id]
            for id, turn in turns.items()
            if turn not in live or thread.turns[turn].get("withdrawn")
        ]
        if marked := [tagged(m, withdrawn=True) for m in gone if m.id and not tag_of(m).get("withdrawn")]:
            keep_from_stream(thread.config, marked)
            thread.writes["messages"] = [*marked, *thread.writes.get("messages", [])]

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
        if ledger.closed < ledger.turn:
            for at in _reply_in(tail):
                tail[at] = tagged(self._as_run(tail[at]), turn=ledger.turn)
        for message in tail:
            if isinstance(message, ToolMessage) and answered_by_person(message):
                ledger.refuse(message.tool_call_id, "A person answered in its place.")
                if message.status == "error":
                    ledger.record_stopped(message.name or "")
        thread.messages = [m for old in thread.messages for m in (*ahead_of[old.id], old)] + tail

    def _copy(self, key: str) -> BaseMessage:
        original = self._host[key]
        metadata = {**untagged(original).response_metadata, _STAMP: self._stamps[key]}
        copy = original.model_copy(update={"id": key, "response_metadata": metadata})
        tag = tag_of(original).copy()
        tag.pop("turn", None)  # it may be of another thread's counting
        if source_of(original) == "summarization":
            tag["note"] = "summary"
        return tagged(copy, **tag) if tag else copy

    def _as_run(self, reply: BaseMessage) -> BaseMessage:
        """The reply with a person's edits of its calls. The human-in-the-loop middleware keeps them apart."""
        edits = edited_calls(self._thread.state)
        calls = calls_of(reply)
        if not isinstance(reply, AIMessage) or not any(call["id"] in edits for call in calls):
            return reply
        runs = [(call["id"], edits.get(call["id"], call)) for call in calls]
        return with_calls(reply, [ToolCall(id=key, name=run["name"], args=run["args"]) for key, run in runs])

    def _update_digest(self, stale: set[str], before: Sequence[BaseMessage]) -> None:
        if not stale:
            return
        thread = self._thread
        every = [*groups(before), *groups(list(self._stored.values()))]
        now = {group[0].id: group for group in groups(thread.messages)}
        for key in stale | {group[0].id or "" for group in every if any(m.id in stale for m in group)}:
            if thread.digest.get(key) and key in now:
                add_to_digest(thread, now[key])
            elif thread.digest.get(key):
                thread.digest[key] = None

    def for_request(self, ours: Sequence[BaseMessage]) -> list[BaseMessage]:
        """`ours`, with what earlier middleware added for this request alone, such as text or cache marks."""
        # Replies are left alone: summarizers trim those by the size of a transcript that is not being sent.
        whole = {m.id for m in self._thread.messages if m.type != "ai" and "form" not in tag_of(m)}
        changed: dict[str | None, BaseMessage] = {}
        first: list[BaseMessage] = []
        last: list[BaseMessage] = []
        added = first
        for message in self._request:
            if message.id in self._stored:
                added = last
                if message.id in whole and message.content != self._host[message.id].content:
                    changed[message.id] = message
            elif source_of(message) != "summarization":
                added.append(message)
        return [*paired(first), *(changed.get(message.id, message) for message in ours), *paired(last)]

    def _with_ids(self, theirs: Sequence[BaseMessage]) -> Iterator[BaseMessage]:
        """The request's messages under the ids of the stored ones.

        A new message in the place of a missing one of its kind is that one, changed.
        """
        keys, own = list(self._stored), {id(message): key for key, message in self._stored.items()}
        present = {own.get(id(message), message.id) for message in theirs}
        following: dict[str | None, str] = dict(zip([None, *keys], keys, strict=False))
        last = None
        for message in theirs:
            key = own.get(id(message), message.id)
            if key not in self._stored and source_of(message) != "summarization":
                place = following.get(last)
                key = (
                    place
                    if place and place not in present and self._stored[place].type == message.type
                    else key
                )
            last = key if key in self._stored else last
            yield message if key == message.id else message.model_copy(update={"id": key})


def _reply_in(new: Sequence[BaseMessage]) -> Iterator[int]:
    """The places of the reply to the last request. The host may have put words of its own around it."""
    begun = False
    for at, message in enumerate(new):
        if message.type == "ai":
            begun = True
            yield at
        elif begun and message.type != "system":
            return


def _stamp(message: BaseMessage) -> str:
    def plain(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)

    calls = calls_of(message)
    return fingerprint(f"{plain(message.content)}{plain(calls or '')}{tag_of(message).get('pinned')}", 12)
