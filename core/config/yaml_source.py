"""Parses YAML into plain data, and remembers where each value stood and how it was written."""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

KeyPath = tuple[str | int, ...]

MAX_DEPTH = 50
MAX_VALUES = 50_000
"""With aliases expanded. Every 100 characters of a text count as one more."""

# Not PyYAML's own rules, by which 1:30 is 90, 010 is 8, 1e3 is text and 2025-01-31 is a date.
_WORDS = {
    **dict.fromkeys(("", "~", "null"), None),
    **dict.fromkeys(("true", "yes", "on"), True),
    **dict.fromkeys(("false", "no", "off"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_FLOAT = re.compile(r"[-+]?([0-9]{1,100}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_NEEDS_A_VALUE = {
    **dict.fromkeys(("max_turns", "max_cost_usd", "tool_timeout"), "Give a number, or null for no limit."),
    "context_manager": "Remove the line for the default, or write false to turn it off.",
    "verdicts": "Remove the line to allow all, or write [] for none.",
    "only": "List the tools to take, or remove the line to take all.",
}
"""Null turns these off, which a value that was only forgotten must not do."""
_PLAIN, _TEXT = "plain", "tag:yaml.org,2002:str"

# What PyYAML's complaint says, and what to do about it.
_ADVICE = {
    "'\\t'": "YAML does not allow a tab here. Use spaces.",
    "scanning an alias": 'a bare * starts an alias in YAML. Put the value in quotes: "*".',
    "undefined alias": "a bare * starts an alias in YAML, and this has no anchor. Put the value in quotes.",
    " a tag": 'a bare ! starts a tag in YAML. Put the value in quotes: "!bash".',
    "mapping values are not allowed": "a colon is out of place. Check the indentation and that each key "
    "above ends in a colon and a space, or put a value that holds a colon in quotes.",
    "could not find expected ':'": "expected `key: value`, with a space after the colon.",
    "escape": "a backslash in double quotes starts an escape. Use single quotes.",
    "quoted scalar": "this quote is never closed. Close it.",
    "flow sequence": "this [ is not closed, or a comma is missing. Put items with punctuation in quotes.",
    "flow mapping": "this { is not closed, or a comma is missing. Put values with punctuation in quotes.",
    "single document": "a second document starts here. Remove the ---.",
    "'`'": "a backtick cannot start a value. Remove Markdown's ``` lines, or put the value in quotes.",
    "cannot start any token": "a value cannot start with this character. Put it in quotes.",
    "parsing a block": "this does not line up with the lines above, or text follows a closing quote. "
    "Check the indentation and the quotes.",
}
_BLAME_THE_START = ("could not find expected ':'", "quoted scalar", "flow sequence", "flow mapping")


class YamlError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class Source:
    data: dict[str, Any] = field(default_factory=dict[str, Any])
    lines: dict[KeyPath, int] = field(default_factory=dict[KeyPath, int])
    spellings: dict[KeyPath, str] = field(default_factory=dict[KeyPath, str])
    """How each number and boolean was written, for where text is wanted: `1.10`, `no`."""


def parse(text: str) -> Source:
    text = text.replace("\xa0", " ")  # no-break spaces come with text pasted from a web page
    text = "\n".join(line.rstrip(" \t") for line in text.split("\n"))
    if control := _Composer.NON_PRINTABLE.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise YamlError(line, f"remove the control character U+{ord(control[0]):04X}.")
    composer = _Composer(text)
    try:
        root = composer.get_single_node()
    except yaml.MarkedYAMLError as error:
        raise _explained(error) from None
    except (ValueError, OverflowError):  # an escape that is no character
        raise YamlError(composer.line + 1, _ADVICE["escape"]) from None
    builder = _Builder()
    if root is not None and (data := builder.build(root, ())) is not None:
        if not isinstance(data, dict):
            raise YamlError(_line(root), "expected lines of `key: value`, with a space after each colon.")
        builder.source.data = data
    return builder.source


class _Composer(yaml.BaseLoader):
    """Makes nodes only, so no tag can construct an object."""

    depth = values = 0

    def resolve(self, kind: type[yaml.Node], value: Any, implicit: Any) -> str:
        return _PLAIN if kind is yaml.ScalarNode and implicit[0] else _TEXT

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()
        line = event.start_mark.line + 1
        if getattr(event, "tag", None) not in (None, _TEXT):
            raise YamlError(line, _ADVICE[" a tag"])
        self.depth += 1
        self.values += 1
        _check_limits(line, self.depth, self.values)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class _Builder:
    def __init__(self) -> None:
        self.source = Source()
        self.values = 0

    def build(self, node: yaml.Node, path: KeyPath) -> Any:
        self.values += 1 + len(node.value) // 100
        _check_limits(_line(node), len(path), self.values)
        if isinstance(node, yaml.ScalarNode):
            value = _scalar(node.value) if node.tag == _PLAIN else _whole_characters(node.value)
            if isinstance(value, int | float):
                self.source.spellings[path] = node.value
            return value
        if isinstance(node, yaml.SequenceNode):
            return [self._child(item, item, (*path, index)) for index, item in enumerate(node.value)]
        entries = self._entries(node, len(path))
        return {name: self._child(key, value, (*path, name)) for name, (key, value) in entries.items()}

    def _child(self, start: yaml.Node, node: yaml.Node, path: KeyPath) -> Any:
        self.source.lines[path] = _line(start)
        if node.tag == _PLAIN and not node.value and (advice := _NEEDS_A_VALUE.get(str(path[-1]))):
            raise YamlError(_line(start), f"{path[-1]} has no value. {advice}")
        return self.build(node, path)

    def _entries(self, node: yaml.Node, depth: int) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's own keys and values, over those that it merges in with `<<`."""
        if not isinstance(node, yaml.MappingNode):
            raise YamlError(_line(node), "<< merges mappings only. Give it the alias of one.")
        self.values += 1 + len(node.value)
        _check_limits(_line(node), depth, self.values)
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise YamlError(_line(key), "a key must be text. Put a value with {{ or [ in quotes.")
            if key.value in own:
                first = _line(own[key.value][0])
                raise YamlError(_line(key), f"the key {key.value!r} is already on line {first}. Remove one.")
            own[key.value] = key, value
        if "<<" in own:
            _, merged = own.pop("<<")
            for base in merged.value if isinstance(merged, yaml.SequenceNode) else [merged]:
                own = self._entries(base, depth + 1) | own
        return own


def _scalar(text: str) -> Any:
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else _WORDS.get(text.lower(), text)


def _whole_characters(text: str) -> str:
    """Join the two halves in which JSON escapes an emoji. PyYAML leaves them apart."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def _check_limits(line: int, depth: int, values: int) -> None:
    if depth > MAX_DEPTH:
        raise YamlError(line, f"nested over {MAX_DEPTH} levels deep, or inside its own alias. Flatten it.")
    if values > MAX_VALUES:
        raise YamlError(line, f"over {MAX_VALUES:,} values, with aliases expanded. Use fewer.")


def _explained(error: yaml.MarkedYAMLError) -> YamlError:
    complaint = ", ".join(part for part in (error.context, error.problem) if part)
    sign = next((sign for sign in _ADVICE if sign in complaint), "")
    mark = (error.context_mark if sign in _BLAME_THE_START else None) or error.problem_mark
    advice = _ADVICE.get(sign, f"this is not valid YAML ({complaint}). Put text with punctuation in quotes.")
    return YamlError(mark.line + 1 if mark else 1, advice)
