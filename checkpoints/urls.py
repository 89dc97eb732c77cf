"""The password in a database's URL. Patterns find it, since a URL that no parser takes has one too."""

import re
from urllib.parse import unquote

_AFTER_USER = re.compile(r"(://[^:/?]*):(.*)(?=@)", re.DOTALL)
_IN_QUERY = re.compile(r"(?<=[?&])((?:ssl)?password)=([^&]*)&?", re.IGNORECASE)


def without_password(url: str) -> str:
    return _AFTER_USER.sub(r"\1", _IN_QUERY.sub("", url)).rstrip("?&")


def passwords_in(url: str) -> list[str]:
    """The passwords in a URL, as written and as decoded, longest first."""
    found = [*_IN_QUERY.finditer(url), *_AFTER_USER.finditer(_IN_QUERY.sub("", url))]
    forms = {form for match in found for form in (match[2], unquote(match[2])) if form}
    return sorted(forms, key=len, reverse=True)
