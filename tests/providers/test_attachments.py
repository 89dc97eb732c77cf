"""No content ends a thread."""

import base64
import struct

import pytest
from hosts import hand_written, host
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool
from loopback import Failure, call
from model_calls import QUESTION, ROUTES, TOOLS, Watched, ask, on_routes
from openai_server import OpenAIServer
from scripted import THREAD, sculptor

from context_sculpting.context.stash.store import REFERENCE
from context_sculpting.graph import SculptMiddleware
from context_sculpting.models import make_model


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def picture(label):
    return {"type": "image", "base64": encoded(f"picture {label}."), "mime_type": "image/png"}


SVG = '<svg><circle r="7"/></svg>'
ODD = [
    {"type": "file", "url": "file:///reports/q3.csv", "mime_type": "text/csv"},
    {"type": "image", "url": "screen://tab/4", "mime_type": "image/png"},
    {"type": "image", "base64": encoded(SVG), "mime_type": "image/svg+xml"},
    {"type": "image_url", "image_url": {"url": f"data:image/svg+xml;base64,{encoded(SVG)}"}},
    {"type": "file", "base64": encoded("PK"), "mime_type": "application/zip"},
]


@on_routes()
def test_what_a_provider_cannot_take_is_sent_as_text(wire):
    export = StructuredTool.from_function(lambda: ODD, name="export", description="Export.")
    with wire.serve([call("export"), "Done."]) as server:
        out = sculptor(wire.setting(server), tools=[export]).invoke({"messages": [HumanMessage(ODD)]}, THREAD)
    assert (server.refused, out["status"]) == ([], "done")
    counts = [
        server.requests[-1].text.count(part)
        for part in ("q3.csv", "screen://tab/4", "application/zip", "<circle")
    ]
    assert counts == [2, 2, 2, 4]


FOUND = {"type": "text", "text": "the ferry"}
UNUSUAL = [
    {"type": "text-plain", "text": "the ferry", "mime_type": "text/plain"},
    {"type": "text-plain", "base64": encoded("the ferry"), "mime_type": "text/plain"},
    {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "the ferry"}},
    {"type": "json", "json": {"late": "the ferry"}},
    {"type": "search_result", "source": "Timetable", "title": "Today", "content": [FOUND]},
    {"type": "non_standard", "value": {"type": "widget", "label": "the ferry"}},
]
in_any_host = pytest.mark.parametrize(
    "make",
    [
        lambda chat, tools: sculptor(chat, tools=tools),
        lambda chat, tools: host(chat, SculptMiddleware(), tools=tools),
        lambda chat, tools: hand_written(chat, SculptMiddleware(), tools),
    ],
    ids=["graph", "middleware", "hand-written"],
)


@on_routes("chat", "responses", "anthropic", "bedrock", "openrouter", "gateway")
@pytest.mark.filterwarnings("ignore:.*may require a filename")
def test_text_in_an_unusual_block_reaches_the_model(wire):
    made = AIMessage("", tool_calls=[{"name": "look", "args": {}, "id": "1"}])
    with wire.serve(lambda _: "Seen.") as server:
        for block in UNUSUAL:
            content = [{"type": "text", "text": ""}, block]
            messages = [HumanMessage(content), made, ToolMessage(content, tool_call_id="1")]
            assert ask(make_model(wire.setting(server)), None, messages, tools=TOOLS).text == "Seen."
            assert server.requests[-1].text.count("the ferry") == 2, block


@in_any_host
def test_a_block_that_the_client_cannot_write_ends_no_thread(make):
    with ROUTES["gemini"].serve(["Seen."]) as server:
        graph = make(make_model(ROUTES["gemini"].setting(server)).chat, [])
        out = graph.invoke({"messages": [HumanMessage([{"type": "widget", "label": "the ferry"}])]}, THREAD)
    assert out["messages"][-1].text == "Seen." and "the ferry" in server.requests[0].text


@in_any_host
def test_a_dead_link_that_the_client_fetches_itself_ends_no_thread(make):
    with ROUTES["gemini"].serve(["Seen."]) as server:
        link = {"type": "image_url", "image_url": {"url": f"{server.url}/gone.png"}}
        graph = make(make_model(ROUTES["gemini"].setting(server)).chat, [])
        out = graph.invoke({"messages": [HumanMessage([link, picture("good")])]}, THREAD)
    sent = server.requests[0].text
    assert out["messages"][-1].text == "Seen." and "gone.png" in sent and picture("good")["base64"] in sent


@on_routes("chat", "responses", "bedrock")
def test_the_oldest_pictures_give_way_a_few_at_a_time(wire):
    with wire.serve(lambda _: "Seen.") as server:
        model = make_model(wire.setting(server))
        for count in (51, 52):
            ask(model, None, [HumanMessage([picture(n)]) for n in range(count)])
    assert server.refused == []
    first, second = (request.text for request in server.requests)
    assert picture(0)["base64"] not in first and picture(50)["base64"] in first
    assert first.count("too many pictures") == second.count("too many pictures") > 0


def test_a_lower_limit_on_pictures_is_learned():
    with OpenAIServer(lambda _: "Seen.") as server:
        server.most_pictures = 10
        model = make_model(server.setting("gpt-5.4-mini"))
        for _ in range(2):
            ask(model, None, [HumanMessage(list(map(picture, range(14))))])
    assert len(server.refused) == 1 and server.requests[-1].text.count("data:image") == 10


