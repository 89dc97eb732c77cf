"""What the reviewer reads: the inner context in full, or a digest that only grows.

Every line that a user, a model or a tool wrote starts with a bar, so none can pass for a heading.
"""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage

from ..context.editing.groups import groups, protected_ids, span, span_text
from ..context.editing.previews import clip
from ..context.editing.sizes import Frame
from ..context.editing.transcript import Part, parts_of, readable
from ..context.fit import fair_share
from ..context.reducers import reduce
from ..core.messages import call_text, calls_of, from_user, tag_of, text_of, turn_of
from ..core.thread import Thread
from ..core.tokens import text_tokens
from . import briefing

# The digest's share for each kind of text, in tokens.
_PROSE, _CALL, _RESULT, _ANSWER, _USER = 35, 70, 55, 600, 4_000
# Until the digest is this long, each text gets far more, since the first turns matter most.
_OPENING, _OPENING_SHARE = 3_500, 400
_LONGEST_DIGEST = 20_000
_SHORTEST_PART = 40
_SCHEMAS = 6_000


def quoted(text: str) -> str:
    return "\n".join(f"| {line}".rstrip() for line in text.splitlines() or [""])


def question_of(messages: Sequence[BaseMessage]) -> str:
    """What a shortened text should keep: whatever bears on the user's latest words and the latest calls."""
    said = next((text_of(m) for m in reversed(messages) if from_user(m)), "")
    calls = next((calls for m in reversed(messages) if (calls := calls_of(m))), [])
    return "\n".join(text[:1_000] for text in [said, *map(call_text, calls)])


@dataclass(frozen=True)
class Conversation:
    """What one agent was told and has done."""

    title: str
    system: str
    injected: Sequence[str]
    messages: Sequence[BaseMessage]

    @classmethod
    def of(cls, thread: Thread, frame: Frame, title: str = "") -> "Conversation":
        system = text_of(frame.system) if frame.system else ""
        return cls(title, system, briefing.injected(thread), thread.messages)

    def essentials(self) -> list[str]:
        """The texts that the review of a call must have whole."""
        said = [readable(message) for message in self.messages if from_user(message)]
        return [text for text in (self.system, *self.injected, *said) if text]

    def shown(self, tokens: int) -> str:
        system = [f"Its system prompt:\n{quoted(self.system)}"] if self.system else []
        entries = full_view(self.messages, tokens + sum(map(text_tokens, self.essentials())), whole_user=True)
        return "\n".join(
            [f"# {self.title}", *system, *added_text(self.injected), *entries, "# That was all of it"]
        )


def added_text(texts: Sequence[str], tokens: int | None = None) -> list[str]:
    title = "## The application added this to a request of the agent's. It binds like the system prompt"
    return [f"{title}\n{quoted(clip(text, tokens) if tokens else text)}" for text in texts]


def setting(frame: Frame, prompt_tokens: int, tool_tokens: int) -> str:
    """The agent's instructions, and its tools in brief."""
    sections: list[str] = []
    if frame.system:
        sections.append(f"The agent's system prompt:\n{quoted(clip(text_of(frame.system), prompt_tokens))}")
    if tool_tokens:
        functions = [tool.get("function", tool) for tool in frame.tools]
        tools = "\n".join(
            f"{f.get('name')}: {' '.join(str(f.get('description', '')).split())[:120]}" for f in functions
        )
        sections.append(f"The agent's tools:\n{quoted(clip(tools, tool_tokens))}")
    return "\n".join(sections)


def schemas(frame: Frame) -> dict[str, str]:
    """Each tool's description and arguments, by name."""
    found: dict[str, str] = {}
    for function in (tool.get("function", tool) for tool in frame.tools):
        name, parameters = function.get("name", ""), function.get("parameters", {})
        arguments = {key: parameters[key] for key in ("properties", "$defs") if key in parameters}
        arguments = json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))
        found[name] = f"{name}: {function.get('description', '')}\n{arguments}"
    return found


