"""A person in the outer seat, approval, and steering from code."""

import json

import pytest
from langgraph.types import Command
from scripted import THREAD, Scripted, call, events, fetches, filler, reviewer, run, sculptor, text_in
from shorthand import as_sent, back_to, both_ways, ending, noted, reachable, rewriting, saying, verdicts

from context_sculpting.graph import SculptError, apply_verdict, compact, rewind
from context_sculpting.review import Verdict


def question(graph):
    (asked,) = graph.get_state(THREAD).interrupts
    return json.loads(json.dumps(asked.value))


@both_ways
def test_a_person_gives_each_verdict(play):
    inner = Scripted(*fetches(4))
    graph = sculptor(inner, "human", review="every_turn")
    play(graph)
    assert "doc1 line" in question(graph)["context"] and question(graph)["rollback_points"] == [0]
    for answer in ["pass_through", back_to(1, "Not B."), Verdict(**rewriting("1", saying("Try C.")))]:
        out = play(graph, Command(resume=answer))
        assert [event["by"] for event in events(out, "verdict")] == ["person"]
    assert [request[-1].text for request in inner.requests[2:]] == [noted("Not B."), noted("Try C.")]
    assert play(graph, Command(resume=ending("failure")))["status"] == "failure"
    assert len(inner.requests) == 4


def test_a_person_is_asked_again_after_a_slip():
    graph = sculptor(Scripted(), "human")
    run(graph)
    for slip, hint in [("pas", "pass_through"), (back_to(7), "among 0")]:
        run(graph, Command(resume=slip))
        assert hint in question(graph)["problem"]
    assert run(graph, Command(resume="pass_through"))["status"] == "done"


def awaiting_approval(verdict, play=run, **options):
    inner, outer = Scripted(*fetches(2)), reviewer({2: verdict})
    graph = sculptor(inner, outer, review={"schedule": "every_turn", "approve": True}, **options)
    play(graph)
    return graph, inner, outer


@both_ways
@pytest.mark.parametrize("verdict", [rewriting("1"), back_to(1)], ids=["rewrite", "rollback"])
@pytest.mark.parametrize(
    ("answer", "applied"), [("accept", True), (True, True), ("refuse", False), (False, False)]
)
def test_a_person_sees_before_and_after_and_decides(play, verdict, answer, applied):
    graph, inner, outer = awaiting_approval(verdict, play)
    assert "doc2 line" in question(graph)["before"] and "doc2 line" not in question(graph)["after"]
    out = play(graph, Command(resume=answer))
    assert ("doc2 line" not in text_in(inner.requests[-1])) == applied
    assert verdicts(out)[0] == (verdict["action"] if applied else "pass_through")
    assert len(outer.requests) == 3, "the review was paid for twice"


def test_a_person_changes_an_edit():
    graph, inner, _ = awaiting_approval(back_to(1, "Theirs."))
    run(graph, Command(resume={"turn": 9}))
    assert "accept" in question(graph)["problem"]
    run(graph, Command(resume={"turn": 0, "note": "Mine."}))
    assert [message.text for message in inner.requests[-1]] == ["The task.", noted("Mine.")]


def test_files_wait_for_the_approval(tmp_path):
    inner = Scripted(call("write_file", path="a.txt", content="a"))
    review = {"schedule": "every_turn", "approve": True}
    graph = sculptor(inner, reviewer({1: back_to(0)}), review=review, workspace=tmp_path, sandbox="none")
    run(graph)
    assert (tmp_path / "a.txt").exists()
    run(graph, Command(resume="accept"))
    assert not (tmp_path / "a.txt").exists()


def test_an_edit_that_a_new_message_overtakes_is_on_record_as_not_applied():
    graph, inner, _ = awaiting_approval(back_to(0))
    first = events(run(graph, "Never mind."), "verdict")[0]
    assert (first["action"], first["proposed"]) == ("pass_through", "rollback")
    assert "doc2 line" in text_in(inner.requests[-1])


def finished(*script, **options):
    inner = Scripted(*(script or fetches(4)))
    graph = sculptor(inner, **options)
    return graph, inner, run(graph)


