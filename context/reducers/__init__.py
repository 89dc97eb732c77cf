"""Shortens a text by what it holds: its shape stays, then what bears on the question, then its ends."""

import re

from ...core.tokens import text_tokens
from .cuts import gap
from .logs import reduce_log
from .source import is_numbered, is_source, reduce_source

__all__ = ["is_source", "reduce"]

_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


def reduce(text: str, tokens: int, question: str = "") -> str:
    """The text if it fits so many tokens, else a true excerpt that does, with a marker in each gap."""
    if text_tokens(text) <= tokens:
        return text
    budget = tokens
    for _ in range(3):  # a reducer's sums are estimates
        short = _by_kind(text, budget, question)
        if (excess := text_tokens(short) - tokens) <= 0:
            return short
        budget -= excess + 2
    marker = gap(len(text), "char", brief=True)
    return marker if text_tokens(marker) <= tokens else ""


def _by_kind(text: str, tokens: int, question: str) -> str:
    if is_numbered(text) or is_source(text):
        return reduce_source(text, tokens, question)
    return reduce_log(_COLOUR.sub("", text), tokens, question)
