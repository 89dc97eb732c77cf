"""Rows and columns: a table's header, and how often each value occurs. Only what a parser read is counted."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

from .layout import inline
from .values import Node, Text, Value

_DELIMITERS = "\t,;|"
_SAMPLE = 40  # rows
_FEWEST_ROWS = 20
_ROWS_A_VALUE = 8  # with more values than this, a column is not counted


def under_header(lines: Sequence[str], parents: list[int | None]) -> None:
    """If the lines are a table, put each row under the header, and a cell's further lines under its row."""
    for delimiter in _DELIMITERS:
        reader, ends, rows = csv.reader(lines, delimiter=delimiter), [0], list[list[str]]()
        with suppress(csv.Error):
            for row in reader:
                rows.append(row)
                ends.append(reader.line_num)
                if len(rows) == _SAMPLE and _header(rows) is None:
                    break
        if (header := _header(rows[:_SAMPLE])) is not None:
            for start, stop in pairwise(ends[header + 1 :]):
                parents[start] = max(ends[header], parents[start] or 0)
                parents[start + 1 : stop] = [start] * (stop - start - 1)
            return


def _header(rows: Sequence[Sequence[str]]) -> int | None:
    """The first of the rows with as many cells as most have, if it holds names."""
    widths = list(map(len, rows))
    width = max(set(widths), key=widths.count, default=0)
    is_table = width > 1 and widths.count(width) * 2 > len(rows) and _are_names(rows[widths.index(width)])
    return widths.index(width) if is_table else None


def csv_counts(text: str) -> list[str]:
    """Notes that count the rows and frequent values, if the whole text is one table."""
    delimiter = max(_DELIMITERS[:-1], key=text.partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    try:
        names, *rows = filter(None, reader)
    except (csv.Error, ValueError):
        return []
    if len(names) < 2 or len(rows) < _FEWEST_ROWS or any(len(row) != len(names) for row in rows):
        return []
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    if len(columns) < len(names) or not _are_names(names) or any(name in columns[name] for name in names):
        return []
    return [f"[{len(rows):,} rows below the first]", *_counts("rows", columns)]


def record_counts(values: Text) -> list[str]:
    """Notes that count the frequent values of each field, if the text has one long list of records."""
    lists = [(key, node) for key, node in _long_lists("", values) if isinstance(node, Text) or node.closing]
    if len(lists) != 1:
        return []
    (key, found), columns = lists[0], defaultdict[str, list[str]](list)
    records = [item for item in _items(found) if isinstance(item, Node)]
    if isinstance(found, Text) and any("{" in part for part in found.parts if isinstance(part, str)):
        return []  # a record that was not read would be missing from them
    for record in records:
        for name, item in dict(zip(record.keys, record.items, strict=True)).items():
            columns[name.rstrip(":= ")].append(inline(item))
    columns.pop("", None)
    return _counts(f"{len(records):,} records" + (f" of {key.rstrip(':= ')}" if key else ""), columns)


def line_up_columns(value: Value) -> None:
    """Change parallel lists into one list of rows. Cut one by one, their values would not line up."""
    for item in _items(value):
        line_up_columns(item)
    if not isinstance(value, Node):
        return
    columns = {
        key: item
        for key, item in zip(value.keys, value.items, strict=True)
        if key and isinstance(item, Node) and item.closing and set(map(type, item.items)) <= {str}
    }
    places = max((column.keys for column in columns.values()), key=len, default=[])
    columns = {key: column for key, column in columns.items() if column.keys == places}
    if len(places) >= max(_FEWEST_ROWS, len(columns)) and len(columns) > 1:
        cells = zip(*(column.items for column in columns.values()), strict=True)
        rows: list[Value] = [Node("{", list(columns), list(row), "}", ", ") for row in cells]
        rest = [index for index, key in enumerate(value.keys) if key not in columns]
        value.items = [*(value.items[index] for index in rest), Node("[", places, rows, "]")]
        value.keys = [*(value.keys[index] for index in rest), "/* its lists, side by side */ "]


def _items(value: Value) -> Sequence[Value]:
    if isinstance(value, str):
        return ()
    return value.parts if isinstance(value, Text) else value.items


def _long_lists(key: str, value: Value) -> Iterator[tuple[str, Node | Text]]:
    records = [item for item in _items(value) if isinstance(item, Node)]
    if len(records) >= _FEWEST_ROWS and not isinstance(value, str):
        yield key, value
        return
    keys = value.keys if isinstance(value, Node) else [key] * len(_items(value))
    for own, item in zip(keys, _items(value), strict=True):
        yield from _long_lists(own, item)


def _are_names(cells: Sequence[str]) -> bool:
    return not any(cell.strip(' "')[:1].isdigit() for cell in cells)


def _counts(what: str, columns: Mapping[str, Sequence[str]]) -> list[str]:
    notes: list[tuple[bool, str]] = []
    for name, column in columns.items():
        if len(counts := Counter(column).most_common()) * _ROWS_A_VALUE <= len(column):
            listed = ", ".join(f"{value or 'empty'} ({count:,})" for value, count in counts)
            notes.append((len(counts) == 1, f"{name}: {listed}"))
    notes.sort(key=lambda note: (note[0], len(note[1])))
    return [f"[In the {what}, {note}]" for _, note in notes if "\n" not in note]
