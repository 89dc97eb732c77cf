"""Shortens a text by what it holds: its shape stays, then what bears on the question, then its ends."""

import re

from ...core.tokens import text_tokens
from .cuts import gap
from .layout import WIDTH, laid_out
from .lines import reduce_lines
from .markup import without_markup
from .records import factor_out
from .source import is_source, reduce_source
from .tables import csv_counts, line_up_columns, record_counts
from .values import Text, values_in

__all__ = ["is_source", "reduce"]

_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_PAGE = "[The visible text of an HTML page]\n"
_FORMS = "[What records share is written once. Read each @name(...) as its form, with the $blanks filled.]"
_MINIFIED = 500  # characters a line
_ROOM_FOR_FORMS = 500  # tokens


def reduce(text: str, tokens: int, question: str = "", *, path: str = "", ranged: bool = False) -> str:
    """The text if it fits so many tokens, else a true excerpt that does, with a marker in each gap.

    `path` is the file that it comes from, if any, and `ranged` says that it is only a part of that file.
    """
    if text_tokens(text) <= tokens:
        return text
    budget = tokens
    for _ in range(3):  # a reducer's sums are estimates
        short = _by_kind(text, max(0, budget), question, path, ranged)
        if (excess := text_tokens(short) - tokens) <= 0:
            return short
        budget -= excess + 2
    marker = gap(len(text), "char", brief=True)
    return marker if text_tokens(marker) <= tokens else ""


def compact(text: str) -> str | None:
    """Write JSON or printed Python values with no loss: no escapes, and what records share said once.

    None for any other text.
    """
    values = values_in(text)
    return values and _with_forms(values) + "\n".join(line for _, line in laid_out(values))


def _by_kind(text: str, tokens: int, question: str, path: str, ranged: bool) -> str:
    # The agent may edit a file, so its text stays as it is and can be copied.
    verbatim = bool(path) and len(text) < _MINIFIED * text.count("\n")
    source = is_source(text)
    if not verbatim:
        text = _COLOUR.sub("", text) or text
    values = values_in(text) if not source or text[0] in "[{" else None
    if values and not verbatim:
        return _reduce_values(values, tokens, question)
    if not verbatim and (page := without_markup(text)):
        return _PAGE + reduce_lines(page, tokens - text_tokens(_PAGE), question)
    if source and (short := reduce_source(text, tokens, question, ranged)):
        return short
    return reduce_lines(text, tokens, question, record_counts(values) if values else csv_counts(text))


def _reduce_values(values: Text, tokens: int, question: str) -> str:
    counts = record_counts(values)
    line_up_columns(values)
    width = min(WIDTH, 2 * tokens)  # in characters, so that a line takes half of the room at most
    lines, above = laid_out(values, width), ""
    if tokens >= _ROOM_FOR_FORMS and text_tokens(forms := _with_forms(values)) <= tokens // 2:
        lines, above = laid_out(values, width), forms
    body, room = "\n".join(line for _, line in lines), tokens - text_tokens(above)
    if text_tokens(body) > room:
        body = reduce_lines(body, room, question, counts, [depth for depth, _ in lines])
    return above + body


def _with_forms(values: Text) -> str:
    """Rewrite its records, and return the lines that tell how to read them."""
    forms = factor_out(values)
    return "\n".join([_FORMS, *forms, ""]) if forms else ""
