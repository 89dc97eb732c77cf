"""One HTML file that holds its style, its script and its data."""

import base64
import hashlib
import html
import json
from collections.abc import Mapping
from pathlib import Path
from string import Template

from ..folder import write_whole

_ASSETS = Path(__file__).with_name("assets")


def write_page(path: Path, title: str, scripts: list[str], data: Mapping[str, object]) -> Path:
    style = _asset("page.css")
    script = "\n".join(_asset(f"{name}.js") for name in ["common", "charts", *scripts])
    page = Template(_asset("page.html")).substitute(
        # The browser runs this script and no other, and fetches nothing.
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}",
        title=html.escape(title),
        style=style,
        script=script,
        data=page_json(data),
    )
    write_whole(path, page)
    return path


def page_json(data: object) -> str:
    """Write JSON for a page. NaN and long integers become text, as a browser would refuse or round them."""
    exact = json.loads(json.dumps(data), parse_constant=str, parse_int=lambda n: int(n) if len(n) < 16 else n)
    text = json.dumps(exact, ensure_ascii=False, separators=(",", ":"))
    # Without "<" nothing can end the data's element, and every word can still be found in the file.
    return text.replace("<", "\\u003c").replace(">", "\\u003e")


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
