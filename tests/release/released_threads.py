"""Stores one thread of each kind, in the current format: python tests/release/released_threads.py

Run it when the format's number rises. The threads of released formats stay as they are.
It uses only public names and no other test helper, so that it never has to change.
"""

import hashlib
import json
import os
import subprocess
import tarfile
import tempfile
import uuid
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph

from context_sculpting.checkpoints import open_sqlite, thread_home
from context_sculpting.context import ContextManager, Offload
from context_sculpting.graph import SculptMiddleware, create_sculptor
from context_sculpting.runs.entries import FORMAT

THREAD = {"configurable": {"thread_id": "1"}}
PASS = {"action": "pass_through"}
MANAGER = ContextManager(strategies=[Offload.truncate(["count"], preview_tokens=50).when(threshold=500)])


class Script(BaseChatModel):
    """Plays its replies, and then passes."""

    replies: list[Any]
    requests: list[str]
    model_name: str = "gpt-5.4-mini"
    _llm_type = "script"

    def __init__(self, *replies):
        super().__init__(replies=list(replies), requests=[], profile={"max_input_tokens": 100_000})

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        self.requests.append("\n".join(message.text for message in messages))
        reply = self.replies.pop(0) if self.replies else PASS
        reply = json.dumps(reply) if isinstance(reply, dict) else reply
        message = AIMessage(reply) if isinstance(reply, str) else reply
        return ChatResult(generations=[ChatGeneration(message=message)])


def call(name, **args):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": uuid.uuid4().hex}])


@tool
def count() -> str:
    """Count."""
    return "\n".join(f"number {n}" for n in range(1000))


@tool
def pay(dollars: int) -> str:
    """Pay."""
    return f"Paid {dollars}."


count.metadata, pay.metadata = {"effects": "none"}, {"effects": "irreversible"}
OPTIONS = {"tools": [count, pay], "context_manager": MANAGER}


def graph(inner, outer=None):
    review = {"schedule": "every_turn", "required": False}
    return create_sculptor(
        inner, outer, **OPTIONS, review=review, workspace="work", sandbox="none", checkpointer="graph.db"
    )


def middleware(inner):
    saver, store = open_sqlite(Path("middleware.db"))
    ours = SculptMiddleware(Script(), context_manager=MANAGER)
    return create_agent(inner, [count, pay], middleware=[ours], checkpointer=saver, store=store)


def subgraph(inner):
    parent = StateGraph(MessagesState).add_node("agent", create_sculptor(inner, **OPTIONS))
    return parent.add_edge(START, "agent").compile(open_sqlite(Path("subgraph.db"))[0])


def paused(inner):
    return create_sculptor(inner, "human", **OPTIONS, checkpointer="paused.db")


def workspace_home():
    """Snapshots are kept under a hash of the workspace's path, which changes when the archive is unpacked."""
    return thread_home("1") / hashlib.sha256(str(Path("work").resolve()).encode()).hexdigest()[:8]


def make_threads():
    def opening():
        return [call("count"), call("pay", dollars=5)]

    Path("work").mkdir()
    writes = [call("write_file", path=name, content=name) for name in ("wrong", "right")]
    back = {"action": "rollback", "turn": 2, "note": "Not that file.", "strategy_notes": "It strays."}
    agents = [graph(Script(*opening(), *writes, "First answer."), Script(PASS, PASS, back))]
    agents += [make(Script(*opening(), "First answer.")) for make in (middleware, subgraph, paused)]
    for agent in agents:
        agent.invoke({"messages": "The task."}, THREAD)
        agent.checkpointer.close()
    snapshots = workspace_home().rename(thread_home("1") / "moved") / "snapshots"
    git = ["git", "-c", "core.untrackedCache=false", "--git-dir", snapshots, "--work-tree", "."]
    subprocess.run([*git, "update-index", "--no-untracked-cache"], cwd="work", check=True)


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    stored = Path(__file__).resolve().parent / f"threads-{FORMAT}.tar.gz"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["SCULPT_HOME"] = f"{folder}/home"
        make_threads()
        with tarfile.open(stored, "w:gz") as archive:
            archive.add(".", filter=anonymous)
