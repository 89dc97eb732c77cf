"""What sets some rows of a table apart from the others, whatever its format."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ...core.tokens import text_tokens

_FIELD = re.compile(
    r"""(?<![\w-])([\w-]{1,60})["']?(?:: ?|=|>(?!\s*<))"""
    r"""("[^"\n]{0,200}"|'[^'\n]{0,200}'|[^\s,<{}\[\]()][^\n,<}\])]{0,200})"""
)
_CELL = re.compile(r""""[^"]*"|'[^']*'|[^\s,\[\]()]+""")
_NUMBER = re.compile(r"-?\d{1,18}(?:\.\d+)?")
_DIGITS, _WORDS = re.compile(r"\d+"), re.compile(r"[^\W\d][\w ]*")
_PATH = re.compile(r"(?:[\w.@~-]*/)+[\w.-]*\.[A-Za-z]\w{0,9}")
_FAILED = re.compile(r"fail(?:ed|ure|ing)?|error|fatal|critical", re.IGNORECASE)
_FEWEST_ROWS = 8
_RARE = 0.03  # of the rows
_MOST_VALUES = 8  # that a field may have, for them to be counted
_FIELDS_OF_A_MATCH = 6
_ROW_START = 2_000  # characters of a row that are read


def fields_of(row: str) -> dict[str, str]:
    """The values in a row of JSON, YAML or XML, at any depth, by name or else by place."""
    found = _FIELD.findall(row, 0, _ROW_START) or enumerate(_CELL.findall(row, 0, _ROW_START), 1)
    return {str(name): value.strip("\"'\r") for name, value in found}


class Columns:
    def __init__(self, rows: Iterable[Mapping[str, str]]) -> None:
        self._columns: dict[str, dict[int, str]] = {}
        self._layouts: dict[int, str] = {}
        for index, row in enumerate(rows):
            self._layouts[index] = " ".join(row)
            for name, value in row.items():
                self._columns.setdefault(name, {})[index] = value

    def unusual(self) -> list[int]:
        """Rows that failed, or have a rare value, a far larger number or other fields: each sort in turn."""
        sorts = _rare(self._layouts)
        for column in self._columns.values():
            if len(column) >= _FEWEST_ROWS:
                sorts += _failed(column)
                sorts += _rare(column) or _outliers(column) + _rare(_shapes(column))
        ranked = sorted((place, len(rows), index) for rows in sorts for place, index in enumerate(rows))
        return list(dict.fromkeys(index for *_, index in ranked))

    def files(self) -> Counter[str]:
        """The rows of each file, if they are matches or a listing: few fields, of which one is a path."""
        for column in self._columns.values() if len(self._columns) <= _FIELDS_OF_A_MATCH else ():
            if len(column) == len(self._layouts) and all(map(_PATH.fullmatch, column.values())):
                return Counter(column.values())
        return Counter()

    def counts(self, tokens: int) -> str:
        """A note of how often each value occurs, for the fields that have only a few."""
        found: list[str] = []
        for name, column in self._columns.items():
            values = Counter(column.values())
            if len(values) <= min(_MOST_VALUES, len(column) / _FEWEST_ROWS):
                counted = (f"{value.strip() or 'empty'} ({count:,})" for value, count in values.most_common())
                found.append(f"{name}: {', '.join(counted)}")
        shown: list[str] = []
        for line in sorted(found, key=len):
            if (tokens := tokens - text_tokens(line) - 1) >= 4:
                shown.append(line)
        return f"[In all rows, {'; '.join(shown)}]" if shown else ""


def _rare(column: Mapping[int, str]) -> list[Sequence[int]]:
    holders: dict[str, list[int]] = {}
    for index, value in column.items():
        holders.setdefault(value, []).append(index)
    rare: list[Sequence[int]] = [
        rows for rows in holders.values() if len(rows) <= max(1, len(column) * _RARE)
    ]
    return rare if sum(map(len, rare)) <= len(column) / _FEWEST_ROWS and len(rare) <= 20 else []


def _failed(column: Mapping[int, str]) -> list[Sequence[int]]:
    rows = [index for index, value in column.items() if _FAILED.fullmatch(value)]
    return [rows] if len(rows) < len(column) / 2 else []


def _shapes(column: Mapping[int, str]) -> dict[int, str]:
    """Tells a null among numbers, or a negative amount, where every value differs."""
    return {index: _DIGITS.sub("0", _WORDS.sub("a", value)) for index, value in column.items()}


def _outliers(column: Mapping[int, str]) -> list[Sequence[int]]:
    numbers = {index: abs(float(value)) for index, value in column.items() if _NUMBER.fullmatch(value)}
    if len(numbers) < len(column) / 2:
        return []
    usual = sorted(numbers.values())[int((len(numbers) - 1) * (1 - _RARE))]
    return [sorted((i for i, number in numbers.items() if number > 4 * usual), key=lambda i: -numbers[i])]
