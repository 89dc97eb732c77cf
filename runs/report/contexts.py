"""The messages of a run's page. Each is held once, and a context as a change to the one before."""

import json
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage

from ...core.messages import calls_of, media_of, tag_of, text_of
from ..diffs import call_diff
from ..log import Log, Record, delta, track_of


class Contexts:
    def __init__(self, log: Log) -> None:
        self.messages: list[dict[str, Any]] = []
        self.lists: list[list[int | list[int] | None]] = []
        """Each is an earlier list's number or None, then messages' numbers and slices of that list."""
        self._log = log
        self._numbers: dict[str, int] = {}
        self._with_text: dict[str, int] = {}
        self._latest: dict[str, tuple[int, list[str]]] = {}

    def each(self, record: Record, name: str) -> list[int]:
        return [self._number(key) for key in record.messages.get(name, ())]

    def context(self, record: Record, name: str) -> int:
        track, keys = track_of(record.entry, name), list(record.messages.get(name, ()))
        base, old = self._latest.get(track, (None, []))
        grew = old and keys[: len(old)] == old
        items = [[0, len(old)], *keys[len(old) :]] if grew else delta(old, keys)
        self.lists.append([base, *(self._number(item) if isinstance(item, str) else item for item in items)])
        self._latest[track] = (len(self.lists) - 1, keys)
        return len(self.lists) - 1

    def stashed(self, record: Record) -> int:
        """The number of a stashed message. Most are results, which the page holds already."""
        [key] = record.messages["content"]
        known = self._with_text.get(text_of(self._log.messages[key]))
        return self._number(key) if known is None else known

    def _number(self, key: str) -> int:
        if key not in self._numbers:
            message = self._log.messages[key]
            tag, result = tag_of(message), isinstance(message, ToolMessage)
            shown = {
                "role": "tool" if result else message.type,
                "text": text_of(message),
                "calls": list(map(_shown_call, calls_of(message))),
                "tool": result and message.name,
                "failed": getattr(message, "status", None) == "error",
                "media": len(media_of(message)),
                **{name: tag.get(name) for name in ("turn", "note", "form", "ref", "pinned")},
            }
            self._numbers[key] = self._with_text[text_of(message)] = len(self.messages)
            self.messages.append({name: value for name, value in shown.items() if value})
        return self._numbers[key]


def _shown_call(call: ToolCall) -> dict[str, object]:
    """A call as the page shows it. Arguments become text here, since a browser rounds large numbers."""
    rest, diff = call_diff(call)
    args = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        for name, value in rest["args"].items()
    }
    return {"name": call["name"], "args": args, **({"diff": "\n".join(diff)} if diff else {})}
