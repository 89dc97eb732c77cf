"""Source code: verbatim passages that can be copied into an edit, and an outline of what lies between."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...core.tokens import text_tokens
from .excerpt import BRIEF_BELOW, Excerpt, Span, lines_of
from .numbered import is_numbered, split_number
from .outline import parents_of
from .relevance import best, matching, scores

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
_SAMPLE = 6_000  # characters
_LONGEST_PASSAGE = 24  # lines
_OUTLINE_SHARE = 0.3
_WEAKEST = 0.2  # of the best passage's score

# Shares of the lines
_DATA = 0.7
_STATEMENTS, _STATEMENTS_IF_INDENTED = 0.35, 0.12


class _Definition(NamedTuple):
    at: int
    depth: int
    name: str


def is_source(text: str) -> bool:
    """Whether it reads as code, which an agent will want to quote, and not as data or a program's output."""
    middle = max(_SAMPLE, len(text) // 2)
    sample = text[:_SAMPLE] + text[middle : middle + _SAMPLE]
    numbered = [split_number(line[:300]) for line in sample.split("\n")]
    lines = [line for _, body in numbered if (line := body.strip())]
    data = sum(line[0] in '"{}[]' and not line.startswith('"""') for line in lines)
    if len(lines) < 3 or data > _DATA * len(lines) or len(_OUTPUT.findall(sample)) > 1:
        return False
    statements = sum(bool(_STATEMENT.search(line)) for line in lines)
    indented = sum(body[:1] in (" ", "\t") for _, body in numbered)
    return statements >= len(lines) * (_STATEMENTS_IF_INDENTED if indented * 2 > len(lines) else _STATEMENTS)


def reduce_source(text: str, tokens: int, question: str, ranged: bool) -> str | None:
    """An excerpt of code, with the definitions in each gap named. None if it defines nothing."""
    lines = lines_of(text, tokens)
    numbered = is_numbered(lines)
    split = [split_number(line) if numbered else (0, line) for line in lines]
    bodies = [body for _, body in split]
    if not (definitions := _definitions(bodies)):
        return None
    first, whose = _first_number(lines[0], ranged)
    places = list(accumulate((line.endswith("\n") for line in lines), initial=first or 0))
    placed = first is not None and not numbered and tokens >= BRIEF_BELOW
    where = f", {places[-1]}-{places[-1]}{whose}" if placed else ""
    excerpt = Excerpt(lines, tokens, parents_of(lines, code=True), text_tokens(where))

    def entry(definition: _Definition) -> str:
        number = places[definition.at] if placed else split[definition.at][0]
        return f"; {number}: {definition.name}" if number else f"; {definition.name}"

    outline_room = min(tokens * _OUTLINE_SHARE, sum(text_tokens(entry(d)) for d in definitions))
    excerpt.share(_passages(bodies, definitions, question), keep=outline_room if tokens >= BRIEF_BELOW else 0)

    hidden = [definition for definition in definitions if not excerpt.shown[definition.at]]
    asked, outline = set(matching([definition.name for definition in hidden], question)), dict[int, str]()
    for at in sorted(range(len(hidden)), key=lambda at: (at not in asked, hidden[at].depth)):
        if (size := text_tokens(line := entry(hidden[at]))) > excerpt.room:
            break
        outline[hidden[at].at] = line
        excerpt.room -= size
    excerpt.take_ends(list(pairwise(range(len(lines) + 1))))
    indexes = [definition.at for definition in hidden]

    def detail(start: int, stop: int) -> str:
        inside = indexes[bisect_left(indexes, start) : bisect_left(indexes, stop)]
        named = [outline[index] for index in inside if index in outline]
        span = f", {places[start]}-{places[stop - 1]}{whose}" if placed and places[start] > 0 else ""
        return span + "".join(named) + ("; ..." if 0 < len(named) < len(inside) else "")

    return excerpt.render(detail)


def _first_number(line: str, ranged: bool) -> tuple[int | None, str]:
    """What to count unnumbered lines from, if anything, and a warning if it may not be the file's."""
    if stated := _RANGE.match(line):
        return int(stated[1]) - 1, ""
    is_part = ranged or line.startswith((" ", "\t", "<"))
    return (None if is_part else 1), " of this text"


def _passages(bodies: Sequence[str], definitions: Sequence[_Definition], question: str) -> Iterator[Span]:
    """The passages that match, the best first. After each come its best lines, in case it does not fit."""
    starts = {definition.at for definition in definitions}
    bounds = [0]
    for index, body in enumerate(bodies):
        size = index - bounds[-1]
        after_blank = size >= _LONGEST_PASSAGE // 2 and body.strip() and not bodies[index - 1].strip()
        if size and (index in starts or after_blank or size >= _LONGEST_PASSAGE):
            bounds.append(index)
    spans = list(pairwise([*bounds, len(bodies)]))
    scored = scores(["".join(bodies[start:stop]) for start, stop in spans], question)
    for at, score in scores([bodies[at] if at in starts else "" for at in bounds], question).items():
        scored[at] = scored.get(at, 0) + score  # a definition of the name outranks a use of it
    for rank, (start, stop) in enumerate(spans[at] for at in best(scored, _WEAKEST)):
        yield start, stop
        centre = start + next(iter(matching(bodies[start:stop], question)), 0)
        yield from ((at, at + 1) for at in sorted(range(start, stop), key=lambda at: abs(at - centre)))
        if not rank:  # with the rest of its function
            begin = max((index for index in starts if index <= start), default=start)
            yield begin, min((index for index in starts if index >= stop), default=stop)


def _definitions(bodies: Sequence[str]) -> list[_Definition]:
    found: list[_Definition] = []
    for index, body in enumerate(bodies):
        brace = " {" if "".join(bodies[index + 1 : index + 2]).strip() == "{" else ""
        if len(body) < 200 and (match := _DEFINITION.match(body.rstrip() + brace)):
            name = match["keyword"] or match["arrow"] or match["method"]
            found.append(_Definition(index, len(body) - len(body.lstrip()), name))
    return found
