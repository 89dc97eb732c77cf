"""Shortens records with no loss: the keys and values that they share are written once, as a form."""

import re
from collections import defaultdict
from collections.abc import Sequence

from .layout import inline
from .values import Node, Text, Value, name_of

_FEWEST_RECORDS = 2
_FIRST_KEYS = 2
_MOST_UNNAMED = 16  # values in a row; a reader would lose its place among more
_LONGEST_NAME = 16  # characters

_Blanks = dict[tuple[str, ...], tuple[Node, list[str], Sequence[Value]]]
"""By the values that fill it: a blank in the form, the keys that lead to it, and those values."""


def factor_out(text: Text) -> list[str]:
    """Change each record into the name of its form with its own values. Returns the forms' definitions."""
    forms: dict[str, str] = {}
    level: list[tuple[str, Value]] = [("row", text)]
    while level:
        for compared in (_FIRST_KEYS, None):  # records of one kind may differ in their later keys
            alike: dict[tuple[str, ...], list[tuple[str, Node]]] = defaultdict(list)
            for name, value in level:
                if isinstance(value, Node) and value.closing and _is_record(value):
                    alike[value.opening, *value.keys[:compared]].append((name, value))
            for found in (found for found in alike.values() if len(found) >= _FEWEST_RECORDS):
                name = "@" + _word(found[0][0])[:_LONGEST_NAME]
                if name in forms:
                    name += f"_{len(forms) + 1}"
                if form := _apply_form(name, [node for _, node in found]):
                    forms[name] = form
        level = [inner for name, value in level for inner in _inside(name, value)]
    return list(forms.values())


def _is_record(node: Node) -> bool:
    return not node.opening.startswith("@") and all(node.keys) and 0 < len(set(node.keys)) == len(node.keys)


def _inside(name: str, value: Value) -> list[tuple[str, Value]]:
    if isinstance(value, Node):
        return [(name_of(key) or name, item) for key, item in zip(value.keys, value.items, strict=True)]
    return [("row", part) for part in value.parts] if isinstance(value, Text) else []


def _apply_form(name: str, records: Sequence[Node]) -> str | None:
    """Rewrite the records and return their form's definition, unless that would save nothing."""
    fields = [dict(zip(record.keys, record.items, strict=True)) for record in records]
    common = [key for key in fields[0] if all(key in own for own in fields)]
    if 2 * len(common) * len(fields) <= sum(map(len, fields)):
        return None
    blanks: _Blanks = {}
    items = [_shared([own.pop(key) for own in fields], [_word(key)], blanks) for key in common]
    form = Node(records[0].opening, common, items, records[0].closing, records[0].comma)
    shared, keys, names = len(inline(form)), list[str](), _names([path for _, path, _ in blanks.values()])
    for (blank, _, values), own in zip(blanks.values(), names, strict=True):
        blank.opening = f"${own}"
        is_large = any(isinstance(value, Node) and value.closing != ")" for value in values)
        keys.append(f"{own}=" if is_large or len(names) > _MOST_UNNAMED else "")
    more = ", ...its other fields" if any(fields) else ""
    definition = f"{name}({(', '.join(names) + more).removeprefix(', ')}) = {inline(form)}"
    if len(records) * (shared - len(f"{name}({','.join(keys)})")) <= len(definition):
        return None
    for index, (record, rest) in enumerate(zip(records, fields, strict=True)):
        record.items = [*(values[index] for _, _, values in blanks.values()), *rest.values()]
        record.opening, record.keys, record.closing, record.comma = f"{name}(", [*keys, *rest], ")", ","
    return definition


def _shared(values: Sequence[Value], path: list[str], blanks: _Blanks) -> Value:
    """What the values have in common, with a blank wherever they differ."""
    written, first = tuple(map(inline, values)), values[0]
    if len(set(written)) == 1 and "\n" not in written[0]:
        return written[0]
    if isinstance(first, Node) and (any(first.keys) or len(first.keys) == 1):
        shape = first.opening, first.keys
        nodes = [v for v in values if isinstance(v, Node) and (v.opening, v.keys) == shape]
        if len(nodes) == len(values):
            columns = zip(first.keys, zip(*(node.items for node in nodes), strict=True), strict=True)
            items = [_shared(column, [*path, _word(key)] if key else path, blanks) for key, column in columns]
            return Node(first.opening, first.keys, items, first.closing, first.comma)
    return blanks.setdefault(written, (Node(""), path, values))[0]


def _names(paths: Sequence[list[str]]) -> list[str]:
    """A name for each blank: its last key, after the keys that tell it from others with that last key."""
    names: dict[str, None] = {}
    for path in paths:
        common = set(path).intersection(*(other for other in paths if other[-1:] == path[-1:]))
        name = ".".join([*(key for key in path[:-1] if key not in common), *path[-1:]]) or "value"
        names[f"{name}#{len(names) + 1}" if name in names else name] = None
    return list(names)


def _word(key: str) -> str:
    return re.sub(r"\W+", "_", name_of(key))
