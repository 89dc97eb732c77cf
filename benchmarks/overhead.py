"""The harness's own cost: CPU beside a bare `create_agent`, and how time, storage and memory grow.

python benchmarks/overhead.py [RECORDINGS] [--parts cpu growth chat]

With the recordings of cost.py, CPU is also measured through a real OpenAI client.
"""

import argparse
import json
import logging
import os
import random
import re
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from itertools import count, product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from cost_contenders import play
from cost_page import RESULTS, publish
from cost_server import INNER, OUTER
from cost_sets import Set, pick
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.sqlite import SqliteStore

from context_sculpting.graph import SculptMiddleware, create_sculptor
from context_sculpting.runs.replay.recorded import RecordedModel

CONFIG: Any = {"recursion_limit": 10**6, "configurable": {"thread_id": "1"}}
ROUNDS = 7
KEEPING = {
    "saver": "`SqliteSaver` alone",
    "store": "`SqliteSaver` and a store",
    "path": "A path (with a store)",
}
sculptor = partial(create_sculptor, max_turns=None, max_cost_usd=None)


class Idle(AgentMiddleware):
    """Has the hooks that `SculptMiddleware` needs, and does nothing in them."""

    def before_agent(self, state: Any, runtime: Any) -> None: ...

    def after_agent(self, state: Any, runtime: Any) -> None: ...


def as_node(inner: Any, tools: Any, **keeping: Any) -> Any:
    parent = StateGraph(MessagesState).add_node("agent", sculptor(inner, tools=tools))
    return parent.add_edge(START, "agent").compile(**keeping)


CHATS = {
    "`create_agent`": (create_agent, "saver"),
    "Sculptor, `SqliteSaver` alone": (sculptor, "saver"),
    "Sculptor, a path": (sculptor, "path"),
    "Sculptor as a node": (as_node, "saver"),
    "`SculptMiddleware`": (partial(create_agent, middleware=[SculptMiddleware()]), "saver"),
    "A middleware that does nothing": (partial(create_agent, middleware=[Idle()]), "saver"),
}


@tool
def read(page: int) -> str:
    """Read a page of 2 kB."""
    numbers = random.Random(page)
    lines = (f"page {page} row {n} has the value {numbers.getrandbits(64):x}" for n in range(40))
    return "\n".join(line.ljust(49, ".") for line in lines)


def model(name: str, turns: int = 0) -> RecordedModel:
    """Reads so many pages and then answers. It keeps nothing, and costs next to no time."""
    pages = count(1)

    def answer(role: str | None, *_: object) -> AIMessage:
        if role == "outer":
            return AIMessage('{"action": "pass_through", "reason": "On track."}')
        if role == "summarizer":
            return AIMessage("The agent read some pages. " * 80)
        if (page := next(pages)) >= turns:
            return AIMessage("Done.")
        return AIMessage("", tool_calls=[{"name": "read", "args": {"page": page}, "id": f"call_{page}"}])

    return RecordedModel(model_name=name, answer=answer, profile={"max_input_tokens": 128_000})


def ms_a_turn(make: Callable[..., Any], turns: int, **options: Any) -> float:
    agent = make(model(INNER, turns), tools=[read], **options)
    started = time.process_time()
    agent.invoke({"messages": "Read every page."}, CONFIG)
    return (time.process_time() - started) * 1000 / turns


def cpu_in_process(turns: int, saved: bool) -> tuple[float, float]:
    def once(make: Callable[..., Any]) -> float:
        return ms_a_turn(make, turns, checkpointer=InMemorySaver() if saved else None)

    bare, ours = zip(*((once(create_agent), once(sculptor)) for _ in range(ROUNDS)), strict=True)
    return statistics.median(bare), statistics.median(ours)


def cpu_with_client(recordings: Sequence[Any]) -> tuple[float, float]:
    pairs = [
        [play(name, run, Set()) for name in ("none", "sculptor")] for run in recordings[-1:] + recordings
    ]
    bare, ours = (
        sum(one.cpu_seconds for one in side) * 1000 / sum(one.meter.turn for one in side)
        for side in zip(*pairs[1:], strict=True)  # the first pair paid for the imports
    )
    return bare, ours


