"""What a page's own styles hide or strike out on a wide screen. Only plain selectors are read."""

import re
from collections import defaultdict
from collections.abc import Iterator

_SHEET = re.compile(r"<style(?![^<>]*print)[^<>]*>([^<]*)", re.IGNORECASE)
_DECLARATION = re.compile(r"(?<![\w-])(display|visibility|text-decoration)(?:-line)?\s*:\s*([^;]*)")
_NAME = re.compile(r"[.#]?[\w-]+")
_SHOWN_WHEN_WIDE = re.compile(r"\.(?:(?:sm|md|lg|xl):|d-(?:sm|md|lg|xl)-)(?:block|inline|flex|grid|table)")
_MOST_RULES = 20  # for one name


class Styles:
    def __init__(self, page: str) -> None:
        self._rules = defaultdict[str, list[tuple[tuple[int, ...], set[str], set[str], str]]](list)
        """By a selector's last name: the rule's rank, the names on and above an element, and its text."""
        for order, (selector, text) in enumerate(_rules_in(page)):
            if re.fullmatch(r"[\w\s.#>-]+", selector) and (names := _NAME.findall(selector)):
                rank = "!important" in text, selector.count("#"), selector.count("."), order
                above, _, last = selector.replace(">", " ").strip().rpartition(" ")
                self._rules[names[-1]].append((rank, {*_NAME.findall(last)}, {*_NAME.findall(above)}, text))

    def of(self, names: set[str], above: set[str], own: str) -> tuple[bool, bool]:
        """Whether an element is hidden, and whether it is struck out. `own` is its `style` attribute."""
        rules = [rule for name in names for rule in self._rules.get(name, [])[-_MOST_RULES:]]
        matching = [text for _, on, over, text in sorted(rules) if on <= names and over <= above]
        style = dict(_DECLARATION.findall(";".join([*matching, own]).lower()))
        hidden = "none" in style.get("display", "") or "hidden" in style.get("visibility", "")
        # Tailwind and Bootstrap say these with classes.
        hidden |= bool(names & {".hidden", ".d-none"}) and not any(map(_SHOWN_WHEN_WIDE.match, names))
        struck = names & {".line-through", ".text-decoration-line-through"}
        return hidden, bool(struck) or "line-through" in style.get("text-decoration", "")


def _rules_in(page: str) -> Iterator[tuple[str, str]]:
    """Each selector with its declarations, except nested rules and those for print or narrow screens."""
    sheet, around = re.sub(r"(?s)/\*.*?(?:\*/|\Z)", "", "".join(_SHEET.findall(page))), [""]
    for text, brace in re.findall(r"([^{}]*+)([{}]|\Z)", sheet):
        if brace == "{":
            around.append(text.rpartition(";")[2])
        elif len(around) > 1:
            selectors = around.pop().split(",")
            if _DECLARATION.search(text) and not re.search(r"print|max-|^\s*[^@\s]", around[-1]):
                yield from ((selector, text) for selector in selectors)
