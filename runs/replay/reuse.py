"""What a recorded call took from earlier in its run, and so what had better be in view when it is made."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from .billing import as_json, rendered
from .recording import Recording

_WORD = re.compile(r"[\w./-]{4,}", re.ASCII)
_NOT_PROSE = re.compile(r"[_/.\d]|[a-z][A-Z]")
_SHORTEST_QUOTE = 24


class Reuse(NamedTuple):
    kind: Literal["term", "quote"]
    """A path, identifier or number; or a whole line."""
    text: str

    def is_in(self, prompt: str) -> bool:
        return self.text in prompt or as_json(self.text)[1:-1] in prompt  # arguments are JSON


def reuse_by_turn(recording: Recording) -> list[list[Reuse]]:
    found: list[list[Reuse]] = []
    history = ""
    for turn in recording.turns:
        history += "".join(map(rendered, turn.before))
        used = dict.fromkeys(_pieces("\n".join(_leaves([call["args"] for call in turn.reply.tool_calls]))))
        found.append([piece for piece in used if piece.is_in(history) and piece.text not in recording.system])
        history += "".join(map(rendered, [turn.reply, *turn.results.values()]))
    return found


def _pieces(text: str) -> Iterator[Reuse]:
    words = (word.strip(".-") for word in _WORD.findall(text))
    yield from (Reuse("term", word) for word in words if len(word) >= 4 and _NOT_PROSE.search(word))
    lines = map(str.strip, text.splitlines())
    yield from (Reuse("quote", line) for line in lines if len(line) >= _SHORTEST_QUOTE)


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield str(value)
