"""Where a text can be cut without splitting a value or a word, and the marker that stands in a gap."""

import re
from collections.abc import Iterator

import regex

from ...core.tokens import head, tail

GAP = re.compile(
    r"\[\.\.\. [\d,]+(?: of [\d,]+)? (?:token|line|char|item|field|name|file|folder)s?(?:\]| left out\b)"
)
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"

_NEAR = 200  # characters; also the longest quoted value that is kept in one piece
_BLOB = 1_000  # characters with no break; that is encoded data, which has no better place to cut
_QUOTED = re.compile(rf"""(?<![^\s:=,(\[{{])(["'])(?:\\.|(?!\1)[^\\\n]){{0,{_NEAR}}}\1(?![^\s,:;.)\]}}/>])""")
_BREAKS = [  # the best first
    r"\n",
    r"[.!?] |[。！？।]|[}\]], ?|>(?=<)",
    r"[,;] |\t|\| |[，；、](?!\d)|(?<!\d)[,;]|[,;](?!\d)",
    r"(?<!\d) | (?!\d)",  # 1 000 000 is one number
    rf"[\s,;]|[{UNSPACED}](?=[{UNSPACED}])(?!\p{{M}})",
]
_FORWARD = [regex.compile(pattern) for pattern in _BREAKS]
_BACKWARD = [regex.compile(pattern, regex.REVERSE) for pattern in _BREAKS]


def gap(count: int, noun: str, *, brief: bool = False, detail: str = "") -> str:
    amount = f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
    return f"[... {amount}]" if brief and not detail else f"[... {amount} left out{detail}]"


def start_of(text: str, tokens: int) -> str:
    """As much of the text's start as fits. It is empty if the first word does not."""
    return text[: cut_before(text, len(head(text, tokens)))]


def end_of(text: str, tokens: int) -> str:
    return text[cut_after(text, len(text) - len(tail(text, tokens))) :]


def cut_before(text: str, limit: int, start: int = 0) -> int:
    """A place to cut from `start` up to `limit`, which is `start` itself if there is no other."""
    if limit >= len(text):
        return len(text)
    if limit <= start or text[limit] == "\n":
        return limit
    near = max(limit - _NEAR, start + (limit - start) // 3)
    if line_start := text.rfind("\n", near, limit) + 1:
        return line_start
    for low, patterns in ((near, _BACKWARD[:-1]), (max(start, limit - _BLOB), _BACKWARD)):
        for pattern in patterns:
            for found in pattern.finditer(text, low, limit + 1):
                if found.end() <= limit and not _in_quotes(text, found.end()):
                    return found.end()
    return limit if _in_blob(text, limit) else start


def cut_after(text: str, limit: int) -> int:
    """A place to cut from `limit` on, which is the end if there is no other."""
    if not 0 < limit < len(text):
        return max(0, min(limit, len(text)))
    near = min(limit + _NEAR, len(text) - (len(text) - limit) // 3)
    for high, patterns in ((near, _FORWARD[:-1]), (limit + _BLOB, _FORWARD)):
        for pattern in patterns:
            for found in pattern.finditer(text, limit - 1, high + 1):
                if found.end() <= high and not _in_quotes(text, found.end()):
                    return found.end()
    return limit if _in_blob(text, limit) else len(text)


def spans(text: str, size: int) -> Iterator[tuple[int, int]]:
    """Where the text divides into parts of at most so many characters. A longer word stays whole."""
    start = 0
    while start < len(text):
        end = cut_before(text, start + size, start)
        end = end if end > start else cut_after(text, start + size)
        yield start, end
        start = end


def _in_quotes(text: str, at: int) -> bool:
    start = max(0, at - _NEAR)
    before = text[start:at]
    if text[at - 1] == "\n" or ('"' not in before and "'" not in before):
        return False
    return any(found.start() < at < found.end() for found in _QUOTED.finditer(text, start, at + _NEAR + 2))


def _in_blob(text: str, at: int) -> bool:
    low, high = max(0, at - _BLOB), min(len(text), at + _BLOB)
    before, after = _BACKWARD[-1].search(text, low, at), _FORWARD[-1].search(text, at, high)
    return (after.start() if after else high) - (before.end() if before else low) >= _BLOB
