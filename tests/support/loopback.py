"""What the mock providers share: a scripted HTTP server on 127.0.0.1 that enforces a provider's rules.

    with OpenAIServer([call("bash", command="ls"), "Done."]) as server:
        create_sculptor(inner=server.setting("gpt-5.4-mini"), ...)
    server.requests, server.refused

The script is a list, or a function of the `Request`. An answer is text, a dict (sent as JSON in
whichever way the request asked for it), a `Reply` or a `Failure`.
"""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple = ()
    """Each is (name, arguments) or (name, arguments, id). Arguments that are a string go as they are."""
    stop: str | None = None
    """`length` or `refusal`."""
    usage: bool = True
    cached: int = 0
    cut: str | None = None
    """End midway: `drop` breaks the connection, `close` ends the body as if it were whole."""
    hang: bool = False
    billing: dict = field(default_factory=dict)
    """More of what the provider says of the bill, such as its service tier."""


@dataclass(frozen=True)
class Failure:
    status: int
    message: str = "Something went wrong."
    code: str | None = None
    headers: dict = field(default_factory=dict)
    body: object = None
    """The whole body, in place of the provider's usual form."""


class Invalid(Exception):
    """The request breaks one of the provider's rules."""


class Request(dict):
    """The JSON body, and what is the same for every provider."""

    path: str
    headers: dict
    model: str
    tools: list[str]
    schema: dict | None
    """What structured output was asked for."""
    streams: bool

    @property
    def text(self):
        return json.dumps(self, ensure_ascii=False)

    @property
    def tokens(self):
        return len(self.text) // 4


def call(name, /, **arguments):
    return Reply(calls=((name, arguments),))


def require(condition, message):
    if not condition:
        raise Invalid(message)


def halves(text):
    return [part for part in (text[: len(text) // 2], text[len(text) // 2 :]) if part]


def as_json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


class Server:
    """A provider fills in `read`, `check`, `error`, `whole` and `events`."""

    provider = ""
    url_path = ""
    stream_type = "text/event-stream"

    def __init__(self, respond):
        self.respond = respond if callable(respond) else _in_turn(list(respond))
        self.requests = []
        self.refused = []
        """Why each request that broke a rule got its 400."""
        self.closing = threading.Event()
        self._lock = threading.Lock()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.mock = self
        self.url = f"http://127.0.0.1:{self._http.server_port}{self.url_path}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def setting(self, model, **options):
        """A model setting that points here."""
        return {"model": f"{self.provider}:{model}", "base_url": self.url, **options}

    def stream(self, events):
        return _stream(events)

    def answer(self, request):
        self.read(request)
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
        try:
            self.check(request)
        except Invalid as broken:
            self.refused.append(str(broken))
            return Failure(400, str(broken)), number
        answer = self.respond(request)
        if isinstance(answer, dict):
            by_tool = request.tools and request.schema is None
            answer = Reply(calls=((request.tools[0], answer),)) if by_tool else json.dumps(answer)
        if isinstance(answer, str):
            answer = Reply(answer)
        if isinstance(answer, Reply):
            calls = tuple((*made, f"call_{number}_{i}")[:3] for i, made in enumerate(answer.calls))
            answer = replace(answer, calls=calls)
        return answer, number


def _in_turn(answers):
    return lambda _: answers.pop(0) if answers else Failure(400, "The script has ended.")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        mock = self.server.mock
        request = Request(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        request.path, request.headers = self.path, {name.lower(): text for name, text in self.headers.items()}
        answer, number = mock.answer(request)
        if isinstance(answer, Failure):
            body = mock.error(request, answer) if answer.body is None else answer.body
            if answer.status == 200 and request.streams:
                self._send(200, "text/event-stream", _stream([{"type": "error", **body}]))
            else:
                self._send(answer.status, "application/json", as_json(body), answer.headers)
        elif answer.hang:
            mock.closing.wait(60)
        elif request.streams:
            events = mock.events(request, answer, number)
            body = mock.stream(events[: len(events) // 2] if answer.cut else events)
            self._send(200, mock.stream_type, body, missing=answer.cut == "drop")
        else:
            body = json.dumps(mock.whole(request, answer, number))
            body = halves(body)[0] if answer.cut else body
            self._send(200, "application/json", body, missing=answer.cut == "drop")

    def do_GET(self):
        self._send(404, "application/json", "{}")

    def _send(self, status, content_type, body, headers=None, missing=False):
        data = body if isinstance(body, bytes) else body.encode()
        with suppress(ConnectionError):
            self.send_response(status)
            length = len(data) + (100 if missing else 0)
            for name, value in {
                "Content-Type": content_type,
                "Content-Length": length,
                **(headers or {}),
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


def _stream(events):
    def line(event):
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        return f"{name}data: {as_json(event)}\n\n"

    return "".join(map(line, events))
