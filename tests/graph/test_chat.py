"""What a chat does between invocations: edits, clears, asks again, or keeps only the messages."""

import pytest
from langchain_core.messages import HumanMessage, RemoveMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command
from scripted import THREAD, Scripted, call, fetch, fetches, reviewer, run, sculptor, text_in
from shorthand import back_to, ending, managed, returning, verdicts

from context_sculpting.context import Offload
from context_sculpting.graph import SculptError, compact, rewind
from context_sculpting.review import Review


def test_an_edited_question_is_the_one_that_is_reviewed_and_rolled_back_to():
    inner, outer = Scripted("Paris.", "Bonn.", "Berlin."), reviewer({2: back_to(0)})
    graph = sculptor(inner, outer)
    answer = run(graph, [HumanMessage("Capital of France?", id="1")])["messages"][-1]
    run(graph, [HumanMessage("Capital of Germany?", id="1"), RemoveMessage(answer.id)])
    digest = text_in(outer.requests[1])
    assert "Germany" in digest and "France" not in digest and "Paris" not in digest
    assert text_in(inner.requests[-1]) == "Capital of Germany?"


def test_a_cleared_conversation_is_gone_for_the_reviewer_too():
    graph = sculptor(Scripted(), outer := reviewer())
    run(graph, "The old task.")
    run(graph, [RemoveMessage(REMOVE_ALL_MESSAGES), HumanMessage("The new task.")])
    assert "old task" not in text_in(outer.requests[-1]) and "new task" in text_in(outer.requests[-1])


def test_a_late_review_cannot_end_the_run_before_the_next_question_has_a_reply():
    outer = Scripted(then=ending(), model_name="gpt-5.4")
    graph = sculptor(Scripted("One.", "Two."), outer, review=Review(every=1, answers=False))
    run(graph)
    assert run(graph, "And?")["messages"][-1].text == "Two." and outer.requests


def test_the_cool_down_ends_with_the_question():
    graph = sculptor(Scripted("Bad.", "Good.", "Bad.", "Good."), reviewer({1: back_to(0), 3: back_to(2)}))
    assert verdicts(run(graph)) == verdicts(run(graph, "Next.")) == ["rollback", "pass_through"]


def test_a_required_review_lets_no_answer_through_without_a_verdict():
    outer = Scripted(then="I do not like it.", model_name="gpt-5.4")
    with pytest.raises(SculptError, match="reviewer is down"):
        run(sculptor(Scripted(), outer, review=Review(required=True)))


def test_without_a_checkpointer_the_messages_remember_what_cannot_be_undone():
    pay = returning("Paid.", name="pay", effects="irreversible")
    inner = Scripted(call("pay"), *fetches(14, 900), "One.", *fetches(14, 900, "more"), call("pay"), "Two.")
    graph = sculptor(inner, tools=[fetch, pay], checkpointer=None)
    run(graph, [*run(graph, config={})["messages"], HumanMessage("Go on.")], {})
    assert len(pay.metadata["made"]) == 1 and "Do not repeat them" in text_in(inner.requests[-1])


def test_the_outcome_of_an_irreversible_call_outlasts_its_dropped_result():
    pay, inner = (
        returning("Paid Bob.", name="pay", effects="irreversible"),
        Scripted(call("pay"), *fetches(3)),
    )
    manager = managed(Offload.drop("tool_results").when(preserve_recent=1))
    run(sculptor(inner, tools=[fetch, pay], context_manager=manager))
    assert "Paid Bob." in text_in(inner.requests[-1])


def test_a_refused_request_leaves_an_approval_waiting():
    graph = sculptor(Scripted("Bad.", "Good."), reviewer({1: back_to(0)}), review=Review(approve=True))
    run(graph)
    for refused in (lambda: rewind(graph, THREAD, 99), lambda: compact(graph, THREAD, "7-9")):
        with pytest.raises(SculptError):
            refused()
    assert graph.invoke(Command(resume="accept"), THREAD)["messages"][-1].text == "Good."


def test_a_summary_of_one_turn_does_not_replace_the_log_of_many():
    run(graph := sculptor(Scripted(*fetches(14, 900))))
    with pytest.raises(SculptError, match=r"Turns 1-\d+ are one entry"):
        compact(graph, THREAD, "2", summary="Turn 2 fetched a page.")


def test_a_rewind_takes_the_structured_answer_back():
    graph = sculptor(Scripted(call("final_answer", n=1)), response_format={"type": "object"})
    assert run(graph)["structured_response"] == {"n": 1}
    assert rewind(graph, THREAD, 0)["structured_response"] is None
