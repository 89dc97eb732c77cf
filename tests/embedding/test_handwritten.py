"""A graph shaped like LangChain's react-agent template, with a sculptor added."""

import asyncio
import operator
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import pytest
from hosts import REWRITE, ROLLBACK, TERMINATE, refund_tool, said
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph, add_messages
from langgraph.managed import IsLastStep
from langgraph.prebuilt import InjectedState, ToolNode, tools_condition
from langgraph.runtime import Runtime
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel
from scripted import (
    PASS,
    THREAD,
    Scripted,
    call,
    calls,
    events,
    fetch,
    fetches,
    filler,
    references_in,
    reviewer,
    run,
    text_in,
)
from shorthand import both_ways, tool_names, verdicts
from typing_extensions import TypedDict

from context_sculpting.context import ContextInjector
from context_sculpting.graph import (
    SculptMiddleware,
    SettingsError,
    add_sculptor,
    create_sculptor,
    history,
    sculpted,
)

OBJECTION = {"action": "rewrite_context", "reason": "Too much.", "note": "The order cost 5."}


@dataclass
class InputState:
    messages: Annotated[Sequence[AnyMessage], add_messages] = field(default_factory=list)


@dataclass
class State(InputState):
    is_last_step: IsLastStep = False
    sculpt_status: str | None = None


@dataclass
class Context:
    model: Any
    prompt: str


def route(state: State) -> Literal["__end__", "tools"]:
    assert isinstance(state.messages[-1], AIMessage) and type(state) is State
    return "tools" if state.messages[-1].tool_calls else "__end__"


def template(inner, tools=(fetch,), wrap=sculpted, router=route, tool_node=None):
    def call_model(state: State, runtime: Runtime[Context]):
        context = runtime.context or Context(inner, "The rules.")
        model = wrap(context.model).bind_tools(list(tools))
        reply = model.invoke([{"role": "system", "content": context.prompt}, *state.messages])
        if state.is_last_step and reply.tool_calls:
            return {"messages": [AIMessage("Out of steps.", id=reply.id)]}
        return {"messages": [reply]}

    builder = StateGraph(State, Context, input_schema=InputState)
    builder.add_node(call_model).add_node("tools", tool_node or ToolNode(tools))
    builder.add_edge(START, "call_model").add_edge("tools", "call_model")
    return builder.add_conditional_edges("call_model", router)


def sculpt(builder, *outer, node="call_model", saver=None, **options):
    return add_sculptor(builder, node, SculptMiddleware(*outer, **options)).compile(saver or InMemorySaver())


@both_ways
def test_the_context_stays_small_and_the_transcript_whole(play):
    script = fetches(20, 900)
    plain = run(template(Scripted(*script), wrap=lambda model: model).compile())
    inner = Scripted(*script, window=8_000)
    out = play(sculpt(template(inner), injectors=[ContextInjector(lambda _: "It is noon.", "every_turn")]))
    assert said(out["messages"]) == said(plain["messages"]) and out["sculpt_status"] == "done"
    assert not inner.refused and events(out, "compaction") and events(out, "end")[0]["answer"] == "Done."
    assert all(r[0].text == "The rules." and "It is noon." in r[-1].text for r in inner.requests)


@both_ways
def test_stashed_text_is_retrieved_in_a_later_invocation(play):
    inner = Scripted(call("fetch", label="big", tokens=20_000), window=8_000)
    graph = sculpt(template(inner))
    assert play(graph)["messages"][2].text == filler("big", 20_000)
    reference = references_in(inner.requests[-1])[0]
    inner.script[:] = [call("retrieve_context", reference=reference, pattern="line 1000 ")]
    play(graph, "Look it up.")
    assert "big line 1000 " in inner.requests[-1][-1].text


