"""A loopback OpenAI Chat Completions server in front of the meter that `sculpt replay` uses."""

import json
import math
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any, Self

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from context_sculpting.core.messages import calls_of
from context_sculpting.models import Price
from context_sculpting.models.prices import Tariff
from context_sculpting.runs.recordings import Recording
from context_sculpting.runs.recordings.formats import read_message
from context_sculpting.runs.replay.meter import Meter, Role, TooLong
from context_sculpting.runs.replay.recorded import RecordedModel

INNER, OUTER = "gpt-5.4-mini", "gpt-5.4"
NEWER_INNER, NEWER_OUTER = "gpt-6.1-terra", "gpt-6.2-sol"  # they cache only at breakpoints
# Fixed here, so that rows that were measured at different times can be compared.
PRICES = {
    INNER: Price(input=0.75, cached_input=0.075, output=4.5),
    OUTER: Price(input=2.5, cached_input=0.25, output=15),
    NEWER_INNER: Price(input=1, cached_input=0.05, cache_write=1.25, output=5),
    NEWER_OUTER: Price(input=2, cached_input=0.1, cache_write=2.5, output=10),
}
# Strands asks for a summary with the agent's own model and tools, to share its cache.
STRANDS_SUMMARY = "Your only task now is to summarize"


class Invalid(Exception):
    pass


class Server(HTTPServer):
    """Serves one recording once. Like OpenAI, it refuses unpaired calls and a request over the window."""

    def __init__(self, recording: Recording, window: int | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        tariffs = {name: Tariff(RecordedModel(model_name=name), price) for name, price in PRICES.items()}
        self.meter = Meter(recording, tariffs, lambda text: math.ceil(len(text) / 4))
        self.window = window
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.cpu_seconds = 0.0
        """Spent on serving, for a client in this process to subtract."""

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, *request: Any) -> None:
        started = time.thread_time()
        super().finish_request(*request)
        self.cpu_seconds += time.thread_time() - started

    def complete(self, request: dict[str, Any]) -> AIMessage:
        messages = [message for fields in request["messages"] for message in read_message(fields)]
        role, tools = role_of(request, messages), request.get("tools") or []
        if not is_paired(messages) or (role == "inner" and self.meter.finished):
            self.meter.refused += 1
            raise Invalid(
                "Each call needs one result right after it, and the recording must have a reply left."
            )
        if form := request.get("response_format"):
            tools = form["json_schema"]["schema"]
        marks = [index for index, message in enumerate(request["messages"]) if is_marked(message)]
        window = None if role == "outer" else self.window
        return self.meter.answer(role, request["model"], messages, tools, window, marks)


def is_marked(message: dict[str, Any]) -> bool:
    match message:
        case {"content": [*_, {"prompt_cache_breakpoint": _}]}:
            return True
        case _:
            return False


def role_of(request: dict[str, Any], messages: list[BaseMessage]) -> Role:
    if request["model"] in (OUTER, NEWER_OUTER):
        return "outer"
    asks = messages[-1].type == "human" and STRANDS_SUMMARY in messages[-1].text
    return (
        "summarizer" if asks or not request.get("tools") or request.get("tool_choice") == "none" else "inner"
    )


def is_paired(messages: list[BaseMessage]) -> bool:
    waiting: set[str | None] = set()
    for message in messages:
        if isinstance(message, ToolMessage):
            if message.tool_call_id not in waiting:
                return False
            waiting.remove(message.tool_call_id)
        elif waiting:
            return False
        else:
            waiting = {call["id"] for call in calls_of(message)}
    return not waiting


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            status, body = 200, encode(request, self.server.complete(request))
        except (TooLong, Invalid) as refusal:
            code = "context_length_exceeded" if isinstance(refusal, TooLong) else None
            error = {"message": str(refusal), "type": "invalid_request_error", "code": code}
            status, body = 400, json.dumps({"error": error})
        self.send_response(status)
        self.send_header(
            "Content-Type", "text/event-stream" if body.startswith("data") else "application/json"
        )
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


def encode(request: dict[str, Any], reply: AIMessage) -> str:
    counts: Any = reply.usage_metadata
    usage = {
        "prompt_tokens": counts["input_tokens"],
        "completion_tokens": counts["output_tokens"],
        "total_tokens": counts["total_tokens"],
        "prompt_tokens_details": {
            "cached_tokens": counts["input_token_details"]["cache_read"],
            "cache_write_tokens": counts["input_token_details"]["cache_creation"],
        },
    }
    message: dict[str, Any] = {"role": "assistant", "content": reply.text}
    for index, call in enumerate(reply.tool_calls):
        function = {"name": call["name"], "arguments": json.dumps(call["args"])}
        made = {"index": index, "id": call["id"], "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(made)
    head = {"id": f"chatcmpl-{time.monotonic_ns()}", "created": 0, "model": request["model"]}
    ending = {"index": 0, "finish_reason": "tool_calls" if reply.tool_calls else "stop"}
    if not request.get("stream"):
        choices = [{**ending, "message": message}]
        return json.dumps({**head, "object": "chat.completion", "choices": choices, "usage": usage})
    chunks = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{**ending, "delta": {}}]},
        {"choices": [], "usage": usage},
    ]
    events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
