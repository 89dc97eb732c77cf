"""Claude behind Bedrock's Converse, OpenRouter and a compatible gateway.

Each turns a request into Anthropic's form, as the real one does, so that Anthropic's rules and cache apply.
"""

import json
import re
import struct
import zlib
from urllib.parse import unquote

from anthropic_server import AnthropicServer, listed
from loopback import Request, Server, halves, require
from openai_server import OpenAIServer

_AWS_ERRORS = {400: "ValidationException", 429: "ThrottlingException", 503: "ServiceUnavailableException"}


def _for_claude(request, tools, system, turns):
    messages = []
    for role, blocks in turns:
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        else:
            messages.append({"role": role, "content": list(blocks)})
    native = Request(tools=tools, system=system, messages=messages)
    native.model = request.model
    return native


class BedrockServer(Server):
    provider = "bedrock_converse"
    stream_type = "application/vnd.amazon.eventstream"

    def __init__(self, respond):
        super().__init__(respond)
        self.claude = AnthropicServer([])

    def setting(self, model, **options):
        keys = {"aws_access_key_id": "dummy-id", "aws_secret_access_key": "dummy-secret"}
        return super().setting(model, region_name="us-east-1", **keys, **options)

    def read(self, request):
        *_, model, method = request.path.split("/")
        request.model, request.streams = unquote(model), method.endswith("stream")
        specs = [t["toolSpec"] for t in request.get("toolConfig", {}).get("tools", []) if "toolSpec" in t]
        request.tools = [spec["name"] for spec in specs]
        request.schema = specs[0]["inputSchema"] if request.tools == ["Verdict"] else None
        if form := request.get("outputConfig", {}).get("textFormat"):
            request.schema = form
        turns = [(m["role"], _from_converse(m["content"])) for m in request["messages"]]
        request.native = _for_claude(request, specs, _from_converse(request.get("system", [])), turns)

    def check(self, request):
        require(request.text.count('"image": {') <= 20, "too many images and documents: 21 + 0 > 20")
        blocks = [block for message in request["messages"] for block in message["content"]]
        blocks += [part for block in blocks for part in block.get("toolResult", {}).get("content", [])]
        names = [block["document"]["name"] for block in blocks if "document" in block]
        require(len(names) == len(set(names)), "Messages can't contain duplicate document names.")
        require(
            all(re.fullmatch(r"[A-Za-z0-9()\[\] -]{1,200}", name) and "  " not in name for name in names),
            "The document file name can only contain alphanumeric characters, whitespace characters, "
            "hyphens, parentheses, and square brackets.",
        )
        self.claude.check(request.native)

    def error(self, request, failure):
        return {"__type": _AWS_ERRORS[failure.status], "message": failure.message}

    def whole(self, request, reply, number):
        message = self.claude.whole(request.native, reply, number)
        usage = message["usage"]
        counts = {
            "inputTokens": usage["input_tokens"],
            "outputTokens": usage["output_tokens"],
            "cacheReadInputTokens": usage["cache_read_input_tokens"],
            "cacheWriteInputTokens": usage["cache_creation_input_tokens"],
        }
        return {
            "output": {
                "message": {"role": "assistant", "content": list(map(_to_converse, message["content"]))}
            },
            "stopReason": message["stop_reason"],
            "usage": {**counts, "totalTokens": sum(counts.values())},
            "metrics": {"latencyMs": 1},
        }

    def events(self, request, reply, number):
        whole = self.whole(request, reply, number)
        events = [("messageStart", {"role": "assistant"})]
        for index, block in enumerate(whole["output"]["message"]["content"]):
            at = {"contentBlockIndex": index}
            if use := block.get("toolUse"):
                start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
                events.append(("contentBlockStart", {**at, "start": start}))
                deltas = [{"toolUse": {"input": part}} for part in halves(json.dumps(use["input"]))]
            elif thought := block.get("reasoningContent"):
                deltas = [{"reasoningContent": {key: text}} for key, text in thought["reasoningText"].items()]
            else:
                deltas = [block]
            events += [("contentBlockDelta", {**at, "delta": delta}) for delta in deltas]
            events.append(("contentBlockStop", at))
        end = {key: whole[key] for key in ("usage", "metrics")}
        return [*events, ("messageStop", {"stopReason": whole["stopReason"]}), ("metadata", end)]

    def stream(self, events):
        return b"".join(_frame(name, data) for name, data in events)


