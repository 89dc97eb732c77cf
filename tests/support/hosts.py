"""LangChain agents that have the middleware, run either way."""

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from scripted import fetch

from context_sculpting.graph import add_sculptor, sculpted

ROLLBACK = {"action": "rollback", "reason": "A dead end.", "turn": 1, "note": "doc2 is useless."}
REWRITE = {
    "action": "rewrite_context",
    "reason": "Too noisy.",
    "context": [{"turns": "1"}, {"role": "user", "text": "Only doc1 matters."}],
}
TERMINATE = {"action": "terminate", "reason": "Hopeless.", "status": "unachievable"}


def host(model, *middleware, **options):
    options = {"tools": [fetch], "checkpointer": InMemorySaver(), **options}
    return create_agent(model, middleware=middleware, **options)


def hand_written(model, middleware, tools):
    def agent(state):
        return {"messages": [sculpted(model).bind_tools(tools).invoke(state["messages"])]}

    builder = StateGraph(MessagesState).add_node(agent).add_node(ToolNode(tools))
    builder.add_edge(START, "agent").add_edge("tools", "agent")
    builder.add_conditional_edges("agent", tools_condition)
    return add_sculptor(builder, "agent", middleware).compile(InMemorySaver())


def refund_tool(made):
    @tool
    def refund(amount: int) -> str:
        """Pay money back."""
        made.append(amount)
        return f"Refunded {amount}."

    refund.metadata = {"effects": "irreversible"}
    return refund


def said(messages):
    """What a transcript holds, less ids and metadata."""
    return [(m.type, m.text, [c["args"] for c in getattr(m, "tool_calls", [])]) for m in messages]
