"""Short forms of long text, and the marker that says what is missing."""

from typing import Literal

from ...core.tokens import text_tokens
from ..reducers.cuts import GAP, end_of, start_of

Ends = Literal["head_tail", "head", "tail"]

MARKER = GAP
"""Finds every marker, so that a write that copies one can be refused."""


def marker(tokens: int, reference: str | None, detail: str = "") -> str:
    where = f'; retrieve_context("{reference}") has it all' if reference else ""
    return f"[... {tokens:,} tokens left out of the context{where}{'. ' + detail if detail else ''}]"


def ends(text: str, tokens: int, which: Ends = "head_tail") -> tuple[str, str]:
    """A start and an end of the text that together take about so many tokens, in whole words."""
    first = {"head_tail": tokens * 3 // 5, "head": tokens, "tail": 0}[which]
    start = start_of(text, first)
    return start, end_of(text[len(start) :], tokens - first)


def clip(text: str, tokens: int) -> str:
    """Shorten a text for a reader that cannot retrieve the rest."""
    if text_tokens(text) <= tokens + 8:
        return text
    start, end = ends(text, tokens)
    return f"{start} [...{len(text) - len(start) - len(end):,} chars...] {end}"
