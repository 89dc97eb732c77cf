"""Two Aegra workers on PostgreSQL and Redis: many threads at once, and then a worker that is killed.

python benchmarks/server.py AEGRA_PYTHON [--threads 100] [--latency 1]

The models are scripted, and answer after `latency` seconds. So this measures the server and the graph alone.
"""

import argparse
import asyncio
import os
import statistics
import sys
import tempfile
import time
from collections import Counter
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any

import psycopg
from langgraph_sdk import get_client

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from openai_server import OpenAIServer
from real_servers import TURNS, Killer, aegra, respond, went_right, write_project

_BYTES = """SELECT sum(pg_total_relation_size(name)) FROM
    unnest(ARRAY['checkpoints', 'checkpoint_blobs', 'checkpoint_writes', 'store']::regclass[]) AS name"""


async def one_thread(url: str, task: str) -> tuple[bool, float]:
    async with get_client(url=url, api_key=None, timeout=900) as client:
        thread = (await client.threads.create())["thread_id"]
        start = time.monotonic()
        out = await client.runs.wait(thread, "sculptor", input={"messages": task}, raise_error=False)
        if not went_right(out, task):
            print(f"{task} went wrong: {str(out)[-300:]}", file=sys.stderr)
        return went_right(out, task), time.monotonic() - start


async def at_once(workers: list[Any], count: int) -> list[tuple[bool, float]]:
    return await asyncio.gather(*(one_thread(workers[n % 2].url, f"Task {n}.") for n in range(count)))


def cpu_seconds(workers: list[Any]) -> float:
    """Of the workers and the commands that they ran. Unlike elapsed time, other load hardly moves it."""
    fields = [Path(f"/proc/{worker.pid}/stat").read_text().split()[13:17] for worker in workers]
    return sum(int(ticks) for own in fields for ticks in own) / os.sysconf("SC_CLK_TCK")


def measure(python: str, folder: Path, threads: int, latency: float) -> None:
    script, turns = respond, dict[str, list[float]]()

    def slowly(request: Any) -> Any:
        if request.model == "gpt-5.4-mini":
            task = next(message["content"] for message in request["messages"] if message["role"] == "user")
            turns.setdefault(task, []).append(time.monotonic())
        time.sleep(latency)
        return script(request)

    ThreadingHTTPServer.request_queue_size = 1024
    with OpenAIServer(slowly) as mock:
        write_project(folder, mock)
        with aegra(python, folder, N_JOBS_PER_WORKER=str(threads // 6 + 1)) as (workers, database):
            asyncio.run(at_once(workers, 4))  # warms both up
            mock.requests.clear()
            ((_, alone),) = asyncio.run(at_once(workers, 1))
            print(f"1 thread: {alone:.1f} s, of which the models took {len(mock.requests) * latency:.0f} s")

            mock.requests.clear()
            turns.clear()
            cpu, size, start = cpu_seconds(workers), database_bytes(database), time.monotonic()
            right, times = zip(*asyncio.run(at_once(workers, threads)), strict=True)
            elapsed, cpu = time.monotonic() - start, cpu_seconds(workers) - cpu
            most = max(sum(t[0] <= began[0] <= t[-1] for t in turns.values()) for began in turns.values())
            shares = sorted(Counter(request.headers["authorization"] for request in mock.requests).values())
            print(f"{threads} threads: {sum(right)} right, {most} at once, all done in {elapsed:.1f} s")
            print(f"  a run: median {statistics.median(times):.1f} s, longest {max(times):.1f} s")
            print(f"  model calls by worker: {shares}; CPU a turn: {cpu / threads / TURNS * 1000:.0f} ms")
            print(f"  database a thread: {(database_bytes(database) - size) / threads / 1000:.0f} kB")
            print(f"  cores: {os.cpu_count()}; load average: {os.getloadavg()[0]:.1f}")

            mock.requests.clear()
            script = killer = Killer()
            _, out = killer.run(workers, "Survive.")
            pause = min(at for at in turns["Survive."] if at > killer.killed_at) - killer.killed_at
            again = len(mock.requests) - sum(spend["calls"] for spend in out["usage"].values())
            print(f"a killed worker: right: {went_right(out, 'Survive.')}; next turn after {pause:.0f} s")
            print(f"  model calls made twice: {again}")


def database_bytes(url: str) -> int:
    with psycopg.connect(url) as connection:
        return int(connection.execute(_BYTES).fetchall()[0][0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the Python of an environment that has Aegra and this package")
    parser.add_argument("--threads", type=int, default=100)
    parser.add_argument("--latency", type=float, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(os.path.abspath(arguments.python), Path(scratch), arguments.threads, arguments.latency)
