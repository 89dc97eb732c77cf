"""An MCP tool's result as a model gets it. It is read as JSON, which every version of the SDK gives alike."""

import base64
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langchain_core.tools import ToolException

from ..core.encodings import encoding_of
from ..core.secrets import storable
from ..models.blocks import Block, text_block

_TEXTUAL = re.compile(r"^text/|[/+](json|xml|yaml)\b")


def tool_output(result: Mapping[str, Any]) -> tuple[list[Block], Block | None]:
    """The content and the artifact. Raises `ToolException` for a result that is an error."""
    blocks, data = list(map(_block, result.get("content", []))), result.get("structuredContent")
    if data is not None and not _is_repeated(data, result.get("content", [])):
        blocks.append(text_block(json.dumps(data, ensure_ascii=False)))
    if result.get("isError"):
        raise ToolException("\n".join(b["text"] for b in blocks if "text" in b) or "The tool failed.")
    return blocks, None if data is None else {"structured_content": storable(data)}


def _is_repeated(data: Any, content: list[Block]) -> bool:
    """Whether the content says the same. SDKs wrap a lone value as `result`, and give each item a block."""
    texts = [block["text"] for block in content if "text" in block]
    values = list(map(_parsed, texts))
    forms = [data, data["result"]] if isinstance(data, dict) and [*data] == ["result"] else [data]
    return bool(content) and any(form in [*texts, *values, texts, values, content] for form in forms)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _decoded(data: bytes, mime_type: str) -> str:
    if stated := re.search(r'charset="?([\w-]+)', mime_type, re.IGNORECASE):
        with suppress(LookupError):
            return data.decode(stated[1], errors="replace")
    encoding = encoding_of(data) or ""
    return data.decode(encoding if encoding.startswith("utf") else "utf-8", errors="replace")  # no guess


def _block(content: Mapping[str, Any]) -> Block:
    item = content.get("resource", content)
    mime_type, data = item.get("mimeType", ""), item.get("data") or item.get("blob")
    if "text" in item:
        return text_block(item["text"])
    if not data:  # a link, which only the server can open
        about = (item.get(key) for key in ("uri", "name", "mimeType", "description"))
        return text_block(f"[Resource: {', '.join(filter(None, about)) or json.dumps(content)}]")
    if _TEXTUAL.search(mime_type):
        return text_block(_decoded(base64.b64decode(data), mime_type))
    kind = mime_type.partition("/")[0]
    block = {"type": kind if kind in ("image", "audio") else "file", "base64": data}
    block["mime_type"] = mime_type or "application/octet-stream"
    return block | ({"filename": item["uri"]} if block["type"] == "file" and "uri" in item else {})
