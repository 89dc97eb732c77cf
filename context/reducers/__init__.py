"""Shortens a text by what it holds: its shape stays, then what bears on the question, then its ends."""

import re
from collections.abc import Callable

from ...core.tokens import text_tokens
from .cuts import gap
from .diffs import is_diff, reduce_diff
from .excerpt import lines_of
from .listings import is_listing, is_matches, reduce_listing, reduce_matches
from .logs import is_log, is_test_run, reduce_log
from .markup import without_markup
from .nested import reduce_nested
from .numbered import is_numbered
from .prose import is_prose, reduce_prose
from .source import is_source, reduce_source
from .tables import delimited, headed, indented, reduce_table, tagged

__all__ = ["is_source", "reduce"]

_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_JSON_FILE = re.compile(r"\w\.json\W*$")
_HTML_NOTE = "[HTML as text]\n"


def reduce(text: str, tokens: int, question: str = "") -> str:
    """The text if it fits so many tokens, else a true excerpt that does, with a marker in each gap."""
    return _fitted(_by_kind, text, max(0, tokens), question)


def _by_kind(text: str, tokens: int, question: str) -> str:
    if not (source := is_source(text)):
        text = _COLOUR.sub("", text) or text
    if _JSON_FILE.search(question[-50:]) and text.count("\n") > len(text) / 100:
        # The agent may edit this file, so its layout stays and can be copied.
        table = indented(text)
        return reduce_table(text, table, tokens, question) if table else reduce_source(text, tokens, question)
    if (not source or text[0] in "[{") and (nested := reduce_nested(text, tokens, question, reduce)):
        return nested
    if is_diff(text):
        return reduce_diff(text, tokens, question)
    if page := without_markup(text):
        return _HTML_NOTE + _fitted(_reduce_page, page, tokens - text_tokens(_HTML_NOTE), question)
    if is_test_run(text):
        return reduce_log(text, tokens, question)
    if is_matches(text):
        return reduce_matches(text, tokens, question)
    if source:
        return reduce_source(text, tokens, question)
    if table := tagged(text) or headed(text) or delimited(text) or indented(text):
        return reduce_table(text, table, tokens, question)
    for is_kind, reducer in ((is_log, reduce_log), (is_listing, reduce_listing), (is_prose, reduce_prose)):
        if is_kind(text):
            return reducer(text, tokens, question)
    numbered = is_numbered(lines_of(text[:6_000], 200))
    return (reduce_source if numbered else reduce_log)(text, tokens, question)


def _reduce_page(text: str, tokens: int, question: str) -> str:
    table = delimited(text)
    return reduce_table(text, table, tokens, question) if table else reduce_prose(text, tokens, question)


def _fitted(reducer: Callable[[str, int, str], str], text: str, tokens: int, question: str) -> str:
    if text_tokens(text) <= tokens:
        return text
    budget = tokens
    for _ in range(3):  # a reducer's sums are estimates
        short = reducer(text, budget, question)
        if (excess := text_tokens(short) - tokens) <= 0:
            return short
        budget -= excess + 2
    marker = gap(len(text), "char", brief=True)
    return marker if text_tokens(marker) <= tokens else ""
