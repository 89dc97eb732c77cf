"""A host that puts messages of its own around the model's reply, or drops the reply."""

import pytest
from hosts import host, refund_tool
from langchain.agents.middleware import ExtendedModelResponse, ModelResponse, after_model, wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from scripted import Scripted, call, events, fetch, fetches, reviewer, run, text_in
from shorthand import reviewed

from context_sculpting.graph import SculptMiddleware, SettingsError, add_sculptor, sculpted

CORRECTION = {"action": "rewrite_context", "reason": "Too much.", "reply": "You get 5."}
AROUND = {
    "words before": lambda reply: [AIMessage("One moment."), reply],
    "words after": lambda reply: [reply, AIMessage("Anything else?")],
    "a system message": lambda reply: [reply, SystemMessage("Logged.")],
    "a user's message": lambda reply: [reply, HumanMessage("Now check it.")],
}


class State(MessagesState):
    sculpt_status: str | None
    sent: bool


def hand_written(inner, middleware, around, tools=(fetch,)):
    def agent(state):
        return {"messages": around(sculpted(inner).bind_tools(tools).invoke(state["messages"]))}

    builder = StateGraph(State).add_node(agent).add_node(ToolNode(tools))
    builder.add_node("send", lambda _: {"sent": True}).add_edge(START, "agent").add_edge("tools", "agent")
    builder.add_conditional_edges("agent", tools_condition, {"tools": "tools", END: "send"})
    return add_sculptor(builder, "agent", middleware).compile(InMemorySaver())


def with_neighbour(inner, middleware, around, tools=(fetch,)):
    @wrap_model_call
    def neighbour(request, handler):
        response = handler(request)
        [reply] = (
            response.model_response if isinstance(response, ExtendedModelResponse) else response
        ).result
        return ModelResponse(around(reply))

    return host(inner, neighbour, middleware, tools=tools)


both_hosts = pytest.mark.parametrize("build", [hand_written, with_neighbour])


def standing(out):
    replies = [message for message in out["messages"] if message.type == "ai"]
    return [m.text for m in replies if not m.response_metadata.get("sculpt", {}).get("withdrawn")]


@both_hosts
@pytest.mark.parametrize("added", AROUND)
@pytest.mark.parametrize("answers", [True, "decisions"])
def test_the_answer_is_reviewed_and_withdrawn_whole(build, added, answers):
    def triage(request):
        return {"kind": "false_claim" if "You get 50." in text_in(request) else "small_talk"}

    inner = Scripted("You get 50.", then=triage)
    middleware = SculptMiddleware(reviewer({1: CORRECTION}), review={"answers": answers})
    out = run(graph := build(inner, middleware, AROUND[added]))
    assert standing(out) == [m.text for m in AROUND[added](AIMessage("You get 5.")) if m.type == "ai"]
    assert out["sculpt_status"] == "done" and out.get("sent", False) == (build is hand_written)
    withdrawn = {key for event in out["events"] for key in event.get("withdrawn", [])}
    assert [m.text for m in out["messages"] if m.type == "ai" and m.id not in withdrawn] == standing(out)

    inner.script.append("Goodbye.")
    run(graph, "Thank you.")
    assert "You get 50." not in text_in(next(r for r in inner.requests if r[-1].text == "Thank you."))


@both_hosts
def test_words_before_calls_do_not_put_off_a_routine_review(build):
    middleware = SculptMiddleware(reviewer(), review={"every": 2})
    assert reviewed(run(build(Scripted(*fetches(4)), middleware, AROUND["words before"]))) == [2, 4, 5]


@both_hosts
def test_a_call_with_words_before_it_is_corrected(build):
    right = {
        "action": "rewrite_context",
        "reason": "Too much.",
        "calls": [{"name": "refund", "args": {"amount": 5}}],
    }
    inner, paid = Scripted(call("refund", amount=50)), []
    middleware = SculptMiddleware(reviewer({1: right}))
    run(build(inner, middleware, AROUND["words before"], [refund_tool(paid)]))
    assert paid == [5] and text_in(inner.requests[-1]).count("One moment.") == 1


def test_a_call_that_the_node_makes_of_text_passes_the_gate():
    def parse(reply):
        return [call("refund", amount=int(reply.text)) if reply.text.isdigit() else reply]

    paid, no = [], {"action": "rollback", "reason": "Too much.", "note": "It cost 5."}
    middleware = SculptMiddleware(reviewer({1: no}))
    out = run(hand_written(Scripted("50", "5"), middleware, parse, [refund_tool(paid)]))
    assert (paid, out["sculpt_status"], out["sent"]) == ([5], "done", True)


@pytest.mark.parametrize("around", [lambda _: [], lambda reply: [HumanMessage(reply.text)]])
def test_a_node_that_drops_the_reply_is_refused(around):
    with pytest.raises(SettingsError, match="agent must add the model's reply to `messages`"):
        run(hand_written(Scripted(), SculptMiddleware(), around))


def test_an_answer_that_a_neighbour_removes_is_not_done():
    @after_model
    def censor(state, runtime):
        last = state["messages"][-1]
        return {"messages": [RemoveMessage(last.id)]} if last.text == "Secret." else None

    agent = host(Scripted("Hello.", "Secret.", "Goodbye."), censor, SculptMiddleware(reviewer()))
    outs = [run(agent, text) for text in ("Hi.", "Tell me.", "Bye.")]
    assert [out["sculpt_status"] for out in outs] == ["done", None, "done"]
    assert [[end["answer"] for end in events(out, "end")] for out in outs] == [["Hello."], [], ["Goodbye."]]
