"""Finds what a recorded reply took from earlier in its run, which should be in view when it is made."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage

from ...core.messages import calls_of, text_of
from ..recordings import Recording
from .billing import as_json, rendered

_WORD = re.compile(r"[\w./-]{4,}", re.ASCII)
_NOT_PROSE = re.compile(r"[_/.\d]|[a-z][A-Z]")
_SHORTEST_QUOTE = 24
_OLD_TEXT = ("old", "old_str", "old_string", "oldText")  # what editing tools call the text to replace
_LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.MULTILINE)


class Reuse(NamedTuple):
    kind: Literal["term", "quote", "edit"]
    """A path, identifier or number; a whole line; or the text that an edit must match, in one piece."""
    text: str

    def is_in(self, prompt: str, source: str) -> bool:
        """Whether the text is in a request, given as billed (`prompt`) and as `copyable` (`source`)."""
        if self.kind == "edit":
            return self.text in source
        return self.text in prompt or as_json(self.text)[1:-1] in prompt  # arguments are JSON


def copyable(messages: Iterable[BaseMessage]) -> str:
    """The text and the arguments as a model copies from them: with no escapes and no line numbers."""
    texts = (text for m in messages for text in (text_of(m), *(value for _, value in _arguments(m))))
    return "".join(_LINE_NUMBER.sub("", text) + "\n" for text in texts)


def reuse_by_turn(recording: Recording) -> list[list[Reuse]]:
    found: list[list[Reuse]] = []
    history = source = ""
    unread: Sequence[BaseMessage] = []
    for turn in recording.turns:
        if turn.compacted:
            history, source, unread = "", "", []
        history += "".join(map(rendered, [*unread, *turn.before]))
        source += copyable([*unread, *turn.before])
        used = (p for p in dict.fromkeys(_pieces(turn.reply)) if p.text not in recording.system)
        found.append([piece for piece in [*used, *_edits(turn.reply)] if piece.is_in(history, source)])
        unread = [turn.reply, *turn.results.values()]
    return found


def _pieces(reply: AIMessage) -> Iterator[Reuse]:
    """Yield the terms and the long lines of a reply's calls, or of its answer if it has no calls."""
    text = "\n".join(value for _, value in _arguments(reply)) if reply.tool_calls else text_of(reply)
    words = (word.strip(".-") for word in _WORD.findall(text))
    yield from (Reuse("term", word) for word in words if len(word) >= 4 and _NOT_PROSE.search(word))
    lines = map(str.strip, text.splitlines())
    yield from (Reuse("quote", line) for line in lines if len(line) >= _SHORTEST_QUOTE)


def _edits(reply: AIMessage) -> list[Reuse]:
    return [Reuse("edit", old.strip()) for key, old in _arguments(reply) if key in _OLD_TEXT and old.strip()]


def _arguments(message: BaseMessage) -> Iterator[tuple[object, str]]:
    return _leaves(None, [call["args"] for call in calls_of(message)])


def _leaves(key: object, value: Any) -> Iterator[tuple[object, str]]:
    if isinstance(value, dict | list):
        for pair in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(*pair)
    else:
        yield key if isinstance(value, str) else None, str(value)