def test_any_verdict_can_be_applied_from_code_with_no_model_call():
    graph, inner, _ = finished()
    assert "doc4 line" not in text_in(apply_verdict(graph, THREAD, back_to(3))["messages"])
    out = apply_verdict(graph, THREAD, Verdict(**rewriting("3", saying("Mind X."))))
    assert "doc2 line" not in text_in(out["messages"])
    assert set(out) <= {"messages", "usage", "status", "estimated_saving", "reviewer_verdicts"}
    assert apply_verdict(graph, THREAD, ending("failure"))["status"] == "failure"
    assert len(inner.requests) == 5
    assert run(graph, [])["status"] == "done" and inner.requests[-1][-1].text == noted("Mind X.")


def test_a_rewind_takes_context_and_files_back_and_can_be_undone(tmp_path):
    writes = [call("write_file", path="a.txt", content=str(n)) for n in (1, 2, 3)]
    graph, inner, out = finished(*writes, workspace=tmp_path, sandbox="none", system_prompt="")
    assert as_sent(rewind(graph, THREAD, 1)["messages"]) == as_sent(inner.requests[1])
    assert (tmp_path / "a.txt").read_text() == "1"
    assert as_sent(rewind(graph, THREAD, 4)["messages"]) == as_sent(out["messages"])
    assert (tmp_path / "a.txt").read_text() == "3"
    (tmp_path / "a.txt").write_text("mine")
    rewind(graph, THREAD, 2)
    assert (tmp_path / "a.txt").read_text() == "mine"
    rewind(graph, THREAD, 1, force=True)
    assert (tmp_path / "a.txt").read_text() == "1"


def test_a_rewind_may_pass_the_latest_user_message_and_the_thread_goes_on_from_there():
    graph, inner, _ = finished()
    run(graph, "A wrong turn.")
    rewind(graph, THREAD, 2, note="Slowly.")
    assert events(run(graph, "Again."), "turn")[0]["parent"] == 2
    assert [m.text for m in inner.requests[-1][5:]] == [noted("Slowly."), "Again."]


@pytest.mark.parametrize("summary", ["Mine.", None])
def test_a_range_of_turns_is_compacted(summary):
    graph, _, _ = finished(context_manager={"summarizer": Scripted(then="Theirs.")})
    messages = compact(graph, THREAD, "2-3", summary=summary)["messages"]
    assert [f"doc{n} line" in text_in(messages) for n in (1, 2, 3, 4)] == [True, False, False, True]
    assert (summary or "Theirs.") in text_in(messages) and filler("doc2", 10) in reachable(graph, messages)


@pytest.mark.parametrize(
    ("steer", "hint"),
    [
        (lambda graph: rewind(graph, THREAD, 9), "0-4"),
        (lambda graph: rewind(graph, THREAD, -1), "at least 0"),
        (lambda graph: compact(graph, THREAD, "8-9"), "nothing"),
        (lambda graph: compact(graph, THREAD, "early"), "5-8"),
        (lambda graph: compact(graph, THREAD, "2-3"), "No summary"),
        (lambda graph: apply_verdict(graph, THREAD, {"action": "undo"}), "rollback"),
        (lambda graph: rewind(graph, {"configurable": {"thread_id": "typo"}}, 1), "thread 'typo'"),
    ],
)
def test_steering_that_cannot_be_done_says_why_and_changes_nothing(steer, hint):
    graph, _, out = finished(context_manager={"summarizer": Scripted(then="")})
    with pytest.raises(SculptError, match=hint):
        steer(graph)
    assert as_sent(graph.get_state(THREAD).values["messages"]) == as_sent(out["messages"])
    assert run(graph, "Go on.")["status"] == "done"


def test_steering_needs_a_checkpointer():
    with pytest.raises(SculptError, match="checkpointer"):
        rewind(sculptor(Scripted(), checkpointer=None), THREAD, 0)


@both_ways
def test_steering_is_also_an_input(play):
    graph, _, _ = finished()
    assert [message.text for message in play(graph, {"steer": {"rewind": 0}})["messages"]] == ["The task."]
