"""Text files as people save them: read in any common encoding, and written back in the same."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from charset_normalizer import from_bytes
from langchain_core.tools import ToolException

from ..core.files import BOMS

LINE_END = re.compile(r"\r\n|\r|\n")
_DECLARED = re.compile(rb"""(?:coding[:=]|charset=)\s*["']?([-\w.]+)""")
_LEGACY = ["cp1252", "cp1251", "gb18030", "big5", "cp932", "euc_jp", "cp949"]


@dataclass(frozen=True)
class Text:
    content: str = ""
    """With its line ends as they are in the file."""
    encoding: str = "utf-8"
    bom: bytes = b""

    @property
    def lines(self) -> list[str]:
        lines = LINE_END.split(self.content)
        return lines if lines[-1] else lines[:-1]

    def with_own_line_ends(self, text: str) -> str:
        usual = Counter(LINE_END.findall(self.content)).most_common(1)
        return LINE_END.sub(usual[0][0], text) if usual else text

    def encode(self, content: str) -> bytes:
        try:
            return self.bom + (content.removeprefix("\ufeff") if self.bom else content).encode(self.encoding)
        except UnicodeEncodeError as error:
            raise ToolException(
                f"The file is in {self.encoding}, which has no {error.object[error.start]!a}. "
                "Nothing was written. Use an escape or another character, or convert the file first."
            ) from None


def decode(data: bytes) -> Text | None:
    """None if this is not text. What is decoded encodes back to the same bytes."""
    for bom, encoding in BOMS.items():
        if data.startswith(bom) and (text := _exactly(data[len(bom) :], encoding, bom)):
            return text
    if b"\0" in data:
        for zeros, encoding in ((data[1::2], "utf-16-le"), (data[::2], "utf-16-be")):
            text = _exactly(data, encoding) if zeros.count(0) > len(data) / 4 else None
            if text and not re.search("[\0-\x08]", text.content):
                return text
        return None
    return _exactly(data, "utf-8") or _legacy(data)


def _legacy(data: bytes) -> Text:
    candidates = [name.decode() for name in _DECLARED.findall(data[:300])]
    # Western text has its accents one at a time. Other scripts come in runs, and take statistics.
    if re.search(rb"[\x80-\xff]{4}|(?:[\x81-\x9f][\x40-\xfc]){3}", data):
        sample = b"\n".join(line for line in data[:200_000].splitlines() if not line.isascii())
        candidates += [match.encoding for match in from_bytes(sample, cp_isolation=_LEGACY)]
    found = (text for encoding in (*candidates, "cp1252") if (text := _exactly(data, encoding)))
    return next(found, None) or Text(data.decode("latin-1"), "latin-1")


def _exactly(data: bytes, encoding: str, bom: bytes = b"") -> Text | None:
    with suppress(UnicodeError, LookupError):
        if (content := data.decode(encoding)).encode(encoding) == data:
            return Text(content, encoding, bom)
    return None