def screenshot(number, side):
    head = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">III", side, side, number)
    return {"type": "image", "base64": base64.b64encode(head).decode(), "mime_type": "image/png"}


@on_routes("anthropic")
@pytest.mark.parametrize(("side", "refusals", "most"), [(2560, 1, 20), (1280, 0, 32)])
def test_claude_sees_the_newest_of_many_large_pictures(wire, side, refusals, most):
    def shots(first: int):
        """Take four."""
        return [screenshot(first + n, side) for n in range(4)]

    firsts, taken = range(0, 32, 4), []
    script = iter([*(call("shots", first=first) for first in firsts), "Done."])
    with wire.serve(lambda request: taken.append(request.text) or next(script)) as server:
        sculptor(wire.setting(server), tools=[shots]).invoke({"messages": "Browse."}, THREAD)
    assert len(server.refused) == refusals
    for first, text in zip(firsts, taken[1:], strict=True):
        assert all(shot["base64"] in text for shot in shots(first))
    assert max(text.count('"type": "image"') for text in taken) == most


@on_routes("gateway", "openrouter")
def test_a_complaint_that_openrouter_wraps_is_understood(wire):
    said = "At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels"
    wrapped = {"error": {"code": 400, "message": "Provider returned error", "metadata": {"raw": said}}}
    shots = [screenshot(n, 2560) for n in range(21)]
    with wire.serve([Failure(400, body=wrapped), "Seen."]) as server:
        ask(make_model(wire.setting(server)), None, [HumanMessage([FOUND, *shots])])
    sent = server.requests[-1].text
    assert shots[-1]["base64"] in sent and shots[0]["base64"] not in sent


@on_routes("bedrock")
def test_bedrock_gets_each_document_under_a_name_that_it_allows(wire):
    pdf = {"type": "file", "base64": encoded("%PDF"), "mime_type": "application/pdf"}
    inline = {"filename": "q3.pdf", "file_data": f"data:application/pdf;base64,{pdf['base64']}"}
    documents = [pdf | {"filename": "q3.pdf"}, pdf | {"name": "季报_1"}, pdf | {"filename": "x/" * 200}]
    documents += [pdf | {"extras": {"filename": "a.pdf"}}, {"type": "file", "file": inline}]
    with wire.serve(["Seen."]) as server:
        ask(make_model(wire.setting(server)), None, [HumanMessage([FOUND, *documents])])
    assert server.refused == [] and server.requests[0].text.count('"document": {') == len(documents)


def test_a_picture_that_the_provider_cannot_open_is_left_out_and_the_others_stay():
    def respond(request):
        return (
            Failure(400, "Could not process image") if picture("bad")["base64"] in request.text else "Seen."
        )

    with ROUTES["anthropic"].serve(respond) as server:
        model, thread = make_model(server.setting("claude-opus-5-5")), Watched()
        messages = [*QUESTION, HumanMessage([picture("good")])]
        messages += [ask(model, thread, messages), HumanMessage([picture("bad")])]
        for _ in range(2):
            ask(model, thread, messages)
    assert len(server.requests) == 4 and picture("good")["base64"] in server.requests[-1].text
    assert len(thread.warnings) == 1 and "Could not process image" in thread.warnings[0]


@on_routes("chat", "responses")
@in_any_host
def test_a_tool_whose_schema_has_no_properties(wire, make):
    ping = StructuredTool(
        name="ping", description="Ping.", args_schema={"type": "object"}, func=lambda: "pong"
    )
    with wire.serve([call("ping"), "Done."]) as server:
        make(make_model(wire.setting(server)).chat, [ping]).invoke({"messages": "Ping."}, THREAD)
    assert server.refused == [] and "pong" in server.requests[-1].text


def test_a_result_of_langchains_mcp_adapters_with_only_structured_content():
    def weather():
        """The weather."""
        return [], {"structured_content": {"degrees": 21.5}}

    tool = StructuredTool.from_function(weather, response_format="content_and_artifact")
    with OpenAIServer([call("weather"), "Done."]) as server:
        sculptor(server.setting("gpt-5.4-mini"), tools=[tool]).invoke({"messages": "How warm?"}, THREAD)
    assert server.requests[-1]["messages"][-1]["content"] == '{"degrees": 21.5}'


def test_the_model_can_get_an_old_picture_back():
    def respond(request):
        if len(server.requests) == 1:
            return call("retrieve_context", reference=REFERENCE.search(request.text)[0])
        return "Done."

    chat = [
        m
        for n in range(51)
        for m in (HumanMessage([{"type": "text", "text": f"Photo {n}."}, picture(n)]), AIMessage("Seen."))
    ]
    with OpenAIServer(respond) as server:
        sculptor(server.setting("gpt-5.4-mini")).invoke(
            {"messages": [*chat, HumanMessage("Look again.")]}, THREAD
        )
    first, second = (request.text for request in server.requests)
    assert server.refused == [] and all(f"Photo {n}." in first for n in range(51))
    assert picture(1)["base64"] not in first and picture(1)["base64"] in second
