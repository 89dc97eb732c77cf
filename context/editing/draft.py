"""A context being edited. Nothing reaches the thread until what it removes is in the stash."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from ...core.messages import (
    Form,
    NoteKind,
    calls_of,
    media_of,
    note,
    tag_of,
    tagged,
    turn_of,
    with_calls,
    with_text,
)
from ...core.state import StashItem
from ...core.thread import Thread
from ...core.tokens import MEDIA_TOKENS, message_tokens, text_tokens, total_tokens
from ..stash.store import Stash, reference_for
from .groups import protected_ids, removable_ids, runs, span, span_text
from .previews import ends, marker
from .sizes import Frame, Gauge
from .transcript import parts_of, readable, transcript

MARKER_TOKENS = 50
_REMEMBERED_CALLS = 200

Changes = dict[str | None, list[BaseMessage]]
"""By a message's id, what takes its place."""


class EditableContext(Protocol):
    """All that a strategy of your own needs. Sizes are in tokens."""

    overflowed: bool

    @property
    def messages(self) -> Sequence[BaseMessage]: ...
    @property
    def window(self) -> int: ...
    @property
    def tokens(self) -> int: ...
    @property
    def utilization(self) -> float: ...
    def shorten(self, message: BaseMessage, start: str = "", end: str = "") -> None: ...
    def remove(self, messages: Iterable[BaseMessage]) -> None: ...


