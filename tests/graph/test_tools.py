"""Whatever a tool does and however it is called, the model gets a result that it can act on."""

import asyncio
import sys
import threading

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt
from loopback import Reply
from openai_server import OpenAIServer
from scripted import THREAD, Scripted, call, calls, events, fetch, filler, reviewer, run, sculptor, text_in
from shorthand import IMAGE, arun, both_ways, managed, results_in, returning, rewriting, saying

from context_sculpting.context import Offload


def result_of(reply, *tools, play=run, **options):
    inner = Scripted(reply)
    assert play(sculptor(inner, tools=tools, **options))["status"] == "done"
    return results_in(inner.requests[-1])[-1]


@both_ways
@pytest.mark.parametrize("error", [KeyError("it broke"), TimeoutError("it broke")])
def test_an_exception_is_an_error_result(play, error):
    result = result_of(call("give"), returning(error), play=play)
    assert result.status == "error" and "it broke" in result.text


def test_a_tool_that_exits_does_not_end_the_process():
    assert result_of(call("give"), returning(lambda: sys.exit(2))).status == "error"


def test_a_tool_that_hangs_is_given_up_on():
    release = threading.Event()
    try:
        result = result_of(call("give"), returning(release.wait), tool_timeout=0.05)
    finally:
        release.set()
    assert result.status == "error" and "after 0.05 seconds" in result.text


@both_ways
def test_an_async_tool_that_hangs_is_cancelled_at_its_own_limit(play):
    begun, ended = threading.Event(), threading.Event()

    @tool
    async def wait():
        """Wait."""
        begun.set()
        try:
            await asyncio.sleep(50)
        finally:
            ended.set()

    wait.metadata = {"timeout": 0.2}
    assert "No result after" in result_of(call("wait"), wait, play=play).text
    assert not begun.is_set() or ended.wait(30)  # on a slow machine, it is cancelled before it begins


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (b"caf\xc3\xa9 \xff\x00", "caf"),
        ("half \ud83d a pair\x00", "a pair"),
        ({"name": "half \ud83d"}, "half"),
        (RuntimeError("half \ud83d"), "half"),
        (None, "null"),
        ([], ""),
        (object(), "object"),
        ([{"type": "text", "text": "A chart."}, IMAGE], "aGVsbG8="),
    ],
    ids=["bytes", "surrogate", "nested surrogate", "error", "None", "empty", "object", "picture"],
)
def test_any_result_reaches_a_real_client_and_a_real_checkpointer(value, shown, tmp_path):
    with OpenAIServer([Reply(calls=(("give", {}),)), "Done."]) as server:
        options = {"tools": [returning(value)], "checkpointer": tmp_path / "threads.db"}
        assert run(sculptor(server.setting("gpt-5.4-mini"), **options))["status"] == "done"
    (result,) = [message for message in server.requests[1]["messages"] if message["role"] == "tool"]
    assert shown in server.requests[1].text and isinstance(result["content"], str)


@both_ways
@pytest.mark.parametrize("wrap", [str, RuntimeError, lambda text: text + filler("rest", 9_000)])
def test_a_key_that_a_tool_prints_reaches_no_model_checkpoint_or_event(play, wrap, monkeypatch):
    monkeypatch.setenv("PAYMENTS_API_KEY", key := "pk-0123456789abcdef")
    inner, outer, saver = Scripted(call("give")), reviewer(), InMemorySaver()
    out = play(sculptor(inner, outer, tools=[returning(wrap(f"KEY={key}"))], checkpointer=saver))
    assert "KEY=[redacted]" in text_in(inner.requests[-1])
    assert key not in repr([inner.requests, outer.requests, out, saver.storage, saver.writes, saver.blobs])


@both_ways
@pytest.mark.parametrize(
    ("reply", "hint"),
    [
        (call("fetsh", label="a"), "fetch"),
        (call("fetch", tokens="many"), "label"),
        (AIMessage("", invalid_tool_calls=[{"name": "fetch", "args": '{"label', "id": "c1"}]), "JSON"),
        (AIMessage("", invalid_tool_calls=[{"name": None, "args": None, "id": None}]), "JSON"),
        (
            call("fetch", label="a").model_copy(update={"response_metadata": {"finish_reason": "length"}}),
            "cut",
        ),
    ],
    ids=["unknown tool", "wrong arguments", "broken JSON", "nothing at all", "cut off"],
)
def test_a_bad_call_is_not_run_and_the_model_is_told_why(play, reply, hint):
    result = result_of(reply, fetch, play=play)
    assert result.status == "error" and hint in result.text


