"""A model on your own machine, with no key. Its window is read from the server.

ollama pull qwen3:8b
python local_model.py "What does notes.txt say about the deadline?"

For llama-server, set MODEL_URL=http://127.0.0.1:8080/v1.
"""

import os
import sys

from context_sculpting.graph import create_sculptor

agent = create_sculptor(
    inner={
        "model": "openai:qwen3:8b",  # "openai:" names the protocol
        "base_url": os.environ.get("MODEL_URL", "http://127.0.0.1:11434/v1"),
        "price": {"input": 0, "output": 0},
    },
    workspace=".",
    max_turns=20,
)

out = agent.invoke({"messages": " ".join(sys.argv[1:]) or sys.exit(__doc__)})
print(out["messages"][-1].text if out["status"] == "done" else f"Stopped: {out['status']}")
