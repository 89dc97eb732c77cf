"""A LangChain agent that you already have, with one line added. It needs OPENAI_API_KEY.

python existing_agent.py "How do I make a list of choices in argparse?"
"""

import pydoc
import sys

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from context_sculpting.graph import SculptMiddleware


@tool
def read_manual(module: str) -> str:
    """Read the whole manual of one of these Python modules: argparse, json, logging, pathlib."""
    if module not in ("argparse", "json", "logging", "pathlib"):
        return "There is no such manual."
    return pydoc.plain(pydoc.render_doc(module))


read_manual.metadata = {"effects": "none"}  # else each call is reviewed first


agent = create_agent(
    "openai:gpt-5.4-mini",
    [read_manual],
    system_prompt="Answer from the manuals.",
    checkpointer=InMemorySaver(),
    middleware=[SculptMiddleware(outer="openai:gpt-5.4", window="8k")],  # the one line
)

question = " ".join(sys.argv[1:]) or sys.exit(__doc__)
out = agent.invoke(
    {"messages": [{"role": "user", "content": question}]}, {"configurable": {"thread_id": "1"}}
)

print(out["messages"][-1].text)
for role, spend in out["sculpt_usage"].items():
    print(f"{role}: {spend['input_tokens']:,} tokens in, ${spend['cost_usd']:.4f}")
