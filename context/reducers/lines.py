"""Logs, prose, tables and records: what went wrong, what matches, what is unusual, the outline, the ends."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from ...core.tokens import text_tokens
from .excerpt import BRIEF_BELOW, Excerpt, Span, lines_of, listed
from .listings import overview
from .logs import findings
from .numbered import bare
from .outline import is_prose, parents_of
from .relevance import matching
from .tables import under_header
from .unusual import unusual

_LARGEST_BLOCK = 150  # tokens
_WITH_NEIGHBOURS = 3  # the best so many blocks come with so many on each side

# Shares of the room
_FAILURES, _OVERVIEW, _COUNTS, _ENDS = 0.8, 0.5, 0.2, 0.15


def reduce_lines(
    text: str, tokens: int, question: str, counts: Sequence[str] = (), depths: Sequence[int] = ()
) -> str:
    """An excerpt of whole lines. `counts` are notes to put above it, and `depths` are for `parents_of`."""
    lines, prose = lines_of(text, tokens), is_prose(text)
    bodies, parents = bare(lines), parents_of(lines, prose=prose, depths=depths)
    if not depths and not prose:
        under_header(bodies, parents)
    excerpt, found = Excerpt(lines, tokens, parents), findings(bodies)
    blocks = _blocks(bodies, parents, min(_LARGEST_BLOCK, tokens // 2), prose)
    starts = [start for start, _ in blocks]

    def holding(indexes: Iterable[int]) -> list[int]:
        return list(dict.fromkeys(bisect_right(starts, index) - 1 for index in indexes))

    def spans(numbers: Iterable[int]) -> Iterable[Span]:
        return (blocks[number] for number in numbers if 0 <= number < len(blocks))

    excerpt.share([(index, index + 1) for index in found.totals[:1]])
    _show_failures(excerpt, found.failures)
    asked = matching(["".join(bodies[start:stop]) for start, stop in blocks], question)
    errors, odd = holding(found.errors), holding(unusual(bodies))
    excerpt.share(spans(asked[:1]), spans(errors[:1]))
    excerpt.note(overview(text, int(excerpt.room * _OVERVIEW)))
    keep = excerpt.room - tokens * _COUNTS
    for note in counts:
        excerpt.note(note, keep)

    wishes = [spans(asked), spans(errors), spans(odd), _outline(lines, parents, starts, tokens)]
    if tokens >= BRIEF_BELOW:
        failed = [*holding(found.failures.values()), *errors]
        wishes += [spans(_neighbours(asked)), spans(_neighbours(failed))]
    excerpt.share(*wishes, keep=tokens * _ENDS)
    excerpt.take_ends(blocks)
    return excerpt.render()


def _show_failures(excerpt: Excerpt, failures: dict[str, int]) -> None:
    """Show the line of each failed test or, if those do not fit, a list of their names."""
    room = int(excerpt.room * _FAILURES)
    if sum(excerpt.cost(index, index + 1) for index in failures.values()) > room:
        names = [name.rpartition("::")[2].partition(" (")[0] for name in failures]
        excerpt.note(listed("Failed", names, room))
    else:
        excerpt.share((index, index + 1) for index in failures.values())


def _neighbours(numbers: Sequence[int]) -> list[int]:
    steps = [side * step for step in range(1, _WITH_NEIGHBOURS + 1) for side in (1, -1)]
    return [number + step for step in steps for number in numbers[:_WITH_NEIGHBOURS]]


def _blocks(lines: Sequence[str], parents: Sequence[int | None], largest: int, prose: bool) -> list[Span]:
    """What is shown together: a line with all that is under it, if that is small, or a sentence."""
    ends = list(range(1, len(lines) + 1))
    for index in reversed(range(len(lines))):
        if (parent := parents[index]) is not None:
            ends[parent] = max(ends[parent], ends[index])
    sizes, starts, at = list(accumulate(map(text_tokens, lines), initial=0)), [0], 0
    while at < len(lines):
        at = ends[at] if sizes[ends[at]] - sizes[at] <= largest else at + 1
        line = lines[at] if at < len(lines) else None
        goes_on = line is not None and (not line.strip() or (prose and _goes_on(lines[at - 1], line)))
        if not goes_on or sizes[at + 1] - sizes[starts[-1]] > largest:
            starts.append(at)
    return list(pairwise(starts))


def _goes_on(before: str, line: str) -> bool:
    return line.lstrip()[0].isalpha() and before.rstrip()[-1:] not in ".!?。" and not before.startswith("#")


def _outline(
    lines: Sequence[str], parents: Sequence[int | None], starts: Sequence[int], tokens: int
) -> Iterable[Span]:
    """The lines directly under each line, from the top down, wherever they differ and could all fit."""
    under: dict[int | None, list[int]] = defaultdict(list)
    for start in starts:
        under[parents[start]].append(start)
    heads, level = set(parents), list[int | None]([None])
    while level:
        for group in sorted((under[parent] for parent in level), key=len):
            for wanted in (group, [index for index in group if index in heads]):
                texts = [lines[index] for index in wanted]
                if len(set(texts)) * 2 > len(texts) and text_tokens("".join(texts)) <= tokens:
                    yield from ((index, index + 1) for index in wanted)
                    break
        level = [index for parent in level for index in under[parent] if index in under]
