"""LangGraph's checkpointers hold whole numbers of up to 64 bits. A parcel's number has more."""

import json
from dataclasses import dataclass

import pytest
import scripted
from commands import sculpt
from desk import HOSTS, Desk, outer, refund
from hosts import hand_written, host
from langchain.agents.structured_output import ToolStrategy
from langchain_core.tools import tool
from loopback import call
from model_calls import on_routes
from pydantic import BaseModel
from scripted import THREAD, Scripted, sculptor
from typing_extensions import TypedDict

from context_sculpting.graph import SculptMiddleware, history
from context_sculpting.models import make_model

NUMBER = 9400111899223197428490


def track(number: int, earlier: list[int]) -> str:
    """Find a parcel."""
    return f"Next: {number + 1}, {earlier[0] - 1}."


def check(wire, make, streaming=False):
    with wire.serve([call("track", number=NUMBER, earlier=[-NUMBER]), "Done."]) as server:
        graph = make(make_model(wire.setting(server)).chat)
        list(graph.stream({"messages": "Where?"}, THREAD, stream_mode="messages" if streaming else "values"))
    assert server.refused == [] and f"Next: {NUMBER + 1}, {-NUMBER - 1}." in server.requests[-1].text
    assert graph.get_state(THREAD).values["messages"][-1].text == "Done."
    return graph


@on_routes("chat")
def test_in_a_database(wire, database):
    graph = check(wire, lambda chat: sculptor(chat, tools=[track], checkpointer=database))
    assert int(history(graph, THREAD)[1].tool_calls[0]["args"]["number"]) == NUMBER


@on_routes("chat", "responses", "anthropic", "gemini", "bedrock")
@pytest.mark.parametrize("streaming", [False, True])
def test_from_each_provider_in_each_host(wire, streaming):
    check(wire, lambda chat: sculptor(chat, tools=[track]), streaming)
    check(wire, lambda chat: host(chat, SculptMiddleware(), tools=[track]), streaming)
    check(wire, lambda chat: hand_written(chat, SculptMiddleware(), [track]), streaming)


def test_in_an_artifact(database):
    @tool(response_format="content_and_artifact")
    def find(number: int):
        """Find a parcel."""
        return "In transit.", {"parcels": [number, 7]}

    graph = sculptor(Scripted(scripted.call("find", number=NUMBER)), tools=[find], checkpointer=database)
    assert scripted.run(graph)["messages"][2].artifact == {"parcels": [str(NUMBER), 7]}


class Parcel(BaseModel):
    number: int


@dataclass
class ParcelClass:
    number: int


class ParcelDict(TypedDict):
    number: int


PARCEL_SCHEMA = {
    "title": "ParcelSchema",
    "type": "object",
    "properties": {"number": {"anyOf": [{"$ref": "#/$defs/Number"}, {"type": "null"}]}},
    "$defs": {"Number": {"type": "integer"}},
}


@on_routes("chat")
@pytest.mark.parametrize("in_middleware", [False, True])
@pytest.mark.parametrize("form", [Parcel, ParcelClass, ParcelDict, PARCEL_SCHEMA])
def test_in_a_structured_answer(wire, form, in_middleware):
    name = form["title"] if isinstance(form, dict) else form.__name__
    with wire.serve([call(name, number=NUMBER)]) as server:
        chat = make_model(wire.setting(server)).chat
        if in_middleware:
            graph = host(chat, SculptMiddleware(), response_format=ToolStrategy(form))
        else:
            graph = sculptor(chat, response_format=form)
        answer = graph.invoke({"messages": "Which parcel?"}, THREAD)["structured_response"]
    assert len(server.requests) == 1
    assert answer == graph.get_state(THREAD).values["structured_response"] == {"number": str(NUMBER)}


@pytest.mark.parametrize(
    ("form", "name", "answer"),
    [(Parcel, "Parcel", Parcel(number=NUMBER)), (PARCEL_SCHEMA, "ParcelSchema", {"number": NUMBER})],
)
def test_with_no_checkpointer_a_structured_answer_keeps_its_types(form, name, answer):
    inner = Scripted(scripted.call(name, number=NUMBER))
    graph = sculptor(inner, response_format=form, checkpointer=False)
    assert graph.invoke({"messages": "Which parcel?"})["structured_response"] == answer


@pytest.mark.parametrize("kind", HOSTS)
def test_as_a_verdicts_turn(kind):
    desk = Desk(kind).open([refund(5)], outer({"action": "rollback", "turn": NUMBER, "note": "No."})).run()
    assert (desk.paid, desk.verdicts("outcome")) == ([], ["blocked", "passed"])


def test_in_replay(tmp_path):
    function = {"name": "track", "arguments": json.dumps({"number": NUMBER})}
    said = [
        {"role": "user", "content": "Where?"},
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": "In transit."},
        {"role": "assistant", "content": "In transit."},
    ]
    (path := tmp_path / "chat.json").write_text(json.dumps(said))
    assert sculpt("replay", str(path), "--json").code == 0
