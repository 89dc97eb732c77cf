"""Which line each line is under: its heading, section or record, or the line that it is indented below."""

import re
from collections.abc import Sequence

from .numbered import bare

_RECORD = re.compile(r"commit [0-9a-f]{7}|==> .* <==|-\[ RECORD \d|\*+ \d+\. row \*|BEGIN:V|From:? .{1,80}@")
_SECTION = re.compile(r"""\[\[?[A-Za-z"'][^][,]*\]\]?\s*(?:[#;].*)?$|diff --git |Index: |_{3,} \S""")
_HEADING = re.compile(r"(#{1,6}) \S")
_UNDERLINE = re.compile(r"([=~^-])\1{3,}\s*$")
_TABLE_RULE = re.compile(r"(?=.*[-─]{3}.*[ +|┼].*[-─]{3})[-+|:─┼├┤ ]+\s*$")
_LABEL = re.compile(r"\S+\s*$|.*:\s*$|[\w ]{1,30}: ")
_SETTING = re.compile(r"^[ \t-]*[\w.\"-]+(?::| ?=)(?:\s|$)", re.MULTILINE)
_SENTENCE_END = re.compile(r"[^\W\d_]{2}[.!?](?:\s|$)|[。！？।]|^#{1,6} \S", re.MULTILINE)
_SAMPLE = 6_000  # characters
_LONGEST_SENTENCE = 400

# A line is under the nearest one above it that has a lower rank. Headings have the ranks 3 to 8.
_RECORD_RANK, _SECTION_RANK, _PARAGRAPH_RANK, _TABLE_RANK, _LINE_RANK = 1, 2, 9, 10, 11


def is_prose(text: str) -> bool:
    sample = text[:_SAMPLE]
    has_sentences = len(_SENTENCE_END.findall(sample)) * _LONGEST_SENTENCE > len(sample)
    return has_sentences and len(_SETTING.findall(sample)) * 3 <= sample.count("\n")


def parents_of(
    lines: Sequence[str], *, code: bool = False, prose: bool = False, depths: Sequence[int] = ()
) -> list[int | None]:
    """For each line, the index of the line that it is under, if any.

    `lines` may hold a long line in pieces. `depths` has one for each whole line, and outranks all else.
    """
    lines, parents = bare(lines), list[int | None]()
    above: list[tuple[tuple[int, int], int]] = []
    number, fenced = -1, False
    for index, (before, line, after) in enumerate(zip(["\n", *lines], lines, [*lines[1:], ""], strict=False)):
        if not before.endswith("\n"):
            parents.append(parents[-1])
            continue
        number += 1
        if line.startswith("```"):
            fenced = not fenced
        rank = _rank(line, before, after, prose) if not code and not fenced else _indent_rank(line)
        place = depths[number] if depths else 0, rank or 0
        while rank and above and above[-1][0] >= place:
            above.pop()
        parents.append(above[-1][1] if above else None)
        if line.startswith("  name: ") and before.rstrip() == "metadata:" and not (code or prose or fenced):
            place = place[0], _SECTION_RANK  # Kubernetes names an object only here
        if rank:
            is_plain = rank == _PARAGRAPH_RANK and not _LABEL.match(line)
            above.append(((place[0], _LINE_RANK) if is_plain else place, index))
    return parents


def _rank(line: str, before: str, after: str, prose: bool) -> int | None:
    if _RECORD.match(line):
        return _RECORD_RANK
    if _SECTION.match(line) or (line[:4] + after[:4] == "--- +++ " and before[:5] not in ("index", "diff ")):
        return _SECTION_RANK
    if line.rstrip() == "---" and not prose and _SETTING.match(after):  # a new document of YAML
        return _SECTION_RANK
    if (heading := _HEADING.match(line)) and (prose or (len(heading[1]) > 1 and not after.strip())):
        return _SECTION_RANK + len(heading[1])
    rank = _indent_rank(line)
    if rank == _LINE_RANK and _UNDERLINE.match(after):
        return _SECTION_RANK + (1 if after[0] == "=" else 2)
    if line.startswith("@@ ") or (rank and _TABLE_RULE.match(after)):
        return _TABLE_RANK
    return _PARAGRAPH_RANK if rank == _LINE_RANK and not before.strip() else rank


def _indent_rank(line: str) -> int | None:
    """A line's rank by its indent. None for a blank line or a comment, whose indent says nothing."""
    body = line.lstrip(" \t│├└─\xa0")
    if not body.strip() or body.startswith(("#", "; ", "// ")):
        return None
    # Numbers are often set flush right, and YAML need not indent a list.
    indent = 0 if body[0].isdigit() else len(line) - len(body)
    return _LINE_RANK + 2 * indent + (1 if body.startswith("- ") else 0)
