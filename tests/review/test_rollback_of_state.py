"""State that tools wrote goes back with the context. What others wrote stays."""

import asyncio
import operator
from typing import Annotated, NotRequired

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelCallLimitMiddleware, TodoListMiddleware
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from scripted import THREAD, Scripted, call, reviewer, run, sculptor
from shorthand import back_to, results_in
from typing_extensions import TypedDict

from context_sculpting.graph import SculptMiddleware, rewind

EAGER = {"schedule": "every_turn", "cooldown": 0}
BOTH_WAYS = [
    lambda graph: graph.invoke({"messages": "Go."}, THREAD),
    lambda graph: asyncio.run(graph.ainvoke({"messages": "Go."}, THREAD)),
]


class Shop(TypedDict):
    cart: Annotated[list[str], operator.add]
    last: NotRequired[str]
    customer: NotRequired[str]


def buy(item: str, runtime: ToolRuntime) -> Command:
    """Buy."""
    done = ToolMessage("Bought.", tool_call_id=runtime.tool_call_id)
    return Command(update={"cart": [item], "last": item, "messages": [done]})


def buying(*items):
    return Scripted(*[call("buy", item=item) for item in items])


@pytest.mark.parametrize("go", BOTH_WAYS)
def test_the_reviewers_rollbacks_take_back_a_graphs_own_keys(go, tmp_path):
    outer = reviewer({3: back_to(2), 4: back_to(1)})
    options = {"tools": [buy], "state_schema": Shop, "checkpointer": tmp_path / "threads.db"}
    out = go(sculptor(buying(*"abcde"), outer, review=EAGER, **options))
    assert (out["cart"], out["last"]) == (["a", "e"], "e")


def test_a_rewind_keeps_what_the_caller_wrote_and_can_be_undone(tmp_path):
    graph = sculptor(buying("a", "b"), tools=[buy], state_schema=Shop, checkpointer=tmp_path / "threads.db")
    run(graph)
    graph.invoke({"messages": "More.", "cart": ["mine"], "customer": "Ann"}, THREAD)
    for turn, cart, last in [(1, ["a", "mine"], "a"), (4, ["a", "b", "mine"], "b"), (0, ["mine"], "")]:
        out = rewind(graph, THREAD, turn)
        assert (out["cart"], out["last"], out["customer"]) == (cart, last, "Ann")


@pytest.mark.parametrize("go", BOTH_WAYS)
def test_a_todo_list_goes_back_and_another_middlewares_count_does_not(go):
    seen = []

    class Watch(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            seen.append("".join(todo["content"] for todo in request.state.get("todos", [])))
            return handler(request)

        async def awrap_model_call(self, request, handler):
            return await self.wrap_model_call(request, handler)

    inner = Scripted(
        *[call("write_todos", todos=[{"content": name, "status": "pending"}]) for name in "abcde"]
    )
    outer = reviewer({3: back_to(2), 4: back_to(1), 5: back_to(0)})
    middleware = [ModelCallLimitMiddleware(thread_limit=99), TodoListMiddleware()]
    middleware += [SculptMiddleware(outer, review=EAGER), Watch()]
    agent = create_agent(inner, middleware=middleware, checkpointer=InMemorySaver())
    assert go(agent)["todos"] == [] and seen == ["", "a", "b", "b", "a", ""]
    assert agent.get_state(THREAD).values["thread_model_call_count"] == 6


def test_the_files_of_deepagents_go_back():
    deepagents = pytest.importorskip("deepagents")
    writes = [call("write_file", file_path=f"/{name}", content="old") for name in "abc"]
    edit = call("edit_file", file_path="/a", old_string="old", new_string="new")
    inner = Scripted(*writes[:2], edit, writes[2], call("read_file", file_path="/a"))
    ours = SculptMiddleware(reviewer({3: back_to(2), 4: back_to(1)}), review=EAGER)
    agent = deepagents.create_deep_agent(inner, middleware=[ours], checkpointer=InMemorySaver())
    run(agent)
    assert agent.get_state(THREAD).values["files"].keys() == {"/a"}
    assert "old" in results_in(inner.requests[-1])[-1].text