def cpu(folder: Path | None) -> dict[str, Any]:
    found = {
        f"In process, {turns} turns, {'`InMemorySaver`' if saved else 'no checkpointer'}": cpu_in_process(
            turns, saved
        )
        for saved, turns in product((True, False), (10, 100))
    }
    if folder:
        found |= {
            f"OpenAI client, {kind}": cpu_with_client(pick(folder, kind)) for kind in ("steady", "chat")
        }
    return {name: {"bare_ms": round(bare, 2), "ms": round(ours, 2)} for name, (bare, ours) in found.items()}


def keeping(kind: str, folder: Path) -> dict[str, Any]:
    if kind == "path":
        return {"checkpointer": folder / "threads"}
    connect = partial(sqlite3.connect, check_same_thread=False)
    store = SqliteStore(connect(folder / "store", isolation_level=None)) if kind == "store" else None
    return {"checkpointer": SqliteSaver(connect(folder / "threads")), "store": store}


def database_bytes(path: Path) -> int:
    """Without the write-ahead log, whose size does not depend on the run's length."""
    with closing(sqlite3.connect(path)) as database:
        return database.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()[0]


def long_run(turns: int, kind: str, review: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        ms_a_turn(sculptor, 20)  # pays for the imports
        outer = {"outer": model(OUTER), "review": {"before": False}} if review else {}
        ms = ms_a_turn(sculptor, turns, **outer, **keeping(kind, Path(scratch)))
        size = sum(database_bytes(path) for path in Path(scratch).iterdir() if "-" not in path.name)
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return {"ms": round(ms, 1), "kb": round(size / 1000 / turns, 1), "peak_mb": round(int(peak) * 1024 / 1e6)}


def growth() -> dict[str, Any]:
    """Each run has a new process, whose peak memory is its own. Only Linux tells it so."""
    found: dict[str, Any] = {}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for (kind, name), review in product(KEEPING.items(), (False, True)):
            runs = {turns: pool.submit(long_run, turns, kind, review).result() for turns in (200, 2000)}
            found[f"{name}, adaptive review" if review else name] = runs
    return found


def chat(invocations: int) -> dict[str, Any]:
    """CPU for each of a chat's last hundred invocations on SQLite. The agents take turns."""
    reply = "Here is a short answer to that. " * 5
    inner = model(INNER).model_copy(update={"answer": lambda *_: AIMessage(reply)})
    times: dict[str, list[float]] = {name: [] for name in CHATS}
    with tempfile.TemporaryDirectory() as scratch:
        folders = {name: Path(tempfile.mkdtemp(dir=scratch)) for name in CHATS}
        agents = {
            name: make(inner, tools=[read], **keeping(kind, folders[name]))
            for name, (make, kind) in CHATS.items()
        }
        for n, (name, agent) in product(range(invocations), agents.items()):
            started = time.process_time()
            agent.invoke({"messages": f"Question {n}?"}, CONFIG)
            times[name].append((time.process_time() - started) * 1000)
        return {
            name: {
                "ms": round(statistics.median(times[name][-100:])),
                "kb": round(database_bytes(folders[name] / "threads") / 1000 / invocations, 1),
            }
            for name in CHATS
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", type=Path, nargs="?")
    parser.add_argument(
        "--parts", nargs="+", choices=["cpu", "growth", "chat"], default=["cpu", "growth", "chat"]
    )
    given = parser.parse_args()
    os.environ.update(LANGSMITH_TRACING="false", NO_PROXY="127.0.0.1")
    logging.disable(logging.CRITICAL)
    path = RESULTS.with_name("overhead.json")
    for part in given.parts:
        parts = {"cpu": partial(cpu, given.recordings), "growth": growth, "chat": partial(chat, 1_000)}
        found = parts[part]()
        for name, figures in found.items():
            print(name, figures, flush=True)
        results = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        path.write_text(json.dumps(results | {part: found}, indent=1) + "\n", encoding="utf-8")
    publish()
