"""Prose: the passages that match under their headings, the other headings, then the start and the end."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

from .excerpt import BRIEF_BELOW, Excerpt, lines_of
from .numbered import bare
from .relevance import best, scores

_HEADING = re.compile(
    r"(#{1,6}) \S|(?:\d+(?:\.\d+)*\.? |\*\*|§|第|(?i:section|article|chapter) )\S.{0,70}(?<![.,;。])$"
)
_UNDERLINE = re.compile(r"([=~^-])\1{3,}\s*$")
_SENTENCE_END = re.compile(r"[^\W\d_]{2}[.!?](?:\s|$)|[。！？।]")
_PASSAGE = 500  # characters


def is_prose(text: str) -> bool:
    sample = text[:6_000]
    marks = len(_SENTENCE_END.findall(sample)) + 2 * len(re.findall(r"^#{1,6} \S", sample, re.M))
    return marks > len(sample) / 400


def reduce_prose(text: str, tokens: int, question: str) -> str:
    lines = lines_of(text, tokens)
    excerpt, bodies = Excerpt(lines, tokens), bare(lines)
    levels = _headings(bodies)
    headings, spans = list(levels), _passages(bodies, levels)
    scored = scores(["".join(bodies[start:stop]) for start, stop in spans], question)
    for at, score in list(scored.items()):
        if spans[at][0] in levels:  # what a matching heading announces need not repeat its words
            for later in range(at + 1, min(at + 3, len(spans))):
                if spans[later][0] in levels:
                    break
                scored[later] = scored.get(later, 0) + score * 0.6
    asked = best(scored, 0.3)

    def take(passages: Sequence[int], share: float) -> None:
        keep = excerpt.room * (1 - share)
        for start, stop in (spans[at] for at in passages[:100]):
            if excerpt.take(start, stop, keep) and (above := bisect_right(headings, start)):
                excerpt.take(headings[above - 1])

    for at in asked[:1]:
        excerpt.take_around(*spans[at], question)
    take(asked[:3], 0.7)
    if tokens >= BRIEF_BELOW:
        excerpt.take_run(range(min(3, len(lines))), 0.2)
    excerpt.take_each(sorted(levels, key=levels.__getitem__), 0.5)
    take([near for at in asked[:1] for near in (at + 1, at - 1) if 0 <= near < len(spans)], 0.4)
    take(asked, 0.8)
    excerpt.take_ends(0.6 if tokens >= BRIEF_BELOW else 1)
    return excerpt.render()


def _headings(lines: Sequence[str]) -> dict[int, int]:
    """The level of each heading, by its line."""
    found: dict[int, int] = {}
    fenced = False
    for index, (before, line, after) in enumerate(zip(["\n", *lines], lines, [*lines[1:], ""], strict=False)):
        fenced ^= line.startswith("```")
        if fenced or not before.endswith("\n") or not line.endswith("\n") or not line.strip():
            continue
        if heading := _HEADING.match(line.rstrip()):
            found[index] = len(heading[1] or "####")
        elif _UNDERLINE.match(after):
            found[index] = 1 if after[0] == "=" else 2
    return found


def _passages(lines: Sequence[str], headings: dict[int, int]) -> list[tuple[int, int]]:
    """Paragraphs, the long ones in parts that end with a sentence. A heading goes with the first."""
    bounds, size = [0], 0
    for index, (before, line) in enumerate(pairwise(lines), 1):
        size += len(before) * (index - 1 not in headings) * bool(before.strip())
        ended = not before.strip() or (before.rstrip()[-1] in ".!?。" and size > _PASSAGE / 5)
        if index in headings or (size and line.strip() and (ended or size > _PASSAGE)):
            bounds.append(index)
            size = 0
    return list(pairwise([*bounds, len(lines)]))
