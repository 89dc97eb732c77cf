"""Source code: verbatim passages that can be copied into an edit, and an outline of what lies between."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...core.tokens import text_tokens
from .excerpt import BRIEF_BELOW, Excerpt, lines_of
from .numbered import is_numbered, split_number
from .relevance import best, scores

_MODIFIERS = (
    r"(?:(?:abstract|async|const|data|declare|default|export|final|inline|internal|open|override|private"
    r"|protected|pub(?:\(\w+\))?|public|sealed|static|suspend|typedef|unsafe) +){0,5}"
)
_DEFINITION = re.compile(
    rf"[ \t]*+{_MODIFIERS}(?:"
    r"(?P<keyword>(?:class|def|defp|defmodule|enum|fn|fun|func|function|impl|interface|module|namespace"
    r"|struct|trait|type|(?i:create (?:table|view|function))) +(?:\([^()]{1,80}\) *)?[\w.$]++)"
    r"(?= *(?:[(:{<\[=]|$)| +(?:extends|implements|struct|interface|for|do)\b)"
    r"|(?:const|let) +(?P<arrow>[\w$]+) *= *(?:async *)?\([^()]*\)[^=]*=>"
    r"|(?!(?:if|for|while|switch|catch|else|return|new|match|func|function)\b)(?:[\w<>\[\],:*&]++ +){0,4}"
    r"[*&]?(?P<method>[\w:~]++)\([^();\"']*\)[\w :<>\[\]|,]*\{\s*$)"
)
_STATEMENT = re.compile(
    r"[;{}(\[]$|^[)\]}]|^(?:return|import|from \S+ import|raise|package|use|end|fi|done|pass)\b"
    r"|^(?:if|elif|else|for|while|try|except|finally|with|def|class)\b.*[:,]$"
    r"|^(?:#include|//|/\*|@\w|\"\"\"|>>> )"
    r"|^[\w.\[\], $]{1,80} [-+|:]?= \S|^[\w.]+\(.*\),?$|^(?:assert|def|SELECT|FROM|WHERE) |\{%"
)
_OUTPUT = re.compile(
    r'^(?:Traceback \(|\s*File ".*", line \d|E {3}|FAILED |diff --git |@@ -\d|={5,} '
    r"|```|\S+:\d+: \w+Warning: )",
    re.M,
)
_RANGE = re.compile(r"\[lines (\d{1,9})-\d+(?: of \d+)?\]\n")
_HEADER = re.compile(r"\[lines \d|<returncode>-?[1-9]|error\b|exit code|The file ", re.IGNORECASE)
_PART_OF_FILE = re.compile(r"start_?line|line_?start|offset|_range|\b(?:sed|tail|awk|grep) ", re.IGNORECASE)
_SAMPLE = 6_000  # characters
_LONGEST_PASSAGE = 24  # lines
_OUTLINE_SHARE = 0.3
_LARGE = 800  # tokens; a smaller excerpt has no room for imports


class _Definition(NamedTuple):
    at: int
    depth: int
    name: str
    signature: str


def is_source(text: str) -> bool:
    """Whether it reads as code, which an agent will want to quote, and not as data or a program's output."""
    middle = max(_SAMPLE, len(text) // 2)
    sample = text[:_SAMPLE] + text[middle : middle + _SAMPLE]
    numbered = [split_number(line[:300]) for line in sample.split("\n")]
    lines = [line for _, body in numbered if (line := body.strip())]
    data = sum(line[0] in '"{}[]' and not line.startswith('"""') for line in lines)
    if len(lines) < 3 or data > 0.7 * len(lines) or len(_OUTPUT.findall(sample)) > 1:
        return False
    statements = sum(bool(_STATEMENT.search(line)) for line in lines)
    indented = sum(body[:1] in (" ", "\t") for _, body in numbered)
    return statements >= len(lines) * (0.12 if indented > 0.5 * len(lines) else 0.35)


def reduce_source(text: str, tokens: int, question: str) -> str:
    lines = lines_of(text, tokens)
    numbered = is_numbered(lines)
    split = [split_number(line) if numbered else (0, line) for line in lines]
    bodies = [body for _, body in split]
    definitions = _definitions(bodies)
    first, whose = _first_number(lines, question)
    places = list(accumulate((line.endswith("\n") for line in lines), initial=first or 0))
    placed = first is not None and not numbered and tokens >= BRIEF_BELOW
    where = f", {places[-1]}-{places[-1]}{whose}" if placed else ""
    excerpt = Excerpt(lines, tokens, detail_tokens=text_tokens(where))
    if _HEADER.match(text):
        excerpt.take(0, keep=tokens * 0.6)

    def entry(definition: _Definition, full: bool = False) -> str:
        number = places[definition.at] if placed else split[definition.at][0]
        return f"; {f'{number}: ' if number else ''}{definition.signature if full else definition.name}"

    outline_room = min(int(tokens * _OUTLINE_SHARE), sum(text_tokens(entry(d, True)) for d in definitions))
    outline_room *= tokens >= BRIEF_BELOW or not scores(bodies, question)
    excerpt.room -= outline_room
    _take_passages(excerpt, bodies, definitions, question)
    excerpt.take_ends(0.7, 0.15 * (tokens >= _LARGE))

    hidden = [definition for definition in definitions if not excerpt.shown[definition.at]]
    room, outline = outline_room + excerpt.room, dict[int, str]()
    full = sum(text_tokens(entry(definition, True)) for definition in hidden) <= room
    asked = set(best(scores([definition.name for definition in hidden], question)))
    for at in sorted(range(len(hidden)), key=lambda at: (at not in asked, hidden[at].depth)):
        line = entry(hidden[at], full)
        if (size := text_tokens(line) + 3 * (tokens < BRIEF_BELOW)) > room:
            break
        outline[hidden[at].at] = line
        room -= size
    indexes, excerpt.room = [definition.at for definition in hidden], room
    if definitions and tokens < _LARGE:
        excerpt.take_run(range(definitions[0].at, len(lines)))
    excerpt.take_ends(0.7)

    def detail(start: int, stop: int) -> str:
        inside = indexes[bisect_left(indexes, start) : bisect_left(indexes, stop)]
        named = [outline[index] for index in inside if index in outline]
        span = f", {places[start]}-{places[stop - 1]}{whose}" if placed and places[start] > 0 else ""
        return span + "".join(named) + "; ..." * (0 < len(named) < len(inside))

    return excerpt.render(detail)


def _first_number(lines: Sequence[str], question: str) -> tuple[int | None, str]:
    """What to count unnumbered lines from, if anything, and a warning if it may not be the file's."""
    if ranged := _RANGE.match(lines[0]):
        return int(ranged[1]) - 1, ""
    from_top = not lines[0].startswith((" ", "\t", "<")) and not _PART_OF_FILE.search(question[-500:])
    return 1 if from_top else None, " of this text"


def _take_passages(
    excerpt: Excerpt, bodies: Sequence[str], definitions: Sequence[_Definition], question: str
) -> None:
    starts = {definition.at for definition in definitions}
    bounds = [0]
    for index, body in enumerate(bodies):
        size = index - bounds[-1]
        after_blank = size >= _LONGEST_PASSAGE // 2 and body.strip() and not bodies[index - 1].strip()
        if size and (index in starts or after_blank or size >= _LONGEST_PASSAGE):
            bounds.append(index)
    spans = list(pairwise([*bounds, len(bodies)]))
    scored = scores(["".join(bodies[start:stop]) for start, stop in spans], question)
    for at, score in scores([bodies[start] * (start in starts) for start, _ in spans], question).items():
        scored[at] = scored.get(at, 0) + score  # a definition of the name outranks a use of it
    for rank, at in enumerate(best(scored, 0.2)):
        start, stop = spans[at]
        if rank < 3:  # the best passages come with the rest of their functions
            begin = max((index for index in starts if index <= start), default=start)
            end = min((index for index in starts if index >= stop), default=len(bodies))
            excerpt.take(begin, end, keep=excerpt.room * 0.3)
        if not excerpt.take_around(start, stop, question):
            return


def _definitions(bodies: Sequence[str]) -> list[_Definition]:
    found: list[_Definition] = []
    for index, body in enumerate(bodies):
        brace_below = "".join(bodies[index + 1 : index + 2]).strip() == "{"
        if len(body) < 200 and (match := _DEFINITION.match(body.rstrip() + " {" * brace_below)):
            name, line = match["keyword"] or match["arrow"] or match["method"], body.strip().rstrip(" :{")
            whole = line.count("(") == line.count(")")
            found.append(_Definition(index, len(body) - len(body.lstrip()), name, line if whole else name))
    return found
