"""A call that must be reviewed first runs only after a pass. The models are scripted."""

import json

import pytest
from hosts import host, refund_tool
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from scripted import PASS, THREAD, Scripted, call, calls, events, fetch, run, sculptor, text_in
from shorthand import back_to, both_ways, ending, managed, returning, rewriting, saying

from context_sculpting.context import Offload
from context_sculpting.graph import SculptMiddleware, SettingsError, as_tool
from context_sculpting.review import Review

STOP = back_to(None, "The total is 249.")


def in_graph(inner, outer, tools, checkpointer=True, **options):
    saver = InMemorySaver() if checkpointer is True else checkpointer
    return sculptor(inner, outer, tools=tools, checkpointer=saver, **{"review": "chat", **options})


def in_middleware(inner, outer, tools, checkpointer=True, system_prompt=None, **options):
    saver = InMemorySaver() if checkpointer is True else checkpointer
    ours = SculptMiddleware(outer, **{"review": "chat", **options})
    return host(inner, ours, tools=tools, checkpointer=saver, system_prompt=system_prompt)


both_hosts = pytest.mark.parametrize("make", [in_graph, in_middleware])


def status(out):
    return out.get("status") or out.get("sculpt_status")


def waiting(request):
    return request[-1].text.partition("These calls have not run yet:")[2].split("\nYour ")[0]


def judge(objection=STOP):
    """Objects to a refund of 2490."""
    return Scripted(then=lambda seen: objection if "2490" in waiting(seen) else PASS, model_name="gpt-5.4")


@both_hosts
@both_ways
@pytest.mark.parametrize("checkpointer", [True, None])
@pytest.mark.parametrize(
    "objection",
    [STOP, back_to(0, STOP["note"]), back_to("soon", STOP["note"]), rewriting(saying(STOP["note"]))],
    ids=["block", "rollback", "malformed", "rewrite"],
)
def test_an_objection_stops_every_call_of_the_reply(make, play, checkpointer, objection):
    paid, other = [], returning("ok")
    inner = Scripted(calls(("give", {}), ("refund", {"amount": 2490})), call("refund", amount=249))
    outer = judge(objection)
    out = play(make(inner, outer, [refund_tool(paid), other], checkpointer))
    assert (paid, other.metadata["made"], status(out)) == ([249], [], "done")
    told = text_in(inner.requests[1])
    assert "not run" in told and "The total is 249." in told
    assert "SECRET-REASON" not in told and "cannot be undone" not in told
    assert [len(event["blocked"]) for event in events(out, "verdict")] == [2, 0]
    assert len(outer.requests) == (out.get("usage") or out["sculpt_usage"])["outer"]["calls"] == 2


@both_hosts
def test_the_reviewer_sees_the_rules_the_tool_and_the_whole_result(make):
    rules = "Be kind. " * 2_000 + "Never refund a gift. " + "Be brief. " * 2_000
    order = "".join(f"line {n}: nothing\n" for n in range(900)).replace("450: nothing", "450: it was a gift")
    refund = refund_tool([])
    refund.description += " And so on." * 40 + " Only once an order."
    inner, outer = Scripted(call("give"), call("refund", amount=5)), judge()
    preview = managed(Offload.truncate("tool_results", preview_tokens=50).when(threshold=100))
    run(
        make(inner, outer, [refund, returning(order)], system_prompt=rules, context_manager=preview),
        "My order!",
    )
    assert "it was a gift" not in text_in(inner.requests[1])
    [seen] = map(text_in, outer.requests)
    assert all(
        text in seen for text in ("Never refund a gift.", "Only once an order.", "it was a gift", "My order!")
    )


@both_hosts
@pytest.mark.parametrize(
    ("reply", "options", "ends"),
    [
        (STOP, {}, "blocked"),
        (ending("failure"), {}, "failure"),
        (RuntimeError("down"), {}, "unreviewed"),
        ("I cannot say.", {}, "unreviewed"),
        (PASS, {"max_cost_usd": 1e-9}, "max_cost"),
    ],
)
def test_the_invocation_ends_with_the_call_not_run_and_can_go_on(make, reply, options, ends):
    paid, inner = [], Scripted(then=lambda _: call("refund", amount=1))
    agent = make(inner, Scripted(then=reply, model_name="gpt-5.4"), [refund_tool(paid)], **options)
    assert (status(run(agent)), paid) == (ends, [])
    assert len(inner.requests) == (3 if ends == "blocked" else 1)
    inner.then = "Sorry."
    assert run(agent, "Well?")["messages"][-1].text == "Sorry."
    assert "was not run" in text_in(inner.requests[-1])


@both_hosts
def test_with_approve_a_person_decides_when_the_reviewer_is_down(make):
    paid, outer = [], Scripted(then=RuntimeError("down"))
    review = Review(schedule="chat", approve=True)
    agent = make(Scripted(call("refund", amount=1)), outer, [refund_tool(paid)], review=review)
    [question] = agent.invoke({"messages": "Go."}, THREAD)["__interrupt__"]
    assert question.value["calls"][0]["args"] == {"amount": 1} and "down" in question.value["problem"]
    assert status(agent.invoke(Command(resume="pass_through"), THREAD)) == "done"
    assert (paid, len(outer.requests)) == ([1], 1)


