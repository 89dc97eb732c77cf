"""Which encoding bytes are in. UTF-8 is taken as it is, and all else is asked of charset-normalizer."""

import math
from contextlib import suppress

from charset_normalizer import from_bytes

# Among all that the library knows, a short Western text is taken for Baltic or Arabic.
_MARKED = ["utf_16", "utf_32"]
_WITH_ZEROS = [*_MARKED, "utf_16_le", "utf_16_be"]
_WITHOUT_ZEROS = [*_MARKED, "cp1252", "cp1251", "gb18030", "big5", "cp932", "euc_jp", "cp949", "latin_1"]


def encoding_of(data: bytes) -> str | None:
    """The name of the bytes' encoding, or None if they are not text.

    A name that does not begin with `utf` is a guess.
    """
    zeros = b"\0" in data
    with suppress(UnicodeDecodeError):  # the library would misread some valid UTF-8, and slow a search down
        if not zeros:
            data.decode()
            return "utf_8"
    for match in from_bytes(data, cp_isolation=_WITH_ZEROS if zeros else _WITHOUT_ZEROS, threshold=math.inf):
        text = str(match)
        # Most binary data is valid UTF-16 too.
        if not zeros or match.bom or ("\0" not in text and (text.isascii() or {*" \r\n"} & {*text})):
            return match.encoding
    return None