def _frame(name, data):
    fields = {b":message-type": b"event", b":event-type": name.encode()}
    head = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in fields.items())
    body = json.dumps(data).encode()
    prelude = struct.pack(">II", len(head) + len(body) + 16, len(head))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return frame + struct.pack(">I", zlib.crc32(frame))


def _from_converse(content):
    blocks = []
    for block in content:
        match block:
            case {"cachePoint": point}:
                blocks[-1]["cache_control"] = {**point, "type": "ephemeral"}
            case {"text": text}:
                blocks.append({"type": "text", "text": text})
            case {"reasoningContent": {"reasoningText": {"text": text, "signature": signature}}}:
                blocks.append({"type": "thinking", "thinking": text, "signature": signature})
            case {"toolUse": {"toolUseId": id, "name": name, "input": args}}:
                blocks.append({"type": "tool_use", "id": id, "name": name, "input": args})
            case {"toolResult": {"toolUseId": id, "content": parts}}:
                blocks.append({"type": "tool_result", "tool_use_id": id, "content": _from_converse(parts)})
            case {"image": {"format": form}}:
                blocks.append({"type": "image", "source": {"type": "base64", "media_type": f"image/{form}"}})
            case _:
                blocks.append({"type": "document", "source": {"type": "file"}})
    return blocks


def _to_converse(block):
    if block["type"] == "thinking":
        thought = {"text": block["thinking"], "signature": block["signature"]}
        return {"reasoningContent": {"reasoningText": thought}}
    if block["type"] == "text":
        return {"text": block["text"]}
    return {"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}}


class GatewayServer(OpenAIServer):
    """Chat Completions in front of Claude. It passes `cache_control` on."""

    def __init__(self, respond):
        super().__init__(respond)
        self.claude = AnthropicServer([])

    def read(self, request):
        super().read(request)
        turns = list(map(_from_chat, request["messages"]))
        system = turns.pop(0)[1] if turns[0][0] == "system" else []
        request.native = _for_claude(request, request.get("tools", []), system, turns)

    def check(self, request):
        super().check(request)
        self.claude.check(request.native)

    def whole(self, request, reply, number):
        whole, native = (
            super().whole(request, reply, number),
            self.claude.whole(request.native, reply, number),
        )
        read, written = (native["usage"][f"cache_{kind}_input_tokens"] for kind in ("read", "creation"))
        sent = native["usage"]["input_tokens"] + read + written
        details = {"cached_tokens": read, "cache_write_tokens": written}
        whole["usage"] |= {"prompt_tokens": sent, "total_tokens": sent + 20, "prompt_tokens_details": details}
        whole["choices"][0]["message"] |= self.thinking(native["content"][0])
        return {**whole, "system_fingerprint": "mock"}

    def thinking(self, block):
        return {}


class OpenRouterServer(GatewayServer):
    provider = "openrouter"
    reasoning_keys = ("reasoning", "reasoning_details")

    def setting(self, model, **options):
        return super().setting(model, api_key="dummy-key", **options)

    def error(self, request, failure):
        return {"error": {"code": failure.status, "message": failure.message}}

    def thinking(self, block):
        detail = {"type": "reasoning.text", "text": block["thinking"], "signature": block["signature"]}
        return {"reasoning": block["thinking"], "reasoning_details": [{**detail, "index": 0}]}


def _from_chat(message):
    blocks = [
        {"type": "image", "source": {"type": "url"}} if part["type"] == "image_url" else dict(part)
        for part in listed(message.get("content") or [])
    ]
    if message["role"] == "tool":
        mark = {key: part.pop(key) for part in blocks for key in part.keys() & {"cache_control"}}
        return "user", [
            {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": blocks, **mark}
        ]
    thoughts = [
        {"type": "thinking", "thinking": detail["text"], "signature": detail["signature"]}
        for detail in message.get("reasoning_details", [])
    ]
    calls = [
        {
            "type": "tool_use",
            "id": made["id"],
            "name": made["function"]["name"],
            "input": json.loads(made["function"]["arguments"]),
        }
        for made in message.get("tool_calls", [])
    ]
    return message["role"], [*thoughts, *blocks, *calls]
