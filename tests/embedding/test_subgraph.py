import asyncio
import operator
from typing import Annotated

import pytest
from langchain_core.messages import AnyMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import ToolRuntime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel
from scripted import (
    THREAD,
    Scripted,
    call,
    fetch,
    fetches,
    filler,
    references_in,
    reviewer,
    run,
    sculptor,
    text_in,
)
from shorthand import noted
from typing_extensions import TypedDict

from context_sculpting.graph import Usage, add_usage, delete_thread, history

REWRITE = {
    "action": "rewrite_context",
    "reason": "Noise.",
    "context": [{"role": "user", "text": "In brief."}],
}


class Billed(MessagesState):
    usage: Annotated[Usage, add_usage]


class Listed(TypedDict):
    messages: list


class Modelled(BaseModel):
    messages: Annotated[list[AnyMessage], add_messages]


def agent(inner, outer=None, **options):
    return sculptor(inner, outer, **{"checkpointer": None, **options})


def parent(node, state=MessagesState, **options):
    builder = StateGraph(state).add_node("agent", node).add_edge(START, "agent")
    return builder.compile(**{"checkpointer": InMemorySaver(), **options})


async def by_events(graph, given):
    async for _ in graph.astream_events(given, THREAD):
        pass
    return (await graph.aget_state(THREAD)).values


@pytest.fixture(params=["invoke", "ainvoke", "astream_events"])
def say(request):
    def say(graph, given):
        given = {"messages": [HumanMessage(given)]} if isinstance(given, str) else given
        if request.param == "invoke":
            return graph.invoke(given, THREAD)
        return asyncio.run(
            graph.ainvoke(given, THREAD) if request.param == "ainvoke" else by_events(graph, given)
        )

    return say


def unlabelled(request):
    return [message.text.removeprefix(noted("")) for message in request]


@pytest.mark.parametrize("state", [MessagesState, Listed, Modelled])
def test_a_rewrite_replaces_the_parents_messages(say, state):
    inner = Scripted(*fetches(2), "Wrong.", "Right.")
    out = say(parent(agent(inner, reviewer({3: REWRITE})), state), "The task.")
    assert [m.text for m in out["messages"]] == [*unlabelled(inner.requests[-1]), "Right."]
    assert "In brief." in text_in(out["messages"]) and "doc1" not in text_in(out["messages"])


@pytest.mark.parametrize("options", [{}, {"checkpointer": True}, {"checkpointer": False}])
def test_spend_is_counted_once_over_several_invocations(say, options):
    inner = Scripted(*fetches(1), "One.", "Two.", *fetches(1), "Three.")
    graph = parent(agent(inner, reviewer(), **options), Billed)
    for made in (2, 3, 5):
        out = say(graph, "Go on.")
        assert out["usage"]["inner"]["calls"] == len(inner.requests) == made
    assert out["usage"]["outer"]["calls"] == 3


@pytest.mark.parametrize("store", [None, InMemoryStore])
def test_a_later_invocation_resolves_references_and_rolls_back(say, store, tmp_path):
    def retrieve(request):
        return call("retrieve_context", reference=references_in(request)[0], line_range="400")

    inner = Scripted(
        *fetches(1, 9_000), "One.", call("write_file", path="a", content="x"), "Wrong.", retrieve
    )
    outer = reviewer({4: {"action": "rollback", "turn": 2, "reason": "No."}})
    graph = parent(agent(inner, outer, workspace=tmp_path), store=store and store())
    say(graph, "First.")
    out = say(graph, "Second.")
    assert "doc1 line 400" in out["messages"][-2].text and "Wrong." not in text_in(out["messages"])
    assert not (tmp_path / "a").exists()

    inside = {"configurable": {"thread_id": "1", "checkpoint_ns": "agent"}}
    said = [m.text for m in history(graph, inside)]
    assert said[:5] == ["First.", "", filler("doc1", 9_000), "One.", "Second."] and len(said) == 11
    delete_thread(graph, THREAD)
    assert history(graph, inside) == [] and not (store and graph.store.search(()))


def test_no_default_limit_on_steps_cuts_a_run_short(say):
    assert (
        say(parent(agent(Scripted(*fetches(12)))).with_config(recursion_limit=5), "Go.")["messages"][-1].text
        == "Done."
    )
    assert say(sculptor(Scripted(*fetches(12))), "Go.")["status"] == "done"
    assert agent(Scripted(*fetches(12))).batch([{"messages": "Go."}])[0]["status"] == "done"


def test_what_the_parent_removes_leaves_the_context():
    inner = Scripted("One.", "Two.")
    graph = parent(agent(inner), Listed)
    run(graph, [HumanMessage("First.")])
    run(graph, [HumanMessage("Second.")])
    assert text_in(inner.requests[-1]) == "Second."


def test_a_parent_that_pauses_before_the_node_loses_no_message(say):
    graph = parent(agent(Scripted("One.", "Two.")), Billed, interrupt_before=["agent"])
    for text in ("First.", "Second."):
        say(graph, text)
        out = say(graph, None)
    assert [m.text for m in out["messages"]] == ["First.", "One.", "Second.", "Two."]
    assert out["usage"]["inner"]["calls"] == 2


