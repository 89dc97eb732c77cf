"""The names in text that was left out, from which the model can tell what a look-up would find."""

import re
from collections import Counter
from collections.abc import Container

_TOKEN = re.compile(r"[\w./-]{4,}")
_NAME = re.compile(r"[A-Za-z][./]\w*[A-Za-z]{2}|[A-Za-z]_|_[A-Za-z]|[a-z][A-Z]|[A-Za-z]-?\d\d")
_DIGITS = re.compile(r"[a-f]*\d[\da-f]*")
_LONGEST = 80  # characters
_MOST_ALIKE = 3
_SCANNED = 100_000  # characters; beyond this a selection says little and takes long


def names_in(text: str) -> Counter[str]:
    return Counter(token.strip(".-") for token in _TOKEN.findall(text, 0, _SCANNED))


def hidden_names(text: str, shown: Container[str], tokens: int) -> str:
    """The files and identifiers that the text mentions most, other than those shown."""
    found, alike, room = list[str](), Counter[str](), tokens * 4
    for name, _ in names_in(text).most_common():
        if name in shown or len(name) > _LONGEST or not _NAME.search(name):
            continue
        # A list of serial numbers would say nothing, and crowd out the rest.
        alike[shape := _DIGITS.sub("0", name)] += 1
        if alike[shape] <= _MOST_ALIKE and not name.startswith("0x"):
            if (room := room - len(name) - 1) < 0:
                break
            found.append(name)
    return " ".join(found)