class Draft:
    """An `EditableContext`, with what the built-in strategies and the verdicts need besides."""

    def __init__(self, thread: Thread, frame: Frame, gauge: Gauge, stash: bool) -> None:
        self.thread, self.frame, self.gauge, self.stashing = thread, frame, gauge, stash
        self.overflowed = False
        """The provider refused the last request as too long, whatever the sizes say."""
        self._leaving: dict[str, StashItem] = {}
        self.become(thread.messages)

    @property
    def messages(self) -> Sequence[BaseMessage]:
        return self._messages

    @property
    def window(self) -> int:
        return self.gauge.window

    @property
    def tokens(self) -> int:
        """The size of the next request."""
        return self.gauge.size(self.estimate)

    @property
    def utilization(self) -> float:
        return self.tokens / self.window

    def shorten(self, message: BaseMessage, start: str = "", end: str = "") -> None:
        """Put `start`, a marker and `end` in place of the message's text, unless the message is protected."""
        # Strategies run before each turn, and one that cut a message again would break the cache each time.
        done = (
            "form" in tag_of(message) and message_tokens(message) < text_tokens(start + end) + MARKER_TOKENS
        )
        if not done and not self.protects(message):
            self.cut(message, start, end)

    def remove(self, messages: Iterable[BaseMessage]) -> None:
        """Put one marker in place of each stretch. Protected messages stay, and so do halves of a call."""
        changes: Changes = {}
        for run in self.removable_runs(messages):
            if len(run) > 1 or tag_of(run[0]).get("note") != "marker":
                changes |= replacing(run, note_for(run, "marker", self.marker_for(run)))
        self.change(changes)

    def change(self, changes: Mapping[str | None, Sequence[BaseMessage]]) -> None:
        """Make any number of changes in one pass over the context."""
        self.become(new for old in self.messages for new in changes.get(old.id, [old]))

    def become(self, messages: Iterable[BaseMessage]) -> None:
        self._messages = tuple(messages)
        self._estimate: int | None = None
        self._protected: set[str | None] | None = None

    @property
    def estimate(self) -> int:
        if self._estimate is None:
            self._estimate = total_tokens(self.messages)
        return self._estimate

    def protects(self, message: BaseMessage) -> bool:
        if self._protected is None:
            self._protected = protected_ids(self.messages)
        return message.id in self._protected

    def removable_runs(self, messages: Iterable[BaseMessage]) -> list[list[BaseMessage]]:
        return runs(self.messages, removable_ids(self.messages, {message.id for message in messages}))

    def cut(
        self,
        message: BaseMessage,
        start: str = "",
        end: str = "",
        form: Form = "preview",
        detail: str = "",
        keep_media: bool = False,
    ) -> None:
        self.change(self.cutting(message, start, end, form, detail, keep_media))

    def cutting(
        self,
        message: BaseMessage,
        start: str = "",
        end: str = "",
        form: Form = "preview",
        detail: str = "",
        keep_media: bool = False,
    ) -> Changes:
        """What `cut` would change."""
        before: list[BaseMessage] = []
        changes: Changes = {}
        reference, media = self.keep(message), media_of(message)
        whole = tag_of(message).get("tokens") or text_tokens(readable(message))
        hidden = whole if keep_media else whole + MEDIA_TOKENS * len(media)
        hidden = hidden if form == "summary" else max(0, hidden - text_tokens(start + end))
        if isinstance(message, AIMessage):  # a model would copy a marker from its own past
            summary, end = (end, "") if form == "summary" else ("", end)
            text = "\n...\n".join(filter(None, [start, end]))
            stays = bool(text or calls_of(message))
            what = "That was part of your next reply." if stays else "That was your reply."
            aside = marker(hidden, reference, f"{what} {detail}".strip())
            before = [note("marker", f"{aside}\n{summary}".strip(), turn_of(message))]
            before[0].id = f"{message.id}-marker"
            changes[before[0].id] = []  # that of an earlier cut
            if not stays:
                return changes | {message.id: before}
        elif form == "compact":
            text = f"{end}\n[Nothing is left out. As the tool wrote it: {reference}]" if reference else end
        else:
            text = "\n".join(filter(None, [start, marker(hidden, reference, detail), end]))
        shortened = tagged(with_text(message, text), form=form, tokens=whole)
        if keep_media and media:
            rest = shortened.content
            shortened.content = [
                *([{"type": "text", "text": rest}] if isinstance(rest, str) else rest),
                *media,
            ]
        shortened = tagged(shortened, ref=reference) if reference else shortened
        return changes | {message.id: [*before, shortened]}

    def cut_arguments(self, reply: AIMessage, tokens: int) -> None:
        """Preview each larger argument. The marker stays in it, so that a copy is known and refused."""

        def shorter(value: Any) -> Any:
            text = value if isinstance(value, str) else str(value)
            if (size := text_tokens(text)) <= tokens + MARKER_TOKENS:
                return value
            start, end = ends(text, tokens)
            return f"{start}\n{marker(size - tokens, self.keep_all([reply]))}\n{end}"

        calls = calls_of(reply)
        shortened = [
            ToolCall(name=c["name"], id=c["id"], args={name: shorter(v) for name, v in c["args"].items()})
            for c in calls
        ]
        if any(old["args"] != new["args"] for old, new in zip(calls, shortened, strict=True)):
            self.swap(with_calls(reply, shortened))

    def swap(self, changed: BaseMessage) -> None:
        self.become(changed if message.id == changed.id else message for message in self.messages)

    def replace_with(self, run: Sequence[BaseMessage], kind: NoteKind, text: str) -> None:
        self.change(replacing(run, note_for(run, kind, text)))

    def marker_for(self, run: Sequence[BaseMessage]) -> str:
        return marker(total_tokens(run), self.keep_all(run), f"That was {span_text(run)}.")

    def keep(self, message: BaseMessage) -> str | None:
        """Stash a message's content, and give its reference."""
        if reference := tag_of(message).get("ref"):
            return reference
        kind = parts_of(message)[0].heading if isinstance(message, ToolMessage) else f"{message.type} message"
        return self.keep_text(f"{span_text([message])}, {kind}", readable(message), [message])

    def keep_all(self, run: Sequence[BaseMessage], label: str = "") -> str | None:
        """Stash messages as one transcript, and give its reference."""
        return self.keep_text(f"{span_text(run)}{label}", transcript(run), run)

    def keep_text(self, label: str, text: str, sources: Sequence[BaseMessage] = ()) -> str | None:
        if not self.stashing:
            return None
        item = StashItem(label=label, text=text)
        if media := [block for message in sources for block in media_of(message)]:
            item["media"] = media
        reference = reference_for(item, turn_of(sources[0]) if sources else self.thread.ledger.turn)
        self._leaving[reference] = item
        return reference

    async def commit(self) -> None:
        await Stash(self.thread).put(self._leaving, self.messages)
        self._leaving = {}
        self.thread.messages = list(self.messages)

    def discard(self) -> None:
        self._leaving = {}
        self.become(self.thread.messages)


def note_for(run: Sequence[BaseMessage], kind: NoteKind, text: str) -> BaseMessage:
    first, last = span(run)
    new = tagged(note(kind, text, first), until=last)
    # The working set still needs to know what was read and edited lately.
    logged = [call for message in run for call in tag_of(message).get("logged", ())][-_REMEMBERED_CALLS:]
    return tagged(new, logged=logged) if logged else new


def replacing(run: Sequence[BaseMessage], new: BaseMessage) -> Changes:
    return {message.id: [new] if message is run[0] else [] for message in run}
