"""Parts of a text, chosen one by one within a budget, and shown in order with a marker in each gap."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from ...core.tokens import text_tokens
from .cuts import gap, spans
from .relevance import matching

BRIEF_BELOW = 150  # tokens; in a smaller excerpt the markers are shorter
_LONGEST_LINE = 100  # tokens
_MOST_MISSES = 30


def lines_of(text: str, tokens: int) -> list[str]:
    """Lines with their ends. One that would crowd an excerpt of this size comes in pieces."""
    longest = max(8, min(_LONGEST_LINE, tokens - 14))
    *whole, last = text.split("\n")
    found: list[str] = []
    for line in [line + "\n" for line in whole] + [last] * bool(last):
        if len(line) <= longest or text_tokens(line) <= longest:
            found.append(line)
        else:
            found += (line[start:end] for start, end in spans(line, len(line) * longest // text_tokens(line)))
    return found


def listed(title: str, names: Sequence[str], tokens: int, noun: str = "name") -> str:
    """A note with as many of the names as fit, and the count of the rest. Empty if none fits."""
    if text_tokens(whole := f"[{title}: {', '.join(names)}]") <= tokens:
        return whole
    room = 4 * (tokens - text_tokens(f"[{title}: {gap(len(names), noun)}]"))
    shown: list[str] = []
    for name in names:
        if (room := room - (len(name) if name.isascii() else 4 * text_tokens(name)) - 2) < 0:
            break
        shown.append(name)
    return f"[{title}: {', '.join(shown)}, {gap(len(names) - len(shown), noun)}]" if shown else ""


class Excerpt:
    def __init__(self, parts: Sequence[str], tokens: int, *, noun: str = "", detail_tokens: int = 0) -> None:
        """The parts add up to the text.

        A gap counts lines or characters, or else parts by their `noun`. `detail_tokens` is set aside in
        each gap for the detail that `render` adds.
        """
        self.parts = list(parts)
        self.shown = bytearray(len(parts))
        self._notes: list[str] = []
        self._noun, self._brief = noun, tokens < BRIEF_BELOW and not detail_tokens
        largest = len(parts) if noun else sum(map(len, parts))
        of = (largest + 1) * (noun == "item")
        self._gap_tokens = text_tokens(gap(largest, noun or "char", of=of, brief=self._brief) + ", ")
        self._gap_tokens += detail_tokens
        self.room = tokens - self._gap_tokens

    def note(self, text: str) -> None:
        """Put a line of our own above the excerpt, if it fits."""
        if text and (size := text_tokens(text + "\n")) <= self.room:
            self.room -= size
            self._notes.append(text + "\n")

    def cost(self, start: int, stop: int) -> int:
        shown = self.shown
        if shown.find(0, start, stop) < 0:
            return 0
        new = "".join(self.parts[index] for index in range(start, stop) if not shown[index])
        before, after = shown[start - 1 : start] if start else b"\1", shown[stop : stop + 1] or b"\1"
        # The gaps that touch the stretch become one on each side that is still hidden.
        closed = (before + shown[start:stop] + after).count(b"\1\0") + before.count(0)
        return text_tokens(new) + self._gap_tokens * ((before + after).count(0) - closed)

    def take(self, start: int, stop: int | None = None, keep: float = 0) -> bool:
        """Show one part or a stretch, all or nothing, if `keep` tokens are left after it."""
        start, stop = max(0, start), min(len(self.parts), start + 1 if stop is None else stop)
        if self.shown.find(0, start, stop) < 0:
            return True
        if (cost := self.cost(start, stop)) > self.room - keep:
            return False
        self.room -= cost
        self.shown[start:stop] = b"\1" * (stop - start)
        return True

    def take_as(self, index: int, shorter: str) -> None:
        """Show a shortened form of a part, if it fits."""
        whole, self.parts[index] = self.parts[index], shorter
        if not self.take(index):
            self.parts[index] = whole

    def take_around(self, start: int, stop: int, question: str) -> bool:
        """Show a stretch, and say so. If it is too large, show what is around its best part."""
        if self.take(start, stop):
            return True
        centre = start + next(iter(matching(self.parts[start:stop], question)), 0)
        self.take_run(sorted(range(start, stop), key=lambda index: abs(index - centre - 0.3)))
        return False

    def take_spans(self, stretches: Iterable[tuple[int, int]], share: float = 1) -> None:
        """Show those of the stretches that fit a share of the room, in this order."""
        keep, misses = self.room * (1 - share), 0
        for start, stop in stretches:
            misses += not self.take(start, stop, keep)
            if misses > _MOST_MISSES:
                return

    def take_each(self, indexes: Iterable[int], share: float = 1, before: int = 0, after: int = 0) -> None:
        """Show parts in this order within a share of the room, each with its neighbours if they fit."""
        keep, misses = self.room * (1 - share), 0
        for index in indexes:
            if not (self.take(index - before, index + after + 1, keep) or self.take(index, keep=keep)):
                misses += 1
                if misses > _MOST_MISSES:
                    return

    def take_run(self, indexes: Iterable[int], share: float = 1) -> None:
        """Show parts in this order, up to the first that does not fit a share of the room."""
        keep = self.room * (1 - share)
        for index in indexes:
            if not self.take(index, keep=keep):
                return

    def take_ends(self, start_share: float = 0.6, share: float = 1) -> None:
        keep, forward = self.room * (1 - share), range(len(self.parts))
        self.take_run(forward, share * start_share)
        for order in (reversed(forward), forward):
            self.take_run(order, 1 - keep / max(1, self.room))

    def render(self, detail: Callable[[int, int], str] = lambda start, stop: "") -> str:
        out, start = list(self._notes), 0
        for shown, run in groupby(self.shown):
            stop = start + len(list(run))
            text = "".join(self.parts[start:stop])
            small = len(text) < 4 * self._gap_tokens and text_tokens(text) < self._gap_tokens
            out.append(text if shown or small else self._marker(text, start, stop, detail(start, stop)))
            start = stop
        return "".join(out).removesuffix("\n")

    def _marker(self, text: str, start: int, stop: int, detail: str) -> str:
        if self._noun:
            of = len(self.parts) * (self._noun == "item")
            return gap(stop - start, self._noun, of=of, brief=self._brief) + text[len(text.rstrip(", \n")) :]
        ends_line = text.endswith("\n")
        if (not start or self.parts[start - 1].endswith("\n")) and (ends_line or stop == len(self.parts)):
            return gap(text.count("\n") + (not ends_line), "line", brief=self._brief, detail=detail) + "\n"
        after = "\n" if ends_line else " " * (stop < len(self.parts))
        return gap(len(text), "char", brief=self._brief, detail=detail) + after
