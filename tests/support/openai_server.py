"""A mock of OpenAI's Chat Completions and Responses, and of Azure. `loopback` says how to script it."""

import re

from loopback import Failure, Reply, Server, as_json, call, halves, require
from openai_cache import BreakpointCache, caches_at_breakpoints

__all__ = ["AzureServer", "DeepSeekServer", "Failure", "OpenAIServer", "Reply", "call"]

_PART_TYPES = {
    "text",
    "image_url",
    "file",
    "refusal",
    "input_text",
    "input_image",
    "input_file",
    "output_text",
}
_MESSAGE_KEYS = {"role", "content", "name", "tool_calls", "tool_call_id", "refusal"}


class OpenAIServer(Server):
    provider = "openai"
    url_path = "/v1"
    reasoning_keys = ()
    """Where a reply holds its reasoning, on a compatible server."""
    most_pictures = 50

    def __init__(self, respond):
        super().__init__(respond)
        self.cache = BreakpointCache()
        self.reasoning_of = {}
        """For each Responses item that was issued: the id of the reasoning item that came with it."""

    def read(self, request):
        request.model, request.streams = request.get("model", ""), bool(request.get("stream"))
        request.tools = [tool.get("function", tool)["name"] for tool in request.get("tools", [])]
        request.schema = _format(request).get("schema")

    def check(self, request):
        if _format(request).get("strict"):
            _check_strict(request.schema)
        for tool in request.get("tools", []):
            schema = tool.get("function", tool).get("parameters", {"properties": {}})
            require("properties" in schema, "Invalid schema for function: object schema missing properties.")
        _check_parts(request, self.most_pictures)
        if "input" in request:
            self._check_items(request)
        else:
            _check_messages(request, self.reasoning_keys)

    def _usage(self, request, reply, sent, received):
        tokens, details = request.tokens, {"cached_tokens": reply.cached}
        if caches_at_breakpoints(request.model):
            tokens, details["cached_tokens"], details["cache_write_tokens"] = self.cache.use(request)
        usage = {sent: tokens, received: 20, "total_tokens": tokens + 20, f"{sent}_details": details}
        return usage if reply.usage else None

    def _check_items(self, request):
        require("previous_response_id" not in request, "This mock keeps no history.")
        items = request["input"]
        ids = [item["id"] for item in items if "id" in item]
        require(len(ids) == len(set(ids)), "Duplicate item found. Remove duplicate items from your input.")
        for item, following in zip(items, [*items[1:], {}], strict=True):
            if item.get("type") == "reasoning":
                followed = self.reasoning_of.get(following.get("id")) == item["id"]
                # With nothing stored, a message goes back without its id.
                followed |= request.get("store") is False and following.get("role") == "assistant"
                require(followed, f"Item '{item['id']}' was provided without its required following item.")
                require(item.get("encrypted_content") == f"sealed {item['id']}", "Invalid encrypted content.")
            elif reasoning := self.reasoning_of.get(item.get("id")):
                require(
                    reasoning in ids,
                    f"Item '{item['id']}' was provided without its required 'reasoning' item.",
                )
            else:
                require("id" not in item, f"Item with id '{item.get('id')}' not found.")
            require(len(item.get("call_id", "")) <= 64, "Invalid 'call_id': string too long.")
        calls, outputs = (
            sorted(item["call_id"] for item in items if item.get("type") == kind)
            for kind in ("function_call", "function_call_output")
        )
        require(calls == outputs, "No tool output found for a function call, or no call for an output.")

    def error(self, request, failure):
        kind = "invalid_request_error" if 400 <= failure.status < 500 else "server_error"
        error = {"message": failure.message, "type": kind, "code": failure.code, "param": None}
        if failure.status == 200 and "input" in request:
            error["code"] = failure.code or kind
            return (
                {**error, "type": "error"}
                if request.streams
                else {"status": "failed", "output": [], "error": error}
            )
        return {"error": error}

    def whole(self, request, reply, number):
        if "input" in request:
            return self._response(request, reply, number)
        message = {"role": "assistant", "refusal" if reply.stop == "refusal" else "content": reply.text}
        if reply.calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": as_json(arguments)}}
                for name, arguments, id in reply.calls
            ]
        finish = "length" if reply.stop == "length" else "tool_calls" if reply.calls else "stop"
        return {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": 0,
            "model": request.model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": self._usage(request, reply, "prompt_tokens", "completion_tokens"),
            **reply.billing,
        }

    def events(self, request, reply, number):
        whole = self.whole(request, reply, number)
        if "input" in request:
            return _response_events(whole)
        choice = whole["choices"][0]
        key = "refusal" if reply.stop == "refusal" else "content"
        deltas = [{"role": "assistant", "content": ""}, *({key: part} for part in halves(reply.text))]
        deltas[0] |= {name: choice["message"][name] for name in self.reasoning_keys}
        for index, made in enumerate(choice["message"].get("tool_calls", [])):
            deltas.append(
                {"tool_calls": [{**made, "index": index, "function": {**made["function"], "arguments": ""}}]}
            )
            parts = halves(made["function"]["arguments"])
            deltas += [{"tool_calls": [{"index": index, "function": {"arguments": part}}]} for part in parts]
        head = {**whole, "object": "chat.completion.chunk", "usage": None}
        chunks = [
            {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas
        ]
        chunks.append(
            {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        )
        if request.get("stream_options", {}).get("include_usage") and reply.usage:
            chunks.append({**head, "choices": [], "usage": whole["usage"]})
        return [*chunks, "[DONE]"]

    def _response(self, request, reply, number):
        output = []
        if reply.text:
            text = {"type": "output_text", "text": reply.text, "annotations": []}
            part = {"type": "refusal", "refusal": reply.text} if reply.stop == "refusal" else text
            output.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [part]})
        for index, (name, arguments, id) in enumerate(reply.calls):
            ids = {"id": f"fc_{number}_{index}", "call_id": id}
            output.append({"type": "function_call", **ids, "name": name, "arguments": as_json(arguments)})
        reasoning = f"rs_{number}"
        self.reasoning_of |= {item["id"]: reasoning for item in output}
        thought = {
            "type": "reasoning",
            "id": reasoning,
            "summary": [],
            "encrypted_content": f"sealed {reasoning}",
        }
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": 0,
            "model": request.model,
            "status": "incomplete" if reply.stop == "length" else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if reply.stop == "length" else None,
            "output": [thought, *output],
            "usage": self._usage(request, reply, "input_tokens", "output_tokens"),
            **reply.billing,
        }


