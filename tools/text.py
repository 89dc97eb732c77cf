"""Text files as people save them: read in any common encoding, and written back in the same."""

import codecs
import re
from collections import Counter
from dataclasses import dataclass

from langchain_core.tools import ToolException

from ..core.encodings import encoding_of
from ..core.secrets import conceal

LINE_END = re.compile(r"\r\n|\r|\n")
_MARK = "\ufeff"
_STRAY = re.compile("[\udc80-\udcff]")  # how Python carries a byte that is not of the encoding


@dataclass(frozen=True)
class Text:
    content: str = ""
    """With its line ends as they are in the file."""
    encoding: str = "utf-8"
    bom: bytes = b""
    data: bytes = b""
    """The file after its byte order mark."""
    guessed: bool = False

    @property
    def lines(self) -> list[str]:
        return _lines(self.content)

    @property
    def shown_lines(self) -> list[str]:
        """The lines without their secrets, some of which can be found only in the whole text."""
        return _lines(conceal(self.content))

    @property
    def guess(self) -> str:
        """A line for a tool's result that says which encoding was guessed. Empty if it is known."""
        if not self.guessed:
            return ""
        hint = "If the text looks wrong, give `encoding`, such as utf-8 for a file with a few stray bytes."
        return f"\n[Not valid UTF-8. Its encoding is guessed to be {self.encoding}. {hint}]"

    def with_own_line_ends(self, text: str) -> str:
        usual = Counter(LINE_END.findall(self.content)).most_common(1)
        return LINE_END.sub(usual[0][0], text) if usual else text

    def encode(self, content: str) -> bytes:
        return self.bom + self._bytes(content.removeprefix(_MARK) if self.bom else content)

    def replace(self, spans: list[tuple[int, int]], new: str) -> bytes:
        """The file's bytes with `new` in place of each span.

        The other bytes are copied, since some encodings have two ways to write one character.
        """
        kept: list[bytes] = []
        texts: list[str] = []
        at = offset = 0
        for start, end in spans:
            texts.append(self.content[at:start])
            stop = offset + len(self._bytes(texts[-1]))
            kept.append(self.data[offset:stop])
            at, offset = end, stop + len(self._bytes(self.content[start:end]))
        data = self._bytes(new).join([*kept, self.data[offset:]])
        if data.decode(self.encoding, "surrogateescape") != new.join([*texts, self.content[at:]]):
            raise ToolException(f"In {self.encoding}, this edit would change other text too. Use bash.")
        return self.bom + data

    def _bytes(self, text: str) -> bytes:
        try:
            return text.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            raise ToolException(
                f"The file is in {self.encoding}, which has no {error.object[error.start]!a}. Nothing was "
                f"written. Use an escape or another character, or convert the file first.{self.guess}"
            ) from None


def _lines(text: str) -> list[str]:
    lines = LINE_END.split(text if text.isascii() else _STRAY.sub("\ufffd", text))
    return lines if lines[-1] else lines[:-1]


def decode(data: bytes, given: str | None = None) -> Text | None:
    """Read bytes in the given encoding, or else in the one that they seem to have. None if not text."""
    if not (encoding := given or encoding_of(data)):
        return None
    try:
        name, bom = _without_mark(codecs.lookup(encoding.strip()).name, data)
        content = data[len(bom) :].decode(name, "surrogateescape")
        "".encode(name)  # decoding an empty file would not notice a codec that is not for text
    except LookupError:
        raise ToolException(f"{encoding} is not an encoding. Give one such as utf-8 or cp1252.") from None
    except UnicodeError:
        raise ToolException(f"The file is not in {encoding}. Give another encoding, or none.") from None
    return Text(content, name, bom, data[len(bom) :], guessed=not (given or name.startswith("utf")))


def _without_mark(name: str, data: bytes) -> tuple[str, bytes]:
    """A codec that adds no byte order mark of its own, and the mark that the file has or should get."""
    names = [f"{name}-le", f"{name}-be"] if name in ("utf-16", "utf-32") else [name.removesuffix("-sig")]
    for plain in names:
        if plain.startswith("utf") and data.startswith(mark := _MARK.encode(plain)):
            return plain, mark
    return names[0], b"" if data else "".encode(name)
