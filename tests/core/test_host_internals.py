"""When one of these fails after an upgrade, its message names what must be found again."""

import inspect

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from context_sculpting.core.internals import read_state, tool_node_options


def test_a_step_and_its_edge_read_any_key():
    def count(config, own_writes):
        seen.append(len(read_state(config, ["messages"], own_writes)["messages"]))
        return []

    seen, builder = [], StateGraph(MessagesState).add_node("step", lambda _: {"messages": "Hi."})
    builder.add_conditional_edges("step", lambda _, config: count(config, False) + count(config, True))
    builder.add_edge(START, "step").compile().invoke({"messages": "Hello."})
    assert seen == [1, 2], "__pregel_read moved"


def test_a_tool_node_tells_all_its_options():
    options = tool_node_options(ToolNode([], handle_tool_errors="Sorry."))
    assert options["handle_tool_errors"] == "Sorry.", "ToolNode keeps its options elsewhere"
    assert {"tools", *options} == inspect.signature(ToolNode).parameters.keys(), "ToolNode has new options"
