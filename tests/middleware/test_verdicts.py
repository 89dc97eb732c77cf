import pytest
from hosts import REWRITE, ROLLBACK, TERMINATE, host, refund_tool, said
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from scripted import (
    PASS,
    THREAD,
    Scripted,
    call,
    check_valid,
    events,
    fetch,
    fetches,
    reviewer,
    run,
    sculptor,
    text_in,
)
from shorthand import both_ways, noted

from context_sculpting.graph import SculptMiddleware, SettingsError
from context_sculpting.review import Review


@both_ways
@pytest.mark.parametrize("turn", [3, 4], ids=["midway", "at the answer"])
@pytest.mark.parametrize("verdict", [PASS, REWRITE, ROLLBACK, TERMINATE], ids=lambda v: v["action"])
def test_each_verdict_does_what_it_does_in_the_graph(play, turn, verdict):
    script = fetches(3)
    ours, theirs = Scripted(*script), Scripted(*script)
    out = play(host(ours, SculptMiddleware(reviewer({turn: verdict}), review="every_turn")))
    graph = run(sculptor(theirs, reviewer({turn: verdict}), review="every_turn"))

    assert list(map(said, ours.requests)) == list(map(said, theirs.requests))
    assert out["sculpt_status"] == graph["status"]
    assert [e["type"] for e in out["events"]] == [e["type"] for e in graph["events"]]
    assert verdict["action"] in [event["action"] for event in events(out, "verdict")]
    assert out["sculpt_usage"]["outer"]["calls"] == graph["usage"]["outer"]["calls"]
    # The host has every turn, the abandoned ones too, and nothing of the harness's.
    assert [m.text for m in out["messages"] if m.type == "human"] == ["The task."]
    assert sum(m.type == "ai" for m in out["messages"]) == len(ours.requests) + (verdict is TERMINATE)


def test_the_output_has_status_and_usage_and_nothing_private():
    out = host(Scripted(*fetches(2)), SculptMiddleware(reviewer())).invoke({"messages": "Go."}, THREAD)
    ours = ("status", "usage", "estimated_saving", "reviewer_verdicts")
    assert out.keys() == {"messages", *(f"sculpt_{key}" for key in ours)}
    assert out["sculpt_status"] == "done"
    assert {role: spend["calls"] for role, spend in out["sculpt_usage"].items()} == {"inner": 3, "outer": 1}
    assert not any("sculpt" in str(message.response_metadata) for message in out["messages"])


def test_a_turn_adds_no_step_to_the_host():
    def steps(*middleware):
        agent = host(Scripted(*fetches(12)), *middleware)
        return len(list(agent.stream({"messages": "Go."}, THREAD)))

    assert steps(SculptMiddleware(reviewer(), review="every_turn")) == steps() + 2


def test_the_message_stream_is_what_it_was():
    def streamed(*middleware):
        agent = host(Scripted(*fetches(12, tokens=900), window=6_000 if middleware else 99_000), *middleware)
        return said(m for m, _ in agent.stream({"messages": "Go."}, THREAD, stream_mode="messages"))

    assert streamed(SculptMiddleware(reviewer(), context_manager={"summarizer": Scripted()})) == streamed()


def test_without_a_checkpointer_there_is_no_rollback():
    outer = reviewer({2: ROLLBACK})
    agent = host(Scripted(*fetches(2)), SculptMiddleware(outer, review="every_turn"), checkpointer=None)
    assert not events(run(agent), "rollback")
    assert "there is no checkpoint" in text_in(outer.requests[0])


@both_ways
@pytest.mark.parametrize("turn", [2, 3], ids=["midway", "at the answer"])
@pytest.mark.parametrize("answer", ["accept", "refuse"])
def test_approval_in_another_process_pays_for_no_review_twice(play, turn, answer):
    inner, outer, saver = Scripted(*fetches(2)), reviewer({turn: ROLLBACK}), InMemorySaver()

    def agent():
        review = Review(schedule="every_turn", approve=True)
        return host(inner, SculptMiddleware(outer, review=review), checkpointer=saver)

    assert play(agent())["__interrupt__"][0].value["type"] == "approval"
    out = play(agent(), Command(resume=answer))
    assert len(outer.requests) == len(inner.requests) == out["sculpt_usage"]["outer"]["calls"]
    assert bool(events(out, "rollback")) == (answer == "accept")
    assert out["sculpt_status"] == "done"
    assert all(message.text or message.tool_calls for message in out["messages"])


@both_ways
def test_a_person_gives_each_verdict_once(play):
    inner, saver = Scripted(*fetches(2)), InMemorySaver()
    asked, given = [], "The task."
    for verdict in (PASS, PASS, ROLLBACK, PASS, None):
        out = play(host(inner, SculptMiddleware("human", review="every_turn"), checkpointer=saver), given)
        asked += [pause.value["turn"] for pause in out.get("__interrupt__", [])]
        given = Command(resume=verdict)
    assert asked == [1, 2, 3, 4]
    assert inner.requests[-1][-1].text == noted("doc2 is useless.")
    assert (out["sculpt_status"], out["messages"][-1].text) == ("done", "Done.")


@both_ways
def test_the_advisor_sees_the_hosts_prompt_and_is_paid_for(play):
    inner, outer = Scripted(call("ask_advisor", question="Which?")), Scripted("The second.")
    middleware = SculptMiddleware(outer, review=Review(advisor=True, answers=False))
    out = play(host(inner, middleware, system_prompt="Be a librarian."))
    assert inner.requests[-1][-1].text == "The second."
    assert "Be a librarian." in text_in(outer.requests[0])
    assert out["sculpt_usage"]["advisor"]["calls"] == 1


def test_an_irreversible_call_is_listed_after_a_rollback_and_its_repeat_held():
    made = []
    inner = Scripted(*fetches(1), call("refund", amount=5), call("refund", amount=5))
    middleware = SculptMiddleware(reviewer({2: ROLLBACK}), review=Review(schedule="every_turn", before=False))
    run(host(inner, middleware, tools=[fetch, refund_tool(made)]))
    assert made == [5]
    assert "cannot be undone" in text_in(inner.requests[2])


@both_ways
@pytest.mark.parametrize(
    ("limit", "status"), [({"max_turns": 2}, "max_turns"), ({"max_cost_usd": 1e-9}, "max_cost")]
)
def test_a_limit_ends_the_run_and_the_thread_goes_on(play, limit, status):
    inner = Scripted(*fetches(2))
    agent = host(inner, SculptMiddleware(**limit))
    out = play(agent)
    assert (out["sculpt_status"], len(inner.requests)) == (status, limit.get("max_turns", 1))
    check_valid(out["messages"][:-1])
    inner.script.clear()
    assert play(agent, "Go on.")["sculpt_status"] == "done"


def test_a_reply_that_was_cut_off_is_asked_for_again():
    inner = Scripted(AIMessage("The ans", response_metadata={"finish_reason": "length"}))
    out = run(host(inner, SculptMiddleware()))
    assert [m.type for m in inner.requests[1]] == ["human", "ai", "human"]
    assert [m.text for m in out["messages"]] == ["The task.", "The ans", "Done."]


def test_a_tool_of_the_hosts_may_not_hide_the_retrieval_tool():
    agent = host(
        Scripted(), SculptMiddleware(), tools=[fetch.model_copy(update={"name": "retrieve_context"})]
    )
    with pytest.raises(SettingsError, match=r"'retrieve_context'.*Rename yours"):
        run(agent)


def test_a_bad_option_is_named():
    with pytest.raises(SettingsError, match=r"review: .*every_turn"):
        SculptMiddleware(review="evry_turn")