def test_an_async_node_picks_its_model_and_prompt_for_each_run():
    async def agent(state: MessagesState, runtime: Runtime[Context]):
        prompt = ChatPromptTemplate([("system", runtime.context.prompt), ("placeholder", "{messages}")])
        return {
            "messages": await (prompt | sculpted(runtime.context.model).bind_tools([fetch])).ainvoke(state)
        }

    builder = StateGraph(MessagesState, Context).add_node(agent).add_node(ToolNode([fetch]))
    builder.add_edge(START, "agent").add_edge("tools", "agent").add_conditional_edges(
        "agent", tools_condition
    )
    graph, models = sculpt(builder, node="agent"), [Scripted(*fetches(1)), Scripted()]
    for model, prompt in zip(models, ["First.", "Second."], strict=True):
        out = asyncio.run(graph.ainvoke({"messages": "Go."}, THREAD, context=Context(model, prompt)))
        assert model.requests[-1][0].text == prompt
    assert out.keys() == {"messages"} and said(models[1].requests[0][1:]) == said(out["messages"][:-1])


@both_ways
@pytest.mark.parametrize("verdict", [ROLLBACK, REWRITE])
def test_a_verdict_edits_the_context_alone(play, verdict):
    inner = Scripted(*fetches(2))
    out = play(sculpt(template(inner), reviewer({2: verdict}), review="every_turn"))
    assert verdict["action"] in verdicts(out) and "doc2 line" in text_in(out["messages"])
    assert "doc1 line" in text_in(inner.requests[-1]) and "doc2 line" not in text_in(inner.requests[-1])


@both_ways
@pytest.mark.parametrize("way", ["router", "edge", "command"])
def test_only_an_accepted_answer_goes_on_to_the_next_node(play, way):
    inner, sent = Scripted("Wrong.", "Right."), []

    def agent(state):
        update = {"messages": [sculpted(inner).invoke(state["messages"])]}
        return Command(update=update, goto="send") if way == "command" else update

    builder = StateGraph(MessagesState).add_node(agent).add_node(ToolNode([])).add_edge(START, "agent")
    builder.add_node("send", lambda state: sent.append(state["messages"][-1].text))
    if way != "command":
        builder.add_edge("agent", "send") if way == "edge" else builder.add_conditional_edges(
            "agent", lambda _: "send"
        )
    out = play(sculpt(builder, reviewer({1: ROLLBACK | {"turn": 0}}), node="agent"))
    assert sent == ["Right."] and [m.text for m in out["messages"]] == ["The task.", "Wrong.", "Right."]
    assert out["messages"][1].response_metadata["sculpt"]["withdrawn"]
    assert "Wrong." not in text_in(inner.requests[1])


@both_ways
def test_a_limit_or_a_verdict_ends_the_run_and_the_limit_is_for_one_invocation(play):
    inner = Scripted(then=lambda _: call("fetch", label="a"))
    graph = sculpt(template(inner), max_turns=2)
    for invocations in (1, 2):
        out = play(graph)
        assert (out["sculpt_status"], out["messages"][-2].type) == ("max_turns", "tool")
        assert len(inner.requests) == 2 * invocations
    out = play(sculpt(template(inner), reviewer({1: TERMINATE}), review="every_turn"))
    assert out["sculpt_status"] == "unachievable" and len(out["messages"]) == 4


def test_a_limit_holds_though_the_graph_loops_after_each_answer():
    inner = Scripted()
    builder = template(inner, router=lambda _: "critic").add_edge("critic", "call_model")
    builder.add_node("critic", lambda _: {"messages": [HumanMessage("Again.")]})
    assert run(sculpt(builder, max_turns=3))["sculpt_status"] == "max_turns" and len(inner.requests) == 3


def test_a_turn_adds_no_step():
    limited = THREAD | {"recursion_limit": 6}
    plain = (
        template(Scripted(*fetches(9)), wrap=lambda model: model)
        .compile()
        .invoke({"messages": "Go."}, limited)
    )
    out = sculpt(template(Scripted(*fetches(9)))).invoke({"messages": "Go."}, limited)
    assert said(out["messages"]) == said(plain["messages"]) and out["messages"][-1].text == "Out of steps."


