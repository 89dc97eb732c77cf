"""Finds the lines that are unlike the rest, in any text whose lines repeat a pattern."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest

_WORD = re.compile(r"(?<![\w-])-\d+|\w[\w./-]*")
_WHOLE_PART = re.compile(r"(-?\d+)(?:\.\d+)?")
_RARE = 0.03  # of the lines
_FEWEST_LINES = 20
_LINES_A_SURPRISE = 8  # with more surprises than this, the text has no pattern
_LINE_START = 400  # characters of a line that are read


def unusual(lines: Sequence[str]) -> list[int]:
    """Lines with a rare word, or a number of a rare length, between words where there seldom is one."""
    words = [_WORD.findall(line, 0, _LINE_START) for line in lines]
    if (count := sum(map(bool, words))) < _FEWEST_LINES:
        return []
    seen, rare = Counter(chain.from_iterable(map(set, words))), max(1, count * _RARE)
    common = max(2, min(rare, count**0.5 / 4))
    kinds = {word: _kind(word) for word, times in seen.items() if times <= common}
    holders: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, line in enumerate(words):
        shape = ["", *(kinds.get(word) or word for word in line), ""]
        for at in (at for at, word in enumerate(line, 1) if word in kinds):
            holders[shape[at - 1], shape[at]].append(index)
            holders[shape[at], shape[at + 1]].append(index)
    surprises = sorted((found for found in holders.values() if len(found) <= rare), key=len)
    if len({found[0] for found in surprises}) * _LINES_A_SURPRISE > count:
        return []
    return list(dict.fromkeys(index for index in chain(*zip_longest(*surprises)) if index is not None))


def _kind(word: str) -> str:
    number = _WHOLE_PART.fullmatch(word)
    return re.sub(r"\d", "#", number[1]) if number else "*"
