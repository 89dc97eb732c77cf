"""Edits in a few lines: of a file, and of the context."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage

from ..core.messages import call_text, calls_of, tag_of, text_of, turn_of
from .terminal import Part, one_line

_SHOWN = 3
_WIDTH = 100
_STYLES = {"-": "red", "+": "green"}
_SPEAKERS = {"human": "user", "ai": "agent", "tool": "result"}


def file_diff(lines: Sequence[str]) -> list[list[Part]]:
    """Show the removed and added lines of a diff, in which each line begins with `+`, `-` or a space."""
    removed, added = ([line[1:] for line in lines if line[0] == sign] for sign in "-+")
    return [*_side("-", removed, "line"), *_side("+", added, "line")]


def context_diff(before: Sequence[BaseMessage], after: Sequence[BaseMessage]) -> list[list[Part]]:
    return [*_side("-", _only_in(before, after), "message"), *_side("+", _only_in(after, before), "message")]


def _only_in(own: Sequence[BaseMessage], other: Sequence[BaseMessage]) -> list[str]:
    shared = {(message.id, _text(message)) for message in other}
    return [_gist(message) for message in own if (message.id, _text(message)) not in shared]


def _text(message: BaseMessage) -> str:
    return " ".join([text_of(message), *map(call_text, calls_of(message))])


def _gist(message: BaseMessage) -> str:
    who = (
        tag_of(message).get("note") or f"turn {turn_of(message)}, {_SPEAKERS.get(message.type, message.type)}"
    )
    return one_line(f"{who}: {_text(message)[:2000]}", _WIDTH)


def _side(sign: str, texts: Sequence[str], noun: str) -> list[list[Part]]:
    shown = texts if len(texts) <= _SHOWN + 1 else texts[:_SHOWN]
    indented = (text[: len(text) - len(text.lstrip(" "))][:_WIDTH] + one_line(text, _WIDTH) for text in shown)
    lines: list[list[Part]] = [[(f"      {sign} {text}", _STYLES[sign])] for text in indented]
    if rest := len(texts) - len(shown):
        lines.append([(f"      {sign} and {rest} more {noun}s", "dim")])
    return lines
