"""The four verdicts, and what becomes of one that cannot be applied."""

import pytest
from scripted import PASS, THREAD, Scripted, events, fetches, filler, reviewer, run, sculptor, text_in
from shorthand import (
    back_to,
    both_ways,
    chat,
    ending,
    noted,
    reachable,
    rewriting,
    saying,
    shown,
    verdicts,
    warnings,
)

from context_sculpting.review import Review


def reviewed_run(given, turns=3, play=run, history="The task.", **review):
    inner, outer = Scripted(*fetches(turns)), reviewer(given) if isinstance(given, dict) else given
    out = play(sculptor(inner, outer, review=Review(schedule="every_turn", **review)), history)
    return out, inner, outer


def test_the_four_verdicts_are_labelled_edges():
    edges = sculptor(Scripted(), reviewer()).get_graph().edges
    labelled = {edge.data: edge.target for edge in edges if edge.source == "reviewer" and edge.conditional}
    assert {"pass_through", "rewrite_context", "rollback", "terminate"} <= labelled.keys()
    assert len(set(labelled.values())) == len(labelled)


@pytest.mark.parametrize(
    ("verdict", "node"),
    [(PASS, "summarizer"), (rewriting("1"), "rewrite"), (back_to(1), "roll_back"), (ending(), "finish")],
)
def test_each_verdict_takes_its_own_edge(verdict, node):
    graph = sculptor(Scripted(*fetches(3)), reviewer({2: verdict}), review="every_turn")
    steps = [name for update in graph.stream({"messages": "The task."}, THREAD) for name in update]
    second = [index for index, name in enumerate(steps) if name == "reviewer"][1]
    assert steps[second + 1] == node


@both_ways
def test_a_pass_leaves_the_requests_as_they_are_without_a_reviewer(play):
    out, inner, _ = reviewed_run({}, play=play)
    alone = Scripted(*fetches(3))
    play(sculptor(alone))
    assert list(map(text_in, inner.requests)) == list(map(text_in, alone.requests))
    assert verdicts(out) == ["pass_through"] * 4 and out["status"] == "done"
    assert out["usage"]["outer"]["calls"] == 4 and out["usage"]["outer"]["cost_usd"] > 0


@both_ways
def test_a_rewrite_keeps_turns_by_number_adds_text_and_stashes_the_rest(play):
    verdict = rewriting(saying("I looked.", "assistant"), saying("Mind X."), "3", strategy_notes="SECRET")
    inner = Scripted(*fetches(3))
    graph = sculptor(inner, reviewer({3: verdict}), review="every_turn")
    play(graph)
    request = inner.requests[3]
    assert [m.type for m in request] == ["human", "human", "ai", "human", "ai", "tool"]
    assert [m.text for m in (request[0], *request[2:4])] == ["The task.", "I looked.", noted("Mind X.")]
    assert "doc3 line" in text_in(request) and "doc1 line" not in text_in(request)
    assert filler("doc1", 10) in reachable(graph, request)
    assert "SECRET" not in reachable(graph, request)


def test_a_rewrite_that_omits_the_users_words_gets_them_back_and_may_end_as_the_assistant():
    out, inner, _ = reviewed_run({4: rewriting(saying("I start over.", "assistant"))}, history=chat(4))
    request = inner.requests[2]
    assert shown(request) == [0] and "The new prompt." in [message.text for message in request]
    assert request[-2].text == "I start over." and out["status"] == "done"


@both_ways
def test_a_rollback_restores_the_context_and_keeps_the_count_the_spend_and_the_notes(play):
    out, inner, outer = reviewed_run(
        {3: back_to(1, "B is a dead end.", strategy_notes="MY-NOTES")}, play=play
    )
    assert [m.text for m in inner.requests[3]] == [
        *(m.text for m in inner.requests[1]),
        noted("B is a dead end."),
    ]
    assert [(e["turn"], e["parent"]) for e in events(out, "turn")][-1] == (4, 1)
    assert out["usage"]["inner"]["calls"] == 4 and "MY-NOTES" in outer.requests[-1][-1].text


@both_ways
@pytest.mark.parametrize("status", ["success", "failure", "unachievable"])
def test_terminate_ends_the_run_and_the_thread_can_go_on(play, status):
    inner = Scripted(*fetches(3))
    graph = sculptor(inner, reviewer({2: ending(status)}), review="every_turn")
    assert play(graph)["status"] == status and len(inner.requests) == 2
    assert play(graph, "Go on.")["status"] == "done"


def test_a_final_answer_can_be_sent_back_and_only_the_accepted_one_is_announced():
    inner = Scripted("Wrong.", "Right.")
    out = run(sculptor(inner, reviewer({1: rewriting("1", saying("The sum is off."))})))
    assert [message.text for message in inner.requests[1]] == [
        "The task.",
        "Wrong.",
        noted("The sum is off."),
    ]
    assert [event["answer"] for event in events(out, "end")] == ["Right."]


