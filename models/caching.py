"""How each family of models caches a prompt, and which messages of a request get a cache mark."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage

from ..core.messages import calls_of, tag_of
from .providers import claude_version, gpt_version

_SETTLED = ("log", "summary", "marker")


@dataclass(frozen=True)
class CacheRules:
    min_tokens: int = 1_024
    """A shorter prefix is never cached."""
    marks: int = 0
    """How many marks a request may have. With none, the provider caches every prefix by itself."""
    marks_the_end: bool = False
    """The provider adds a mark of its own, at the end of the request."""
    look_back: int = 0
    """How far before a mark an entry is still found.

    With `marks_the_end`, that is in user messages and batches of results, and only before the provider's
    own mark. Otherwise it is in content blocks, before each mark.
    """

    @property
    def automatic(self) -> bool:
        return not self.marks


def cache_rules(name: str) -> CacheRules:
    """The rules for a model's name in any provider's spelling. An unknown model caches by itself."""
    if "claude" in name.lower():
        return CacheRules(_claude_minimum(name), marks=4, look_back=20)
    if gpt_version(name) >= (5, 6):
        return CacheRules(marks=3, marks_the_end=True, look_back=20)
    return CacheRules(4_096 if re.search(r"gemini-(?!2)", name) else 1_024)


def _claude_minimum(name: str) -> int:
    version = claude_version(name)
    if version >= (5, 0):
        return 1_024 if version == (5, 0) and "sonnet" in name else 512
    if "haiku" in name:
        return 4_096 if version >= (4, 5) else 2_048
    if "opus" in name:
        return {(4, 5): 4_096, (4, 6): 4_096, (4, 7): 2_048}.get(version, 1_024)
    return 1_024


def stable_length(messages: Sequence[BaseMessage]) -> int:
    """How many of the messages the next request will repeat: those before any injected text."""
    return next((i for i, m in enumerate(messages) if tag_of(m).get("note") == "injected"), len(messages))


def mark_positions(messages: Sequence[BaseMessage], rules: CacheRules) -> list[int]:
    """The indexes of the messages whose ends get a mark, the most useful first.

    1. The end of what the next request will repeat.
    2. The end of the log, which the next fold leaves as it is.
    3. The end of the last request, if that may be too far back to be found.
    4. What comes before the oldest calls, in case a fold takes a turn that was kept within the log.
    5. The system prompt, which outlives every edit.
    """
    stable = messages[: stable_length(messages)]
    log = [i for i, m in enumerate(stable) if tag_of(m).get("note") in _SETTLED][-1:]
    before_calls = [i - 1 for i, m in enumerate(stable) if calls_of(m)][:1]
    system = [0] if stable and isinstance(stable[0], SystemMessage) else []
    wanted = [len(stable) - 1, *log, *_last_request_end(stable, rules), *before_calls, *system]
    # OpenAI takes no mark on a reply.
    usable = (i for i in wanted if i >= 0 and not isinstance(stable[i], AIMessage))
    return list(dict.fromkeys(usable))[: rules.marks]


def _last_request_end(stable: Sequence[BaseMessage], rules: CacheRules) -> list[int]:
    if rules.automatic or rules.marks_the_end:
        return []
    replies = [i for i, message in enumerate(stable) if isinstance(message, AIMessage)]
    if not replies:  # a reviewer's list of entries: a second mark doubles the reach
        return [len(stable) - 1 - rules.look_back]
    blocks = 2 * (len(stable) - replies[-1]) + 2  # a call and a result each, and the thinking and text
    return [replies[-1] - 1] if blocks > rules.look_back else []
