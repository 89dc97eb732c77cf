"""Beside the host's other features and middleware."""

import pytest
from hosts import REWRITE, ROLLBACK, host, refund_tool, said
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ModelFallbackMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    ToolRetryMiddleware,
    before_agent,
    before_model,
    dynamic_prompt,
    wrap_model_call,
)
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from pydantic import BaseModel
from scripted import Scripted, call, calls, events, fetch, fetches, filler, reviewer, run, text_in
from shorthand import both_ways

from context_sculpting.graph import SculptMiddleware

EMAIL = "ada@example.com"
both_orders = pytest.mark.parametrize("order", [1, -1], ids=["first", "last"])


@tool
def lookup(n: int) -> str:
    """Find a customer."""
    return f"{EMAIL}\n{filler(f'customer{n}', 3_000)}"


lookup.metadata = {"effects": "none"}


@before_model
def late_redaction(state, runtime):
    found = [m for m in state["messages"] if EMAIL in m.text]
    return {"messages": [m.model_copy(update={"content": m.text.replace(EMAIL, "X")}) for m in found]}


@both_orders
@pytest.mark.parametrize("store", [None, InMemoryStore])
@pytest.mark.parametrize("own", [False, True], ids=["PIIMiddleware", "a hook"])
def test_what_is_redacted_reaches_no_model_and_nothing_that_is_kept(order, store, own):
    inner = Scripted(*[calls(("lookup", {"n": n}), text=f"For {EMAIL}.") for n in range(6)], window=8_000)
    outer, summarizer, store = reviewer({3: ROLLBACK}), Scripted(then="A summary."), store and store()
    strategies = [{"summarize": "*", "when": {"utilization": 0.7, "preserve_recent": 2}}]
    manager = {"strategies": strategies, "summarizer": summarizer}
    middleware = SculptMiddleware(outer, review={"every": 1}, context_manager=manager)
    pii = late_redaction if own else PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True)
    out = run(host(inner, *[middleware, pii][::order], tools=[lookup], store=store), f"I am {EMAIL}.")

    stored = [item.value for item in store.search((), limit=999)] if store else out["sculpt_stash"]
    assert stored and out["sculpt_digest"] and summarizer.requests and events(out, "rollback")
    assert EMAIL not in repr([out, stored, inner.requests, outer.requests, summarizer.requests])


@both_orders
@pytest.mark.parametrize(
    ("mode", "decision", "paid"),
    [
        ("batched", {"type": "approve"}, [100]),
        ("batched", {"type": "edit", "edited_action": {"name": "refund", "args": {"amount": 7}}}, [7]),
        ("batched", {"type": "reject"}, []),
        ("per_call", {"type": "approve"}, [100]),
        ("per_call", {"type": "reject"}, []),
    ],
)
def test_a_persons_decision_is_what_the_model_learns(order, mode, decision, paid):
    made, saver, inner = [], InMemorySaver(), Scripted(*fetches(1), call("refund", amount=100))

    def agent():
        ours = SculptMiddleware(reviewer({2: ROLLBACK}), review={"schedule": "every_turn", "before": False})
        gate = HumanInTheLoopMiddleware({"refund": True}, interrupt_mode=mode)
        return host(inner, *[ours, gate][::order], tools=[fetch, refund_tool(made)], checkpointer=saver)

    assert run(agent())["__interrupt__"]
    out = run(agent(), Command(resume={"decisions": [decision]} if mode == "batched" else decision))
    assert (made, out["sculpt_status"]) == (paid, "done")
    listed = [line for line in text_in(inner.requests[-1]).splitlines() if line.startswith("turn 2: refund")]
    assert [f'refund({{"amount": {amount}}})' in line for line in listed for amount in paid] == [True] * len(
        paid
    )
    assert len(listed) == len(paid)


class Verdict(BaseModel):
    """The result."""

    score: int


@both_ways
@pytest.mark.parametrize("native", [False, True])
def test_a_structured_answer_is_reviewed_and_can_be_sent_back(play, native):
    answers = [{"score": n} if native else call("Verdict", score=n) for n in (1, 2)]
    inner, outer = Scripted(*fetches(1), *answers), reviewer({2: REWRITE})
    form = (ProviderStrategy if native else ToolStrategy)(Verdict)
    out = play(host(inner, SculptMiddleware(outer), response_format=form))
    assert (out["structured_response"], out["sculpt_status"]) == (Verdict(score=2), "done")
    assert [e["action"] for e in events(out, "verdict")] == ["rewrite_context", "pass_through"]


def test_a_structured_answer_survives_a_persons_review():
    agent = host(Scripted({"score": 1}), SculptMiddleware("human"), response_format=Verdict)
    run(agent)
    out = run(agent, Command(resume={"action": "pass_through", "reason": "Fine."}))
    assert out["structured_response"] == Verdict(score=1)


def test_a_return_direct_result_is_the_answer_even_after_a_restart():
    refund, saver = refund_tool([]), InMemorySaver()
    refund.return_direct = True
    inner, outer = Scripted(call("refund", amount=3)), reviewer()

    def agent():
        options = {"tools": [refund], "checkpointer": saver, "interrupt_before": ["tools"]}
        return host(inner, SculptMiddleware(outer), system_prompt="Be fair.", **options)

    run(agent())
    out = run(agent(), None)
    assert (len(inner.requests), out["messages"][-1].text) == (1, "Refunded 3.")
    assert events(out, "end")[0]["answer"] == "Refunded 3."
    assert "Be fair." in text_in(outer.requests[0])