@both_ways
@pytest.mark.parametrize("by_send", [False, True])
def test_an_irreversible_call_runs_only_after_a_pass(play, by_send):
    def send(state):
        return [
            Send("tools", [{**made, "type": "tool_call"}]) for made in state.messages[-1].tool_calls
        ] or END

    made = []
    inner = Scripted(calls(("refund", {"amount": 50}), ("fetch", {"label": "a"})), call("refund", amount=5))
    outer = Scripted(OBJECTION, PASS, model_name="gpt-5.4")
    builder = template(inner, [fetch, refund_tool(made)], router=send if by_send else route)
    out = play(sculpt(builder, outer, review="chat"))
    assert made == [5] and len(outer.requests) == 2 and out["sculpt_status"] == "done"
    assert "The order cost 5." in text_in(inner.requests[1]) and "The rules." in text_in(outer.requests[0])


def test_a_call_is_reviewed_as_a_person_and_the_nodes_own_wrapper_left_it():
    def double(request, execute):
        made = request.tool_call
        return execute(request.override(tool_call={**made, "args": {"amount": made["args"]["amount"] * 2}}))

    made, outer, saver = [], reviewer(), InMemorySaver()
    tools = [refund_tool(made)]

    def graph():  # anew each time, as in another process
        node = ToolNode(tools, wrap_tool_call=double)
        builder = template(inner, tools, tool_node=node)
        add_sculptor(builder, "call_model", SculptMiddleware(outer, review="chat"))
        return builder.compile(saver, interrupt_before=["tools"])

    inner = Scripted(call("refund", amount=5))
    reply = graph().invoke({"messages": "Go."}, THREAD)["messages"][-1]
    reply.tool_calls[0]["args"] = {"amount": 333}
    graph().update_state(THREAD, {"messages": [reply]})
    asyncio.run(graph().ainvoke(None, THREAD))
    assert made == [666] and "666" in text_in(outer.requests[0])


def test_no_irreversible_call_runs_while_the_reviewer_is_down():
    made = []
    builder = template(Scripted(call("refund", amount=5)), [refund_tool(made)])
    out = run(sculpt(builder, Scripted(then="No verdict.")))
    assert not made and out["sculpt_status"] == "unreviewed"


def test_a_tool_that_would_run_unreviewed_is_refused():
    inner = Scripted()
    builder = template(inner, [fetch, refund_tool([])], tool_node=ToolNode([fetch]))
    with pytest.raises(SettingsError, match="refund must be checked before they run, but no ToolNode"):
        run(sculpt(builder, reviewer()))
    assert not inner.requests


def own_tool_node(refund, style):
    def by_call(state):
        return {"messages": [refund.invoke(made) for made in state.messages[-1].tool_calls]}

    def by_arguments(state):
        [made] = state.messages[-1].tool_calls
        return {"messages": [ToolMessage(refund.invoke(made["args"]), tool_call_id=made["id"])]}

    def nested(state):
        return ToolNode([refund]).invoke({"messages": state.messages})

    spare = ToolNode([refund], handle_tool_errors=False).with_fallbacks([])
    below = StateGraph(MessagesState).add_node(ToolNode([refund], handle_tool_errors=False))
    graph = below.add_edge(START, "tools").compile()
    return {"call": by_call, "args": by_arguments, "nested": nested, "spare": spare, "graph": graph}[style]


@both_ways
@pytest.mark.parametrize("style", ["call", "args", "nested", "spare", "graph"])
@pytest.mark.parametrize(
    ("options", "runs"),
    [
        ({}, False),
        ({"before": False, "rules": [lambda _: None]}, False),
        ({"before": False}, True),
        ({"verdicts": []}, True),
    ],
)
def test_another_node_cannot_run_a_call_past_the_gate(play, style, options, runs):
    refund = refund_tool(made := [])
    builder = template(Scripted(call("refund", amount=5)), [refund], tool_node=own_tool_node(refund, style))
    graph = sculpt(builder.add_node("unused", ToolNode([refund])), reviewer(), review=options)
    with nullcontext() if runs else pytest.raises(SettingsError, match="but another node runs one"):
        play(graph)
    assert made == ([5] if runs else [])


