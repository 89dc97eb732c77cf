"""What is recorded of each review, and a reviewer that only observes."""

import pytest
from desk import STOP, Desk, corrected, everywhere, in_each_host, in_turn, judge, outer, refund
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from scripted import PASS, THREAD, call, calls, events, fetches, text_in
from shorthand import as_sent, back_to, ending, returning, rewriting, saying

DOWN = RuntimeError("down")


@everywhere
def test_an_event_says_what_became_of_the_calls(desk):
    desk.open([refund(2490), refund(249), refund(1)], outer(STOP, PASS, then=DOWN)).run()
    assert desk.verdicts("outcome", "calls", "action", "proposed", "note") == [
        ("blocked", "blocked", "block", "rollback", "The total is 249."),
        ("passed", "passed", "pass_through", "pass_through", None),
        ("failed", "blocked", None, None, None),
    ]
    assert [record["outcome"] for record in desk.state("reviewer_verdicts")] == desk.verdicts("outcome")
    assert (desk.status, desk.paid) == ("unreviewed", [249])


@in_each_host
@pytest.mark.parametrize("fault", [DOWN, "I cannot say."])
def test_a_failed_review_of_turns_or_of_an_answer_is_no_pass(desk, fault):
    desk.open(fetches(1), outer(then=fault), schedule="every_turn").run()
    assert desk.verdicts("outcome", "action") == [("failed", None)] * 2 and all(desk.verdicts("problem"))


@everywhere
def test_the_outcome_is_on_the_trace(desk):
    def runs_in(run):
        return [run, *(below for child in run.child_runs for below in runs_in(child))]

    tracer = RunCollectorCallbackHandler()
    desk.open([refund(2490), refund(249)], judge()).run(config=THREAD | {"callbacks": [tracer]})
    [root] = tracer.traced_runs
    found = [run for run in runs_in(root) if run.name == "verdict"]
    assert [run.metadata["sculpt_outcome"] for run in found] == ["blocked", "passed"]
    assert "sculpt:blocked" in found[0].tags and found[0].outputs["note"] == "The total is 249."


OPINIONS = {
    "block": STOP,
    "rollback": back_to(0, "No."),
    "rewrite": rewriting(saying("No.")),
    "correction": corrected(("refund", {"amount": 1})),
    "terminate": ending("failure"),
    "prose": "I cannot say.",
    "down": DOWN,
}


@in_turn("opinion", OPINIONS.values())
def test_an_observer_changes_nothing(desk, opinion):
    script = [calls(("give", {}), ("give", {})), refund(2490), *fetches(1), "Paid."]
    alone = Desk(desk.host).open(script, tools=[returning("ok", effects=None)]).run()
    options = {"verdicts": [], "schedule": "every_turn", "required": True, "approve": True, "escalate": 2}
    desk.open(script, outer(then=opinion), tools=[returning("ok", effects=None)], **options).run()

    assert (desk.status, desk.said, desk.paid) == ("done", "Paid.", [2490])
    assert list(map(as_sent, desk.inner.requests)) == list(map(as_sent, alone.inner.requests))
    assert desk.verdicts("calls")[:2] == ["observed"] * 2
    assert not any(event.get("withdrawn") for event in desk.out["events"])
    proposed = opinion["action"] if isinstance(opinion, dict) else None
    assert set(desk.verdicts("outcome", "proposed")) == {("observed" if proposed else "failed", proposed)}


@in_each_host
def test_a_call_that_is_too_long_for_an_observer_runs(desk):
    give = returning("ok", effects="irreversible")
    desk.open([call("give", what="word " * 5_000)], outer(window=8_000), tools=[give], verdicts=[]).run()
    assert len(give.metadata["made"]) == 1 and desk.verdicts("outcome", "calls") == [("failed", "observed")]


@in_each_host
def test_a_turn_is_not_reviewed_both_before_and_after(desk):
    desk.open([refund(1), *fetches(1)], outer(), schedule="every_turn").run()
    assert desk.verdicts("turn", "trigger") == [(1, "before a call"), (2, "routine"), (3, "final answer")]


@in_each_host
def test_the_agent_never_reads_the_reason(desk):
    desk.open([refund(2490), "Paid."], judge(answers=back_to(None, "Nothing was paid."))).run()
    assert events(desk.out, "verdict") and "SECRET-REASON" not in text_in(desk.inner.requests[-1])