def test_a_message_in_place_of_the_persons_verdict_runs_nothing():
    paid, inner = [], Scripted(call("refund", amount=1))
    graph = in_graph(inner, "human", [refund_tool(paid)])
    assert graph.invoke({"messages": "Go."}, THREAD)["__interrupt__"]
    run(graph, "Never mind.")
    assert not paid and "was not run" in text_in(inner.requests[-1])


def test_a_misspelt_name_is_an_error():
    with pytest.raises(SettingsError, match="Did you mean 'refund'"):
        in_graph(Scripted(), judge(), [refund_tool([])], review={"before": ["refnud"]})


@both_hosts
def test_a_passed_call_is_not_reviewed_again_after_a_restart(make):
    @tool
    def refund(amount: int) -> str:
        """Pay."""
        return f"Paid with the code {interrupt('The code?')}."

    refund.metadata = {"effects": "irreversible"}
    inner, outer, saver = Scripted(call("refund", amount=1)), judge(), InMemorySaver()
    run(make(inner, outer, [refund], saver))
    out = run(make(inner, outer, [refund], saver), Command(resume=7))
    assert "the code 7" in text_in(out["messages"])
    assert len(outer.requests) == (out.get("usage") or out["sculpt_usage"])["outer"]["calls"] == 1


@both_hosts
@pytest.mark.parametrize("beside", [[], [("fetch", {"label": "a"})]])
def test_the_review_of_a_paused_call_is_counted_once_when_a_message_drops_it(make, beside):
    pay = returning(lambda: interrupt("The code?"), effects="irreversible")
    agent = make(Scripted(calls(("give", {}), *beside)), outer := judge(), [pay, fetch])
    run(agent)
    out = run(agent, "Forget it.")
    assert len(outer.requests) == (out.get("usage") or out["sculpt_usage"])["outer"]["calls"]


@pytest.mark.parametrize("ours_first", [True, False])
@pytest.mark.parametrize(("proposed", "edited", "expected"), [(2490, 249, [249]), (249, 2490, [])])
def test_the_call_is_reviewed_as_a_person_edited_it(ours_first, proposed, edited, expected):
    paid, inner, outer, saver = [], Scripted(call("refund", amount=proposed)), judge(), InMemorySaver()

    def restarted():
        both = [SculptMiddleware(outer, review="chat"), HumanInTheLoopMiddleware({"refund": True})]
        both = both if ours_first else both[::-1]
        return host(inner, *both, tools=[refund_tool(paid)], checkpointer=saver, system_prompt="The rules.")

    run(restarted())
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"amount": edited}}}
    run(restarted(), Command(resume={"decisions": [edit]}))
    [request] = filter(waiting, outer.requests)
    assert paid == expected and "The rules." in text_in(request) and "Pay money back." in text_in(request)


@both_hosts
@pytest.mark.parametrize("before", ["irreversible", ["refund"]])
def test_a_subagents_calls_go_to_its_callers_reviewer(make, before):
    paid, outer = [], judge()
    clerk = sculptor(
        Scripted(call("refund", amount=2490), call("refund", amount=249)), tools=[refund_tool(paid)]
    )
    tools, review = [as_tool(clerk, "clerk", "Pays.")], {"schedule": "chat", "before": before}
    run(
        make(Scripted(call("clerk", input="Pay.")), outer, tools, review=review, system_prompt="The rules."),
        "My 249!",
    )
    assert paid == [249] and len(outer.requests) == 2
    assert "The rules." in text_in(outer.requests[0]) and "My 249!" in text_in(outer.requests[0])


@both_hosts
def test_a_blocked_call_that_returns_directly_is_no_answer(make):
    paid = []
    (refund := refund_tool(paid)).return_direct = True
    out = run(make(Scripted(call("refund", amount=2490), call("refund", amount=249)), judge(), [refund]))
    assert (paid, out["messages"][-1].text) == ([249], "Refunded 249.")
    assert len(events(out, "verdict")) == 2


@both_hosts
@pytest.mark.parametrize("objection", [STOP, back_to(0, "No.")])
def test_after_an_objection_the_outer_model_takes_turns(make, objection):
    paid, inner = [], Scripted(call("refund", amount=2490), "Done by the small one.")
    outer = Scripted(
        objection, call("fetch", label="a"), call("refund", amount=249), PASS, model_name="gpt-5.4"
    )
    out = run(make(inner, outer, [refund_tool(paid), fetch], review=Review(schedule="chat", escalate=2)))
    assert (paid, out["messages"][-1].text) == ([249], "Done by the small one.")
    assert [event.get("escalated", False) for event in events(out, "turn")] == [False, True, True, False]
    spend = (out.get("usage") or out["sculpt_usage"])["escalation"]
    assert (spend["model"], spend["calls"]) == ("gpt-5.4", 2)


@both_hosts
def test_records_that_lost_nothing_are_shown_once(make):
    records = [
        {"order_number": f"A{n}", "delivery_status": "delivered", "currency": "EUR"} for n in range(30)
    ]
    inner, outer = Scripted(call("give"), call("refund", amount=5)), judge()
    run(make(inner, outer, [refund_tool([]), returning(json.dumps(records))]))
    assert text_in(inner.requests[1]).count("delivery_status") == 1
    assert text_in(outer.requests[0]).count("A29") == 1
