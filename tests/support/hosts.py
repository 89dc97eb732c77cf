"""LangChain agents that have the middleware, run either way."""

import asyncio

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from scripted import THREAD, fetch, run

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


def arun(agent, given="The task.", config=THREAD):
    async def main():
        out, events = {}, []
        start = {"messages": given} if isinstance(given, str | list) else given
        async for mode, value in agent.astream(start, config, stream_mode=["values", "custom"]):
            if mode == "values":
                out = value
            else:
                events.append(value)
        return {**out, "events": events}

    return asyncio.run(main())


BOTH_WAYS = [run, arun]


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
