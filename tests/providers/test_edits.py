"""Each provider's rules hold through a compaction, a rewrite and a rollback."""

import asyncio
import json

import pytest
from langchain_core.tools import tool
from loopback import Reply, call
from model_calls import WIRES, every_wire, on_routes
from role_server import Roles, fetching, graph_on, play, role_of
from scripted import THREAD, events

from context_sculpting.context import ContextInjector, ContextManager, Offload

REWRITE = {
    "action": "rewrite_context",
    "reason": "Tidy up.",
    "context": [
        {"role": "user", "text": "Four documents are read."},
        {"role": "assistant", "text": "I will read on."},
        {"turns": "5"},
        {"role": "assistant", "text": "That went well."},
    ],
}
ROLLBACK = {"action": "rollback", "reason": "A dead end.", "turn": 6, "note": "Skip the eighth."}
both_ways = pytest.mark.parametrize("streaming", [False, True], ids=["whole", "streamed"])


def inner_requests(server):
    return [request for request in server.requests if role_of(request) == "inner"]


@on_routes()
@both_ways
def test_no_edit_breaks_a_rule(wire, streaming):
    with wire.serve(Roles(map(fetching, range(1, 10)), {5: REWRITE, 8: ROLLBACK})) as server:
        out = play(graph_on(wire, server), streaming)

    assert server.refused == []
    assert (out["status"], out["messages"][-1].text, events(out, "warning")) == ("done", "Done.", [])
    assert {edit["type"] for edit in events(out, "compaction", "rewrite", "rollback")} == {
        "compaction",
        "rewrite",
        "rollback",
    }
    asked = inner_requests(server)
    assert "I will read on." in asked[5].text and "doc5a line 1" in asked[5].text
    assert "Skip the eighth." in asked[8].text and "Step 8." not in asked[8].text
    assert {request.streams for request in asked} == {streaming}
    assert not any('"sculpt' in request.text for request in server.requests)
    assert all(out["usage"][role]["cost_usd"] > 0 for role in ("inner", "outer", "summarizer"))
    assert sum(spend["calls"] for spend in out["usage"].values()) == len(server.requests)
    if streaming:
        assert "Step 9." in out["streamed"]
        assert "pass_through" not in out["streamed"] and "early documents" not in out["streamed"]


@on_routes()
def test_shortened_prose_and_injected_text_break_no_rule(wire):
    turns = [Reply("A long thought. " * 200, fetching(n, 3000).calls) for n in range(4)]
    strategies = [
        Offload.drop("assistant_text").when(threshold=100),
        Offload.truncate("tool_results").when(threshold=2000),
    ]
    clock = ContextInjector(lambda context: f"{len(context.messages)} so far.", trigger="everyTurn")
    with wire.serve(Roles(turns)) as server:
        graph = graph_on(
            wire, server, context_manager=ContextManager(strategies=strategies), injectors=[clock]
        )
        out = asyncio.run(graph.ainvoke({"messages": "The task."}, THREAD))
    assert (server.refused, out["status"]) == ([], "done")
    last = inner_requests(server)[-1].text
    assert last.count("A long thought.") < 400 and last.count("so far.") == 1


@both_ways
def test_a_kept_turn_keeps_its_reasoning_item(streaming):
    wire = WIRES["responses"]
    with wire.serve(Roles(map(fetching, range(1, 10)), {5: REWRITE, 8: ROLLBACK})) as server:
        play(graph_on(wire, server), streaming)
    for request in inner_requests(server)[1:]:
        kinds = [item["type"] for item in request["input"]]
        assert kinds.count("function_call") == 2 * kinds.count("reasoning") > 0


@on_routes()
def test_a_picture_from_a_tool_reaches_the_model(wire):
    @tool
    def photograph() -> list:
        """Take a picture."""
        return [
            {"type": "text", "text": "Taken."},
            {"type": "image", "base64": "aGVsbG8h", "mime_type": "image/png"},
        ]

    with wire.serve(Roles([call("photograph")])) as server:
        play(graph_on(wire, server, tools=[photograph]))
    assert server.refused == []
    assert "aGVsbG8h" in inner_requests(server)[-1].text


@every_wire
@both_ways
def test_bad_calls_get_errors_that_the_model_can_act_on(wire, streaming):
    good = {"label": "doc"}
    turns = [
        call("no_such_tool"),
        call("fetch", tokens="many"),
        Reply(calls=(("fetch", {"label": "cut"}),), stop="length"),
        Reply(calls=(("fetch", good, "same"), ("fetch", good, "same"))),
        Reply(calls=(("fetch", good, "same"),)),
    ]
    if wire.package == "langchain_openai":  # the others send arguments as objects
        turns.insert(0, Reply(calls=(("fetch", json.dumps(good).replace(":", "")),)))
    with wire.serve(Roles(turns)) as server:
        out = play(graph_on(wire, server), streaming)
    assert (server.refused, out["status"]) == ([], "done")
    results = [message.status for message in out["messages"] if message.type == "tool"]
    assert results == ["error"] * (len(turns) - 2) + ["success"] * 3
