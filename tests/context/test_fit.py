"""Whatever arrives, the next request fits a window of 16,000 tokens and nothing is lost."""

import pytest
from langchain_core.messages import HumanMessage
from samples import SAMPLES
from scripted import (
    Scripted,
    call,
    calls,
    events,
    fetch,
    fetches,
    filler,
    reviewer,
    run,
    sculptor,
    size_of,
    text_in,
)
from shorthand import (
    IMAGE,
    both_ways,
    chat,
    managed,
    reachable,
    retrieve,
    returning,
    shown,
    verdicts,
    warnings,
)

from context_sculpting.context import ContextInjector, ContextManager, pin
from context_sculpting.context.reducers import reduce
from context_sculpting.graph import SculptError

WINDOW = 16_000


def chinese(label, tokens):
    return "".join(f"{label} line {n} {'汉字文本' * 9}\n" for n in range(1, tokens // 40 + 2))


def by_script(messages, tools=()):
    """A provider's count in which a Chinese character is a token."""
    return size_of(messages, tools) + sum(not c.isascii() for c in text_in(messages)) * 3 // 4


def huge_result(text):
    values = [text("big", 1_250_000)]
    return "The task.", [call("give")], values, values


def parallel_results(text):
    values = [text(f"part{n}", 1_250) for n in range(30)]
    return "The task.", [calls(*[("give", {"what": str(n)}) for n in range(30)])], values, values


def huge_error(text):
    return "The task.", [call("give")], [RuntimeError(text("big", 25_000))], [text("big", 25_000)]


def huge_argument(text):
    return "The task.", [call("give", what=text("big", 25_000))], ["Fine."], [text("big", 25_000)]


def huge_prompt(text):
    return text("big", 25_000), [call("give")], ["Fine."], [text("big", 25_000)]


def huge_answer(text):
    return "The task.", [text("big", 25_000)], ["Fine."], [text("big", 25_000)]


@pytest.mark.parametrize(
    ("text", "review"), [(filler, "every_turn"), (chinese, "adaptive")], ids=["ascii", "chinese"]
)
@pytest.mark.parametrize(
    "scene", [huge_result, parallel_results, huge_error, huge_argument, huge_prompt, huge_answer]
)
def test_nothing_is_refused_and_everything_is_retrievable(scene, text, review):
    task, script, values, originals = scene(text)
    inner = Scripted(*script, window=WINDOW, count=counted)
    outer = reviewer(window=4_000, count=counted)
    graph = sculptor(inner, outer, tools=[giving(values)], review=review)
    out = run(graph, task)
    assert out["status"] == run(graph, "A short prompt.")["status"] == "done"
    assert not inner.refused and not outer.refused and not warnings(out) and verdicts(out)
    everything = reachable(graph, inner.requests[-1])
    assert all(original in everything for original in originals)
    lines = originals[-1].split("\n")
    assert (middle := lines[len(lines) // 2]) in retrieve(graph, inner, pattern=middle[:20]).text


def giving(values):
    """Parallel calls run in any order, so each names its own value."""
    tool = returning(*values)
    if len(values) > 1:
        tool.func = lambda what: values[int(what)]
    return tool


def counted(messages, tools=()):
    # Arguments as a provider reads them, not with each character escaped.
    arguments = [HumanMessage(str(c["args"])) for m in messages for c in getattr(m, "tool_calls", [])]
    return by_script([HumanMessage(m.text) for m in messages] + arguments, tools)


def test_five_hundred_turns_fit_under_a_reviewer_with_a_small_window():
    inner, outer = Scripted(*fetches(500, 200), window=WINDOW), reviewer(window=4_000)
    manager = ContextManager(summarizer=Scripted(then="Work is under way.", window=WINDOW))
    graph = sculptor(inner, outer, context_manager=manager, max_turns=None, max_cost_usd=None)
    assert graph.invoke({"messages": "The task."}, {"thread_id": "1"}, durability="exit")["status"] == "done"
    assert not inner.refused and not outer.refused and len(outer.requests) == 51
    assert all("The task." in text_in(request) for request in inner.requests + outer.requests)
    everything = reachable(graph, inner.requests[-1])
    assert all(filler(f"doc{n}", 200) in everything for n in range(1, 501))


@pytest.mark.parametrize("reply", ["", RuntimeError("down")], ids=["blank", "failing"])
def test_a_useless_summarizer_gets_few_requests_and_the_run_goes_on(reply):
    # Messages, unlike results, are shortened by nothing but a summary or the last resort.
    inner, writer = Scripted(then=filler("answer", 500), window=WINDOW), Scripted(then=reply)
    graph = sculptor(inner, context_manager=ContextManager(summarizer=writer))
    for n in range(120):
        out = graph.invoke({"messages": filler(f"ask{n}", 500)}, {"thread_id": "1"}, durability="exit")
    assert out["status"] == "done" and not inner.refused and 1 <= len(writer.requests) <= 20
    everything = reachable(graph, inner.requests[-1])
    assert all(filler(f"ask{n}", 500) in everything for n in range(120))


@pytest.mark.parametrize("manager", ["auto", managed()], ids=["auto", "no strategies"])
@pytest.mark.parametrize("result", [filler("doc", 1_000), [IMAGE]], ids=["text", "picture"])
def test_a_batch_of_hundreds_of_calls_fits(manager, result):
    inner = Scripted(calls(*[("give", {})] * 200), window=WINDOW)
    out = run(sculptor(inner, tools=[returning(result)], context_manager=manager, checkpointer=None))
    assert out["status"] == "done" and not inner.refused
    assert events(out, "turn")[-1]["context_tokens"] < WINDOW


@pytest.mark.parametrize("ratio", [0.65, 2.0])
def test_sizes_follow_the_providers_count(ratio):
    inner = Scripted(*fetches(40, 700), window=WINDOW, count=lambda *request: int(size_of(*request) * ratio))
    out = run(sculptor(inner, context_manager=managed()))
    assert out["status"] == "done" and not inner.refused
    assert WINDOW * 0.75 < max(event["context_tokens"] for event in events(out, "turn")) <= WINDOW * 0.9


def test_room_is_kept_for_injected_text():
    inner = Scripted(*fetches(30, 700), window=WINDOW)
    injector = ContextInjector(lambda _: filler("memory", 5_000), "everyTurn")
    assert run(sculptor(inner, context_manager=managed(), injectors=[injector]))["status"] == "done"
    assert not inner.refused


def test_the_last_resort_spares_pins_and_outranks_preserve_recent():
    history, inner = chat(20, 1_000), Scripted(window=WINDOW)
    history[2] = pin(history[2])
    strategy = {"drop": "*", "when": {"utilization": 0.5, "preserve_recent": 100}}
    run(sculptor(inner, context_manager=managed(strategy)), history)
    assert shown(inner.requests[0])[:2] == [0, 2] and 3 not in shown(inner.requests[0]) and not inner.refused


def test_a_task_and_a_latest_message_that_fit_only_singly_are_both_previewed():
    inner = Scripted(window=WINDOW)
    graph = sculptor(inner)
    run(graph, filler("task", 10_000))
    assert inner.requests[0][0].text == filler("task", 10_000)
    run(graph, filler("more", 10_000))
    assert not inner.refused
    assert all(filler(label, 10_000) in reachable(graph, inner.requests[1]) for label in ["task", "more"])


@pytest.mark.parametrize(
    ("options", "given"),
    [
        ({"system_prompt": filler("rule", 17_000)}, "The task."),
        ({}, [pin(HumanMessage(filler(f"rule{n}", 6_000))) for n in range(3)]),
    ],
    ids=["system prompt", "pins"],
)
def test_what_can_never_fit_is_an_error_with_sizes_before_any_request(options, given):
    inner = Scripted(window=WINDOW)
    with pytest.raises(SculptError, match=r"window of 16,000 tokens.* 1[78],0\d\d"):
        run(sculptor(inner, **options), given)
    assert not inner.requests and not inner.refused


@both_ways
def test_an_overflow_shrinks_the_context_and_teaches_the_true_window(play):
    inner = Scripted(*fetches(40, 700), window=8_000, profile={"max_input_tokens": 128_000})
    graph = sculptor(inner, context_manager=managed())
    out = play(graph)
    assert out["status"] == "done" and len(inner.refused) == 1
    assert events(out, "turn")[-1]["window"] == 8_000
    assert filler("doc1", 700) in reachable(graph, inner.requests[-1])


@pytest.mark.parametrize(("count", "requests"), [(40, 4), (0, 1)])
def test_a_model_that_always_overflows_is_asked_again_only_after_a_change(count, requests):
    inner = Scripted(then=ValueError("The prompt is too long."))
    with pytest.raises(SculptError, match="window"):
        run(sculptor(inner, context_manager=managed()), chat(count))
    assert len(inner.requests) == requests


def test_without_a_manager_an_overflow_names_the_fix_and_the_fix_works():
    inner = Scripted(call("fetch", label="big", tokens=20_000), window=WINDOW)
    graph = sculptor(inner, context_manager=False)
    with pytest.raises(SculptError, match='"auto"'):
        run(graph)
    assert run(sculptor(inner, tools=[fetch], checkpointer=graph.checkpointer), None)["status"] == "done"


def test_a_large_round_that_its_signed_thinking_holds_in_place_does_not_push_out_the_newest():
    script = [*fetches(1, 8_000, "first"), *fetches(12, 1_000)]
    script[0].content = [{"type": "thinking", "thinking": "Hmm.", "signature": "c2lnbmVk"}]
    inner = Scripted(*script, window=WINDOW)
    run(sculptor(inner, context_manager=managed()))
    assert [request[-1].text for request in inner.requests[2:]] == [
        filler(f"doc{n}", 1_000) for n in range(1, 13)
    ]


def test_of_two_long_messages_of_the_user_only_the_longer_is_cut():
    graph, task = sculptor(inner := Scripted(), window=16_000), filler("task", 6_000)
    run(graph, task)
    run(graph, filler("more", 9_500))
    assert inner.requests[-1][0].text == task and size_of(inner.requests[-1]) < 16_000


def test_a_result_that_cannot_fit_keeps_what_was_asked_for():
    text, question, answer, *_ = SAMPLES["json"]
    inner = Scripted(call("give"), window=4_000)
    run(sculptor(inner, tools=[returning(text)], context_manager=managed()), question)
    assert all(part in inner.requests[-1][-1].text for part in answer)


def test_a_write_that_copies_the_gap_of_an_excerpt_is_refused():
    copied = reduce(SAMPLES["source"].text, 100)
    inner = Scripted(call("give", what=copied))
    run(sculptor(inner, tools=[returning("Written.", effects="workspace")]))
    assert "was not run" in inner.requests[-1][-1].text


def test_a_turn_by_a_model_with_a_smaller_window_takes_nothing_for_good():
    kept = fetches(4, 12_000)
    inner = Scripted(*kept, *fetches(3, 50, "later"), window=400_000)
    verdict = '{"action": "rollback", "turn": 4, "reason": "Wrong.", "note": "Look again."}'
    passes = '{"action": "pass_through", "reason": "Fine."}'
    outer = Scripted(*[passes] * 4, verdict, *fetches(1, 50, "outer"), then=passes, window=32_000)
    options = {
        "review": {"schedule": "every_turn", "escalate": 1},
        "context_manager": {"keep_tools": "fetch"},
    }
    out = run(sculptor(inner, outer, tools=[fetch], **options))
    assert any(turn.get("escalated") for turn in events(out, "turn"))
    assert all(filler(f"doc{n}", 12_000) in text_in(inner.requests[-1]) for n in range(1, 5))
