"""Strategies that act on single blocks."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from scripted import Scripted, call, calls, events, fetches, filler, references_in, run, sculptor, text_in
from shorthand import IMAGE, chat, managed, reachable, results_in, retrieve, returning, tool_names

from context_sculpting.context import Offload

LARGE = Offload.truncate("tool_results", preview_tokens=750).when(threshold=1_500)
TEXT = filler("doc", 5_000)


def seen(values, *strategies, **options):
    """The results as the model sees them, once a tool has returned each value."""
    inner = Scripted(*[call("give") for _ in values])
    run(sculptor(inner, tools=[returning(*values)], context_manager=managed(*strategies, **options)))
    return results_in(inner.requests[-1])


def test_only_a_result_strictly_above_the_threshold_is_truncated():
    at, above = seen(["a" * 6_000, "b" * 6_001], LARGE)
    assert at.text == "a" * 6_000
    assert len(above.text) < 3_200


def test_a_threshold_may_be_a_share_of_the_window():
    at, above = seen(["a" * 5_120, "b" * 5_121], Offload.drop("tool_results").when(threshold="1%"))
    assert at.text == "a" * 5_120
    assert len(above.text) < 200


def test_a_preview_is_the_head_a_marker_with_a_reference_and_the_tail():
    (result,) = seen([TEXT], LARGE)
    assert result.text.startswith(TEXT[:1_800] + "\n[... 4,250 tokens")
    assert result.text.endswith("]\n" + TEXT[-1_200:])
    assert len(references_in([result])) == 1


@pytest.mark.parametrize(("end", "kept"), [("head", TEXT[:400]), ("tail", TEXT[-400:])], ids=["head", "tail"])
def test_a_preview_may_come_from_one_end(end, kept):
    (result,) = seen([TEXT], Offload.truncate("tool_results", {"preview": end, "preview_tokens": 100}))
    assert kept in result.text
    assert "doc line" not in result.text.replace(kept, "")


def test_a_dropped_error_is_still_an_error_and_a_success_stays():
    error, success = seen([RuntimeError("x" * 400), "y" * 400], Offload.drop("tool_result_errors"))
    assert error.status == "error" and "xx" not in error.text and references_in([error])
    assert success.text == "y" * 400


@pytest.mark.parametrize("target", [["!a"], ["b"]])
def test_tools_are_chosen_or_spared_by_name_whatever_their_status(target):
    inner = Scripted(calls(("a", {}), ("b", {})))
    tools = [returning(TEXT, name="a"), returning(RuntimeError(TEXT), name="b")]
    run(sculptor(inner, tools=tools, context_manager=managed(Offload.truncate(target))))
    a, b = results_in(inner.requests[-1])
    assert a.text == TEXT
    assert len(b.text) < 5_000


@pytest.mark.parametrize(("target", "index"), [("user_text", 2), ("assistant_text", 1)])
def test_the_text_of_either_side_can_be_truncated_and_retrieved(target, index):
    history, inner = chat(4), Scripted()
    history[index].content = TEXT
    graph = sculptor(inner, context_manager=managed(Offload.truncate(target)))
    run(graph, history)
    request = inner.requests[0]
    assert TEXT[:2_400] in text_in(request) and TEXT not in text_in(request)
    assert retrieve(graph, inner, reference=references_in(request)[0]).text == TEXT


@pytest.mark.parametrize("action", [Offload.truncate, Offload.drop, Offload.summarize])
def test_a_shortened_reply_holds_no_marker_and_is_shortened_once(action):
    inner = Scripted(calls(("fetch", {"label": "a"}), text=TEXT), TEXT, *fetches(2))
    manager = managed(action("assistant_text").when(threshold=2_000), summarizer=Scripted(then="In brief."))
    graph = sculptor(inner, context_manager=manager)
    run(graph)
    out = run(graph, "Go on.")
    replies = [message for message in inner.requests[-1] if isinstance(message, AIMessage)]
    assert not references_in(replies) and "left out" not in text_in(replies)
    assert all("doc line" in reply.text or reply.tool_calls for reply in replies)
    assert TEXT not in text_in(inner.requests[-1]) and TEXT in reachable(graph, inner.requests[-1])
    assert len(events(out, "compaction")) == 1


def test_of_three_prompts_with_pictures_only_the_middle_one_loses_its_picture():
    inner = Scripted()
    graph = sculptor(inner, context_manager=managed(Offload.drop("media").when(preserve_recent=1)))
    for n in range(3):
        run(graph, [HumanMessage([{"type": "text", "text": f"Picture {n}."}, IMAGE])])
    prompts = [message for message in inner.requests[-1] if message.type == "human"]
    assert [isinstance(p.content, list) and IMAGE in p.content for p in prompts] == [True, False, True]
    assert "Picture 1." in prompts[1].text
    assert IMAGE in retrieve(graph, inner, reference=references_in(prompts)[0]).content


@pytest.mark.parametrize("recent", [2, "40%"])
def test_the_latest_matches_are_spared(recent):
    results = seen(
        [f"result {n}" for n in range(5)], Offload.drop("tool_results").when(preserve_recent=recent)
    )
    assert [result.text.startswith("result") for result in results] == [False, False, False, True, True]


def test_conditions_combine():
    values = [filler("a", 600), filler("b", 50), filler("c", 600), filler("d", 600)]
    drop = Offload.drop("tool_results").when(threshold=100, preserve_recent=2)
    assert [r.text for r in seen(values, drop.when(utilization=0.5))] == values
    assert [r.text in values for r in seen(values, drop.when(utilization=1_500))] == [False, True, True, True]


def test_a_large_result_is_summarized_with_its_reference():
    writer = Scripted(then="In brief.")
    (result,) = seen([TEXT], Offload.summarize("tool_results", {"model": writer}).when(threshold=2_500))
    assert "In brief." in result.text and "5,000 tokens" in result.text and references_in([result])
    assert [request[-1].text for request in writer.requests] == [TEXT]


def test_a_preview_is_not_summarized():
    writer = Scripted()
    (result,) = seen([TEXT], LARGE, Offload.summarize("tool_results", model=writer))
    assert result.text.startswith(TEXT[:1_800]) and not writer.requests


def test_a_dropped_preview_still_gives_the_size_and_the_reference_of_the_whole():
    (previewed,), (dropped,) = seen([TEXT], LARGE), seen([TEXT], LARGE, Offload.drop("tool_results"))
    assert "doc line" not in dropped.text and "5,000 tokens" in dropped.text
    assert references_in([dropped]) == references_in([previewed])


def test_a_result_of_other_blocks_than_text_is_not_lost():
    blocks = [{"type": "text", "text": TEXT}, {"type": "json", "json": {"serial": "AB-1234"}}]
    inner = Scripted(call("give"))
    graph = sculptor(inner, tools=[returning(blocks)], context_manager=managed(LARGE))
    run(graph)
    assert "AB-1234" in retrieve(graph, inner, pattern="serial").text


def test_without_a_stash_there_is_no_reference_and_no_tool():
    inner, writer = Scripted(call("give")), Scripted(then="In brief.")
    summarize = Offload.summarize("tool_results", {"model": writer, "system_prompt": "Be terse."})
    out = run(sculptor(inner, tools=[returning(TEXT)], context_manager=managed(summarize, stash=False)))
    assert [request[0].text for request in writer.requests] == ["Be terse."]
    assert len(inner.requests) == 2 and tool_names(inner) == ["give"]
    assert "In brief." in text_in(inner.requests[-1]) and "retrieve" not in text_in(inner.requests[-1])
    assert not events(out, "stash")


@pytest.mark.parametrize(
    "make",
    [
        lambda: Offload.drop("*").when(utilization=85),
        lambda: Offload.drop([]),
        lambda: Offload.drop(["a", "!b"]),
        lambda: Offload.drop("bash"),
        lambda: Offload.drop("*").when(preserve_recent=-1),
        lambda: Offload.truncate("tool_results").when(threshold=1_000),
        lambda: Offload.truncate("tool_results", preview="middle"),
    ],
)
def test_a_strategy_that_cannot_work_is_refused_when_it_is_made(make):
    with pytest.raises(ValueError):
        make()


def test_calls_that_share_an_id_each_keep_their_own_result_and_reference():
    texts = [filler(f"doc{n}", 2_000) for n in range(3)]
    same_id = AIMessage("", tool_calls=[{"name": "give", "args": {}, "id": "c0"}])
    inner = Scripted(same_id, same_id, same_id)
    graph = sculptor(inner, tools=[returning(*texts)], context_manager=managed(LARGE))
    run(graph)
    results = results_in(inner.requests[-1])
    assert len({result.tool_call_id for result in results}) == 3
    assert [retrieve(graph, inner, reference=ref).text for ref in references_in(results)] == texts
