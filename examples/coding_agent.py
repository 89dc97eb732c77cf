"""A coding agent on your own repository. It needs OPENAI_API_KEY, git and bubblewrap.

python coding_agent.py ~/src/my-project "Make the failing test pass."
"""

import sys

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver

from context_sculpting.graph import create_sculptor

if len(sys.argv) != 3:
    sys.exit(__doc__)

agent = create_sculptor(
    inner="openai:gpt-5.4-mini",
    outer="openai:gpt-5.4",
    system_prompt="Change as little as you can, and run the tests before you answer.",
    workspace=sys.argv[1],
    checkpointer=InMemorySaver(),  # with one, the reviewer can roll back the context and the files
    max_cost_usd=2,
)
thread: RunnableConfig = {"configurable": {"thread_id": "1"}}

for event in agent.stream({"messages": sys.argv[2]}, thread, stream_mode="custom"):
    if event["type"] == "turn" and event["tools"]:
        print(f"turn {event['turn']}: {', '.join(event['tools'])}")
    elif event["type"] == "verdict":
        print(f"review: {event['action']}: {event['reason']}")
    elif event["type"] == "end":
        print(f"{event['status']}: {event['answer'] or 'no answer'}")

for role, spend in agent.get_state(thread).values["usage"].items():
    print(f"{role}: ${spend['cost_usd']:.4f}")
