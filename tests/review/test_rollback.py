"""Rollback, and calls that it cannot undo."""

import asyncio

import pytest
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from scripted import THREAD, Scripted, call, events, fetch, fetches, reviewer, run, sculptor, text_in
from shorthand import (
    as_sent,
    back_to,
    chat,
    managed,
    results_in,
    retrieve,
    returning,
    rewriting,
    saying,
    verdicts,
)

from context_sculpting.context import Offload, pin
from context_sculpting.graph import rewind

EAGER = {"schedule": "every_turn", "cooldown": 0}


@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_rollback_is_exact_wherever_it_is_offered(durability, way):
    inner, outer = Scripted(*fetches(3)), reviewer({3: back_to(2)})
    out = getattr(sculptor(inner, outer, review=EAGER), way)(
        {"messages": "Go."}, THREAD, durability=durability
    )
    assert (asyncio.run(out) if way == "ainvoke" else out)["status"] == "done"
    if durability == "exit":  # nothing is saved while it runs
        assert "Not available: rollback" in outer.requests[2][-1].text and len(inner.requests[3]) == 7
    else:
        assert as_sent(inner.requests[3]) == as_sent(inner.requests[2])


def test_without_a_checkpointer_rollback_is_not_offered_and_a_rewrite_still_works():
    outer = reviewer({2: back_to(1), 3: rewriting("3")})
    out = run(sculptor(Scripted(*fetches(3)), outer, review=EAGER, checkpointer=None), config={})
    assert "Not available: rollback" in outer.requests[1][-1].text
    assert verdicts(out)[1:3] == ["pass_through", "rewrite_context"]


def test_rollback_past_a_summary_restores_turns_word_for_word_with_their_files(tmp_path):
    (folder := tmp_path / "work").mkdir()
    inner = Scripted(*[call("write_file", path=f"{n}.txt", content=f"step{n} " * 200) for n in range(1, 11)])

    class AtStepEight:
        def apply(self, draft):
            if len(results_in(draft.messages)) == 8:
                draft.remove(draft.messages[:13])

    with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        options = {"workspace": folder, "sandbox": "none", "context_manager": managed(AtStepEight())}
        graph = sculptor(inner, reviewer({10: back_to(4)}), checkpointer=saver, **options)
        out = run(graph)
        assert "step1" not in text_in(inner.requests[9])
        assert as_sent(inner.requests[10]) == as_sent(inner.requests[4])
        assert sorted(path.name for path in folder.iterdir()) == [f"{n}.txt" for n in range(1, 5)]
        assert len(events(out, "rollback")[0]["files_restored"]) == 6
        assert "step9" in retrieve(graph, inner, pattern="step9").text


def test_a_file_that_someone_else_changed_is_left_and_named(tmp_path):
    def meddle(_):
        (tmp_path / "a.txt").write_text("mine")
        return back_to(0)

    inner = Scripted(call("write_file", path="a.txt", content="theirs"))
    run(sculptor(inner, reviewer({1: meddle}), review=EAGER, workspace=tmp_path, sandbox="none"))
    assert (tmp_path / "a.txt").read_text() == "mine" and "a.txt" in inner.requests[1][-1].text


def test_the_reviewer_cannot_roll_back_past_the_latest_user_message():
    inner = Scripted(*fetches(1), "First.", *fetches(2))
    graph = sculptor(inner, reviewer({3: back_to(1), 4: back_to(2)}), review=EAGER)
    run(graph)
    assert verdicts(run(graph, "Second."))[:2] == ["pass_through", "rollback"]
    assert [message.text for message in inner.requests[-1][-2:]] == ["First.", "Second."]


def test_a_point_that_could_not_be_renewed_for_a_new_message_is_not_offered():
    inner = Scripted(*fetches(2))
    graph = sculptor(inner, reviewer({4: back_to(1)}), review=EAGER)
    run(graph)
    rewind(graph, THREAD, 1)
    out = graph.invoke({"messages": "The latest."}, THREAD, durability="exit")
    assert "The latest." in text_in(out["messages"])