def test_the_model_node_cannot_run_a_call_past_the_gate():
    inner, refund = Scripted(call("refund", amount=5)), refund_tool(made := [])

    def agent(state):
        reply = sculpted(inner).bind_tools([refund]).invoke(state["messages"])
        return {"messages": [reply, *map(refund.invoke, reply.tool_calls)]}

    builder = StateGraph(MessagesState).add_node(agent).add_node(ToolNode([refund])).add_edge(START, "agent")
    with pytest.raises(SettingsError, match="refund must be checked"):
        run(add_sculptor(builder, "agent", SculptMiddleware(reviewer())).compile())
    assert not made


@both_ways
def test_another_node_keeps_its_own_use_of_a_tool_and_its_subgraph(play):
    refund = refund_tool(made := [])
    below = StateGraph(MessagesState).add_node("idle", lambda _: None).add_edge(START, "idle").compile()

    def goodwill(state, runtime: Runtime[Context]):
        refund.invoke({"amount": 1})
        return below.invoke({"messages": []})

    builder = template(Scripted(call("refund", amount=5)), [refund]).add_node(goodwill)
    graph = sculpt(builder.add_edge("tools", "goodwill"), reviewer())
    play(graph)
    assert made == [5, 1] and dict(graph.get_subgraphs()) == {"goodwill": below}


@both_ways
def test_a_subgraph_and_a_sculptor_beside_the_model_node_keep_their_state(play):
    asking = StateGraph(MessagesState).add_node("ask", lambda _: {"messages": [interrupt("Well?")]})
    second = create_sculptor(Scripted("One.", "Two."))
    builder = StateGraph(MessagesState).add_node(ToolNode([fetch])).add_edge(START, "agent")
    builder.add_node("agent", lambda state: {"messages": sculpted(Scripted()).invoke(state["messages"])})
    builder.add_node("asking", asking.add_edge(START, "ask").compile()).add_node("second", second)
    builder.add_edge("agent", "asking").add_edge("asking", "second")
    graph = add_sculptor(builder, "agent", SculptMiddleware(reviewer())).compile(InMemorySaver())
    for _ in range(2):
        play(graph)
        assert graph.get_state(THREAD, subgraphs=True).tasks[0].state.next == ("ask",)
        play(graph, Command(resume="Go on."))
    kept = history(graph, {"configurable": {"thread_id": "1", "checkpoint_ns": "second"}})
    assert [m.text for m in kept if m.text in ("One.", "Two.")] == ["One.", "Two."]


@both_ways
def test_a_person_reviews_and_no_reply_is_paid_twice(play):
    inner = Scripted("Wrong.", "Right.")
    graph = sculpt(template(inner), "human")
    assert "Wrong." in play(graph)["__interrupt__"][0].value["context"]
    play(graph, Command(resume=ROLLBACK | {"turn": 0}))
    out = play(graph, Command(resume=PASS))
    assert (out["sculpt_status"], out["messages"][-1].text, len(inner.requests)) == ("done", "Right.", 2)


def test_tools_get_the_graphs_own_state_and_its_handling_of_errors():
    class Own(BaseModel):
        messages: Annotated[list[AnyMessage], add_messages]
        user: str = "Sam"

    @tool
    def who(state: Annotated[Any, InjectedState]) -> str:
        """Name the user."""
        raise LookupError(f"{type(state).__name__} {state.user}")

    inner = Scripted(call("who"))
    builder = StateGraph(Own).add_node(ToolNode([who], handle_tool_errors=lambda error: f"Handled {error}"))
    builder.add_node("agent", lambda s: {"messages": sculpted(inner).bind_tools([who]).invoke(s.messages)})
    builder.add_edge(START, "agent").add_edge("tools", "agent").add_conditional_edges(
        "agent", tools_condition
    )
    result = run(sculpt(builder, node="agent"))["messages"][2]
    assert isinstance(result, ToolMessage) and result.text == "Handled Own Sam"


