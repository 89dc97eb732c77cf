"""Reads JSON, JSON Lines and printed Python values, also where they are inside a string or are cut off.

`json` would lose how a number was written, and cannot read `Decimal("1.10")` or half of a list.
"""

import ast
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias

_STRING = r""""(?:[^"\\\n]++|\\.)*+"|b?'(?:[^'\\\n]++|\\.)*+'"""
_ITEM = re.compile(
    rf"\s*+(?P<key>(?:{_STRING}|[\w.-]++) ?[:=] ?)?\s*+"
    rf"(?:(?P<opening>[\w.]*+[\[{{(])|(?P<plain>{_STRING}|<[^<>\n]*+>|[\w.+-]++)(?=\s*[,\]}})]))"
)
_AFTER = re.compile(r"\s*+(?:(?P<closing>[\]})])|,\s?)")
_START = re.compile(r"(?:^|(?<=: )|(?<=>))(?:[\[{]|[A-Z]\w*+\((?=\w+=))", re.MULTILINE)
_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
_DEEPEST = 24
_MOSTLY = 0.6  # of a text

# Characters
_SHORTEST = 20  # below this, brackets are as likely to be part of a sentence
_SHORTEST_UNCLOSED = 500


@dataclass(eq=False)
class Node:
    """A list or a record. Every part is as it was written."""

    opening: str
    keys: list[str] = field(default_factory=list[str])
    """With their colons. In a list they are empty."""
    items: list["Value"] = field(default_factory=list["Value"])
    closing: str = ""
    """Empty if it was cut off."""
    comma: str = ","


@dataclass(eq=False)
class Text:
    """A text with values in it."""

    parts: list[str | Node]


Value: TypeAlias = str | Node | Text


def values_in(text: str) -> Text | None:
    """Read the values in a text. None unless they make up most of it."""
    found, size = _read_text(text, 0)
    return found if size > len(text) * _MOSTLY else None


def name_of(key: str) -> str:
    return key.rstrip(":= ").strip("\"'")


def unquoted(literal: str) -> str | None:
    """The text of a string, however often it was encoded."""
    if literal.startswith(("'", '"')) and re.fullmatch(_STRING, literal):
        with suppress(ValueError, SyntaxError):
            text: str = json.loads(literal) if literal[0] == '"' else ast.literal_eval(literal)
            return unquoted(text) or text.encode(errors="backslashreplace").decode()
    return None


def with_letters(text: str) -> str:
    """The text with letters in place of JSON's escapes for them, which no question would match."""

    def letters(found: re.Match[str]) -> str:
        decoded: str = json.loads(f'"{found[0]}"')
        return decoded if decoded != "\\" and decoded.isprintable() else found[0]

    return _ESCAPES.sub(letters, text) if "\\u" in text else text


def _read_text(text: str, depth: int) -> tuple[Text, int]:
    """Split a text into values and the words between. Also returns how many characters the values take."""
    parts, size, done, at = list[str | Node](), 0, 0, 0
    while start := _START.search(text, at):
        node = Node(start[0])
        at = _read_items(node, text, start.end(), depth)
        if at - start.start() >= (_SHORTEST if node.closing else _SHORTEST_UNCLOSED):
            parts += [text[done : start.start()], node]
            size, done = size + at - start.start(), at
    return Text([*parts, text[done:]]), size


def _read_items(node: Node, text: str, at: int, depth: int) -> int:
    """Fill the node, and return where it ends or cannot be read further."""
    while depth < _DEEPEST:
        if item := _ITEM.match(text, at):
            value = Node(item["opening"]) if item["opening"] else _read_plain(item["plain"], depth)
            node.keys.append(with_letters(item["key"] or ""))
            node.items.append(value)
            at = item.end()
            if isinstance(value, Node):
                at = _read_items(value, text, at, depth + 1)
                if not value.closing:
                    break
        if not (after := _AFTER.match(text, at)) or not (item or after["closing"]):
            break
        at = after.end()
        if after["closing"]:
            node.closing = after["closing"]
            break
        node.comma = "," if after[0].endswith(",") else ", "
    return at


def _read_plain(literal: str, depth: int) -> Value:
    if "{" in literal and (text := unquoted(literal)):
        inside, _ = _read_text(text, depth + 1)
        if any(isinstance(part, Node) for part in inside.parts):
            return inside
    return with_letters(literal)