def test_an_interrupt_inside_resumes_where_it_was(say):
    @tool
    def ask() -> str:
        """Ask a person."""
        return interrupt("Well?")

    inner = Scripted("One.", call("ask"), "Two.")
    graph = parent(agent(inner, tools=[ask]), Billed)
    say(graph, "First.")
    say(graph, "Second.")
    assert graph.get_state(THREAD).interrupts[0].value == "Well?"
    out = say(graph, Command(resume="Yes."))
    assert [m.text for m in out["messages"]] == ["First.", "One.", "Second.", "", "Yes.", "Two."]
    assert out["usage"]["inner"]["calls"] == 3


def test_a_shared_key_with_a_reducer_is_not_doubled(say):
    class Counted(MessagesState):
        count: Annotated[int, operator.add]

    @tool
    def tick(runtime: ToolRuntime) -> Command:
        """Count."""
        return Command(
            update={"count": 1, "messages": [ToolMessage("ok", tool_call_id=runtime.tool_call_id)]}
        )

    inner = Scripted(call("tick"), "One.", call("tick"), "Two.")
    graph = parent(agent(inner, tools=[tick], state_schema=Counted), Counted)
    assert say(graph, {"messages": "Go.", "count": 10})["count"] == 11
    assert say(graph, "Again.")["count"] == 12


def test_a_handoff_of_the_context_replaces_the_parents():
    @tool
    def hand_over(runtime: ToolRuntime) -> Command:
        """Go to the other node."""
        messages = [*runtime.state["messages"], ToolMessage("Over.", tool_call_id=runtime.tool_call_id)]
        return Command(goto="other", graph=Command.PARENT, update={"messages": messages})

    seen = []
    inner = Scripted(*fetches(1), "One.", "Wrong.", call("hand_over"))
    builder = StateGraph(MessagesState).add_node("other", lambda state: seen.extend(state["messages"]))
    builder.add_node("agent", agent(inner, reviewer({3: REWRITE}), tools=[fetch, hand_over]))
    graph = builder.add_edge(START, "agent").compile(InMemorySaver())
    run(graph, "First.")
    run(graph, "Second.")
    assert [m.text for m in seen] == [*unlabelled(inner.requests[-1]), "", "Over."]


def test_two_sculptors_in_a_row_share_references_through_the_store():
    second = Scripted(lambda r: call("retrieve_context", reference=references_in(r)[0], line_range="400"))
    nodes = [("reader", agent(Scripted(*fetches(1, 9_000)))), ("writer", agent(second))]
    builder = StateGraph(Billed).add_sequence(nodes).add_edge(START, "reader")
    out = run(builder.compile(InMemorySaver(), store=InMemoryStore()))
    assert "doc1 line 400" in out["messages"][-2].text and out["usage"]["inner"]["calls"] == 4


def test_called_by_a_function_it_is_an_ordinary_graph(say):
    helper = agent(Scripted("Wrong.", "Right."), reviewer({1: REWRITE}))
    outputs = []

    def consult(state):
        outputs.append(helper.invoke(state))
        return {"messages": outputs[-1]["messages"][-1:]}

    assert [m.text for m in say(parent(consult), "Go.")["messages"]] == ["Go.", "Right."]
    assert outputs[0]["messages"][0].text == "Go."


def test_sent_calls_run_side_by_side_and_leave_the_parents_messages():
    builder = StateGraph(Billed).add_node(
        "agent", agent(Scripted(then=lambda request: text_in(request).upper()))
    )
    builder.add_conditional_edges(START, lambda _: [Send("agent", {"messages": name}) for name in "ab"])
    out = run(builder.compile(InMemorySaver()), "Go.")
    assert [m.text for m in out["messages"]] == ["Go.", "a", "A", "b", "B"]
    assert out["usage"]["inner"]["calls"] == 2


def test_it_works_two_levels_down_and_with_no_checkpointer(say):
    inside = parent(agent(Scripted("Wrong.", "Right."), reviewer({1: REWRITE})), checkpointer=None)
    assert "Wrong." not in text_in(inside.invoke({"messages": "Go."})["messages"])
    back = {"action": "rollback", "turn": 0, "reason": "No."}
    inside = parent(agent(Scripted("Wrong.", "Right."), reviewer({1: back})), checkpointer=None)
    assert [m.text for m in say(parent(inside), "Go.")["messages"]] == ["Go.", "Right."]


@pytest.mark.parametrize("subgraphs", [False, True])
def test_the_parents_messages_stream_has_no_notes(subgraphs):
    graph = parent(agent(Scripted("One.", "Wrong.", "Right."), reviewer({2: REWRITE})))
    run(graph, "First.")
    chunks = graph.stream({"messages": "Second."}, THREAD, stream_mode="messages", subgraphs=subgraphs)
    texts = [(chunk[1] if subgraphs else chunk)[0].text for chunk in chunks]
    assert texts == (["Wrong.", "Right."] if subgraphs else ["Right."])