def test_the_reviewer_sees_turns_points_notes_verdicts_and_budget():
    _, _, outer = reviewed_run({1: PASS | {"strategy_notes": "MY-NOTES"}})
    view = text_in(outer.requests[2])
    for part in ["## Turn 3", "| The task.", "doc1 line", "0-2", "MY-NOTES", "On track.", "97 turns", "$"]:
        assert part in view


UNUSABLE = {
    "prose": "It looks fine to me.",
    "unknown action": {"action": "restart"},
    "no context": {"action": "rewrite_context"},
    "blank context": rewriting(saying("  ")),
    "absent turns": rewriting("7-9"),
    "no range": rewriting("all"),
    "a future turn": back_to(9),
    "this turn": back_to(1),
    "no turn": back_to(None),
    "no status": ending(None),
}


@pytest.mark.parametrize("bad", UNUSABLE.values(), ids=UNUSABLE)
def test_an_unusable_verdict_gets_one_repair_and_then_changes_nothing(bad):
    out, inner, outer = reviewed_run(Scripted(bad, bad, then=PASS), turns=1)
    assert "cannot be applied" in outer.requests[1][-1].text
    first = events(out, "verdict")[0]
    assert first["outcome"] == ("not_applied" if first["proposed"] else "failed") and first["problem"]
    assert len(outer.requests) == 3 and len(inner.requests[1]) == 3


def test_a_repaired_verdict_takes_effect():
    out, _, _ = reviewed_run(Scripted(back_to(9), back_to(0), then=PASS))
    assert verdicts(out)[0] == "rollback"


def edits(out):
    return [event["turn"] for event in events(out, "rewrite", "rollback")]


def test_edits_cool_down_but_reviews_and_terminate_do_not():
    keen = dict.fromkeys(range(9), rewriting(saying("Again."))) | {8: ending()}
    out, _, _ = reviewed_run(keen, turns=9, cooldown=2)
    assert edits(out) == [1, 4, 7] and len(verdicts(out)) == 8 and out["status"] == "success"


def test_edits_are_capped_for_each_invocation():
    keen = reviewer(dict.fromkeys(range(9), rewriting(saying("Again."))))
    graph = sculptor(Scripted(), keen, review=Review(cooldown=0, max_edits=2))
    assert edits(run(graph)) == [1, 2]
    assert edits(run(graph, "More.")) == [4, 5]


def test_returns_to_one_point_are_capped():
    out, _, _ = reviewed_run(dict.fromkeys(range(2, 7), back_to(1)), turns=6, cooldown=0, max_returns=2)
    assert edits(out) == [2, 3]


def test_a_verdict_that_is_turned_off_is_not_offered_and_not_applied():
    out, _, outer = reviewed_run({1: ending(), 2: back_to(1)}, verdicts=["rollback"])
    assert "Not available: terminate" in outer.requests[0][-1].text
    assert out["status"] == "done" and edits(out) == [2]


@pytest.mark.parametrize("verdict", [rewriting("1"), back_to(1), ending()], ids=lambda v: v["action"])
def test_an_observer_changes_nothing_and_its_verdict_is_on_record(verdict):
    out, inner, _ = reviewed_run({2: verdict}, verdicts=[])
    assert out["status"] == "done" and len(inner.requests[-1]) == 7
    assert [(e["action"], e["proposed"]) for e in events(out, "verdict")][1] == (
        "pass_through",
        verdict["action"],
    )


def test_profiles_differ_and_may_be_a_prompt():
    profiles = ["conservative", "interventionist", "Step in on any use of sudo."]
    prompts = [reviewed_run({}, turns=0, profile=profile)[2].requests[0][0].text for profile in profiles]
    assert len(set(prompts)) == 3 and profiles[2] in prompts[2]


def test_review_without_an_outer_model_is_idle():
    out = run(sculptor(Scripted(*fetches(2)), review=Review(advisor=True, approve=True, every=1)))
    assert out["status"] == "done" and not verdicts(out)


def test_a_reply_of_endless_brackets_is_a_failed_review():
    outer = Scripted(then=lambda _: '{"action": ' + "[" * 100_000)
    assert run(sculptor(Scripted("Done."), outer))["status"] == "unreviewed"


def test_a_reviewer_that_never_gives_a_usable_verdict_is_down():
    outer = Scripted(then=back_to(99), model_name="gpt-5.4")
    out = run(sculptor(Scripted(*fetches(20)), outer, review="every_turn"))
    assert len(outer.requests) < 20 and "NOT SUPERVISED" in warnings(out)[-1]