def test_an_invented_name_that_providers_refuse_is_not_sent_back():
    inner = Scripted(call("functions.fetch <|end|>", label="a"))
    run(sculptor(inner))
    assert inner.requests[1][1].tool_calls[0]["name"] == "functions_fetch___end__"


@pytest.mark.parametrize("same", ["c0", "", None])
def test_calls_of_one_reply_with_the_same_id_or_none_each_get_their_result(same):
    made = [{"name": "fetch", "args": {"label": label}, "id": same} for label in "ab"]
    inner = Scripted(AIMessage("", tool_calls=made))
    run(sculptor(inner))
    assert [result.text[0] for result in results_in(inner.requests[1])] == ["a", "b"]


def test_replies_with_the_same_id_do_not_replace_each_other():
    inner = Scripted(*[call("fetch", label=label).model_copy(update={"id": "same"}) for label in "ab"])
    assert len(run(sculptor(inner))["messages"]) == 6


def test_an_answer_cut_at_the_length_limit_is_asked_for_again_but_not_for_ever():
    inner = Scripted(then=AIMessage("It beg", response_metadata={"finish_reason": "length"}))
    out = run(sculptor(inner))
    assert len(inner.requests) == 3 and "cut off" in inner.requests[1][-1].text and events(out, "warning")


def cancelled_midway():
    """While `slow` works for the first time, and `fetch` has ended."""
    starts, inner = [], Scripted(calls(("fetch", {"label": "fast"}), ("slow", {})))

    @tool
    async def slow():
        """Take long."""
        starts.append(1)
        return "At last." if len(starts) > 1 else await asyncio.Event().wait()

    graph = sculptor(inner, tools=[fetch, slow])

    async def cancel_midway():
        saved = asyncio.Event()

        async def work():
            async for update in graph.astream({"messages": "The task."}, THREAD):
                if "tools" in update:
                    saved.set()

        task = asyncio.create_task(work())
        await saved.wait()
        while not starts:
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    asyncio.run(cancel_midway())
    return graph, inner, starts


def test_a_cancelled_run_that_is_resumed_keeps_the_result_that_it_had():
    graph, inner, _ = cancelled_midway()
    assert [event["tool"] for event in events(arun(graph, None), "result")] == ["slow"]
    assert "fast line" in text_in(inner.requests[-1])


def test_after_a_cancelled_run_the_slow_call_is_reported_as_interrupted_and_not_rerun():
    graph, inner, starts = cancelled_midway()
    arun(graph, "Try another way")
    *_, fast, interrupted, new = inner.requests[-1]
    assert fast.name == "fetch" and "interrupted" in interrupted.text
    assert new.text == "Try another way" and len(starts) == 1


@both_ways
def test_a_tool_may_ask_a_person_while_its_neighbour_runs_once(play):
    ask, other = returning(lambda: interrupt("Sure?"), name="ask"), returning("OK", effects="irreversible")
    inner = Scripted(calls(("ask", {}), ("give", {})))
    graph = sculptor(inner, tools=[ask, other])
    play(graph)
    play(graph, Command(resume="Yes."))
    assert [r.text for r in results_in(inner.requests[-1])] == ["Yes.", "OK"] and len(
        other.metadata["made"]
    ) == 1


def test_a_message_that_a_tool_adds_does_not_count_as_the_users():
    @tool
    def look(runtime: ToolRuntime):
        """Look."""
        result = ToolMessage("See below.", tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [result, HumanMessage("From the page.")]})

    inner, outer = Scripted("Hello.", call("look")), reviewer({2: rewriting(saying("Again."))})
    graph = sculptor(inner, outer, tools=[look], review="every_turn")
    run(graph)
    run(graph, "The latest.")
    assert "The latest." in text_in(inner.requests[-1]) and "From the page." not in text_in(
        inner.requests[-1]
    )


def test_a_tool_that_returns_directly_gives_the_answer_whole():
    direct = returning(filler("report", 3_000))
    direct.return_direct = True
    inner = Scripted(call("give"))
    out = run(
        sculptor(inner, reviewer(), tools=[direct], context_manager=managed(Offload.drop("tool_results")))
    )
    assert events(out, "end")[0]["answer"] == filler("report", 3_000) and len(inner.requests) == 1
