"""The text of a web page, with its headings and table rows as Markdown writes them."""

import re
from html.parser import HTMLParser

_PAGE = re.compile(r"^[ \t\ufeff]*(?:<\?xml[^<>]*>\s*)?<(?:!doctype html|html[\s>])", re.IGNORECASE | re.M)
_PART = re.compile(r"^[ \t]*<(?!returncode|output)[A-Za-z]", re.M)
_TAG = re.compile(r"</(?:a|b|div|em|h\d|li|p|span|strong|td|th|tr|ul)>", re.IGNORECASE)
_CODE = re.compile(r"^(?:import|from|def|function|export|const|\[lines) |[({`]\s*$|\"\"\"| = ", re.M)
_UNSEEN = {"script", "style", "svg", "template"}
_INLINE = {"a", "abbr", "b", "code", "em", "font", "i", "mark", "s", "small", "span", "strong", "u"}
_HEADINGS = {"title": "\n# "} | {f"h{level}": f"\n{'#' * level} " for level in range(1, 7)}
_PREFIXES = _HEADINGS | {"li": "\n- ", "td": " | ", "th": " | ", "sup": "^", "sub": "_", "del": "~~"}
_SUFFIXES = {"td": "", "th": "", "sup": "", "sub": "", "del": "~~"}


def without_markup(text: str) -> str | None:
    """None unless it is a page or a part of one. A template, or code that holds a page, is source."""
    sample = text[:6_000]
    tagged = len(_TAG.findall(sample)) >= max(8, sample.count("</") * 0.6)
    start = _PAGE.search(sample, 0, 2_000) or (tagged and _PART.search(sample, 0, 300))
    if not start or "{%" in sample or _CODE.search(before := text[: start.start()]):
        return None
    return (page := _text_of(text[len(before) :])) and before + page


def _text_of(html: str) -> str:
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
