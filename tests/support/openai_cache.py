"""OpenAI's cache from GPT-5.6 on: entries are written only at breakpoints."""

import hashlib
import json
import re

_MINIMUM, _LOOK_BACK, _EXPLICIT = 1_024, 20, 3
_MARK = "prompt_cache_breakpoint"


def caches_at_breakpoints(model):
    return bool(re.match(r"gpt-(5\.[6-9]|[6-9])", model))


class BreakpointCache:
    def __init__(self):
        self._entries = set()

    def use(self, request):
        """The tokens that are sent, read and written."""
        text = json.dumps([request.model, request.get("tools"), request.schema])
        marks, endings = [], []
        for item in request.get("input") or request["messages"]:
            key = "output" if "output" in item else "content"
            text += json.dumps({name: value for name, value in item.items() if name != key})
            content = item.get(key) or []
            for part in [{"text": content}] if isinstance(content, str) else content:
                text += part.get("text") or json.dumps({k: v for k, v in part.items() if k != _MARK})
                marks += [_entry(text)] if _MARK in part else []
            if item.get("role") in ("user", "tool") or key == "output":
                endings.append(_entry(text))
        read = max((e[0] for e in [*endings[-_LOOK_BACK - 1 :], *marks] if e in self._entries), default=0)
        new = [entry for entry in [*marks[-_EXPLICIT:], endings[-1]] if entry[0] >= _MINIMUM]
        self._entries.update(new)
        return len(text) // 4, read, max([read, *(size for size, _ in new)]) - read


def _entry(text):
    return len(text) // 4, hashlib.sha256(text.encode()).digest()
