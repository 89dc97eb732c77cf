"""A step that is cut short loses no result and no spend, and repeats nothing irreversible."""

import asyncio
import operator
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from hosts import host, refund_tool
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import InvalidUpdateError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from scripted import PASS, THREAD, Scripted, call, calls, run, sculptor, text_in
from shorthand import both_ways, results_in, returning, warnings
from typing_extensions import TypedDict

from context_sculpting.graph import SculptError, SculptMiddleware, as_tool, create_sculptor


class Killed(BaseException):
    pass


def hosted(model, outer=None, **options):
    return host(model, SculptMiddleware(outer), **options)


def as_node(model, **options):
    builder = StateGraph(MessagesState).add_node("agent", create_sculptor(model, **options))
    return builder.add_edge(START, "agent").compile(InMemorySaver())


def asking():
    return returning(lambda: interrupt("May I?"), name="ask")


def calls_in(usage):
    return {role: spend["calls"] for role, spend in usage.items()}


@both_ways
@pytest.mark.parametrize("make", [sculptor, hosted, as_node])
def test_a_finished_call_keeps_its_result_when_a_message_answers_a_paused_one(make, play):
    paid, inner = [], Scripted("Hello.", calls(("ask", {}), ("refund", {"amount": 5})))
    graph = make(inner, tools=[refund_tool(paid), asking()])
    play(graph, "Hello.")
    play(graph, "Refund it.")
    play(graph, "Skip the question.")
    out = play(graph, "Thanks.")
    for messages in (inner.requests[-2], inner.requests[-1]):
        paused, finished = results_in(messages)
        assert "interrupted" in paused.text and finished.text == "Refunded 5."
    assert inner.requests[-2][-1].text == "Skip the question."
    assert paid == [5] and text_in(out["messages"]).count("Refunded 5.") == 1


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_it_survives_bad_input_in_between_with_the_state_that_it_wrote(durability, tmp_path):
    class Shop(TypedDict):
        cart: Annotated[list[str], operator.add]

    @tool
    def add(runtime: ToolRuntime) -> Command:
        """Add tea."""
        result = ToolMessage("Added.", tool_call_id=runtime.tool_call_id)
        return Command(update={"cart": ["tea"], "messages": [result]})

    inner = Scripted(calls(("add", {}), ("ask", {})))
    graph = sculptor(inner, tools=[add, asking()], state_schema=Shop, checkpointer=tmp_path / "t.db")
    graph.invoke({"messages": "Shop."}, THREAD, durability=durability)
    if durability != "exit":  # which keeps no record of where an invocation began
        with pytest.raises(SculptError, match="not a message"):
            graph.invoke({"messages": [42]}, THREAD, durability=durability)
    out = graph.invoke({"messages": "Go on."}, THREAD, durability=durability)
    assert out["cart"] == ["tea"] and results_in(out["messages"])[0].text == "Added."


class Choice(TypedDict):
    drink: str


@tool
def choose(drink: str, runtime: ToolRuntime) -> Command:
    """Choose a drink."""
    result = ToolMessage("Chosen.", tool_call_id=runtime.tool_call_id)
    return Command(update={"drink": drink, "messages": [result]})


@pytest.mark.parametrize(("given", "expected"), [({}, "tea"), ({"drink": "milk"}, "milk")])
def test_new_input_outranks_what_a_dropped_step_wrote(given, expected):
    inner = Scripted(calls(("choose", {"drink": "tea"}), ("ask", {})))
    graph = sculptor(inner, tools=[choose, asking()], state_schema=Choice)
    run(graph, {"messages": "Choose.", "drink": "water"})
    assert run(graph, {"messages": "Go on.", **given})["drink"] == expected


def test_writes_that_made_a_step_fail_do_not_fail_the_next_invocation():
    inner = Scripted(calls(("choose", {"drink": "tea"}), ("choose", {"drink": "milk"})))
    graph = sculptor(inner, tools=[choose], state_schema=Choice)
    with pytest.raises(InvalidUpdateError):
        run(graph)
    out = run(graph, "Go on.")
    assert out["status"] == "done" and "'drink' is left out" in warnings(out)[0]


@pytest.mark.parametrize("make", [sculptor, hosted])
def test_a_finished_call_keeps_its_result_when_the_run_is_cancelled(make):
    @tool
    async def hang() -> None:
        """Never ends."""
        await asyncio.Event().wait()

    inner = Scripted(calls(("hang", {}), ("give", {})))
    graph = make(inner, tools=[hang, returning("Given.")])

    async def main():
        given = asyncio.Event()

        async def read():
            async for update in graph.astream({"messages": "Go."}, THREAD, stream_mode="updates"):
                if "tools" in update:
                    given.set()

        task = asyncio.create_task(read())
        await given.wait()
        task.cancel()
        await asyncio.wait([task])
        await graph.ainvoke({"messages": "Go on."}, THREAD)

    asyncio.run(main())
    assert results_in(inner.requests[-1])[1].text == "Given."


