"""A passed call runs once, and as it was passed."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated

import pytest
from desk import Desk, at, in_each_host, in_middleware, judge, outer, refund, waiting
from langchain.agents.middleware import AgentMiddleware, ToolRetryMiddleware
from langchain.tools import ToolRuntime
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import interrupt
from scripted import PASS, THREAD, Scripted, call, calls, text_in
from shorthand import returning

from context_sculpting.graph import SculptError
from context_sculpting.review import Block

either_side = pytest.mark.parametrize(
    ("desk", "side"),
    [("middleware sync", "earlier"), ("middleware sync", "later"), ("middleware async", "later")],
    indirect=["desk"],
)


class Changing(AgentMiddleware):
    def __init__(self, **args):
        self.args = args

    def wrap_tool_call(self, request, handler):
        made = request.tool_call
        return handler(request.override(tool_call=made | {"args": made["args"] | self.args}))

    async def awrap_tool_call(self, request, handler):
        return await self.wrap_tool_call(request, handler)


@either_side
@pytest.mark.parametrize(("effects", "runs"), [("irreversible", 1), (None, 1), ("none", 2)])
def test_a_retry_repeats_only_a_call_that_needed_no_pass(desk, side, effects, runs):
    give = returning(TimeoutError("No word from the bank."), "ok", effects=effects)
    retry = ToolRetryMiddleware(initial_delay=0, jitter=False)
    desk.open([call("give")], judge(), tools=[give], **{side: [retry]}).run()
    assert (desk.status, len(give.metadata["made"]), len(desk.outer.requests)) == ("done", runs, 2 - runs)
    assert ("No word from the bank." in text_in(desk.inner.requests[-1])) == (runs == 1)


@either_side
@pytest.mark.parametrize(("amount", "paid"), [(2490, []), (24, [24])])
def test_a_call_that_middleware_changes_is_reviewed_as_changed(desk, side, amount, paid):
    desk.open([refund(249)], judge(), **{side: [Changing(amount=amount)]}).run()
    assert desk.paid == paid and f": {amount}}}" in [*filter(None, map(waiting, desk.outer.requests))][-1]
    assert ("final answer" in desk.verdicts("trigger")) == (not paid)


@either_side
def test_a_call_that_middleware_changes_meets_the_rules(desk, side):
    rules = [lambda call: Block("Too much.") if call.args["amount"] > 500 else None]
    desk.open([refund(249)], rules=rules, **{side: [Changing(amount=2490)]}).run()
    assert not desk.paid and "Too much." in text_in(desk.inner.requests[-1])


@in_middleware
def test_a_limit_that_passes_during_the_review_of_a_changed_call_stops_it(desk, clock):
    slow = outer(PASS, lambda _: clock(60, PASS))
    assert desk.open([refund(249)], slow, later=[Changing(amount=24)], max_seconds=30).run().paid == []


@either_side
def test_a_changed_call_can_be_made_again_in_a_later_turn(desk, side):
    give = returning("ok", effects=None)
    desk.open([call("give"), call("give")], judge(), tools=[give], **{side: [Changing(what="ann")]}).run()
    assert give.metadata["made"] == ["ann", "ann"]


@in_each_host
def test_injected_arguments_are_no_change(desk):
    @tool
    def pay(amount: int, runtime: ToolRuntime, own: Annotated[str, InjectedToolCallId]) -> str:
        """Pay."""
        return desk.refund.invoke({"amount": amount})

    desk.open([call("pay", amount="5")], judge(), tools=[pay]).run()
    assert (desk.paid, len(desk.outer.requests)) == ([5], 1)


@in_each_host
def test_the_same_call_twice_in_a_reply_runs_once_until_it_is_repeated(desk):
    desk.open([calls(("refund", {"amount": 5}), ("refund", {"amount": "5"})), "Once."], judge()).run()
    assert desk.paid == [5] and "twice" in desk.inner.requests[-1][-1].text
    desk.inner.script[:] = [refund(5)]
    assert desk.run("And again.").paid == [5, 5]


@in_each_host
def test_no_replay_from_any_checkpoint_pays_again(desk):
    desk.open(Scripted(then=lambda seen: "Done." if seen[-1].type == "tool" else refund(5)), judge()).run()
    for state in list(desk.agent.get_state_history(THREAD)):
        assert desk.run(None, state.config).paid == [5]


@in_each_host
def test_a_pass_does_not_serve_another_conversation(desk):
    same = refund(5)
    desk.open([same, "Done.", same], outer(PASS, then={"action": "rollback"}), answers=False).run()
    assert desk.run(config={"configurable": {"thread_id": "2"}}).paid == [5]
    desk.open(
        [same, "Done.", same], outer(PASS, then={"action": "rollback"}), answers=False, checkpointer=None
    )
    assert desk.run(config={}).run(config={}).paid == [5, 5]


@in_each_host
def test_a_call_that_pauses_runs_on_after_the_answer(desk):
    give = returning(lambda: f"Paid with {interrupt('The code?')}.", effects="irreversible")
    desk.open([call("give")], judge(), tools=[give]).run().resume(7)
    assert "Paid with 7." in text_in(desk.out["messages"]) and len(desk.outer.requests) == 1


def saver_at(database, tmp_path):
    if database.startswith("postgres"):
        from langgraph.checkpoint.postgres import PostgresSaver

        return PostgresSaver.from_conn_string(database)
    return SqliteSaver.from_conn_string(str(tmp_path / "threads.db"))


@at("graph sync", "middleware sync", "hand-written sync")
@pytest.mark.parametrize("twice", ["resumed", "sent"])
def test_two_workers_pay_once(desk, database, tmp_path, twice):
    """Each has an agent and a connection of its own, and both have their pass before either goes on."""
    both_passed = threading.Barrier(2)

    def passing(_):
        with suppress(threading.BrokenBarrierError):  # the graph may refuse the second at once
            both_passed.wait(5)
        return PASS

    def work(given):
        with saver_at(database, tmp_path) as saver:
            own = Desk(desk.host)
            own.refund = desk.refund
            try:
                own.open([refund(5)] if given else [], outer(passing), checkpointer=saver).run(given)
            except SculptError:
                both_passed.abort()

    class Crash(BaseException): ...

    with saver_at(database, tmp_path) as saver, suppress(Crash):
        saver.setup()
        desk.open([refund(5) if twice == "resumed" else "Hello."], outer(Crash()), checkpointer=saver).run()
    with ThreadPoolExecutor() as workers:
        list(workers.map(work, [None if twice == "resumed" else "Refund 5."] * 2))
    assert desk.paid == [5]
