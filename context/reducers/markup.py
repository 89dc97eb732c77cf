"""The visible text of a web page, with its headings, links and table rows as Markdown writes them."""

import re
from html.parser import HTMLParser

from .styles import Styles

_PAGE = re.compile(r"^[ \t\ufeff]*(?:<\?xml[^<>]*>\s*)?<(?:!doctype html|html[\s>])", re.IGNORECASE | re.M)
_TAG = re.compile(r"</(?:a|b|div|em|h\d|li|p|span|strong|td|th|tr|ul)>", re.IGNORECASE)
_UNSEEN = {"script", "style", "svg", "template", "noscript"}
_EMPTY = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "wbr"}
_INLINE = {"a", "abbr", "b", "code", "em", "font", "i", "ins", "mark", "small", "span", "strong", "u"}
_AROUND = {"title": ("\n# ", "\n"), "li": ("\n- ", "\n"), "sup": ("^", " "), "sub": ("_", "")} | {
    f"h{level}": (f"\n{'#' * level} ", "\n") for level in range(1, 7)
}
# The elements that need no end tag, by the start tag that ends them.
_ENDED_BY = {"td": ("td", "th"), "th": ("td", "th"), "tr": ("td", "th", "tr")} | {
    tag: (tag,) for tag in ("li", "p", "option")
}
_SAMPLE = 6_000  # characters
_FEWEST_TAGS = 8
_MOST_OPEN = 200  # elements, and columns that a cell spans


def without_markup(text: str) -> str | None:
    """The visible text of a page, or of a part of one.

    None for any other text. A template, or code that holds a page, counts as source.
    """
    sample = text[:_SAMPLE]
    is_tagged = len(_TAG.findall(sample)) >= max(_FEWEST_TAGS, sample.count("</") / 2)
    start = _PAGE.search(sample) or (is_tagged and re.search(r"(?m)^[ \t]*<[A-Za-z]", sample))
    if not start or "{%" in sample:
        return None
    before = text[: start.start()]
    if re.search(r'[({`=]\s*$|"""', before, re.MULTILINE):  # the page is a string in a program
        return None
    parser = _Text(Styles(text))
    # Not `close`: it takes quadratic time over unclosed tags. A last tag brings out the text before it.
    parser.feed(text[len(before) :].replace("<![", "<!") + "<p>")
    page = re.sub(r"(?<=\d)\0+(?=\d)", " ", "".join(parser.found)).replace("\0", "")
    lines = [" ".join(line.split()) for line in page.split("\n")]
    lines = [line for line in lines if line.strip("#|- ") or "--" in line]
    return before + "\n".join(lines) if lines else None


class _Text(HTMLParser):
    def __init__(self, styles: Styles) -> None:
        super().__init__()
        self.found, self._styles = list[str](), styles
        self._open: list[tuple[str, str, bool, set[str]]] = []
        """Each element's tag, what follows its text, whether it is hidden, and the names on or above it."""
        self._column, self._spanned = 0, dict[int, int]()
        """For each column, the rows that a cell above still covers."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        for ended in _ENDED_BY.get(tag, ()):
            if self._open and self._open[-1][0] == ended:
                self.handle_endtag(ended)
        names = {tag, f"#{given.get('id')}", *(f".{name}" for name in given.get("class", "").split())}
        above = self._open[-1][3] if self._open else set[str]()
        hidden, struck = self._styles.of(names, above, given.get("style", ""))
        hidden = hidden or self._hidden or "hidden" in given or tag in _UNSEEN
        before, after = ("", "") if hidden else self._around(tag, given)
        if not hidden and (tag in ("s", "del", "strike") or struck):
            before, after = f"{before}~~", f"~~{after}"
        self.found.append(before)
        if tag not in _EMPTY and len(self._open) < _MOST_OPEN:
            self._open.append((tag, after, hidden, names | above))

    def handle_endtag(self, tag: str) -> None:
        while self._inside(tag):
            closed, after, *_ = self._open.pop()
            self.found.append(after)
            if closed == tag:
                break

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.found.append(data if self._inside("pre") else data.replace("\n", " "))

    @property
    def _hidden(self) -> bool:
        return bool(self._open) and self._open[-1][2]

    def _inside(self, *tags: str) -> bool:
        return any(tag in tags for tag, *_ in self._open)

    def _around(self, tag: str, given: dict[str, str]) -> tuple[str, str]:
        if tag == "a" and not given.get("href", "#").startswith(("#", "javascript:", "data:")):
            return "[", f"]({given['href']})"
        if tag in _INLINE or tag in ("s", "del", "strike"):
            return "\0", "\0"  # becomes a space between two numbers
        if tag in ("td", "th"):
            return self._cell(*(_span(given.get(name, "")) for name in ("rowspan", "colspan")))
        if tag == "table":
            self._spanned = {}
        elif tag == "tr":
            self._column, self._spanned = 0, {at: rows - 1 for at, rows in self._spanned.items() if rows}
        elif self._inside("td", "th") and tag not in ("sup", "sub"):
            return " ", " "
        return _AROUND.get(tag, ("\n", "\n"))

    def _cell(self, rows: int, columns: int) -> tuple[str, str]:
        before = ""
        while self._column in self._spanned:
            before, self._column = before + " | (as above)", self._column + 1
        self._spanned |= dict.fromkeys(range(self._column, self._column + columns), rows - 1)
        self._column += columns
        return before + " | ", " | (as left)" * (columns - 1)


def _span(written: str) -> int:
    return max(1, min(int(written[:9]), _MOST_OPEN)) if written.isdecimal() else 1
