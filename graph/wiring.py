"""The graph."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, get_type_hints

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph import constants
from langgraph.graph import StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Send
from typing_extensions import TypedDict

from ..checkpoints.whole import copy_state_if_due
from ..core.errors import SettingsError
from ..core.internals import shared_by_tasks
from ..core.io import run_blocking
from ..core.messages import calls_of
from ..core.state import Input, Messages, Output, State
from ..core.thread import Thread
from ..nodes.finish import take_step
from ..nodes.harness import END, Harness, Step
from ..nodes.inner import inner
from ..nodes.offloader import offloader
from ..nodes.timeouts import Execute
from ..nodes.tools import Result, run_call
from ..nodes.transitions import NODES, target
from .overrides import Overrides

_BEGUN = "took a step"


def wire(
    harness: Harness, own_state: Any = None, context_schema: Any = None, overrides: Overrides | None = None
) -> StateGraph[Any, Any, Any, Any]:
    state, given, out = (_extended(schema, own_state) for schema in (State, Input, Output))
    graph = StateGraph(state, context_schema, input_schema=given, output_schema=out)

    for name, (step, onward) in NODES.items():
        step = _inner if name == "inner" else step
        step = overrides.warning_first(step) if overrides and name == "begin" else step
        current = partial(overrides.harness, name) if overrides else lambda: harness
        graph.add_node(name, _tool_node(harness, current) if name == "tools" else _Node(name, step, current))
        edges: dict[Hashable, str] = {edge: constants.END if edge == END else target(edge) for edge in onward}
        if {"tools", "terminate"} <= edges.keys():  # a mere label, as `_calls` sends the calls itself
            edges["pass_through"] = edges.pop("tools")
        if len(edges) == 1:
            graph.add_edge(name, *edges.values())
        else:
            graph.add_conditional_edges(name, _calls if "tools" in onward else _chosen, edges)
    return graph.add_edge(constants.START, "begin")


async def _inner(thread: Thread, harness: Harness) -> str:
    """Take a turn, and end at once on an answer that nobody reviews. That saves a step and its checkpoint."""
    edge = await inner(thread, harness)
    return await offloader(thread, harness) if thread.ledger.answered and not harness.review else edge


class _Node(Runnable[Any, Any]):
    """A step as a node. A RunnableLambda would trace each step a second time, and inspect it at each call."""

    def __init__(self, name: str, step: Step, harness: Callable[[], Harness]) -> None:
        self.name, self._step, self._harness = name, step, harness

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> dict[str, Any]:
        return run_blocking(self.ainvoke(input))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> dict[str, Any]:
        harness = self._harness()
        thread = harness.open(input)
        await take_step(self._step, thread, harness)
        if _BEGUN not in (shared := shared_by_tasks(thread.config)):  # also after a pause
            shared[_BEGUN] = True
            copy_state_if_due(thread)
        return thread.update()


def _tool_node(harness: Harness, current: Callable[[], Harness]) -> ToolNode:
    async def run(request: ToolCallRequest, execute: Execute) -> Result:
        return await run_call(current(), request, execute)

    def run_now(request: ToolCallRequest, execute: Execute) -> Result:
        return run_blocking(run(request, execute))

    return ToolNode(list(harness.tools.values()), wrap_tool_call=run_now, awrap_tool_call=run)


class _Routed(TypedDict):
    ledger: dict[str, Any]


class _Reply(_Routed):
    messages: Messages


def _chosen(state: _Routed) -> str:
    return state["ledger"]["next"]


def _calls(state: _Reply) -> str | list[Send]:
    """The next edge, or one task for each call, so that a call that has ended is saved while others run."""
    if (edge := _chosen(state)) != "tools":
        return edge
    return [Send("tools", [{**call, "type": "tool_call"}]) for call in calls_of(state["messages"][-1])]


def _extended(schema: Any, own: Any) -> Any:
    if own is None:
        return schema
    ours, theirs = get_type_hints(State, include_extras=True), get_type_hints(own, include_extras=True)
    if taken := sorted(theirs.keys() & ours.keys() - {"messages", "structured_response"}):
        raise SettingsError(f"state_schema: the sculptor uses the key {taken[0]!r} itself. Rename yours.")
    fields = {key: hint for key, hint in theirs.items() if key not in ours and key != "jump_to"}
    if schema is not State:  # LangGraph fills a managed value in itself, and takes none as input or output
        managed = StateGraph(own).managed
        fields = {key: hint for key, hint in fields.items() if key not in managed}
    make: Any = TypedDict
    return make(schema.__name__, get_type_hints(schema, include_extras=True) | fields)
