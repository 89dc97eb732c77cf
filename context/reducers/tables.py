"""CSV, printed tables, YAML and XML: the header, top-level values, the count, and whole rows as written."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from .excerpt import Excerpt, lines_of
from .relevance import matching
from .rows import Columns, fields_of

_DELIMITERS = list(map(re.compile, (r"\t", r"[|│]", r",(?! )", r";(?! )", r", ", r"  +", r" +")))
_QUOTED = re.compile(r'"[^"]*"')
_ROW = re.compile(r'(?:(?<![^,;\t\n])(?:"[^"]{0,5000}")+|[^\n"]+|")+\n?')  # a quoted cell may span lines
_LINE_NUMBER = re.compile(r"^ +\d+[\t→]")
_NAME = re.compile(r"[^\W\d][^:=.]{0,40}(?:\.\w+)?|[\"#%\ufeff].{0,40}|\d{4}|")
_RULE = re.compile(r"[-=+|:─┼├┤ \r\n]+")
_KEY = re.compile(r"""\s*+(?:- )?["']?[\w./-]{1,80}(?: \w{1,20}){0,2}["']?:(?: |\s*$)""")
_TAG = re.compile(r"<([\w:.-]++)[\s>/]")
_RECORD_START = re.compile(
    r"^(?:commit [0-9a-f]{7}|-\[ RECORD \d|\*+ \d+\. row \*|BEGIN:V(?:EVENT|CARD)|(?<!.\n)From:? .{1,80}@)",
    re.M,
)
_SAMPLE = 6_000  # characters
_FEWEST_ROWS = 5


class Table(NamedTuple):
    rows: Sequence[tuple[int, int]]
    """Where each row starts and ends in the text."""
    fields: Callable[[str], Mapping[str, str]] = fields_of
    header: int | None = None
    """Where the line that names the columns starts."""


def delimited(text: str) -> Table | None:
    """Lines that have as many cells as a line of names above them."""
    lines = (found[0].removesuffix("\n") for found in islice(_ROW.finditer(text, 0, 100_000), 40))
    sample = [line for line in lines if not _RULE.fullmatch(line)]
    unquoted = [_QUOTED.sub("_", line).strip(" \r") for line in sample]
    for delimiter in _DELIMITERS:
        widths = [len(delimiter.findall(line)) for line in unquoted]
        for width, count in Counter(widths).most_common(1):
            if width and (first := widths.index(width)) < 6 and count >= max(_FEWEST_ROWS, len(sample) * 0.6):
                names = _cells(header := sample[first], delimiter)
                named = len(names) > 1 and all(map(_NAME.fullmatch, names)) and not names[0].isdigit()
                if named and (header.isupper() or delimiter.pattern != " +"):
                    return _table_under(text, text.find(header + "\n"), names, delimiter)
    return None


def _table_under(text: str, header: int, names: Sequence[str], delimiter: re.Pattern[str]) -> Table:
    rows = [
        found.span()
        for found in _ROW.finditer(text, text.find("\n", header))
        if delimiter.search(found[0]) and not _RULE.fullmatch(found[0]) and found[0][0] != "("
    ]

    def fields(line: str) -> dict[str, str]:
        return {name: cell for name, cell in zip(names, _cells(line, delimiter), strict=False) if name}

    return Table(rows, fields, header)


def _cells(line: str, delimiter: re.Pattern[str]) -> list[str]:
    hidden = _QUOTED.sub(lambda found: "_" * len(found[0]), line := _LINE_NUMBER.sub("", line).strip(" \r\n"))
    bounds = [0, *(at for found in delimiter.finditer(hidden) for at in found.span()), len(line)]
    return [line[start:end].strip() for start, end in zip(bounds[::2], bounds[1::2], strict=True)]


def indented(text: str) -> Table | None:
    """YAML, or JSON that must stay as it is in its file. The rows are the outermost blocks that repeat."""
    sample = [line for line in text[:_SAMPLE].split("\n") if line.strip()]
    keys = sum(bool(_KEY.match(line)) for line in sample)
    if (
        keys < len(sample) * 0.4
        or keys + sum(line.lstrip()[0] in "-#[]{}" for line in sample) < len(sample) * 0.7
    ):
        return None
    starts = [0, *(found.end() for found in re.finditer(r"\n(?:---+|\r?)\n(?=\S)", text))]
    if len(starts) >= max(_FEWEST_ROWS, len(text) / 5_000):  # with a rule or a blank line between records
        return Table(list(pairwise([*starts, len(text)])))
    lines = [(at.start(), len(at[1]), at[2]) for at in re.finditer(r"^([ \t]*+)(\S)", text, re.M)]
    depths = sorted({depth for _, depth, _ in lines})[:5]
    for level, dashes in ((level, dashes) for level in depths for dashes in (True, False)):
        bounds = [
            (at, depth == level and (first == "-") == dashes)
            for at, depth, first in lines
            if depth < level or (depth == level and first not in "]}#" and (dashes or first != "-"))
        ]
        rows = [
            (start, end) for (start, is_row), (end, _) in pairwise([*bounds, (len(text), False)]) if is_row
        ]
        sizes = [end - start for start, end in rows]
        if len(rows) >= _FEWEST_ROWS and max(sizes) < len(text) / 2 < sum(sizes):
            return Table(rows) if text.count("\n") > 1.5 * len(rows) else None
    return None


def headed(text: str) -> Table | None:
    """Records under a line each, as in `git log`. A value apart from its line would seem to be another's."""
    starts = [found.start() for found in _RECORD_START.finditer(text)]
    return Table(list(pairwise([*starts, len(text)]))) if len(starts) >= _FEWEST_ROWS else None


def tagged(text: str) -> Table | None:
    """XML. The rows are the outermost elements that repeat."""
    if text.count("<", 0, _SAMPLE) < min(len(text), _SAMPLE) / 300:
        return None
    repeated = [name for name, count in Counter(_TAG.findall(text)).items() if count >= _FEWEST_ROWS]
    for name in repeated[:5]:
        starts = [
            found.start() for found in re.finditer(rf"(?:^[ \t]*)?<{re.escape(name)}[\s>/]", text, re.M)
        ]
        rows: list[tuple[int, int]] = []
        for start, limit in pairwise([*starts, len(text)]):
            end = text.find(">", max(start, text.rfind(f"</{name}>", start, limit)), limit) + 1 or limit
            rows.append((start, limit if text[end:limit].isspace() else end + text.startswith("\n", end)))
        if sum(end - start for start, end in rows) > len(text) / 2:
            return Table(rows)
    return None


def reduce_table(text: str, table: Table, tokens: int, question: str) -> str:
    parts, spans, frame, at = list[str](), list[tuple[int, int]](), list[int](), 0
    header: list[int] = []
    for start, end in [*table.rows, (len(text), len(text))]:
        for part in lines_of(text[at:start], tokens) if at < start else ():
            (header if at == table.header else frame).append(len(parts))
            parts.append(part)
            at += len(part)
        first = len(parts)
        parts += lines_of(text[start:end], tokens)
        spans.append((first, len(parts)))
        at = end
    rows, excerpt = [text[start:end] for start, end in table.rows], Excerpt(parts, tokens)
    columns, asked = Columns(map(table.fields, rows)), matching(rows, question)
    unusual = columns.unusual()

    def take(indexes: Iterable[int], share: float) -> None:
        excerpt.take_spans((spans[index] for index in indexes), share)

    excerpt.note(f"[{len(rows):,} rows]")
    excerpt.take_each(header)
    for index in [*asked, *unusual][:1]:
        excerpt.take_around(*spans[index], question)
    excerpt.take_each([*frame[:10], *reversed(frame)], 0.3)
    excerpt.note(columns.counts(tokens // 8))
    take(asked[:3], 0.7)
    take(unusual, 0.3)
    take(asked, 0.9)
    take(unusual, 0.6)
    take([0, len(rows) - 1, *range(len(rows))][: len(rows) + 2], 1)
    if excerpt.room > tokens / 2:  # the rows are too large to show whole
        excerpt.take_each(matching(parts, question), 0.5)
        excerpt.take_each(start for start, _ in spans)
        excerpt.take_ends()
    return excerpt.render()