def all_tools(frame: Frame, window: int) -> list[str]:
    """A section with every tool's schema, if together they are short enough."""
    texts = list(schemas(frame).values())
    if not texts or sum(map(text_tokens, texts)) > min(_SCHEMAS, window // 8):
        return []
    return ["## The agent's tools\n" + quoted("\n".join(texts))]


def called_tools(frame: Frame, window: int, names: Collection[str]) -> list[str]:
    """A section for the schema of each of these tools, unless `all_tools` shows them."""
    if all_tools(frame, window):
        return []
    return [f"## A called tool\n{quoted(text)}" for name, text in schemas(frame).items() if name in names]


def full_view(messages: Sequence[BaseMessage], tokens: int, whole_user: bool = False) -> list[str]:
    """One entry for each turn. If they exceed the room, the largest texts are cut, then the oldest turns."""
    found, least = groups(messages), dict.fromkeys(protected_ids(messages), tokens // 4)
    least |= {message.id: tokens for message in messages if whole_user and from_user(message)}
    parts = [[part for message in group for part in _parts(message)] for group in found]
    cap = max((text_tokens(part.body) for entry in parts for part in entry), default=0)
    while True:
        entries = [
            _entry(entry, lambda _, cap=cap, own=group[0].id: max(cap, least.get(own, 0)), group)
            for group, entry in zip(found, parts, strict=True)
        ]
        size = _size(entries)
        if size <= tokens or cap <= _SHORTEST_PART:
            return _newest(entries, [group[0].id in least for group in found], tokens)
        sizes = [min(cap, text_tokens(part.body)) for entry in parts for part in entry]
        share = fair_share(sizes, sum(sizes) * tokens * 9 // (size * 10))
        cap = max(_SHORTEST_PART, min(cap * 9 // 10, share))


def add_to_digest(thread: Thread, group: Sequence[BaseMessage]) -> None:
    first = group[0]
    least = _OPENING_SHARE if _size(list(_digest(thread).values())) < _OPENING else 0

    def share(part: Part) -> int:
        if not isinstance(first, AIMessage):
            return _USER if from_user(first) else _ANSWER
        if part.kind == "text":
            return max(least // 2, _PROSE) if calls_of(first) else _ANSWER
        usual = _CALL if part.kind == "call" else _RESULT
        return max(least, usual) // (2 if len(group) > 3 else 1)

    question = question_of([*filter(from_user, thread.messages), first])
    parts = [part for message in group for part in _parts(message)]
    thread.digest[first.id or ""] = _entry(parts, share, group, question)
    _trim_digest(thread, _LONGEST_DIGEST)


def note_previews(thread: Thread) -> None:
    """Add to the latest entry which results the agent saw only in part. It was made from whole ones."""
    if not thread.digest:
        return
    latest = [message for message in thread.messages if turn_of(message) == thread.ledger.closed]
    for first, *results in groups(latest):
        entry = thread.digest.get(first.id or "")
        for result in (result for result in results if tag_of(result).get("form", "compact") != "compact"):
            what, reference = _parts(result)[0].heading, tag_of(result).get("ref", "none")
            line = f"\nThe agent saw only a part of the {what}. Its reference: {reference}"
            if entry and line not in entry:
                entry = thread.digest[first.id or ""] = entry + line


def follow_input(thread: Thread) -> None:
    """Update the digest after input that cleared the thread, edited a message or removed the latest turns."""
    known = {m.id: m for m in thread.messages if "turn" in tag_of(m)}
    if not known:
        forget(thread)
    entries = _digest(thread)
    if not entries:
        return
    last_turn = max((span([m])[1] for m in known.values() if not from_user(m)), default=0)
    if last_turn < thread.ledger.head:
        for key in reversed(entries):
            if key in known or key.startswith("edit "):
                break
            thread.digest[key] = None
    for key, message in known.items():
        if key in entries and from_user(message) and "form" not in tag_of(message):
            entry = _entry(_parts(message), lambda _: _USER, [message])
            if entry != entries[key]:
                thread.digest[key] = entry


def forget(thread: Thread) -> None:
    thread.ledger.remember("", [])
    thread.digest.update(dict.fromkeys(_digest(thread)))


def add_edit_to_digest(thread: Thread, what: str, text: str) -> None:
    if not _digest(thread):
        return
    entry = f"## After turn {thread.ledger.turn}, {what}"
    if text:
        entry += f"\n{quoted(clip(text, _ANSWER))}"
    thread.digest[f"edit {thread.ledger.turn} {len(thread.digest)}"] = entry


def digest_view(thread: Thread, tokens: int) -> list[str]:
    note_previews(thread)
    _trim_digest(thread, tokens)
    entries, kept = _digest(thread), protected_ids(thread.messages)
    return _newest(list(entries.values()), [key in kept for key in entries], tokens)


def _digest(thread: Thread) -> dict[str, str]:
    return {
        key: entry for key, entry in thread.digest.items() if entry and not key.startswith(briefing.PREFIX)
    }


def _trim_digest(thread: Thread, tokens: int) -> None:
    """Drop the oldest entries if the digest is too long: half at once, so that the cache seldom breaks."""
    entries = _digest(thread)
    if (size := _size(list(entries.values()))) <= tokens:
        return
    kept = protected_ids(thread.messages)
    for key in [key for key in entries if key not in kept][:-1]:
        if size > tokens // 2:
            size -= _size([entries[key]])
            thread.digest[key] = None


def _parts(message: BaseMessage) -> list[Part]:
    pinned = " (pinned)" if tag_of(message).get("pinned") else ""
    return [part._replace(heading=part.heading + pinned) for part in parts_of(message)]


def _entry(
    parts: Sequence[Part], share: Callable[[Part], int], group: Sequence[BaseMessage], question: str = ""
) -> str:
    """The text of one turn. `share` gives the tokens for each of its parts."""
    lines = [f"## {span_text(group).capitalize()}"]
    for part in parts:
        tokens = share(part)
        body = reduce(part.body, tokens, question) if part.kind == "result" else clip(part.body, tokens)
        lines.append(f"{part.heading}:\n{quoted(body)}")
    return "\n".join(lines)


def _size(entries: Sequence[str]) -> int:
    return sum(text_tokens(entry) + 4 for entry in entries)


def _newest(entries: Sequence[str], precious: Sequence[bool], tokens: int) -> list[str]:
    """Leave out the oldest ordinary entries until the rest fit, and then cut the ends off the largest."""
    size, shown = _size(entries), list[str]()
    for index, entry in enumerate(entries):
        if size > tokens and not precious[index] and index < len(entries) - 1:
            size -= _size([entry])
            entry = "## Earlier turns are left out"
        if shown[-1:] != [entry]:
            shown.append(entry)
    cap = max(0, fair_share([_size([entry]) for entry in shown], tokens) - 12)
    return [entry if _size([entry]) <= cap + 12 else f"{_start(entry, cap)}\n(cut)" for entry in shown]


def _start(entry: str, tokens: int) -> str:
    return entry[: len(entry) * tokens // text_tokens(entry)]
