"""A StateGraph that you wrote by hand, with three lines changed. It needs OPENAI_API_KEY.

python own_graph.py "How do I make a list of choices in argparse?"
"""

import pydoc
import sys
from dataclasses import dataclass, field
from typing import Annotated, Literal

from langchain.chat_models import init_chat_model
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph, add_messages  # pyright: ignore[reportMissingTypeStubs]
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime

from context_sculpting.graph import SculptMiddleware, add_sculptor, sculpted  # line 1


@dataclass
class State:
    messages: Annotated[list[AnyMessage], add_messages] = field(default_factory=list)


@dataclass
class Context:
    model: str = "openai:gpt-5.4-mini"
    prompt: str = "Answer from the manuals."


@tool
def read_manual(module: str) -> str:
    """Read the whole manual of one of these Python modules: argparse, json, logging, pathlib."""
    if module not in ("argparse", "json", "logging", "pathlib"):
        return "There is no such manual."
    return pydoc.plain(pydoc.render_doc(module))


read_manual.metadata = {"effects": "none"}  # else each call is reviewed first


def call_model(state: State, runtime: Runtime[Context]) -> dict[str, list[AIMessage]]:
    model = sculpted(init_chat_model(runtime.context.model)).bind_tools([read_manual])  # line 2
    return {"messages": [model.invoke([SystemMessage(runtime.context.prompt), *state.messages])]}


def route(state: State) -> Literal["tools", "__end__"]:
    reply = state.messages[-1]
    return "tools" if isinstance(reply, AIMessage) and reply.tool_calls else "__end__"


builder = StateGraph(State, context_schema=Context)
builder.add_node(call_model)
builder.add_node("tools", ToolNode([read_manual]))
builder.add_edge(START, "call_model")
builder.add_conditional_edges("call_model", route)
builder.add_edge("tools", "call_model")
add_sculptor(builder, "call_model", SculptMiddleware(outer="openai:gpt-5.4", window="8k"))  # line 3
graph = builder.compile(InMemorySaver())

question = " ".join(sys.argv[1:]) or sys.exit(__doc__)
out = graph.invoke(State([HumanMessage(question)]), {"configurable": {"thread_id": "1"}}, context=Context())

print(out["messages"][-1].text)
print(f"The transcript is whole: {sum(len(message.text) for message in out['messages']):,} characters.")
