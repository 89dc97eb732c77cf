"""Each provider fault, injected over HTTP at each model of a running graph."""

import pytest
from loopback import Failure, Reply
from model_calls import WIRES
from role_server import Roles, fetching, graph_on, play, role_of
from scripted import THREAD, events, text_in

from context_sculpting.graph import SculptError

WIRE = WIRES["chat"]
PASSING = {
    "429": Failure(429, "Slow down.", headers={"Retry-After": "3"}),
    "503": Failure(503),
    "hang": Reply(hang=True),
    "dropped stream": Reply("Half of it, and the rest", cut="drop"),
    "stream ends early": Reply("Half of it, and the rest", cut="close"),
    "error with 200": Failure(200),
    "empty": Reply(""),
    "refusal": Reply("I cannot help with that.", stop="refusal"),
}
LASTING = {"quota": Failure(429, "No quota.", "insufficient_quota"), "401": Failure(401, "Bad key.")}
FAULTS = PASSING | LASTING
CUT_OFF = Reply("Half of it, and", stop="length")
MOST_ATTEMPTS = {"inner": 6, "outer": 3, "summarizer": 2}
every_fault = pytest.mark.parametrize("name", FAULTS)


def graph_for(server, name, **options):
    return graph_on(WIRE, server, {"timeout": 0.5} if name == "hang" else {}, **options)


def count(server, role):
    return sum(role_of(request) == role for request in server.requests)


def warnings(out):
    return [event["message"] for event in events(out, "warning")]


def turns(number=4):
    return map(fetching, range(1, number + 1))


@pytest.mark.parametrize("role", MOST_ATTEMPTS)
@pytest.mark.parametrize("name", PASSING)
def test_a_fault_that_passes_costs_one_retry(name, role):
    with WIRE.serve(Roles(turns(), **{role: [PASSING[name]]})) as server:
        out = play(graph_for(server, name), streaming=True)
    assert (out["status"], out["messages"][-1].text, server.refused) == ("done", "Done.", [])
    assert warnings(out)[0].startswith("The reviewer" if role == "outer" else f"The {role} model")
    assert all("Trying again" in text for text in warnings(out))
    billed = name in ("empty", "refusal", "hang", "dropped stream", "stream ends early")
    assert out["usage"][role]["calls"] == count(server, role) - (0 if billed else len(warnings(out)))
    assert not any(verdict["problem"] for verdict in events(out, "verdict"))
    assert "The early documents were fetched." in text_in(out["messages"])
    assert "Half of" not in text_in(out["messages"]) and "I cannot" not in text_in(out["messages"])


@every_fault
def test_an_inner_model_that_stays_down_stops_a_run_that_can_go_on(name):
    cast = Roles([fetching(1), *[FAULTS[name]] * 20])
    with WIRE.serve(cast) as server:
        graph = graph_for(server, name)
        with pytest.raises(SculptError, match="The inner model"):
            play(graph, streaming=True)
        attempts = count(server, "inner") - 1
        cast.turns.clear()
        out = graph.invoke(None, THREAD)
    assert attempts == (1 if name in LASTING else {"empty": 3, "refusal": 2}.get(name, 6))
    assert (out["status"], count(server, "inner")) == ("done", attempts + 2)
    assert "doc1a line 1" in text_in(out["messages"])


@pytest.mark.parametrize("name", [*FAULTS, "cut off"])
def test_a_required_reviewer_that_stays_down_stops_a_run_that_can_go_on(name):
    cast = Roles([], outer=[FAULTS.get(name, CUT_OFF)] * 20)
    with WIRE.serve(cast) as server:
        graph = graph_for(server, name, review={"required": True})
        with pytest.raises(SculptError, match="reviewer is down"):
            play(graph, streaming=True)
        assert count(server, "outer") <= (1 if name in LASTING else MOST_ATTEMPTS["outer"])
        cast.faults.clear()
        out = graph.invoke(None, THREAD)
    assert (out["status"], count(server, "inner")) == ("done", 1)


@pytest.mark.parametrize("name", ["401", "503"])
def test_a_reviewer_that_is_not_required_is_reported_loudly(name):
    with WIRE.serve(Roles(turns(), outer=[FAULTS[name]] * 20)) as server:
        out = play(graph_for(server, name))
    assert out["status"] == "unreviewed"
    assert any("NOT SUPERVISED" in text for text in warnings(out))


@pytest.mark.parametrize("name", [*FAULTS, "cut off"])
def test_a_summarizer_that_stays_down_replaces_nothing(name):
    with WIRE.serve(Roles(turns(), summarizer=[FAULTS.get(name, CUT_OFF)] * 20)) as server:
        out = play(graph_for(server, name), streaming=True)
    assert out["status"] == "done"
    assert 0 < count(server, "summarizer") <= (1 if name in LASTING else MOST_ATTEMPTS["summarizer"])
    assert "doc1a line 1" in text_in(out["messages"])
    assert any("No summary was made" in text for text in warnings(out))


def test_an_answer_that_is_cut_off_is_asked_for_again():
    with WIRE.serve(Roles([CUT_OFF])) as server:
        out = play(graph_on(WIRE, server), streaming=True)
    assert (out["messages"][-1].text, count(server, "inner")) == ("Done.", 2)


def test_max_cost_holds_when_no_usage_is_reported():
    class Silent(WIRE.server):
        def whole(self, *args):
            return {**super().whole(*args), "usage": None}

    with Silent(Roles(turns(50))) as server:
        out = play(graph_on(WIRE, server, max_cost_usd=0.04))
    assert out["status"] == "max_cost"
    assert all(out["usage"][role]["cost_usd"] > 0 for role in MOST_ATTEMPTS)


def test_a_reviewer_with_neither_structured_output_nor_tools_gives_its_verdict():
    def respond(request):
        if request.model == WIRE.inner:
            return fetching(1)
        if request.schema or request.tools:
            return Failure(400, "Unsupported parameter.")
        return 'Here it is:\n```json\n{"action": "terminate", "status": "unachievable"}\n```'

    with WIRE.serve(respond) as server:
        assert play(graph_on(WIRE, server))["status"] == "unachievable"
