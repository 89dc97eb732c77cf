"""Strategies that act on stretches of messages, and the summarizer."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from scripted import (
    THREAD,
    Scripted,
    call,
    calls,
    events,
    fetches,
    filler,
    references_in,
    reviewer,
    run,
    sculptor,
    text_in,
)
from shorthand import (
    both_ways,
    chat,
    extends,
    managed,
    reachable,
    results_in,
    retrieve,
    returning,
    rewriting,
    shown,
    warnings,
)

from context_sculpting.context import Offload, pin

SUMMARY = "Work is under way."


def summarizing(writer=None, utilization=0.85, preserve_recent=4):
    summarize = Offload.summarize("*", model=writer or Scripted(then=SUMMARY))
    return managed(summarize.when(utilization=utilization, preserve_recent=preserve_recent))


def first_request(history, manager, window=2_600):
    inner = Scripted(window=window)
    run(sculptor(inner, context_manager=manager), history)
    return inner.requests[0]


def test_nothing_is_summarized_while_there_is_room():
    assert shown(first_request(chat(), summarizing(), window=20_000)) == list(range(20))


@both_ways
def test_one_summary_replaces_the_middle_and_its_reference_returns_it_all(play):
    inner = Scripted(window=2_600)
    saver = InMemorySaver()
    play(sculptor(inner, context_manager=summarizing(), checkpointer=saver), chat())
    request = inner.requests[0]
    assert shown(request) == [0, 17, 18, 19] and text_in(request).count(SUMMARY) == 1
    assert request[1].type == "human"
    inner = Scripted()
    graph = sculptor(inner, checkpointer=saver)
    run(graph, "In a larger window.")
    assert shown([retrieve(graph, inner, reference=references_in(request)[0])]) == list(range(1, 17))


def test_a_pin_stays_between_two_summaries():
    history = chat()
    history[6] = pin(history[6])
    request = first_request(history, summarizing())
    assert shown(request) == [0, 6, 17, 18, 19]
    assert SUMMARY in request[1].text and request[2].text == history[6].text and SUMMARY in request[3].text


@pytest.mark.parametrize(("action", "gone"), [(Offload.truncate, range(7, 13)), (Offload.drop, range(1, 17))])
def test_truncate_keeps_both_ends_of_a_stretch_and_drop_keeps_none(action, gone):
    request = first_request(chat(), managed(action("*").when(utilization=0.5, preserve_recent=4)))
    assert shown(request) == [n for n in range(20) if n not in gone]
    assert len(references_in(request)) == 1


def test_a_strategy_needs_no_condition():
    assert shown(first_request(chat(), managed(Offload.summarize("*", model=Scripted())), 20_000)) == [0]


def test_the_prompt_of_a_turn_survives_a_summary_in_its_tool_loop():
    inner = Scripted(*fetches(12, 300), window=4_000)
    out = run(sculptor(inner, context_manager=summarizing()), chat(4))
    assert events(out, "compaction")
    assert all("The new prompt." in [message.text for message in request] for request in inner.requests)


@pytest.mark.parametrize("action", [Offload.summarize, Offload.drop, Offload.truncate])
def test_parallel_calls_stay_or_go_with_all_their_results(action):
    three = calls(*[("fetch", {"label": label, "tokens": 600}) for label in "abc"])
    inner = Scripted(three, "First.")
    manager = managed(action("*").when(preserve_recent=3), summarizer=Scripted(then=SUMMARY))
    graph = sculptor(inner, context_manager=manager)
    run(graph)
    run(graph, "Second.")
    assert len(results_in(inner.requests[-1])) == 3
    run(graph, "Third.")
    assert len(results_in(inner.requests[-1])) == 0


def test_a_summary_that_cannot_get_under_the_trigger_is_not_made_again_and_again():
    inner, writer = Scripted(*fetches(10, 15), window=4_000), Scripted(then=SUMMARY)
    manager = summarizing(writer, utilization=3_000, preserve_recent=2)
    out = run(sculptor(inner, system_prompt=filler("rule", 3_000), context_manager=manager))
    assert out["status"] == "done" and not inner.refused
    assert len(writer.requests) <= 2


def test_a_summary_is_made_in_pieces_that_fit_the_summarizer_and_build_on_each_other():
    writer = Scripted(then=SUMMARY, window=4_000)
    first_request(chat(40, 500), summarizing(writer), window=22_000)
    assert not writer.refused and len(writer.requests) > 4
    read = "".join(request[-1].text.split("What follows:\n")[-1] for request in writer.requests)
    assert all(filler(f"m{n}", 500) in read for n in range(1, 37))
    assert all(SUMMARY in request[-1].text for request in writer.requests[1:])


def test_a_summarizer_with_a_smaller_window_than_it_claims_still_completes():
    writer = Scripted(then=SUMMARY, window=4_000, profile={"max_input_tokens": 128_000})
    assert SUMMARY in text_in(first_request(chat(40, 500), summarizing(writer), window=22_000))


def test_the_default_prompt_asks_for_headings_and_a_later_summary_reads_the_earlier():
    inner, writer = Scripted(*fetches(24, 300), window=4_000), Scripted("SUM-1", then="SUM-2")
    run(sculptor(inner, context_manager=summarizing(writer)))
    prompt = writer.requests[0][0].text.lower()
    assert all(heading in prompt for heading in ["goal", "done", "decisions", "files", "what failed", "next"])
    assert "SUM-1" in writer.requests[1][-1].text
    assert "SUM-1" not in text_in(inner.requests[-1])


@pytest.mark.parametrize(
    "reply",
    [RuntimeError("BROKEN"), "", "   ", AIMessage([{"type": "reasoning", "reasoning": "BROKEN"}])],
    ids=["error", "empty", "spaces", "reasoning"],
)
def test_a_failed_summary_replaces_nothing_and_is_reported(reply):
    inner, writer = Scripted(), Scripted("SUM-1", then=reply)
    graph = sculptor(inner, context_manager=summarizing(writer, utilization=1_000))
    run(graph, chat(12))
    out = run(graph, [HumanMessage(filler(f"later{n}", 100)) for n in range(12)])
    assert extends(inner.requests[1], inner.requests[0]) and "SUM-1" in text_in(inner.requests[1])
    assert text_in(inner.requests[1]).count(" line 1 ") == 4 + 12
    assert "BROKEN" not in text_in(inner.requests[1])
    assert any("No summary" in warning for warning in warnings(out)) and len(writer.requests) <= 3


def test_a_summarizer_that_recovers_is_used_again():
    inner, writer = Scripted(*fetches(20, 300)), Scripted(RuntimeError("down"), then=SUMMARY)
    run(sculptor(inner, context_manager=summarizing(writer, utilization=1_500)))
    assert SUMMARY in text_in(inner.requests[-1])


def test_the_task_and_a_pinned_rule_are_in_every_request_once():
    inner = Scripted(*fetches(40, 300), window=4_000)
    given = [HumanMessage("Port the parser"), pin(HumanMessage("Leave vendor/ alone")), HumanMessage("Go.")]
    out = run(sculptor(inner, context_manager=summarizing()), given)
    assert len(events(out, "compaction")) >= 3
    for text in map(text_in, inner.requests):
        assert text.count("Port the parser") == text.count("Leave vendor/ alone") == 1


@pytest.mark.parametrize("target", ["tool_results", "*"])
def test_clearing_changes_earlier_messages_seldom_across_a_reload(target):
    inner, saver = Scripted(*fetches(30, 500)), InMemorySaver()
    manager = managed(Offload.drop(target).when(utilization=8_000, preserve_recent=6))
    run(sculptor(inner, context_manager=manager, checkpointer=saver, max_turns=20))
    run(sculptor(inner, context_manager=manager, checkpointer=saver), [])
    assert len(inner.requests) == 31
    assert 1 <= sum(map(lambda a, b: not extends(b, a), inner.requests, inner.requests[1:])) <= 4


@pytest.mark.parametrize("letter", ["汉", "あ", "한"])
def test_cjk_text_counts_for_more_than_a_quarter_token_a_character(letter):
    history = [(HumanMessage, AIMessage)[n % 2](letter * 500) for n in range(12)] + [HumanMessage("?")]
    out = run(sculptor(Scripted(), context_manager=summarizing(utilization=3_000)), history)
    assert events(out, "compaction")[0]["tokens_before"] >= 3_600


@pytest.mark.parametrize("edit", ["drop", "rewrite"])
def test_signed_thinking_stays_at_the_start_of_the_open_turn(edit):
    thinking = {"type": "thinking", "thinking": "Hmm.", "signature": "c2lnbmVk"}
    script = fetches(4, 200)
    script[0].content = [thinking]
    inner, outer = Scripted(*script), reviewer({4: rewriting("3-4")} if edit == "rewrite" else {})
    manager = managed(Offload.drop("*").when(preserve_recent=4)) if edit == "drop" else "auto"
    run(sculptor(inner, outer, review="every_turn", context_manager=manager))
    assert "doc2 line" not in text_in(inner.requests[-1])
    assert next(m for m in inner.requests[-1] if m.type == "ai").content == [thinking]


def test_a_call_that_copies_a_marker_is_refused_and_the_word_truncated_is_not():
    def copy_own_call(request):
        shortened = next(m for m in request if m.type == "ai").tool_calls[0]["args"]["what"]
        return call("write", what="one\ntwo\n" + next(x for x in shortened.split("\n") if "left out" in x))

    big, write = filler("app", 25_000), returning("Written.", name="write", effects="workspace")
    inner = Scripted(call("write", what=big), copy_own_call, call("write", what="truncated"), window=16_000)
    graph = sculptor(inner, tools=[write])
    run(graph)
    assert write.metadata["made"] == [big, "truncated"]
    refusal = results_in(inner.requests[2])[-1]
    assert refusal.status == "error" and "marker" in refusal.text
    assert big in reachable(graph, inner.requests[-1], THREAD)
