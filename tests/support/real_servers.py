"""Real servers on loopback ports, and a scripted task for them. The tests and the benchmark share these."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
from langgraph_sdk import get_sync_client
from openai_server import call
from postgres_server import Postgres, free_port

ROOT = Path(__file__).parents[2]
TURNS = 8
_VERDICTS = {
    4: {"action": "rollback", "turn": 2, "reason": "It spoiled a.txt.", "note": "A lesson."},
    6: {
        "action": "rewrite_context",
        "reason": "Noise.",
        "context": [{"turns": "1"}, {"role": "user", "text": "In brief."}],
    },
}


def respond(request):
    """Write the task into a file, stash a result, spoil the file, be rolled back, retrieve, be rewritten, and
    answer with the file. It goes by the request alone, so any number of threads can play it at once."""
    if request.model == "gpt-5.4":
        turn = int(re.findall(r"# Review after turn (\d+)", request.text)[-1])
        return _VERDICTS.get(turn, {"action": "pass_through", "reason": "Fine."})
    messages = request["messages"]
    task, last = next(m["content"] for m in messages if m["role"] == "user"), messages[-1]
    if "In brief." in request.text:
        return last["content"] if last["role"] == "tool" else call("read_file", path="a.txt")
    if "A lesson." in request.text:
        reference = re.search(r"t2-[0-9a-f]{8}", request.text)[0]
        return (
            "A draft."
            if last["role"] == "tool"
            else call("retrieve_context", reference=reference, line_range="5000")
        )
    steps = [
        call("write_file", path="a.txt", content=task),
        call("bash", command="seq -f 'row %g' 10000"),
        call("write_file", path="a.txt", content="spoiled"),
        "Wrong.",
    ]
    return steps[sum(m["role"] == "tool" for m in messages)]


def went_right(out, task):
    ended = out.get("status") == "done" and out["usage"]["inner"]["calls"] == TURNS
    return ended and task in out["messages"][-1]["content"]


def write_project(folder, mock, **settings):
    (folder / "work").mkdir(parents=True, exist_ok=True)
    (folder / "work" / "given.txt").write_text("given")
    settings = {
        "inner": mock.setting("gpt-5.4-mini"),
        "outer": mock.setting("gpt-5.4"),
        "review": {"cooldown": 0},
        "workspace": "work",
        "sandbox": "none",
    } | settings
    (folder / "sculpt.yaml").write_text(json.dumps(settings, indent=2))


class Process:
    """A program in a process group of its own, with its output in a file."""

    def __init__(self, command, folder, port, **variables):
        kept = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
        self.home, self._log = folder / "home", folder / f"{port}.log"
        env = kept | {"SCULPT_HOME": str(self.home), "LANGSMITH_TRACING": "false"} | variables
        self.url = f"http://127.0.0.1:{port}"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )

        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def wait_for(self, path):
        for _ in range(3_000):
            assert self._process.poll() is None, self.log
            with suppress(httpx.TransportError):
                if httpx.get(self.url + path, trust_env=False).is_success:
                    self.client = get_sync_client(url=self.url, api_key=None)
                    return self
            time.sleep(0.1)
        raise TimeoutError(self.log)


@contextmanager
def langgraph_dev(folder, **variables):
    shutil.copy(ROOT / "langgraph.json", folder)
    port = free_port()
    command = [sys.executable, "-m", "langgraph_cli", "dev", "--no-browser", "--no-reload"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--n-jobs-per-worker", "4"]
    quiet = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    with Process(command, folder, port, **quiet, **variables) as server:
        yield server.wait_for("/ok")


@contextmanager
def aegra(python, folder, **variables):
    """Two workers and their database's URL, as docs/servers.md sets them up."""
    shutil.copytree(ROOT / "deploy" / "aegra", folder, dirs_exist_ok=True)
    with ExitStack() as running:
        database, redis = running.enter_context(Postgres(durable=True)).new_database(), free_port()
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(redis), "--save", ""]
        running.enter_context(Process(command, folder, redis))
        shared = {"DATABASE_URL": database, "REDIS_URL": f"redis://127.0.0.1:{redis}/0"}
        shared |= {"REDIS_BROKER_ENABLED": "true", "OTEL_TARGETS": ""} | variables
        workers = []
        for number in range(2):  # in turn, or they would race to set the database up
            port, key = free_port(), {"OPENAI_API_KEY": f"worker-{number}"}  # tells the mock who asks
            command = [
                python,
                "-m",
                "uvicorn",
                "aegra_api.main:app",
                "--host",
                "127.0.0.1",
                "--port",
                str(port),
            ]
            workers.append(
                running.enter_context(Process(command, folder, port, **shared, **key)).wait_for("/health")
            )
        yield workers, database


class Killer:
    """A script that kills the worker which asks for the first review, so that another must roll back."""

    def __init__(self):
        self.workers, self.survivor, self.killed_at = [], None, None
        self.done = threading.Event()

    def __call__(self, request):
        if request.model == "gpt-5.4" and not self.done.is_set():
            number = int(request.headers["authorization"][-1])
            self.workers[number].kill()
            self.survivor, self.killed_at = self.workers[1 - number], time.monotonic()
            self.done.set()
        return respond(request)

    def run(self, workers, task):
        """The thread's id and its last state."""
        self.workers, client = workers, workers[0].client
        thread = client.threads.create()["thread_id"]
        run = client.runs.create(thread, "sculptor", input={"messages": task})["run_id"]
        assert self.done.wait(300), workers[0].log
        client, deadline = self.survivor.client, time.monotonic() + 300
        while client.runs.get(thread, run)["status"] in ("pending", "running"):
            assert time.monotonic() < deadline, self.survivor.log
            time.sleep(0.2)
        return thread, client.threads.get_state(thread)["values"]
