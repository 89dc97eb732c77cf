"""Short forms of long text, and the marker that says what is missing."""

import re
from collections import Counter
from typing import Literal

from ..core.tokens import head, tail, text_tokens

Ends = Literal["head_tail", "head", "tail"]

MARKER = re.compile(r"\[\.\.\. [\d,]+ tokens left out of the context\b")

_DEFINITION = re.compile(r"\b(?:def|class|function|func|fn|struct|interface|enum|trait) +(\w{3,})")
_WORD = re.compile(r"[\w./-]{4,120}", re.ASCII)
_FILE = re.compile(r"[\w./-]*[A-Za-z_][\w-]*\.[a-z]{1,4}")
_IDENTIFIER = re.compile(r"[A-Za-z]_[A-Za-z]|[a-z][A-Z]|[A-Za-z]/[A-Za-z]|[A-Za-z]{2}-?\d\d")
_SCANNED = 200_000  # characters; beyond this a list of names says little and takes long


def marker(tokens: int, reference: str | None, detail: str = "") -> str:
    where = f'; retrieve_context("{reference}") has it all' if reference else ""
    return f"[... {tokens:,} tokens left out of the context{where}{'. ' + detail if detail else ''}]"


def ends(text: str, tokens: int, which: Ends = "head_tail") -> tuple[str, str]:
    """A start and an end of the text that together take about so many tokens."""
    first = {"head_tail": tokens * 3 // 5, "head": tokens, "tail": 0}[which]
    start = head(text, first)
    return start, tail(text[len(start) :], tokens - first)


def whole_lines(start: str, end: str) -> tuple[str, str]:
    """Both ends without their cut line, unless that is much of them."""
    kept_start, kept_end = start.rpartition("\n")[0], end.partition("\n")[2]
    return (
        kept_start if len(kept_start) > len(start) / 2 else start,
        kept_end if len(kept_end) > len(end) / 2 else end,
    )


def clip(text: str, tokens: int) -> str:
    """For a reader that cannot retrieve."""
    if text_tokens(text) <= tokens + 8:
        return text
    start, end = ends(text, tokens)
    return f"{start} [...{len(text) - len(start) - len(end):,} chars...] {end}"


def names(text: str, tokens: int, known: str = "") -> list[str]:
    """What a reader would look the text up for: its definitions, files and commonest identifiers."""
    text = text[:_SCANNED]
    counts = Counter(word.strip(".-") for word in _WORD.findall(text))
    common = [word for word, _ in counts.most_common(2_000)]
    files = [word for word in common if _FILE.fullmatch(word)]
    identifiers = [word for word in common if _IDENTIFIER.search(word)]
    found: list[str] = []
    for name in dict.fromkeys([*_DEFINITION.findall(text), *files, *identifiers]):
        if name not in known:
            tokens -= len(name) // 4 + 1
            if tokens < 0:
                break
            found.append(name)
    return found
