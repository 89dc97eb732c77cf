"""Search of stashed texts in plain words. One pass ranks their passages, and holds no text."""

from collections.abc import Sequence
from typing import NamedTuple

from ..reducers.cuts import cut_after, cut_before, spans
from ..reducers.relevance import Term, best, hits, weigh
from ..reducers.values import with_letters

_PASSAGE, _AROUND = 500, 150  # characters


class Passage(NamedTuple):
    reference: str
    start: int
    end: int

    def quote(self, text: str) -> tuple[str, str]:
        """Where it is, and its words with a little of each neighbour, since a row may reach into them."""
        start = min(self.start, cut_after(text, self.start - _AROUND))
        end = cut_before(text, self.end + _AROUND, self.end)
        first = text.count("\n", 0, start) + 1
        last = first + text.count("\n", start, end - 1)
        before = "... " if start and text[start - 1] != "\n" else ""
        after = " ..." if end < len(text) and "\n" not in text[end - 1 : end + 1] else ""
        where = f"lines {first}-{last}" if last > first else f"line {first}"
        words = with_letters(text[start:end]).rstrip("\n")
        return f"{where}, offset {start}" if before or after else where, before + words + after


class Ranking:
    def __init__(self, query: str) -> None:
        self._query = query
        self._passages: list[Passage] = []
        self._hits: dict[Term, list[int]] = {}

    def add(self, texts: Sequence[tuple[str, str]]) -> None:
        """Take in texts, each after its reference."""
        known, words = len(self._passages), list[str]()
        for reference, text in texts:
            for start, end in spans(text, _PASSAGE):
                self._passages.append(Passage(reference, start, end))
                words.append(with_letters(text[start:end]))
        for term, holders in hits(words, self._query).items():
            self._hits.setdefault(term, []).extend(known + index for index in holders)

    def best(self) -> list[tuple[float, Passage]]:
        scored = weigh(self._hits, [end - start for _, start, end in self._passages])
        return [(scored[index], self._passages[index]) for index in best(scored, 0.25)]
