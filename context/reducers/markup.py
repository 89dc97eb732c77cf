"""The text of a web page, with its headings and table rows as Markdown writes them."""

import re
from html.parser import HTMLParser

_PAGE = re.compile(r"<!doctype html|<html[\s>]|<body[\s>]", re.IGNORECASE)
_TAG = re.compile(r"</(?:a|b|div|em|h\d|li|p|span|strong|td|th|tr|ul)>", re.IGNORECASE)
_UNSEEN = {"script", "style", "svg", "template"}
_INLINE = {"a", "abbr", "b", "code", "em", "font", "i", "mark", "s", "small", "span", "strong", "u"}
_PREFIXES = {"title": "\n# ", "li": "\n- ", "td": " | ", "th": " | ", "sup": "^", "sub": "_", "del": "~~"}
_PREFIXES |= {f"h{level}": f"\n{'#' * level} " for level in range(1, 7)}
_SUFFIXES = {"td": "", "th": "", "sup": "", "sub": "", "del": "~~"}


def is_html(text: str) -> bool:
    """A page or a part of one. A template is not: it is source."""
    sample = text[:6_000]
    opens = any(line.lstrip().startswith("<") for line in sample.split("\n", 30)[:30])
    tagged = len(_TAG.findall(sample)) >= max(8, sample.count("</") * 0.6)
    return opens and "{%" not in sample and bool(tagged or _PAGE.search(sample))


def text_of_page(html: str) -> str:
    parser = _Text()
    # Not `close`: it takes quadratic time over unclosed tags. A last tag brings out the text before it.
    parser.feed(html.replace("<![", "<!") + "<p>")
    lines = (" ".join(line.split()) for line in "".join(parser.found).split("\n"))
    return "\n".join(line for line in lines if line.strip("#-| "))


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []
        self._unseen: str | None = None
        self._preformatted = self._in_cell = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._unseen = self._unseen or (tag if tag in _UNSEEN else None)
        self._preformatted |= tag == "pre"
        self._in_cell = tag in ("td", "th") or (self._in_cell and tag != "tr")
        self.found.append(_PREFIXES.get(tag, self._break(tag)))

    def handle_endtag(self, tag: str) -> None:
        self._unseen = None if tag == self._unseen else self._unseen
        self._preformatted &= tag != "pre"
        self._in_cell &= tag not in ("tr", "table")
        self.found.append(_SUFFIXES.get(tag, self._break(tag)))

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self.found.append(data if self._preformatted else data.replace("\n", " "))

    def _break(self, tag: str) -> str:
        return "" if tag in _INLINE else " " if self._in_cell else "\n"
