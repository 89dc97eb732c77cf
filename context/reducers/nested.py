"""JSON, JSON Lines and printed Python values: the small fields, the counts, and whole rows.

Values are split at their brackets and commas, not parsed. So numbers stay as they were written, and
a value that was cut off, or that holds `Decimal("1.10")`, is read like any other.
"""

import ast
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import regex

from ...core.tokens import text_tokens
from .cuts import gap
from .excerpt import Excerpt
from .listings import overview
from .relevance import best, scores
from .rows import Columns, fields_of

Reduce = Callable[[str, int, str], str]

_DEEPEST = 24
_FEWEST_IN_COLUMN = 20
_STRING = r""""(?:[^"\\\n]++|\\.)*+"?|(?<!\w{2})'(?:[^'\\\n]++|\\.)*+'?"""
_PLAIN = rf"""[^][{{}}(),"']++|{_STRING}|'"""


def _group(depth: int) -> str:
    return rf"[\[{{(](?:{_PLAIN}|,{'|' + _group(depth - 1) if depth else ''})*+(?:[\]}})]|\Z)"


_GROUP = regex.compile(rf"\s*+({_group(_DEEPEST)}),?")
_ITEM = regex.compile(rf"(?:{_PLAIN}|{_group(_DEEPEST)})*+")
_OPENING = regex.compile(rf"(?:{_PLAIN})*+[\[{{(]")
_TEXT_FIELD = regex.compile(rf"(?P<key>(?:{_STRING}|\w+) ?[:=] ?)?(?P<text>{_STRING})")
_START = re.compile(
    r"""(?:^|(?<=: )|(?<=>))(?:[A-Z]\w{0,60}(?=\(\w+=)|(?=[\[{]\s*(?:["'{\[(\d-]|[\w.]+[(:])))""", re.M
)
_KEY = re.compile(r"""["']?([^"':=]{1,40})["']? ?[:=]""")
_COLUMN = re.compile(rf"{_KEY.pattern} ?[\[{{](?![\[{{])")
_NUMBERED_CELL = re.compile(r"""(["']?\d+["']?): ?(.*)""")
_INSIDE_BRACKETS = re.compile(r"(?<=[\[{(])\n|\n(?=[\]})])")
_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
_ENCODED = re.compile(r"[\w+/=:;,.%?&-]+", re.ASCII)
_OPAQUE = re.compile(r"[0-9a-f]{10}|://")

# Tokens
_SMALL = 40  # a value that is shown whole or not at all
_LEAST_SHARE = 20
_DOCUMENT = 150  # a row so large that a part of it is worth showing


