"""Write cache marks into a request, in the form that its API takes. `caching` says where they go."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from langchain_core.messages import BaseMessage

from ..core.messages import is_media, is_text
from .blocks import blocks_of
from .caching import CacheRules, mark_positions
from .providers import Api

MarkKey = Literal["cache_control", "prompt_cache_breakpoint", "cachePoint"]

_OURS = "sculpt_mark"


def mark_key(api: Api | None, rules: CacheRules) -> MarkKey | None:
    """The key under which this API takes a mark. None if the model needs none, or cannot be sent any."""
    if rules.automatic or api in ("gemini", "ollama"):
        return None
    if api == "converse":
        return None if rules.marks_the_end else "cachePoint"
    # OpenRouter takes Anthropic's form for every model.
    return "prompt_cache_breakpoint" if rules.marks_the_end and api != "openrouter" else "cache_control"


def with_marks(
    messages: Sequence[BaseMessage], key: MarkKey, rules: CacheRules, most: int, outside: Sequence[Any]
) -> list[BaseMessage]:
    """The messages with at most `most` cache marks added.

    The user's own marks count towards the provider's limit, and set the lifetime of ours.
    `outside` has the tools and the request's options, which may hold some of theirs too.
    """
    theirs = [(-1, mark) for mark in _marks_in(outside, key)]
    theirs += [(i, mark) for i, message in enumerate(messages) for mark in _marks_in(message.content, key)]
    taken = {index for index, _ in theirs}
    positions = [index for index in mark_positions(messages, rules) if index not in taken]
    marked = list(messages)
    for index in positions[: max(0, min(most, rules.marks - len(theirs)))]:
        # Anthropic refuses a mark that outlasts one before it, so ours lasts as long as their next or last.
        later = (mark for at, mark in theirs if at > index)
        ttl = next(later, theirs[-1][1] if theirs else {}).get("ttl")
        marked[index] = _marked(messages[index], key, ttl)
    return marked


def asks_for_an_hour(messages: Sequence[BaseMessage], outside: Sequence[Any]) -> bool:
    """Whether the user's last mark lasts an hour, and so ours do."""
    parts = [*outside, *(block for message in messages for block in blocks_of(message))]
    marks = [*_marks_in(parts, "cache_control"), *_marks_in(parts, "cachePoint")]
    return bool(marks) and marks[-1].get("ttl") == "1h"


def has_our_mark(message: BaseMessage) -> bool:
    return _OURS in message.response_metadata


def without_our_mark(message: BaseMessage) -> BaseMessage:
    if not (key := message.response_metadata.get(_OURS)):
        return message
    blocks = ({name: value for name, value in block.items() if name != key} for block in blocks_of(message))
    metadata = {name: value for name, value in message.response_metadata.items() if name != _OURS}
    return message.model_copy(update={"content": list(filter(None, blocks)), "response_metadata": metadata})


def with_lifetime(message: BaseMessage, ttl: str | None) -> BaseMessage:
    """A message that has our mark, with another lifetime for it."""
    return _marked(without_our_mark(message), message.response_metadata[_OURS], ttl)


def _marked(message: BaseMessage, key: MarkKey, ttl: str | None) -> BaseMessage:
    blocks, lifetime = blocks_of(message), {"ttl": ttl} if ttl and ttl != "5m" else {}
    if not blocks or not (is_media(blocks[-1]) or (is_text(blocks[-1]) and blocks[-1]["text"].strip())):
        return message  # the APIs refuse a mark on anything else
    match key:
        case "cachePoint":
            blocks.append({key: {"type": "default", **lifetime}})
        case "cache_control":
            blocks[-1] = {**blocks[-1], key: {"type": "ephemeral", **lifetime}}
        case "prompt_cache_breakpoint":  # with no lifetime, it has the request's
            blocks[-1] = {**blocks[-1], key: {"mode": "explicit"}}
    metadata = {**message.response_metadata, _OURS: key}
    return message.model_copy(update={"content": blocks, "response_metadata": metadata})


def _marks_in(parts: str | Sequence[Any], key: MarkKey) -> Iterator[Mapping[str, Any]]:
    if isinstance(parts, str):
        return
    for part in parts:
        if isinstance(part, Mapping):
            holders = (part, part.get("extras") or {}, part.get("function") or {})
            yield from [holder[key] for holder in holders if holder.get(key)][:1]
