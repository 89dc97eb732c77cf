"""The report of a stored thread whose replies were corrected, or have a host's words around them."""

import pytest
from hosts import host, refund_tool
from langchain.agents.middleware import ModelResponse, wrap_model_call
from langchain_core.messages import AIMessage, SystemMessage
from pages import data_in
from scripted import Scripted, call, events, reviewer, run, sculptor

from context_sculpting.graph import SculptMiddleware
from context_sculpting.runs.report import write_thread_report

FIX = {"action": "rewrite_context", "reason": "Too much."}
VERDICTS = {1: FIX | {"calls": [{"name": "refund", "args": {"amount": 5}}]}, 3: FIX | {"reply": "You get 5."}}


def agent_with(before=None, after=None):
    @wrap_model_call
    def neighbour(request, handler):
        [reply] = handler(request).result
        around = [before, reply, None if reply.tool_calls else after]
        return ModelResponse([m if m is reply else m.model_copy() for m in around if m])

    inner, tools = Scripted(call("refund", amount=50), "You get 50.", "Bye."), [refund_tool([])]
    if not (before or after):
        return sculptor(inner, reviewer(VERDICTS), tools=tools)
    return host(inner, neighbour, SculptMiddleware(reviewer(VERDICTS)), tools=tools)


@pytest.mark.parametrize(
    "around",
    [{}, {"before": AIMessage("Wait.")}, {"after": AIMessage("More?")}, {"after": SystemMessage("Logged.")}],
)
def test_each_turn_has_its_whole_reply_and_its_results(around, tmp_path):
    agent = agent_with(**around)
    turns = events(run(agent), "turn") + events(run(agent, "Thanks."), "turn")
    data = data_in(write_thread_report(agent, "1", tmp_path / "report.html"))
    rows = [row for row in data["entries"] if row["kind"] == "turn"]
    assert [row["event"]["tools"] for row in rows] == [["refund"], ["refund"], [], [], []]
    assert [len(row["results"]) for row in rows] == [1, 1, 0, 0, 0]
    sizes = [row["event"]["context_tokens"] for row in rows]
    assert sizes == pytest.approx([turn["context_tokens"] for turn in turns], rel=0.1)
    assert not any(row["kind"] == "edit" for row in data["entries"])
    _, answers = (row["versions"] for row in data["entries"] if "versions" in row)
    wrong, right = (data["messages"][number]["text"] for number in answers)
    assert "You get 50." in wrong and "You get 5." in right