def reduce_nested(text: str, tokens: int, question: str, reduce: Reduce) -> str | None:
    """None unless most of the text is such values. `reduce` is for long strings and for the text around."""
    shrinker = _Shrinker(question, reduce)
    if text[0] == '"' and _TEXT_FIELD.fullmatch(text.rstrip()):
        return shrinker.shrink(text.rstrip(), tokens)
    for start, _ in zip(_START.finditer(text, 0, 2_000), range(5), strict=False):
        values, end = list[str](), start.end()
        while found := _GROUP.match(text, end):
            values.append(found[1])
            end = found.end()
        if end - start.end() > len(text) * 0.6:
            values = list(map(_compact, values))
            before, after = (
                reduce(around, tokens // 4, question) for around in (text[: start.end()], text[end:].rstrip())
            )
            room = tokens - text_tokens(before) - text_tokens(after) - 1
            body = shrinker.rows(values, room, "\n") if values[1:] else shrinker.shrink(values[0], room)
            return before + body + after
    return None


def with_letters(text: str) -> str:
    """With letters in place of JSON's escapes for them, which no question would match."""

    def letters(found: re.Match[str]) -> str:
        decoded: str = json.loads(f'"{found[0]}"')
        return decoded if decoded != "\\" and decoded.isprintable() else found[0]

    return _ESCAPES.sub(letters, text) if "\\u" in text else text


def _compact(value: str) -> str:
    if "\n" in value:
        value = _INSIDE_BRACKETS.sub("", "\n".join(map(str.strip, value.split("\n")))).replace("\n", " ")
    return with_letters(value)


class _Shrinker:
    def __init__(self, question: str, reduce: Reduce) -> None:
        self._question, self._reduce = question, reduce

    def shrink(self, value: str, tokens: int) -> str:
        """A value, with its key if it has one. The result is too large only if no marker would fit."""
        if text_tokens(value) <= tokens:
            return value
        start, items, end = _split(value)
        if not start:
            return self._text(value, tokens)
        room = tokens - text_tokens(start + end)
        listed = start.endswith("[") or not any(map(_KEY.match, items[:3])) or _alike(items)
        inside = self.rows(items, room, ", ") if listed else self._record(_with_rows(items), room)
        return start + inside + end

    def _text(self, value: str, tokens: int) -> str:
        if not (field := _TEXT_FIELD.fullmatch(value)):
            return self._reduce(value, tokens, self._question) or gap(len(value), "char", brief=True)
        key, text = field["key"] or "", _unquoted(field["text"])
        room = tokens - text_tokens(key) - 3
        one_value = text_tokens(text) <= _SMALL or _ENCODED.fullmatch(text)
        if one_value or not (short := self._reduce(text, room, self._question)):
            return key + gap(len(text), "char", brief=True)
        # Not escaped again, so that code can be copied from it.
        return f'{key}"""\n{short}\n"""' if "\n" in short or '"' in short else f'{key}"{short}"'

    def _record(self, fields: Sequence[str], tokens: int) -> str:
        excerpt = Excerpt([field + ", " for field in fields], tokens, noun="field")
        scored = scores(fields, self._question)
        order = sorted(
            range(len(fields)), key=lambda i: (-scored.get(i, 0), bool(_OPAQUE.search(fields[i][:200])))
        )
        small = [index for index in order if text_tokens(fields[index]) <= _SMALL]
        large = [index for index in order if text_tokens(fields[index]) > _SMALL]
        if text_tokens(", ".join(fields[i] for i in small)) <= tokens - len(large) * _LEAST_SHARE:
            return self._all(fields, tokens, scored)
        excerpt.take_each(small, max(0.5, _SMALL / max(_SMALL, tokens)) if large else 1)
        for place, index in enumerate(large[: max(1, excerpt.room // _LEAST_SHARE)]):
            self._take(excerpt, index, excerpt.room // min(2, len(large) - place))
        excerpt.take_each(small)
        return excerpt.render().removesuffix(", ")

    def _all(self, items: Sequence[str], tokens: int, scored: dict[int, float], separator: str = ", ") -> str:
        """Every item: the small and the telling ones whole, the others in shares by how well they match."""
        top, sizes = max(scored.values(), default=1), list(map(text_tokens, items))
        weights = [1 + len(items) * (scored.get(index, 0) / top) ** 4 for index in range(len(items))]
        floors = [size if size <= _SMALL else _LEAST_SHARE for size in sizes]
        for index in [*best(scored), *Columns(map(fields_of, items)).unusual()][:5]:
            if sizes[index] <= min(2 * _DOCUMENT, tokens - sum(floors) - len(items)):
                floors[index] = sizes[index]
        spare, weight, shown = tokens - sum(floors) - len(items) // 2, sum(weights), list(items)
        for index in sorted(range(len(items)), key=lambda i: (sizes[i] - floors[i]) / weights[i]):
            share = floors[index] + max(0, int(spare * weights[index] / weight))
            shown[index] = self.shrink(items[index], share)
            spare -= text_tokens(shown[index]) - floors[index]
            weight -= weights[index]
        return separator.join(shown)

    def rows(self, rows: Sequence[str], tokens: int, separator: str) -> str:
        scored, size = scores(rows, self._question), sum(map(text_tokens, rows))
        if size + len(rows) <= tokens:
            return separator.join(rows)
        if len(rows) == 1 or (size > len(rows) * _SMALL and tokens >= len(rows) * _SMALL):
            return self._all(rows, tokens, scored, separator)
        excerpt = Excerpt([row + separator for row in rows], tokens, noun="item")
        columns, asked = Columns(map(fields_of, rows)), best(scored)
        unusual = columns.unusual()
        first = [*asked, *unusual, 0][0]
        if not excerpt.take(first):
            self._take(excerpt, first, excerpt.room // (2 if tokens > 4 * _DOCUMENT else 1))
        if files := columns.files():
            labels = {path: f" ({count:,})" * (len(files) < len(rows)) for path, count in files.items()}
            excerpt.note(overview(f"{len(files):,} files", labels, excerpt.room // 2, self._question))
        excerpt.note(columns.counts(tokens // 8))
        excerpt.take_each(asked[:3], 0.7)
        excerpt.take_each(unusual, 0.3)
        excerpt.take_each(asked, 0.9)
        excerpt.take_each(unusual, 0.6)
        excerpt.take_ends(0.7)
        for index in [*asked, *unusual, *range(len(rows))][:50]:
            if excerpt.room > 2 * _SMALL and size > len(rows) * _DOCUMENT:
                self._take(excerpt, index, max(2 * _SMALL, excerpt.room // 4))
        return excerpt.render().removesuffix(separator)

    def _take(self, excerpt: Excerpt, index: int, tokens: int) -> None:
        """Show an item, shortened if it must be."""
        if not excerpt.shown[index] and not excerpt.take(index, keep=excerpt.room - tokens):
            whole = excerpt.parts[index]
            item = whole.removesuffix(", ").removesuffix("\n")
            room = tokens - (excerpt.cost(index, index + 1) - text_tokens(whole)) - 1
            if room >= _LEAST_SHARE // 2:
                excerpt.take_as(index, self.shrink(item, room) + whole[len(item) :])


def _split(value: str) -> tuple[str, list[str], str]:
    """Its key and opening bracket, its items, and its end. All are empty if it has no brackets."""
    if not (opening := _OPENING.match(value)):
        return "", [], ""
    items, at = list[str](), opening.end()
    while found := _ITEM.match(value, at):
        items += filter(None, [found[0].strip()])
        at = found.end() + 1
        if value[found.end() : at] != ",":
            break
    return opening[0], items, value[at - 1 :]


def _with_rows(fields: Sequence[str]) -> Sequence[str]:
    """Long lists of one length are a table's columns. Cut one by one, their values would not line up."""
    lists = {field: _column(field) for field in fields if _COLUMN.match(field)}
    keys = max((list(cells) for _, cells in lists.values()), key=len, default=[])
    columns = {field: column for field, column in lists.items() if list(column[1]) == keys}
    if len(columns) < 2 or len(keys) < _FEWEST_IN_COLUMN:
        return fields
    shown = [("<row>", {key: str(key) for key in keys})] * isinstance(keys[0], str) + list(columns.values())
    names = ", ".join(name for name, _ in shown)
    rows = (f"[{', '.join(cells[key] for _, cells in shown)}]" for key in keys)
    table = f"<the lists side by side>: {{names: [{names}], values: [{', '.join(rows)}]}}"
    return [*(field for field in fields if field not in columns), table]


def _column(field: str) -> tuple[str, dict[int | str, str]]:
    """Its name, and its values by their place, or by their row's number as pandas writes it."""
    start, items, _ = _split(field)
    name = start.rstrip(":= [{")
    if start.endswith("["):
        return name, dict(enumerate(items))
    cells = [found for item in items if (found := _NUMBERED_CELL.fullmatch(item))]
    return name, {cell[1]: cell[2] for cell in cells} if len(cells) == len(items) else {}


def _alike(fields: Sequence[str]) -> bool:
    """Whether they are rows under their ids."""
    layouts = [tuple(fields_of(field)) for field in fields[:5]]
    return len(fields) >= 5 and len(layouts[0]) > 1 and layouts.count(layouts[0]) >= 3


def _unquoted(literal: str) -> str:
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            return str(read(literal))
    return literal[1:].replace("\\n", "\n")  # it was cut off
