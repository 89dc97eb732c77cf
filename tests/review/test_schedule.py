"""When the reviewer looks, what it reads, the advisor, and a reviewer that fails."""

import pytest
from scripted import PASS, Scripted, call, calls, events, fetches, filler, reviewer, run, sculptor, text_in
from shorthand import (
    back_to,
    both_ways,
    extends,
    results_in,
    returning,
    reviewed,
    rewriting,
    tool_names,
    verdicts,
    warnings,
)

from context_sculpting.graph import SculptError
from context_sculpting.review import Review


def test_by_default_every_tenth_turn_and_the_answer_are_reviewed():
    assert reviewed(run(sculptor(Scripted(*fetches(24)), reviewer()))) == [10, 20, 25]
    assert reviewed(run(sculptor(Scripted(*fetches(9)), reviewer(), review={"every": 4}))) == [4, 8, 10]


@pytest.mark.parametrize(
    ("made", "result", "turn", "trigger", "off"),
    [
        ("aaaaaaa", "Same.", 3, "the same call", {"repeats": 0}),
        ("abababa", "Same.", 6, "a cycle", {"repeats": 0}),
        ("abcdefg", RuntimeError("No."), 3, "failed turns", {"errors": 0}),
    ],
)
def test_a_signal_brings_a_review_forward_unless_it_is_off(made, result, turn, trigger, off):
    def first_review(review):
        inner = Scripted(*[call("give", what=what) for what in made])
        return events(run(sculptor(inner, reviewer(), tools=[returning(result)], review=review)), "verdict")[
            0
        ]

    assert first_review({})["turn"] == turn and trigger in first_review({})["trigger"]
    assert first_review(off)["turn"] == 8


def test_polling_is_left_to_the_reviewer_who_is_not_asked_again_and_again():
    status = returning(*["queued"] * 5, "40%", "80%", "ready")
    out = run(sculptor(Scripted(*[call("give", what="7")] * 8), reviewer(), tools=[status]))
    assert out["status"] == "done" and len(results_in(out["messages"])) == 8 and reviewed(out) == [3, 9]


@pytest.mark.parametrize(("answers", "expected"), [(True, [1, 3, 5]), ("after_effects", [5]), (False, [])])
def test_which_answers_are_reviewed(answers, expected):
    inner = Scripted("Hello.", call("look"), "Seen.", call("act"), "Acted.")
    tools = [returning("x", name="look"), returning("x", name="act", effects=None)]
    graph = sculptor(inner, reviewer(), tools=tools, review=Review(answers=answers, before=False))
    assert [turn for _ in range(3) for turn in reviewed(run(graph))] == expected


def test_a_chat_whose_answers_go_unreviewed_still_gets_its_routine_review():
    graph = sculptor(Scripted(), reviewer(), review=Review(answers="after_effects", every=3, repeats=0))
    assert [turn for _ in range(7) for turn in reviewed(run(graph))] == [3, 6]


def test_the_digest_only_grows_through_compactions_and_edits_and_is_smaller_than_the_turns():
    inner, outer = Scripted(*fetches(30, 1_200)), reviewer({20: back_to(18)})
    out = run(sculptor(inner, outer))
    assert events(out, "compaction") and events(out, "rollback")
    digests = [request[:-1] for request in outer.requests if "This is a digest" in request[-1].text]
    assert len(digests) == 4 and all(map(extends, digests[1:], digests))
    assert all(f"doc{n}" in text_in(digests[-1]) for n in range(1, 31))
    assert "rolled back to turn 18" in text_in(digests[-1])
    assert len(text_in(digests[0])) < 10 * 1_200 * 4 / 2


@pytest.mark.parametrize(("second", "action"), [(PASS, "pass_through"), (rewriting("1"), "rewrite_context")])
def test_before_an_edit_the_reviewer_sees_the_turns_in_full_and_may_think_again(second, action):
    leaning = {"action": "rewrite_context", "reason": "It misread.", "strategy_notes": "MY-NOTES"}
    outer = Scripted(leaning, second, then=PASS)
    out = run(sculptor(Scripted(*fetches(1, 1_000)), outer))
    assert ["doc1 line 50 " in text_in(request) for request in outer.requests[:2]] == [False, True]
    assert verdicts(out)[0] == action and events(out, "verdict")[0]["notes"] == "MY-NOTES"


