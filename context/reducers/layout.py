"""Writes values with one record a line, so that they can be read, and cut, as lines."""

import re

from .values import Text, Value, unquoted

WIDTH = 400  # characters
_COUNTED = 10  # a list of so many items says how many it has

Line = tuple[int, str]
"""Its depth, and its text. The lines of a string are not indented, so that they can be copied."""


def inline(value: Value) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Text):
        quotes = _quotes_for(text := "".join(map(inline, value.parts)))
        return quotes + text + quotes
    items = (key + inline(item) for key, item in zip(value.keys, value.items, strict=True))
    return value.opening + value.comma.join(items) + value.closing


def laid_out(text: Text, width: int = WIDTH, depth: int = 0) -> list[Line]:
    lines: list[Line] = [(depth, "")]
    for part in text.parts:
        if isinstance(part, str):
            _join(lines, [(depth, line) for line in part.split("\n")])
        else:
            _join(lines, _lines("", part, width, depth, ""))
    return lines


def _quotes_for(text: str) -> str:
    """Quotes to put around a text: more than it has in a row, so that it cannot seem to end early."""
    return max(re.findall('"{3,}', text), key=len, default='""') + '"'


def _join(lines: list[Line], more: list[Line]) -> None:
    """Add more lines. The first of them continues the last line."""
    lines[-1:] = [(lines[-1][0], lines[-1][1] + more[0][1]), *more[1:]]


def _lines(key: str, value: Value, width: int, depth: int, indent: str) -> list[Line]:
    """The lines of one value. The first is not indented, since it may continue the line before."""
    whole = inline(value)
    if len(whole) > width and isinstance(value, str) and "\\n" in value and (text := unquoted(value)):
        value = Text([text])
    if isinstance(value, str) or (len(whole) <= width and "\n" not in whole):
        return [(depth, key + whole)]
    if isinstance(value, Text):
        quotes = _quotes_for("".join(map(inline, value.parts)))
        return [(depth, key + quotes), *laid_out(value, width, depth + 1), (depth, indent + quotes)]
    is_list, indent = value.opening == "[", indent + " "
    is_counted = is_list and value.closing and len(value.items) >= _COUNTED
    count = f" /* {len(value.items):,} items */" if is_counted else ""
    # A record's first fields stay on its first line, which is shown with any other.
    lines, may_join = [(depth, key + value.opening + count)], not count
    for index, (own_key, item) in enumerate(zip(value.keys, value.items, strict=True)):
        own = _lines(own_key, item, width, depth, indent)
        is_field = isinstance(item, Text) or (len(own) == 1 and (isinstance(item, str) or not is_list))
        if may_join and is_field and len(lines[-1][1]) + len(own[0][1]) <= width // 2:
            _join(lines, [(depth, value.comma if index else "")])
        else:
            _join(lines, [(depth, "," if index else ""), (depth, indent)])
        _join(lines, own)
        may_join = is_field
    _join(lines, [(depth, value.closing)])
    return lines
