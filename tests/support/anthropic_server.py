"""A mock of Anthropic's Messages API, with thinking signed to its prefix and a cache that needs marks."""

import base64
import hashlib
import json
import re
import struct
from itertools import accumulate

from loopback import Server, as_json, halves, require

_LOOK_BACK = 20
_BLOCK_TYPES = {"text", "thinking", "tool_use", "tool_result", "image", "document"}
_MEDIA_TYPES = {"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf", "text/plain"}
_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}


class AnthropicServer(Server):
    provider = "anthropic"

    def __init__(self, respond):
        super().__init__(respond)
        self.cache = set()

    def read(self, request):
        request.model, request.streams = request["model"], bool(request.get("stream"))
        request.tools = [tool["name"] for tool in request.get("tools", [])]
        request.schema = request.get("output_config", {}).get("format", {}).get("schema")

    def check(self, request):
        messages, blocks = request["messages"], _blocks(request)
        require(
            messages[0]["role"] == messages[-1]["role"] == "user",
            "The first and last message must be the user's.",
        )
        _check_marks(request)
        _check_content([part for block in blocks for part in [block, *listed(block.get("content", []))]])
        ids = [block["id"] for block in blocks if block.get("type") == "tool_use"]
        require(len(ids) == len(set(ids)), "`tool_use` ids must be unique.")
        require(all(re.fullmatch(r"[\w-]+", id) for id in ids), "tool_use.id: String should match pattern")
        waiting = []
        for message in messages:
            require(
                set(message) == {"role", "content"} and message["content"], "Empty content, or extra inputs."
            )
            content = listed(message["content"])
            results = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
            first = all(block["type"] == "tool_result" for block in content[: len(results)])
            require(
                first and sorted(results) == sorted(waiting), "Each `tool_use` needs its `tool_result` next."
            )
            waiting = [block["id"] for block in content if block["type"] == "tool_use"]
        for block, prefix in zip(blocks, _prefixes(request), strict=False):
            require(block.get("type") != "text" or block["text"].strip(), "Text blocks must be non-empty.")
            require(
                block.get("type") != "tool_use" or isinstance(block["input"], dict),
                "Input must be an object.",
            )
            if block.get("type") == "thinking":
                require("cache_control" not in block, "A thinking block cannot have cache_control.")
                require(
                    block["signature"] == prefix,
                    "Invalid `signature`. The block is bound to a different conversation.",
                )

    def error(self, request, failure):
        kind = _ERROR_TYPES.get(failure.status, "overloaded_error")
        return {"type": "error", "error": {"type": kind, "message": failure.message}}

    def whole(self, request, reply, number):
        content = [
            {"type": "thinking", "thinking": f"Thought {number}.", "signature": _prefixes(request)[-1]}
        ]
        content += [{"type": "text", "text": reply.text}] if reply.text else []
        content += [
            {"type": "tool_use", "id": id, "name": name, "input": args} for name, args, id in reply.calls
        ]
        usual = "tool_use" if reply.calls else "end_turn"
        return {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": {"length": "max_tokens", "refusal": "refusal"}.get(reply.stop, usual),
            "usage": self._bill(request) | reply.billing
            if reply.usage
            else {"input_tokens": 0, "output_tokens": 0},
        }

    def events(self, request, reply, number):
        message = self.whole(request, reply, number)
        events = [{"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}]
        for index, block in enumerate(message["content"]):
            streamed = [key for key in ("thinking", "signature", "text", "input") if key in block]
            blank = {**block, **{key: {} if key == "input" else "" for key in streamed}}
            events.append({"type": "content_block_start", "index": index, "content_block": blank})
            for key in streamed:
                kind, field = ("input_json", "partial_json") if key == "input" else (key, key)
                parts = [block[key]] if key == "signature" else halves(as_json(block[key]))
                deltas = ({"type": f"{kind}_delta", field: part} for part in parts)
                events += [
                    {"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas
                ]
            events.append({"type": "content_block_stop", "index": index})
        end = {
            "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
            "usage": message["usage"],
        }
        return [*events, {"type": "message_delta", **end}, {"type": "message_stop"}]

    def _bill(self, request):
        blocks, prefixes = _blocks(request), _prefixes(request)
        sizes = [0, *accumulate(len(_bare(block)) // 4 for block in blocks)]
        marks = _marks(request)
        near = (end for mark in marks for end in range(max(0, mark - _LOOK_BACK), mark + 1))
        read = max((sizes[end] for end in near if prefixes[end] in self.cache), default=0)
        marked = sizes[max(marks, default=0)]
        self.cache.update(prefixes[mark] for mark in marks)
        hour = max(read, sizes[max((end for end, ttl in marks.items() if ttl == "1h"), default=0)])
        return {
            "input_tokens": sizes[-1] - marked,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": marked - read,
            "cache_creation": {
                "ephemeral_5m_input_tokens": marked - hour,
                "ephemeral_1h_input_tokens": hour - read,
            },
            "output_tokens": 20,
        }


def _marks(request):
    """The lifetime of each mark, by the number of blocks up to it. A top-level mark is on the last."""
    blocks = _blocks(request)
    marks = {end: block["cache_control"] for end, block in enumerate(blocks, 1) if "cache_control" in block}
    top = {len(blocks): request["cache_control"]} if "cache_control" in request else {}
    return {end: mark.get("ttl", "5m") for end, mark in sorted((top | marks).items())}


def _check_marks(request):
    lifetimes = list(_marks(request).values())
    require(len(lifetimes) <= 4, "A maximum of 4 blocks with cache_control may be provided.")
    require(
        lifetimes == sorted(lifetimes), "A ttl='1h' cache_control block must not come after a ttl='5m' one."
    )
    if top := request.get("cache_control"):
        require(
            top.get("ttl", "5m") == lifetimes[-1],
            "The top-level cache_control differs from the last block's.",
        )


def _check_content(blocks):
    kinds = [block["type"] for block in blocks if block.get("type", "function") != "function"]
    require(set(kinds) <= _BLOCK_TYPES, f"Input tag does not match any of the expected tags: {set(kinds)}")
    require(kinds.count("image") <= 100, "Too much media: more than 100 images.")
    for source in (block["source"] for block in blocks if "source" in block):
        require(source.get("media_type", "image/png") in _MEDIA_TYPES, "source.media_type: not supported")
        require(
            kinds.count("image") <= 20 or _longest_side(source) <= 2000,
            "messages.2.content.0.image.source.base64.data: At least one of the image dimensions exceed "
            "max allowed size for many-image requests: 2000 pixels",
        )
        require(source.get("url", "https:").startswith("https:"), "Only HTTPS URLs are supported.")


def _longest_side(source):
    """In pixels, of a PNG. Anything else counts as small."""
    is_png = source.get("data", "").startswith("iVBORw0KGg")
    return max(struct.unpack(">II", base64.b64decode(source["data"])[16:24])) if is_png else 0


def listed(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _blocks(request):
    contents = [
        request.get("tools", []),
        request.get("system", []),
        *(m["content"] for m in request["messages"]),
    ]
    return [block for content in contents for block in listed(content)]


def _bare(block):
    block = {key: value for key, value in block.items() if key != "cache_control"}
    if "content" in block:
        block["content"] = listed(block["content"])
    return json.dumps(block, sort_keys=True)


def _prefixes(request):
    """A hash of all that comes before each block, and last of the whole request."""

    def extend(prefix, block):
        return hashlib.sha256(f"{prefix}{_bare(block)}".encode()).hexdigest()

    return list(accumulate(_blocks(request), extend, initial=request.model))