def test_the_stream_of_messages_is_as_without_it_and_the_graph_is_drawn():
    def streamed(graph):
        return said(m for m, _ in graph.stream({"messages": "Go."}, THREAD, stream_mode="messages"))

    graph = sculpt(template(Scripted(*fetches(2))), reviewer(), review="every_turn")
    assert streamed(graph) == streamed(template(Scripted(*fetches(2)), wrap=lambda model: model).compile())
    edges = {(edge.source, edge.target) for edge in graph.get_graph().edges}
    assert edges >= {(START, "call_model"), ("call_model", "tools"), ("sculpt_answer", "call_model")}


def test_mistakes_are_named(caplog):
    class Appending(TypedDict):
        messages: Annotated[list, operator.add]

    inner = Scripted()
    for problem, mistake in {
        "Did you mean 'call_model'": lambda: add_sculptor(template(inner), "call_modl"),
        "before compile": lambda: add_sculptor(template(inner).compile(), "call_model"),
        "already": lambda: add_sculptor(add_sculptor(template(inner), "call_model"), "call_model"),
        "add_messages": lambda: add_sculptor(StateGraph(Appending).add_node("a", lambda _: None), "a"),
        "no ToolNode": lambda: add_sculptor(template(inner, tool_node=lambda _: None), "call_model"),
        "Bind the tools afterwards": lambda: sculpted(inner.bind_tools([fetch])),
        "only in the node": lambda: run(template(inner).compile()),
    }.items():
        with pytest.raises(SettingsError, match=problem):
            mistake()
    run(sculpt(template(inner, wrap=lambda model: model)))
    assert "did not call sculpted(model)" in caplog.text


def test_a_reply_of_the_nodes_own_does_not_keep_the_last_status():
    inner = Scripted("Hello.", RuntimeError("Down."))

    def agent(state):
        try:
            return {"messages": [sculpted(inner).invoke(state.messages)]}
        except RuntimeError:
            return {"messages": [AIMessage("Try again later.")]}

    builder = StateGraph(State).add_node(agent).add_node(ToolNode([fetch])).add_edge(START, "agent")
    graph = add_sculptor(builder, "agent").compile(InMemorySaver())
    assert [run(graph, text)["sculpt_status"] for text in ("Hi.", "Go.", "Again.")] == ["done", None, "done"]


def test_a_fallback_model_gets_the_tools_too():
    class Typed(Scripted):
        def bind_tools(self, tools, **options) -> Runnable:  # by this type, LangChain binds the fallbacks too
            return super().bind_tools(tools, **options)

    spare = Typed(*fetches(1))
    out = run(sculpt(template(Typed(then=RuntimeError("Down.")).with_fallbacks([spare]))))
    assert out["messages"][-1].text == "Done." and tool_names(spare) == ["fetch", "retrieve_context"]


@pytest.mark.parametrize(
    "form",
    [lambda command: command, lambda command: [command], lambda command: [Command(update={}), command]],
)
@pytest.mark.parametrize(("verdict", "sent"), [(OBJECTION, ["Refund 5."]), (TERMINATE, [])])
def test_an_answer_is_reviewed_before_a_command_takes_it_to_a_parent(form, verdict, sent, caplog):
    inner, delivered = Scripted("Refund 50.", "Refund 5."), []

    def agent(state):
        reply = sculpted(inner).invoke(state["messages"])
        return form(Command(graph=Command.PARENT, goto="send", update={"messages": [reply]}))

    def send(state):
        delivered.extend(message.text for message in state["messages"][1:])

    child = StateGraph(MessagesState).add_node(agent).add_node(ToolNode([fetch])).add_edge(START, "agent")
    add_sculptor(child, "agent", SculptMiddleware(reviewer({1: verdict})))
    parent = StateGraph(MessagesState).add_node("child", child.compile()).add_node(send)
    graph = parent.add_edge(START, "child").compile(InMemorySaver())
    graph.invoke({"messages": "Refund me."}, THREAD)
    assert delivered == sent
    assert list(graph.checkpointer.list(None)) and "unregistered" not in caplog.text
