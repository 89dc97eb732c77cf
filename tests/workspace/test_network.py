"""Under `network: review`, a command reaches a server of the test's own only after a pass."""

import socket
import sys

import pytest
import workspaces
from hosts import hand_written, host
from langgraph.types import Command
from pydantic import ValidationError
from scripted import THREAD, Scripted, call, reviewer, run, sculptor
from shorthand import back_to, results_in
from workspaces import needs_bubblewrap, tool_of, workspace_in

from context_sculpting.graph import SculptMiddleware, rewind
from context_sculpting.review import Allow, Ask, Block
from context_sculpting.tools import SandboxOptions

pytestmark = needs_bubblewrap
REVIEW = SandboxOptions(network="review")


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.setblocking(False)
        yield listening


def connect(server):
    return f'{sys.executable} -S -c "import socket; socket.create_connection({server.getsockname()})"'


def was_reached(server):
    try:
        server.accept()[0].close()
    except BlockingIOError:
        return False
    return True


def ruling(decision):
    return {"review": {"rules": [lambda call: decision if "socket" in call.args["command"] else None]}}


@pytest.mark.parametrize("where", ["graph", "middleware", "hand-written"])
@pytest.mark.parametrize(
    ("network", "verdict", "options", "reached"),
    [
        (True, {"action": "pass_through"}, {}, True),
        ("yes", back_to(None, "No."), {}, False),
        (True, "not a verdict", {}, False),
        (False, {"action": "pass_through"}, {}, False),
        (True, None, {}, False),
        (True, {"action": "pass_through"}, {"review": {"before": False}}, False),
        (True, {"action": "pass_through"}, {"review": {"verdicts": []}}, False),
        (True, None, ruling(None), False),
        (True, None, ruling(Allow()), True),
        (True, {"action": "pass_through"}, ruling(Block("No.")), False),
    ],
)
def test_only_a_pass_opens_the_network(folder, server, where, network, verdict, options, reached):
    inner = Scripted(call("bash", command=connect(server), network=network))
    outer = verdict and Scripted(then=lambda _: verdict)
    tools = workspace_in(folder, REVIEW).tools
    if where == "middleware":
        run(host(inner, SculptMiddleware(outer, **options), tools=tools))
    elif where == "hand-written":
        run(hand_written(inner, SculptMiddleware(outer, **options), tools))
    else:
        run(sculptor(inner, outer, workspace=folder, sandbox={"network": "review"}, **options))
    assert was_reached(server) is reached


def test_a_persons_pass_is_for_one_command_and_a_rollback_names_it(folder, server):
    inner = Scripted(
        call("bash", command=connect(server), network=True), call("bash", command=connect(server))
    )
    rules = [lambda call: Ask("May it?") if call.args["network"] else None]
    graph = sculptor(inner, workspace=folder, sandbox=REVIEW, review={"rules": rules})
    graph.invoke({"messages": "Go."}, THREAD)
    assert not was_reached(server)
    out = graph.invoke(Command(resume="yes"), THREAD)
    assert [result.status for result in results_in(out["messages"])] == ["success", "error"]
    assert rewind(graph, THREAD, 0)["messages"][-1].text.count("bash(") == 1


def test_a_command_that_does_not_ask_is_not_reviewed_first(folder):
    outer = reviewer()
    run(sculptor(Scripted(call("bash", command="ls")), outer, workspace=folder, sandbox=REVIEW))
    assert len(outer.requests) == 1


@pytest.mark.parametrize("sandbox", [REVIEW, "auto"])
def test_the_tool_alone_cannot_give_itself_the_network(folder, server, sandbox):
    workspace = workspace_in(folder, sandbox)
    assert workspaces.call(workspace, "bash", command=connect(server), network=True).status == "error"
    assert not was_reached(server)
    assert ("network" in tool_of(workspace, "bash").args) is (sandbox is REVIEW)


@pytest.mark.parametrize("given", [{"network": "ask"}, {"network": "review", "wrapper": "env"}])
def test_a_network_setting_that_cannot_hold_is_refused(given):
    with pytest.raises(ValidationError, match="review"):
        SandboxOptions(**given)
