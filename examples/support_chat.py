"""A support chat in which each refund is reviewed before it is paid. It needs OPENAI_API_KEY.

Run it and type as the customer, whose order is A-1001. Ctrl-D ends it.
"""

import sys

from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from context_sculpting.context import ContextManager
from context_sculpting.graph import create_sculptor

ORDERS = {"A-1001": "A kettle, $40, delivered on 3 May."}


@tool
def find_order(order: str) -> str:
    """Look an order up by its number."""
    return ORDERS.get(order, "There is no such order.")


@tool
def refund(order: str, dollars: float) -> str:
    """Pay money back to the customer."""
    print(f"[paid ${dollars:.2f} back for {order}]")
    return "The refund is on its way."


agent = create_sculptor(
    inner="openai:gpt-5.4-mini",
    outer="openai:gpt-5.4",
    review={"schedule": "chat", "fallback_reply": "I will pass this on to a colleague."},
    system_prompt="You are a shop's support agent. Refund an order only if it arrived broken.",
    tools=[{"tool": find_order, "effects": "none"}, {"tool": refund, "effects": "irreversible"}],
    context_manager=ContextManager(summarizer="openai:gpt-5.4-nano"),
    window=16_000,  # far below the model's own, to keep a long chat cheap
    checkpointer=InMemorySaver(),
)

for line in filter(str.strip, sys.stdin):
    out = agent.invoke({"messages": line.strip()}, {"configurable": {"thread_id": "customer-1"}})
    print(out["messages"][-1].text)
