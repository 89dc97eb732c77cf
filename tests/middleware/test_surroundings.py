"""With real clients and databases, and inside another graph."""

from hosts import REWRITE, ROLLBACK, host
from langchain.agents import AgentState
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt
from model_calls import every_wire
from role_server import Roles, fetching
from scripted import THREAD, Scripted, call, events, fetches, reviewer, run, text_in
from shorthand import both_ways, noted

from context_sculpting.context import ContextInjector
from context_sculpting.graph import SculptMiddleware
from context_sculpting.models import make_model


@every_wire
def test_no_edit_breaks_a_providers_rule_nor_does_taking_the_middleware_out(wire):
    verdicts = {
        5: REWRITE | {"context": [{"turns": "5"}]},
        8: ROLLBACK | {"turn": 6},
        11: ROLLBACK | {"turn": 9},
    }
    manager = {"strategies": [{"summarize": "*", "when": {"utilization": 0.1, "preserve_recent": 3}}]}
    with wire.serve(Roles([*map(fetching, range(1, 11)), "Too soon."], verdicts)) as server:
        chat, saver = make_model(wire.setting(server, wire.inner)).chat, InMemorySaver()
        outer = wire.setting(server, wire.outer)
        middleware = SculptMiddleware(outer, review="every_turn", context_manager=manager, window=20_000)
        out = run(host(chat, middleware, system_prompt="Be brief.", checkpointer=saver))
        if server.provider != "anthropic":  # whose thinking is bound to the tools and context of its request
            run(host(chat, checkpointer=saver), "Thanks.")
    assert server.refused == []
    assert (out["sculpt_status"], events(out, "warning")) == ("done", [])
    assert events(out, "compaction")
    assert [e["type"] for e in events(out, "rewrite", "rollback")] == ["rewrite", "rollback", "rollback"]


def test_a_rollback_reaches_into_an_earlier_process(tmp_path):
    inner = Scripted(*fetches(2))
    for given, options in [("Go.", {"interrupt_before": ["tools"]}), (None, {})]:
        with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
            middleware = SculptMiddleware(reviewer({2: ROLLBACK | {"turn": 0}}), review="every_turn")
            run(host(inner, middleware, checkpointer=saver, **options), given)
    assert [message.text for message in inner.requests[-1]] == ["Go.", noted("doc2 is useless.")]


def test_the_host_may_be_a_node_of_another_graph():
    inner = Scripted(*fetches(2))
    agent = host(inner, SculptMiddleware(reviewer({2: ROLLBACK}), review="every_turn"), checkpointer=None)
    parent = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent")
    out = parent.compile(InMemorySaver()).invoke({"messages": "Go."}, THREAD)
    assert "doc2 line" in text_in(out["messages"]) and "doc2 line" not in text_in(inner.requests[-1])


class Shipping(AgentState):
    state: str


@both_ways
def test_a_tool_may_interrupt_and_update_the_hosts_state(play):
    @tool
    def locate(runtime: ToolRuntime) -> Command:
        """Ask where the user lives."""
        added = [ToolMessage("Noted.", tool_call_id=runtime.tool_call_id), HumanMessage("From the tool.")]
        return Command(update={"state": interrupt("Where?"), "messages": added})

    locate.metadata = {"effects": "none"}
    inner, outer = Scripted(call("locate")), reviewer()
    injector = ContextInjector(lambda context: context.state.get("state"), "everyTurn")
    middleware = SculptMiddleware(outer, injectors=[injector])
    agent = host(inner, middleware, tools=[locate], state_schema=Shipping)
    assert play(agent)["__interrupt__"][0].value == "Where?"
    play(agent, Command(resume="Ohio"))
    assert [m.text for m in inner.requests[-1][2:]] == ["Noted.", noted("From the tool."), "Ohio"]
    assert text_in(outer.requests[0]).count("\nuser:") == 1


def test_malformed_calls_and_repeated_ids_are_mended_for_the_host_too():
    broken = AIMessage("", id="same", invalid_tool_calls=[{"name": "fetch", "args": "{", "id": "c"}])
    good = AIMessage("", id="same", tool_calls=[{"name": "fetch", "args": {"label": "a"}, "id": "c"}])
    out = run(host(Scripted(broken, good), SculptMiddleware()))
    _, _, refused, _, result, _ = out["messages"]
    assert "not a valid JSON" in refused.text and result.text.startswith("a line 1")


def test_the_time_of_tools_counts_toward_max_seconds(clock):
    @tool
    def slow() -> str:
        """Take a while."""
        return clock(0.3, "Slept.")

    inner = Scripted(then=lambda _: call("slow"))
    assert run(host(inner, SculptMiddleware(max_seconds=0.5), tools=[slow]))["sculpt_status"] == "max_seconds"
    assert len(inner.requests) == 2


def test_a_long_chat_opens_without_reading_its_earlier_checkpoints(tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        inner = Scripted(*fetches(1, tokens=20_000), *["Yes."] * 26)
        agent = host(inner, SculptMiddleware(), checkpointer=saver)
        for number in range(25):
            run(agent, f"Question {number}?")
        whole = agent.get_state(THREAD).values
        latest = saver.get_tuple(THREAD).checkpoint["id"]
        saver.conn.execute("DELETE FROM checkpoints WHERE checkpoint_id != ?", [latest])
        assert agent.get_state(THREAD).values == whole
        assert run(agent, "One more?")["sculpt_status"] == "done"
    assert "Question 0?" in text_in(inner.requests[-1])
