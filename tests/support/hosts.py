"""LangChain agents that have the middleware, run either way."""

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from scripted import fetch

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