class AzureServer(OpenAIServer):
    provider = "azure_openai"
    url_path = ""

    def setting(self, model, **options):
        address = {"azure_endpoint": self.url, "azure_deployment": f"my-{model}", "api_version": "2024-10-21"}
        return {"model": f"azure_openai:{model}", **address, **options}

    def check(self, request):
        require(request.path.startswith("/openai/deployments/my-"), "DeploymentNotFound")
        require("api-version=" in request.path and "api-key" in request.headers, "Missing version or key.")
        super().check(request)


class DeepSeekServer(OpenAIServer):
    """In thinking mode, which wants its reasoning back."""

    provider = "deepseek"
    reasoning_keys = ("reasoning_content",)

    def setting(self, model, **options):
        return {"model": f"deepseek:{model}", "api_base": self.url, "api_key": "dummy-key", **options}

    def check(self, request):
        super().check(request)
        for message in request["messages"]:
            for made in message.get("tool_calls", [])[:1]:
                own = re.fullmatch(r"call_(\d+)_0", made["id"])
                require(
                    message.get("reasoning_content") == (f"Thought {own[1]}." if own else ""),
                    "The `reasoning_content` in the thinking mode must be passed back to the API.",
                )

    def whole(self, request, reply, number):
        whole = super().whole(request, reply, number)
        whole["choices"][0]["message"]["reasoning_content"] = f"Thought {number}."
        return whole


