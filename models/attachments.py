"""Sends as text each attachment that a provider cannot take, and that would fail every later request."""

import base64
import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from ..core.messages import is_media, is_text, media_of, tag_of, text_of, with_text
from ..core.tokens import MEDIA_TOKENS, text_tokens
from .blocks import Block, blocks_of, text_block
from .errors import Fault
from .providers import Api

_KINDS = {"image_url": "image", "input_audio": "audio", "document": "file"}
_PICTURES = re.compile(r"image/(png|jpe?g|gif|webp)|")
_NEVER = re.compile(r"svg|zip|tar\b|compress|x-rar|x-xz|octet-stream")
_TEXTUAL = re.compile(r"^text/|svg|json|yaml|[/+]xml$")
_MOST_PICTURES: dict[Api | None, int] = {"anthropic": 100, "converse": 20, "gemini": 3_000}
_MOST_LARGE = 20  # with more pictures than these, Claude takes none above 2,000 pixels
_TOO_MANY = re.compile(
    r"too (many|much)|(maximum|max|most|limit|more than)\D{0,30}\d+\W+image|number of image|many-image"
)
_ABOUT_MEDIA = re.compile(r"image|\bfile|pdf|document|audio|video|media|mime|download|content (block|part)")
_LINK = re.compile(r"https?://([^/:]+)[^/]*(/[^?#]+)")
_ABOUT_BLOCKS = re.compile(r"\b(type|tag|block|content)\b")


@dataclass(frozen=True)
class Attachment:
    """A media block, in LangChain's form or a provider's."""

    kind: str
    mime_type: str = ""
    url: str = ""
    data: str = ""
    name: str = ""
    text: str = ""

    @staticmethod
    def of(block: Block) -> "Attachment":
        inner = block.get("source") or block.get(block["type"]) or {}
        fields: Block = {**block, **(inner if isinstance(inner, dict) else {"url": inner})}
        mime_type = fields.get("mime_type") or fields.get("media_type") or ""
        url = str(fields.get("url") or fields.get("file_data") or "")
        data = str(fields.get("base64") or fields.get("data") or "")
        if url.startswith("data:"):
            header, _, data = url.partition(",")
            mime_type, url = header.removeprefix("data:"), ""
        kind = _KINDS.get(block["type"]) or block["type"]
        mime_type, name = mime_type.partition(";")[0].lower(), fields.get("filename") or ""
        text = data if fields["type"] == "text" else fields.get("text") or ""  # the first is Anthropic's form
        return Attachment(kind, mime_type, url, data, name, text)

    def as_text(self, why: str, reference: str | None) -> str:
        what = " ".join(filter(None, [self.name, self.mime_type or self.kind, self.url]))
        text = self.text
        if not text and _TEXTUAL.search(self.mime_type):
            with suppress(ValueError):
                text = base64.b64decode(self.data).decode()
        if text and text_tokens(text) <= MEDIA_TOKENS:  # the context has kept only so much room for it
            return f"[Attached {what}:]\n{text}"
        where = f" Reference: {reference}" if reference else ""
        return f"[Not shown, as {why}: {what}.{where}]"