@pytest.mark.parametrize("review", ["adaptive", "every_turn"])
def test_a_reviewer_with_a_smaller_window_than_it_claims_still_reviews(review):
    outer = reviewer(window=4_000, profile={"max_input_tokens": 1_000_000})
    out = run(sculptor(Scripted(*fetches(9, 1_400)), outer, review=review), filler("task", 5_000))
    assert outer.refused and not warnings(out) and reviewed(out)[-1] == 10


def test_long_notes_and_many_irreversible_calls_fit_a_small_reviewer():
    outer = Scripted(
        then={**PASS, "reason": filler("why", 100), "strategy_notes": filler("note", 3_000)}, window=3_500
    )
    inner = Scripted(*[call("give", what=filler(f"mail{n}", 200)) for n in range(12)])
    send = returning(filler("sent", 200), effects="irreversible")
    out = run(sculptor(inner, outer, tools=[send], review="every_turn"))
    assert not outer.refused and not warnings(out)


@both_ways
def test_the_advisor_sees_the_turns_is_capped_and_is_billed(play):
    ask = ("ask_advisor", {"question": "Which file?"})
    inner, outer = Scripted(*fetches(1), calls(ask), calls(ask, ask)), Scripted("Try b.", "Try c.", PASS)
    out = play(sculptor(inner, outer, review=Review(advisor=True, max_advice=2, repeats=0)))
    first, second, third = results_in(inner.requests[-1])[1:]
    assert (first.text, second.text, third.status) == ("Try b.", "Try c.", "error")
    assert "doc1 line" in text_in(outer.requests[0]) and "Which file?" in outer.requests[0][-1].text
    assert out["usage"]["advisor"]["calls"] == 2


def test_there_is_no_advisor_unless_asked_for():
    inner = Scripted()
    run(sculptor(inner, reviewer()))
    assert "ask_advisor" not in tool_names(inner)


def test_an_advisor_that_fails_is_an_error_result():
    inner, outer = Scripted(call("ask_advisor", question="?")), Scripted(RuntimeError("down"), PASS)
    out = run(sculptor(inner, outer, review={"advisor": True}))
    assert results_in(inner.requests[-1])[0].status == "error" and out["status"] == "done" and warnings(out)


@both_ways
@pytest.mark.parametrize("reply", [RuntimeError("down"), "", "No JSON."], ids=["error", "blank", "prose"])
def test_a_reviewer_that_stays_down_is_reported_loudly_and_asked_ever_less(play, reply, caplog):
    inner = Scripted(*fetches(20))
    out = play(sculptor(inner, Scripted(then=reply), review="every_turn"))
    assert out["status"] == "unreviewed" and all(map(extends, inner.requests[1:], inner.requests))
    assert len(reviewed(out)) <= 6 and all(event["problem"] for event in events(out, "verdict"))
    assert events(out, "warning")[-1]["code"] == "reviewer_down" and "NOT SUPERVISED" in caplog.text


def test_a_failed_routine_review_is_made_up_for_on_the_next_turn():
    out = run(sculptor(Scripted(*fetches(12)), Scripted(RuntimeError("down"), then=PASS)))
    assert reviewed(out) == [10, 11, 13]


def test_with_a_workspace_a_reviewer_that_stays_down_stops_the_run_until_it_is_back(tmp_path):
    inner, outer = Scripted(*fetches(20)), Scripted(then=RuntimeError("down"))
    graph = sculptor(inner, outer, workspace=tmp_path, sandbox="none")
    with pytest.raises(SculptError, match=r"reviewer is down.*required"):
        run(graph)
    assert len(inner.requests) < 20
    outer.then = PASS
    assert run(graph, None)["status"] == "done" and len(inner.requests) == 21


def test_a_required_reviewer_that_is_down_holds_the_answer_back():
    inner, outer = Scripted("The answer."), Scripted(then=RuntimeError("down"))
    graph = sculptor(inner, outer, review={"required": True})
    with pytest.raises(SculptError, match="reviewer is down"):
        run(graph)
    outer.then = PASS
    assert events(run(graph, []), "end")[0]["answer"] == "The answer." and len(inner.requests) == 1


def test_required_false_goes_on_with_a_workspace(tmp_path):
    options = {"workspace": tmp_path, "sandbox": "none", "review": {"required": False}}
    assert run(sculptor(Scripted(), Scripted(then=RuntimeError("down")), **options))["status"] == "unreviewed"