def _check_parts(request, most_pictures):
    contents = (
        item.get("content") or item.get("output") for item in request.get("input") or request["messages"]
    )
    parts = [part for content in contents if isinstance(content, list) for part in content]
    require(
        caches_at_breakpoints(request.model) or not any("prompt_cache_breakpoint" in part for part in parts),
        "prompt_cache_breakpoint is not supported on this model.",
    )
    require(all(part["type"] in _PART_TYPES for part in parts), "Invalid value for a content part's 'type'.")
    pictures = [str(part["image_url"]) for part in parts if "image_url" in part]
    require(len(pictures) <= most_pictures, f"Exceeded maximum number of images ({most_pictures}) allowed.")
    require(
        all(re.search(r"https?://|data:image/(png|jpeg|gif|webp)", p) for p in pictures), "Unsupported image."
    )
    for file in (part.get("file", part) for part in parts if part["type"].endswith("file")):
        address = file.get("file_data") or file.get("file_url", "")
        require(address.startswith(("data:application/pdf", "https://")), "Invalid file data.")


def _format(request):
    return request.get("response_format", {}).get("json_schema") or request.get("text", {}).get("format", {})


def _check_messages(request, more_keys):
    reasons = request.get("reasoning_effort") not in (None, "none") and request.model.startswith("gpt-5.4")
    require(
        not (reasons and request.tools), "Function tools with reasoning_effort: use /v1/responses instead."
    )
    require(not (reasons and "top_p" in request), "Unsupported parameter: 'top_p'.")
    waiting = []
    for message in request["messages"]:
        require(set(message) <= {*_MESSAGE_KEYS, *more_keys}, f"Unknown parameter among {sorted(message)}.")
        if message["role"] == "tool":
            require(message["tool_call_id"] in waiting, "A 'tool' message must answer a preceding call.")
            waiting.remove(message["tool_call_id"])
            parts = [] if isinstance(message["content"], str) else message["content"]
            require(
                all(part["type"] == "text" for part in parts), "Images are only allowed for the role 'user'."
            )
            continue
        require(not waiting, f"These tool_call_ids did not have response messages: {waiting}")
        require(message.get("tool_calls") != [], "Invalid 'tool_calls': empty array.")
        waiting = [made["id"] for made in message.get("tool_calls", [])]
        require(all(len(id) <= 40 for id in waiting), "Invalid 'tool_calls[0].id': string too long.")
        require(len(waiting) == len(set(waiting)), "Duplicate value for 'tool_call_id'.")
    require(not waiting, f"These tool_call_ids did not have response messages: {waiting}")


def _check_strict(schema):
    require(
        not {"oneOf", "default"} & set(schema),
        "Invalid schema for response_format: a keyword is not permitted.",
    )
    fields = schema.get("properties", {})
    if schema.get("type") == "object":
        closed = schema.get("additionalProperties") is False and set(schema.get("required", [])) == set(
            fields
        )
        require(
            closed, "Invalid schema for response_format: every field must be required, and no other allowed."
        )
    items = [schema["items"]] if "items" in schema else []
    for part in [*fields.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", []), *items]:
        _check_strict(part)


def _response_events(response):
    events = [("created", {"response": {**response, "output": [], "status": "in_progress", "usage": None}})]
    for index, item in enumerate(response["output"]):
        at = {"output_index": index, "item_id": item["id"], "content_index": 0}
        blank = {key: type(item[key])() for key in ("arguments", "content") if key in item}
        events.append(("output_item.added", {**at, "item": {**item, **blank}}))
        events += [
            ("function_call_arguments.delta", {**at, "delta": p}) for p in halves(item.get("arguments", ""))
        ]
        for part in item.get("content", []):
            events += [("output_text.delta", {**at, "delta": text}) for text in halves(part.get("text", ""))]
            events.append((f"{part['type']}.done", {**part, **at}))
        events.append(("output_item.done", {**at, "item": item}))
    events.append((response["status"], {"response": response}))
    return [
        {**data, "type": f"response.{name}", "sequence_number": n} for n, (name, data) in enumerate(events)
    ]