class Attachments:
    """What one model takes, as far as that is known or has been learned."""

    def __init__(self, api: Api | None, profile: Mapping[str, Any]) -> None:
        self._api, self._profile = api, profile
        self._refused: set[int] = set()
        self._refused_types: set[str | None] = {"resource_link", "resource"}
        """Types of blocks to send as text. An unknown type may be the provider's own, so it is tried."""
        if api not in ("converse", "gemini", None):  # whose own blocks need no type
            self._refused_types.add(None)
        if api not in ("anthropic", None):
            self._refused_types.add("text-plain")
        if api == "responses":  # whose client would drop them in silence
            self._refused_types |= {"json", "search_result", "non_standard"}
        self.most_pictures = _MOST_PICTURES.get(api, 50)

    def fit(self, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """The messages with text in place of each attachment that the model does not take."""
        surplus = surplus_pictures(len(self._pictures(messages)), self.most_pictures)
        fitted, names = list(messages), set[str]()
        for index, message in enumerate(messages):
            if isinstance(message.content, str) or isinstance(message, AIMessage):
                continue
            blocks, reference = blocks_of(message), tag_of(message).get("ref")
            for at, block in enumerate(blocks):
                if not is_media(block):
                    blocks[at] = self._other(block, message)
                elif not self._takes(item := Attachment.of(block)):
                    blocks[at] = text_block(item.as_text("this model cannot read it", reference))
                elif item.kind == "image" and (surplus := surplus - 1) >= 0:
                    blocks[at] = text_block(item.as_text("the request has too many pictures", reference))
                elif self._api == "converse" and block["type"] == "file":
                    blocks[at] = {**block, "name": _bedrock_name(block.get("name") or item.name, names)}
            blocks = [block for block in blocks if block != text_block("")] or blocks  # Claude refuses it
            if blocks != blocks_of(message):
                fitted[index] = message.model_copy(update={"content": blocks})
        return _with_media_after_results(fitted) if self._api in ("chat", "openrouter") else fitted

    def learn(self, messages: Sequence[BaseMessage], fault: Fault) -> bool:
        """Note which attachments the provider refused. Returns whether the next request will differ."""
        complaint = fault.detail.lower()
        if dead := set(map(hash, dead_links(messages, fault))) - self._refused:
            self._refused |= dead
            return True
        if not fault.blames_the_request:
            return False
        given = (block for m in messages if not isinstance(m, AIMessage) for block in blocks_of(m))
        odd = {block.get("type") for block in given if _is_odd(block)} - self._refused_types
        vague = issubclass(fault.raised, KeyError)  # a client missed a field of a block
        if odd and (vague or _ABOUT_BLOCKS.search(complaint)):
            self._refused_types |= {kind for kind in odd if str(kind) in complaint} or odd
            return True
        if not (vague or _ABOUT_MEDIA.search(complaint)):
            return False
        return self._lower_picture_limit(messages, complaint) or self._refuse_newest(messages)

    def _lower_picture_limit(self, messages: Sequence[BaseMessage], complaint: str) -> bool:
        count = len(self._pictures(messages))
        count -= surplus_pictures(count, self.most_pictures)
        if count <= 1 or not _TOO_MANY.search(complaint):
            return False
        stated = (int(n) for n in re.findall(r"(?<![\w.\[])\d+\b", complaint) if 0 < int(n) < count)
        fewer = _MOST_LARGE if "many-image" in complaint and count > _MOST_LARGE else count // 2
        self.most_pictures = max(stated, default=fewer)
        return True

    def _refuse_newest(self, messages: Sequence[BaseMessage]) -> bool:
        # Complaints seldom name the attachment. Those from before the last reply were accepted once.
        last = max((i for i, m in enumerate(messages) if isinstance(m, AIMessage)), default=0)
        suspects = self._sent(messages[last:]) or self._sent(messages)
        self._refused.update(map(hash, suspects))
        return bool(suspects)

    def _sent(self, messages: Sequence[BaseMessage]) -> list[Attachment]:
        given = (block for m in messages if not isinstance(m, AIMessage) for block in media_of(m))
        return list(filter(self._takes, map(Attachment.of, given)))

    def _pictures(self, messages: Sequence[BaseMessage]) -> list[Attachment]:
        return [item for item in self._sent(messages) if item.kind == "image"]

    def _takes(self, item: Attachment) -> bool:
        api, is_pdf = self._api, item.mime_type == "application/pdf"
        ability = "pdf_inputs" if is_pdf else f"{item.kind}_inputs"
        if hash(item) in self._refused or self._profile.get(ability) is False:
            return False
        if api is None:
            return True
        if item.text and api != "anthropic":
            return False
        if _NEVER.search(item.mime_type) or not re.match(r"$|https?://|gs://", item.url):
            return False
        if api == "gemini":
            return True
        if item.url and (api == "converse" or (item.kind == "file" and (api == "chat" or not is_pdf))):
            return False
        if item.kind == "image":
            return bool(_PICTURES.fullmatch(item.mime_type))
        if api == "anthropic":
            return item.kind == "file" and item.mime_type in ("", "application/pdf", "text/plain")
        return api != "chat" or item.kind != "file" or is_pdf or not item.mime_type

    def _other(self, block: Block, message: BaseMessage) -> Block:
        text_only = self._api in ("chat", "openrouter") and isinstance(message, ToolMessage)
        if not _is_odd(block) or not (text_only or block.get("type") in self._refused_types):
            return block
        if block.get("type") == "text-plain":  # LangChain's block for a text file
            return text_block(block.get("text") or Attachment.of(block).as_text("it is not inline", None))
        return text_block(json.dumps(block, ensure_ascii=False, default=str))


def dead_links(messages: Sequence[BaseMessage], fault: Fault) -> list[Attachment]:
    """The linked attachments that the fault names. Gemini's client fetches links, and may fail in any way."""
    items = (Attachment.of(block) for message in messages for block in media_of(message))
    links = ((item, _LINK.match(item.url)) for item in items)
    return [item for item, link in links if link and all(part in fault.detail for part in link.groups())]


def _bedrock_name(given: str, taken: set[str]) -> str:
    """A document's name as Bedrock wants it: unique in its request, and with few kinds of characters."""
    name = re.sub(r"[^A-Za-z0-9()\[\]-]+", " ", given)[-150:].strip() or "document"
    while name in taken:
        name += f" ({len(taken)})"
    taken.add(name)
    return name


def _is_odd(block: Block) -> bool:
    """Whether a block is neither text, media nor a cache mark."""
    return not (is_text(block) or is_media(block) or "cachePoint" in block)


def surplus_pictures(count: int, most: int) -> int:
    """How many of the oldest pictures to leave out.

    They go a fifth of the limit at a time, since each change breaks the cache.
    """
    step = max(1, most // 5)
    return math.ceil(max(0, count - most) / step) * step


def _with_media_after_results(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Move the results' media to a user message after them. Chat Completions takes only text in a result."""
    moved: list[BaseMessage] = []
    waiting: list[str | Block] = []
    for message in messages:
        if not isinstance(message, ToolMessage):
            if waiting:
                moved.append(HumanMessage(waiting))
                waiting = []
        elif media := media_of(message):
            waiting += [text_block(f"Attached to the result of {message.tool_call_id}:"), *media]
            message = with_text(message, text_of(message) or "[See the attachment below.]")
        moved.append(message)
    return [*moved, HumanMessage(waiting)] if waiting else moved
