"""Parts of a text, chosen one by one within a budget, and shown in order with a marker in each gap."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from ...core.tokens import text_tokens
from .cuts import gap, spans

BRIEF_BELOW = 150  # tokens; in a smaller excerpt the markers are shorter
_LONGEST_LINE = 100  # tokens
_MOST_MISSES = 30

Span = tuple[int, int]


def lines_of(text: str, tokens: int) -> list[str]:
    """Lines with their ends. One that would crowd an excerpt of this size comes in pieces."""
    longest = max(8, min(_LONGEST_LINE, tokens // 2))
    *whole, last = text.split("\n")
    found: list[str] = []
    for line in filter(None, [*(line + "\n" for line in whole), last]):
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
    def __init__(
        self, lines: Sequence[str], tokens: int, parents: Sequence[int | None], detail_tokens: int = 0
    ) -> None:
        """Start an empty excerpt of `lines`, with room for so many tokens.

        A line is shown only with its parent, so that it cannot seem to belong to another. `detail_tokens` is
        set aside in each gap for the detail that `render` adds.
        """
        self._lines, self._parents, self._notes = lines, parents, list[str]()
        self._brief = tokens < BRIEF_BELOW and not detail_tokens
        self._gap_tokens = text_tokens(gap(sum(map(len, lines)), "char", brief=self._brief)) + detail_tokens
        self.shown = bytearray(len(lines))
        self.room = tokens - self._gap_tokens

    def note(self, text: str, keep: float = 0) -> None:
        """Put a line of our own above the excerpt, if `keep` tokens are left after it."""
        if text and (size := text_tokens(text + "\n")) <= self.room - max(0, keep):
            self.room -= size
            self._notes.append(text + "\n")

    def cost(self, start: int, stop: int) -> int:
        """The tokens that showing a stretch would add, with the markers that it adds or removes."""
        shown = self.shown
        if shown.find(0, start, stop) < 0:
            return 0
        new = "".join(self._lines[index] for index in range(start, stop) if not shown[index])
        before, after = shown[start - 1 : start] if start else b"\1", shown[stop : stop + 1] or b"\1"
        # The gaps that touch the stretch become one on each side that is still hidden.
        closed = (before + shown[start:stop] + after).count(b"\1\0") + before.count(0)
        return text_tokens(new) + self._gap_tokens * ((before + after).count(0) - closed)

    def take(self, start: int, stop: int, keep: float = 0) -> bool:
        """Show a stretch, all or nothing, if `keep` tokens are left after it."""
        wanted, parent = [(start, stop)], self._parents[start]
        while parent is not None and not self.shown[parent]:
            wanted.append((parent, parent + 1))
            parent = self._parents[parent]
        room, before = self.room, [self.shown[first:last] for first, last in wanted]
        for first, last in wanted:
            room -= self.cost(first, last)
            self.shown[first:last] = b"\1" * (last - first)
        if room >= min(keep, self.room):
            self.room = room
            return True
        for (first, last), old in zip(wanted, before, strict=True):
            self.shown[first:last] = old
        return False

    def share(self, *wishes: Iterable[Span], keep: float = 0) -> None:
        """Take stretches from each list in its order. The list that has had the least room is next."""
        lists = list(map(iter, wishes))
        spent, misses = dict.fromkeys(range(len(lists)), 0), 0
        while spent and misses < _MOST_MISSES:
            turn, room = min(spent, key=spent.__getitem__), self.room
            if span := next(lists[turn], None):
                if self.take(*span, keep):
                    spent[turn] += room - self.room
                else:
                    spent[turn] += self._gap_tokens
                    misses += 1
            else:
                del spent[turn]

    def take_ends(self, blocks: Sequence[Span]) -> None:
        """Fill the room from the start and from the end, with no gap in either."""
        for order, keep in ((blocks, self.room / 2), (blocks[::-1], 0), (blocks, 0)):
            for start, stop in order:
                if not self.take(start, stop, keep):
                    break

    def render(self, detail: Callable[[int, int], str] = lambda start, stop: "") -> str:
        out, start = list(self._notes), 0
        for shown, run in groupby(self.shown):
            stop = start + len(list(run))
            text = "".join(self._lines[start:stop])
            is_gap = not shown and text.strip()
            out.append(self._marker(text, start, stop, detail(start, stop)) if is_gap else text)
            start = stop
        return "".join(out).removesuffix("\n")

    def _marker(self, text: str, start: int, stop: int, detail: str) -> str:
        ends_line, is_last = text.endswith("\n"), stop == len(self._lines)
        if (not start or self._lines[start - 1].endswith("\n")) and (ends_line or is_last):
            count = text.removesuffix("\n").count("\n") + 1
            return gap(count, "line", brief=self._brief, detail=detail) + "\n"
        after = "\n" if ends_line or is_last else " "
        return gap(len(text), "char", brief=self._brief, detail=detail) + after
