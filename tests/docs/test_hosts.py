"""Each cell of the manual's table of hosts is tried. The models are scripted."""

import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from hosts import hand_written, host, refund_tool
from langgraph.checkpoint.memory import InMemorySaver
from scripted import PASS, THREAD, Scripted, call, events, fetch, fetches, reviewer, run, text_in
from shorthand import back_to

from context_sculpting.graph import SculptError, SculptMiddleware, create_sculptor, rewind
from context_sculpting.review import Block

PAGE = (Path(__file__).parents[2] / "docs" / "integration.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\| (.*?) \| (Yes|No) \| (Yes|No) \| (Yes|No) \|$", PAGE, re.MULTILINE)


def graph(inner, tools=(fetch,), **options):
    return create_sculptor(inner, tools=tools, checkpointer=InMemorySaver(), **options)


def middleware(inner, tools=(fetch,), **options):
    return host(inner, SculptMiddleware(**options), tools=tools)


def own_graph(inner, tools=(fetch,), **options):
    return hand_written(inner, SculptMiddleware(**options), tools)


def keeps_it_small(make):
    run(make(inner := Scripted(*fetches(1, 20_000))))
    return len(text_in(inner.requests[-1])) < 40_000


def checks_first(make):
    def rule(call):
        return Block("No.") if call.args["amount"] == 1 else None

    paid, inner = [], Scripted(*(call("refund", amount=n) for n in (1, 2, 3)))
    run(make(inner, [refund_tool(paid)], outer=reviewer({2: back_to(None)}), review={"rules": [rule]}))
    return paid == [3]


def runs_once(make):
    paid = []
    run(agent := make(Scripted(call("refund", amount=1)), [refund_tool(paid)], outer=Scripted(then=PASS)))
    run(agent, None, next(state for state in agent.get_state_history(THREAD) if "tools" in state.next).config)
    return paid == [1]


def corrects(make):
    paid, right = [], {"action": "rewrite_context", "calls": [{"name": "refund", "args": {"amount": 2}}]}
    run(make(Scripted(call("refund", amount=1)), [refund_tool(paid)], outer=reviewer({1: right})))
    return paid == [2]


def rolls_back(make):
    run(make(inner := Scripted(*fetches(2)), outer=reviewer({2: back_to(1)}), review="every_turn"))
    return "doc1" in text_in(inner.requests[-1]) and "doc2" not in text_in(inner.requests[-1])


def ends_truly(make):
    out = run(make(Scripted(), outer=Scripted(then=back_to(None)), review={"fallback_reply": "Sorry."}))
    return (events(out, "end")[0]["status"], out["messages"][-1].text) == ("rejected", "Sorry.")


def keeps_messages(make):
    return len(run(make(Scripted(*fetches(1, 20_000))))["messages"][2].text) == 80_000


def settings_of(make):
    return inspect.signature(create_sculptor if make is graph else SculptMiddleware).parameters


def has_limits(make):
    return bool(settings_of(make)["max_cost_usd"].default and "tool_timeout" in settings_of(make))


def can_be_steered(make):
    run(agent := make(Scripted(*fetches(2))))
    try:
        return len(rewind(agent, THREAD, 1)["messages"]) == 3
    except SculptError:
        return False


def refuses_when_busy(make):
    def send_again(_):
        with suppress(SculptError), ThreadPoolExecutor(1) as pool:
            return pool.submit(run, agent, "Again.").result() and "It ran."
        return "It was refused."

    agent = make(Scripted(send_again))
    return agent.invoke({"messages": "Go."}, THREAD)["messages"][-1].text == "It was refused."


TRIALS = {
    "The context is kept small": keeps_it_small,
    "Rules and the reviewer check calls first": checks_first,
    "A passed call runs once": runs_once,
    "Corrections": corrects,
    "Rollback of the context": rolls_back,
    "A true status, and words for the user": ends_truly,
    "`messages` stays whole": keeps_messages,
    "A workspace, with rollback of files": lambda make: "workspace" in settings_of(make),
    "Limits by default, and `tool_timeout`": has_limits,
    "Steering from code": can_be_steered,
    "A second invocation of a busy thread is refused": refuses_when_busy,
}


def test_each_row_has_a_trial():
    assert [row[0] for row in ROWS] == list(TRIALS)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_the_row_is_true(row):
    found = ["Yes" if TRIALS[row[0]](make) else "No" for make in (graph, middleware, own_graph)]
    assert found == list(row[1:])
