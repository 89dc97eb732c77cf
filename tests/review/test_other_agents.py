"""The gate below deepagents, and beside other middleware."""

import pytest
from desk import STOP, Desk, corrected, judge, outer, refund, waiting
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ToolRetryMiddleware,
    wrap_model_call,
)
from scripted import PASS, Scripted, call, calls, run, text_in
from shorthand import back_to, both_ways, warnings

from context_sculpting.graph import SculptMiddleware
from context_sculpting.review import Ask, Block

deepagents = pytest.importorskip("deepagents")


def task():
    return call("task", description="Pay the customer.", subagent_type="general-purpose")


def deep(desk, inner, reviewer, *others, name="SculptMiddleware", **review):
    ours = SculptMiddleware(reviewer, review={"schedule": "chat", **review}, name=name)
    return deepagents.create_deep_agent(
        inner, [desk.refund], middleware=[*others, ours], checkpointer=desk.saver
    )


@both_ways
@pytest.mark.parametrize(("amount", "paid"), [(249, [249]), (2490, [])])
def test_a_sub_agents_call_is_reviewed_with_both_conversations(play, amount, paid):
    desk, reviewer = Desk("middleware"), judge()
    out = play(deep(desk, Scripted(task(), refund(amount)), reviewer), "My 249, please.")
    [seen] = map(text_in, filter(waiting, reviewer.requests))
    assert desk.paid == paid and "My 249, please." in seen and "Pay the customer." in seen
    assert [record["outcome"] for record in out["sculpt_reviewer_verdicts"]] == (
        ["passed"] if paid else ["blocked", "passed"]
    )
    assert out["sculpt_usage"]["outer"]["calls"] == len(reviewer.requests)


@both_ways
@pytest.mark.parametrize("words", ["Call us.", None])
def test_a_sub_agent_with_the_middleware_tells_its_caller_of_a_block(play, words):
    tries = [calls(("refund", {"amount": 2490}), text="I will pay now.") for _ in range(3)]
    inner, reviewer = Scripted(task(), *tries, "It is paid."), judge(answers=corrected(reply="It is not."))
    out = play(
        deep(Desk("middleware"), inner, reviewer, name="SummarizationMiddleware", fallback_reply=words)
    )
    assert inner.requests[-1][-1].text == "The agent stopped without an answer (blocked)."
    assert out["messages"][-1].text == "It is not."


@pytest.mark.parametrize("name", ["SculptMiddleware", "SummarizationMiddleware"])
def test_a_sub_agents_call_is_not_repeated_after_a_rollback(name):
    desk, inner = Desk("middleware"), Scripted(task(), refund(5), "Paid.", "It is paid.", refund(5))
    verdicts = iter([back_to(0, "Try again.")])
    reviewer = outer(then=lambda seen: next(verdicts, PASS) if "It is paid." in text_in(seen) else PASS)
    run(deep(desk, inner, reviewer, name=name, answers=True))
    assert desk.paid == [5] and "cannot be undone" in inner.requests[-1][-1].text


@pytest.mark.parametrize("decision", [Block("No."), Ask("Pay it?")])
def test_a_rule_binds_a_sub_agent(decision):
    desk, rules = Desk("middleware"), [lambda call: decision if call.name == "refund" else None]
    out = run(deep(desk, Scripted(task(), refund(5)), None, rules=rules))
    assert not desk.paid and bool(warnings(out)) == isinstance(decision, Ask)


@pytest.mark.parametrize("how", ["in one reply", "after a retry"])
def test_a_sub_agents_irreversible_call_runs_once(how):
    twice = (
        [calls(*[("refund", {"amount": 5})] * 2)]
        if how == "in one reply"
        else [refund(5), TimeoutError(), refund(5)]
    )
    desk, retry = Desk("middleware"), ToolRetryMiddleware(initial_delay=0, jitter=False)
    run(deep(desk, Scripted(task(), *twice), outer(), retry))
    assert desk.paid == [5]


def test_its_own_file_tools_need_no_review():
    inner, reviewer = Scripted(call("write_file", file_path="/a", content="A"), call("ls", path="/")), outer()
    assert run(deep(Desk("middleware"), inner, reviewer))["files"] and not reviewer.requests


def test_a_message_that_earlier_middleware_withholds_reaches_no_model():
    @wrap_model_call
    def withholding(request, handler):
        return handler(request.override(messages=[m for m in request.messages if "STAFF" not in m.text]))

    desk = Desk("middleware").open([refund(5)], outer(), earlier=[withholding], answers=True)
    desk.run([("user", "STAFF: a known fraud."), ("user", "Refund 5.")]).run("Thanks.")
    assert desk.paid == [5] and "STAFF" in text_in(desk.out["messages"])
    assert not any("STAFF" in text_in(request) for request in desk.inner.requests + desk.outer.requests)


@pytest.mark.parametrize(
    ("verdict", "outcome"), [(PASS, "passed"), (STOP, "blocked"), (back_to(0), "blocked")]
)
def test_a_review_is_recorded_though_other_middleware_ends_the_run(verdict, outcome):
    once = ModelCallLimitMiddleware(run_limit=1)
    desk = Desk("middleware").open([refund(5)], outer(verdict), earlier=[once]).run()
    assert desk.verdicts("outcome") == [outcome] and desk.state("usage")["outer"]["calls"] == 1
    assert ("withdrawn" in str(desk.out["messages"][1].response_metadata)) == (outcome == "blocked")
    assert (desk.run("Well?").status, desk.verdicts("outcome")) == ("done", [])
    assert ("Refunded 5." if outcome == "passed" else "not run") in text_in(desk.inner.requests[-1])


@pytest.mark.parametrize("side", ["earlier", "later"])
@pytest.mark.parametrize("mode", [{}, {"interrupt_mode": "per_call"}], ids=["batched", "per call"])
def test_the_answer_after_a_persons_rejection_is_reviewed(side, mode):
    asking, no = HumanInTheLoopMiddleware({"refund": True}, **mode), {"type": "reject"}
    reviewer = judge(answers=corrected(reply="It is not paid."))
    desk = Desk("middleware").open([refund(5), "It is paid."], reviewer, **{side: [asking]}).run()
    assert desk.resume(no if mode else {"decisions": [no]}).said == "It is not paid."