@pytest.mark.parametrize("make", [sculptor, hosted])
def test_an_irreversible_call_does_not_run_again_with_no_store(make):
    pay = returning(Killed(), "Paid.", effects="irreversible")
    graph = make(Scripted(call("give")), tools=[pay])
    with pytest.raises(Killed):
        run(graph)
    assert "interrupted" in results_in(run(graph, None)["messages"])[0].text
    assert len(pay.metadata["made"]) == 1


@pytest.mark.parametrize("make", [sculptor, hosted])
def test_one_that_paused_runs_again_but_not_after_a_crash(make):
    pay = returning(lambda: interrupt("May I?"), Killed(), "Paid.", effects="irreversible")
    graph = make(Scripted(call("give")), tools=[pay])
    run(graph)
    with pytest.raises(Killed):
        run(graph, Command(resume=True))
    assert run(graph, None)["messages"][-1].text == "Done."
    assert len(pay.metadata["made"]) == 2


_DIES_AS_IT_PAYS = """
import os, sqlite3, time
from langgraph.checkpoint.sqlite import SqliteSaver
from scripted import *
from shorthand import returning

class Slow(SqliteSaver):
    def put(self, *args):
        time.sleep(0.05)
        return super().put(*args)

pay = returning(lambda: os._exit(7), effects="irreversible")
saver = Slow(sqlite3.connect("t.db", check_same_thread=False))
run(sculptor(Scripted(call("give")), tools=[pay], checkpointer=saver))
"""


def test_a_kill_cannot_come_before_the_reply_is_saved(tmp_path):
    env = os.environ | {"PYTHONPATH": os.path.dirname(sys.modules["scripted"].__file__)}
    assert subprocess.run([sys.executable, "-c", _DIES_AS_IT_PAYS], cwd=tmp_path, env=env).returncode == 7
    pay = returning("Paid.", effects="irreversible")
    out = run(sculptor(Scripted(), tools=[pay], checkpointer=tmp_path / "t.db"), None)
    assert "interrupted" in results_in(out["messages"])[0].text and not pay.metadata["made"]


@both_ways
@pytest.mark.parametrize("last", [None, "Again."])
def test_the_attempts_of_failed_steps_are_counted_once(play, last):
    inner = Scripted(then="")
    graph = sculptor(inner)
    for given in ("Hello.", None, "Anyone?", None):
        with pytest.raises(SculptError, match="empty"):
            play(graph, given)
    inner.then = "Here."
    play(graph, last)
    assert calls_in(play(graph, "Good.")["usage"]) == {"inner": len(inner.requests)}


def test_they_count_toward_the_cap():
    inner = Scripted(then="")
    graph = sculptor({"model": inner, "price": {"input": 0, "output": 100_000}}, max_cost_usd=2)
    for given in ["Hello.", *[None] * 10]:
        try:
            out = run(graph, given)
            break
        except SculptError:
            out = {}
    assert out.get("status") == "max_cost" and len(inner.requests) == 7  # at $0.30 each


@pytest.mark.parametrize("given", [None, "Again."])
@pytest.mark.parametrize("restart", [False, True])
def test_the_middleware_counts_a_review_whose_step_failed(given, restart):
    inner, outer = Scripted(call("fetch", label="a"), KeyError("down")), Scripted(then=PASS)
    saver = InMemorySaver()

    def make():
        return host(inner, SculptMiddleware(outer, review="every_turn"), checkpointer=saver)

    with pytest.raises(KeyError):
        run(agent := make())
    out = run(make() if restart else agent, given)
    assert calls_in(out["sculpt_usage"])["outer"] == len(outer.requests)


@both_ways
@pytest.mark.parametrize("answer", ["Forget it.", Command(resume="yes")])
def test_a_paused_subagent_is_counted_once_whether_it_is_dropped_or_resumed(play, answer):
    paid, below = [], Scripted(call("refund", amount=5), call("ask"))
    reader = as_tool(create_sculptor(below, tools=[refund_tool(paid), asking()]), "reader", "Reads.")
    graph = sculptor(Scripted(call("reader", input="Read.")), tools=[reader])
    play(graph)
    out = play(graph, answer)
    assert calls_in(out["usage"])["reader/inner"] == len(below.requests)
    assert "Refunded 5" in str(graph.get_state(THREAD).values["turns"])  # so a repeat is held


@both_ways
def test_a_subagent_that_fails_is_counted(play):
    below = Scripted(call("give"), then="")
    reader = as_tool(create_sculptor(below, tools=[returning("ok")]), "reader", "Reads.")
    out = play(sculptor(Scripted(call("reader", input="Read.")), tools=[reader]))
    assert calls_in(out["usage"])["reader/inner"] == len(below.requests) > 2


@pytest.mark.parametrize("as_class", [False, True])
def test_no_call_spends_its_time_in_a_queue(as_class):
    everyone = threading.Barrier(6, timeout=20)

    def meet() -> str:
        """Ends only once all calls run."""
        everyone.wait()
        return "Met."

    class Meet(BaseTool):
        def _run(self) -> str:
            return meet()

    tools = [Meet(name="meet", description="Meet.") if as_class else meet]
    graph = sculptor(Scripted(calls(*[("meet", {})] * 6)), tools=tools)

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
        return await graph.ainvoke({"messages": "Go."}, THREAD)

    assert [result.text for result in results_in(asyncio.run(main())["messages"])] == ["Met."] * 6