def test_a_conversation_from_elsewhere_rolls_back_to_where_it_came_in():
    inner = Scripted(*fetches(2))
    run(sculptor(inner, reviewer({4: back_to(2)}), review=EAGER), chat(4))
    assert as_sent(inner.requests[2]) == as_sent(inner.requests[0])


def test_a_pin_outlives_a_rewind():
    graph = sculptor(Scripted(*fetches(1)))
    run(graph)
    run(graph, [pin(HumanMessage("Leave vendor/ alone"))])
    assert [m.text for m in rewind(graph, THREAD, 0)["messages"]] == ["The task.", "Leave vendor/ alone"]


def test_calls_of_unknown_effect_are_named_once_however_many_rollbacks_hide_them():
    inner = Scripted(*fetches(1), call("give", what="POST"), *fetches(2))
    outer = reviewer({2: back_to(1), 3: back_to(1), 4: back_to(0)})
    review = dict(EAGER) | {"before": False}
    run(sculptor(inner, outer, tools=[fetch, returning("OK", effects=None)], review=review))
    assert [text_in(request).count("POST") for request in inner.requests[2:]] == [1, 1, 1]
    assert "fetch" not in text_in(inner.requests[-1])


def refunding(script, given=None, **options):
    refund = returning("Refund R-1 sent.", name="refund", effects="irreversible")
    inner = Scripted(*script, window=options.pop("window", 128_000))
    run(sculptor(inner, reviewer(given), tools=[fetch, refund], review=EAGER, **options))
    return inner, refund.metadata["made"]


REFUND = call("refund", what="order 7")
EDITS = {
    "rollback": {"given": {2: back_to(0)}},
    "rewrite": {"given": {2: rewriting(saying("Start over."))}},
    "summary": {"context_manager": managed(Offload.summarize("*", model=Scripted(then="Nothing yet.")))},
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_irreversible_call_stays_listed_and_a_repeat_waits_for_confirmation(edit):
    inner, made = refunding([REFUND, *fetches(1), REFUND], **edit)
    assert all("order 7" in text_in(r) and "R-1" in text_in(r) for r in inner.requests[1:])
    assert made == ["order 7"] and "not run" in results_in(inner.requests[-1])[-1].text
    assert refunding([REFUND, *fetches(1), REFUND, REFUND], **edit)[1] == ["order 7"] * 2
    assert refunding([REFUND, *fetches(1), call("refund", what="order 8")], **edit)[1] == [
        "order 7",
        "order 8",
    ]


def test_a_repeat_with_no_edit_between_is_the_models_own_business():
    assert len(refunding([REFUND, REFUND])[1]) == 2


def test_a_warning_that_has_left_the_context_confirms_nothing():
    assert len(refunding([REFUND, *fetches(1), REFUND, *fetches(2), REFUND], **EDITS["summary"])[1]) == 1


def test_a_long_list_of_irreversible_calls_fits_and_stays_retrievable():
    inner = Scripted(*[call("give", what=f"order {n} " + "x" * 300) for n in range(40)], window=4_000)
    send = returning("Sent.", effects="irreversible")
    graph = sculptor(inner, tools=[send], context_manager=managed(), checkpointer=InMemorySaver())
    run(graph)
    assert not inner.refused and "cannot be undone" in text_in(inner.requests[-1])
    assert "order 0 " in retrieve(graph, inner, pattern="turn 1: give").text


@pytest.mark.parametrize("again", [{"id": "1"}, {"id": 1.0}, {"id": 1, "notify": True}])
def test_a_repeat_is_known_however_it_is_spelled(again):
    made = []

    def refund(id: int, notify: bool = True):
        """Refund an order."""
        made.append(id)

    inner = Scripted(call("refund", id=1), "Done.", call("refund", **again), call("refund", id=2))
    run(sculptor(inner, reviewer({2: back_to(0)}), tools=[{"tool": refund, "effects": "irreversible"}]))
    assert made == [1, 2]