@both_ways
def test_errors_of_the_hosts_model_and_tools_are_the_hosts(play):
    with pytest.raises(ConnectionError):
        play(host(Scripted(ConnectionError("down")), SculptMiddleware()))

    attempts = []

    @tool
    def flaky() -> str:
        """Fail once."""
        attempts.append(1)
        return str(1 // (len(attempts) - 1))

    retry = ToolRetryMiddleware(initial_delay=0, retry_on=(ZeroDivisionError,))
    agent = host(Scripted(call("flaky")), retry, SculptMiddleware(), tools=[flaky])
    assert play(agent)["messages"][2].text == "1"


@both_orders
def test_a_fallback_model_costs_no_second_review(order):
    outer, spare = reviewer(), Scripted(*fetches(2))
    middleware = [SculptMiddleware(outer, review="every_turn"), ModelFallbackMiddleware(spare)][::order]
    out = run(host(Scripted(then=ConnectionError("down")), *middleware))
    assert len(outer.requests) == out["sculpt_usage"]["outer"]["calls"] == len(spare.requests) == 3


def test_an_empty_reply_is_asked_for_again_and_then_left_to_the_host():
    assert run(host(Scripted(""), SculptMiddleware()))["messages"][-1].text == "Done."
    out = run(host(Scripted(then=""), SculptMiddleware()))
    assert (said(out["messages"][1:-1]), out["sculpt_usage"]["inner"]["calls"]) == ([("ai", "", [])], 3)
    assert out["sculpt_status"] == "incomplete" and "could not" in out["messages"][-1].text


def test_an_overflow_is_cured_where_the_window_was_wrong():
    inner = Scripted(*fetches(8, tokens=1_500), window=3_000, profile={"max_input_tokens": 100_000})
    out = run(host(inner, SculptMiddleware(context_manager={"summarizer": Scripted()})))
    assert inner.refused and out["sculpt_status"] == "done" and not inner.script


@both_orders
@pytest.mark.parametrize(
    "second", [*fetches(1), AIMessage("Cut", response_metadata={"finish_reason": "length"})]
)
def test_a_run_that_other_middleware_ends_stays_ended(order, second):
    inner = Scripted(*fetches(1), second)
    out = run(host(inner, *[SculptMiddleware(reviewer()), ModelCallLimitMiddleware(run_limit=2)][::order]))
    assert (len(inner.requests), out.get("sculpt_status")) == (2, None)


@both_orders
def test_a_run_that_never_reaches_the_model_does_not_keep_the_last_status(order):
    @before_agent(can_jump_to=["end"])
    def guard(state, runtime):
        refuses = state["messages"][-1].text == "Rude."
        return {"messages": [AIMessage("No.")], "jump_to": "end"} if refuses else None

    agent = host(Scripted(), *[SculptMiddleware(reviewer()), guard][::order])
    assert [run(agent, text)["sculpt_status"] for text in ("Hi.", "Rude.", "Bye.")] == ["done", None, "done"]


def test_replies_that_earlier_middleware_drops_are_counted():
    @wrap_model_call
    def third_try(request, handler):
        return [handler(request) for _ in range(3)][-1]

    inner = Scripted(*fetches(3))
    out = run(host(inner, third_try, SculptMiddleware()))
    assert out["sculpt_usage"]["inner"]["calls"] == len(inner.requests) == 6


@both_orders
def test_what_other_middleware_puts_in_one_request_is_sent(order):
    @wrap_model_call
    def retrieval(request, handler):
        task, *rest = request.messages
        loud = task.model_copy(update={"content": task.text.upper()})
        return handler(
            request.override(messages=[HumanMessage("Before."), loud, *rest, HumanMessage("After.")])
        )

    inner = Scripted(*fetches(1))
    run(host(inner, *[SculptMiddleware(), retrieval][::order]))
    assert [m.text for m in inner.requests[1] if m.type == "human"] == ["Before.", "THE TASK.", "After."]


def test_each_threads_reviewer_sees_that_threads_prompt():
    @dynamic_prompt
    def prompt(request):
        return f"Serve {request.state['messages'][0].text}"

    outer = reviewer()
    agent = host(Scripted(), prompt, SculptMiddleware(outer))
    agent.batch(
        [{"messages": f"user{n}"} for n in range(6)], [{"configurable": {"thread_id": n}} for n in range(6)]
    )
    seen = [[n for n in range(6) if f"user{n}" in text_in(request)] for request in outer.requests]
    assert sorted(seen) == [[n] for n in range(6)]


@both_orders
def test_langchains_summary_replaces_what_it_removed_and_is_not_the_users(order):
    inner, outer = Scripted(*fetches(5)), reviewer()
    theirs = SummarizationMiddleware(
        Scripted(then="Their summary."), trigger=("messages", 6), keep=("messages", 2)
    )
    out = run(host(inner, *[SculptMiddleware(outer, review="every_turn"), theirs][::order]))
    assert said(inner.requests[-1]) == said(out["messages"][:-1])
    assert "Their summary." in text_in(outer.requests[-1]) and "\nuser:" not in text_in(outer.requests[-1])


@pytest.mark.parametrize("first", [True, False])
def test_a_message_that_a_neighbour_replaces_is_not_sent_as_well(first):
    @wrap_model_call
    def hide(request, handler):
        said = [
            HumanMessage(m.text.replace("4111", "[card]")) if m.type == "human" else m
            for m in request.messages
        ]
        return handler(request.override(messages=said))

    inner, both = Scripted(*fetches(1)), [hide, SculptMiddleware()]
    create_agent(inner, [fetch], middleware=both if first else both[::-1]).invoke({"messages": "It is 4111."})
    assert [m.text for m in inner.requests[-1] if m.type == "human"] == ["It is [card]."]
