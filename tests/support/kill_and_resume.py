"""Stops `sculpt run` at seeded random points, resumes it, and checks that nothing was lost or done twice.

The model is a loopback mock that decides from its request alone. Its commands note their start and end in
an ignored file, which no rollback touches. One wrecks the workspace, and the reviewer rolls that back.
"""

import itertools
import json
import multiprocessing
import os
import random
import re
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from openai_server import OpenAIServer, Reply

from context_sculpting.cli import main
from context_sculpting.core.messages import calls_of
from context_sculpting.runs import read_log, summarize
from context_sculpting.tools import sandbox_problem

WAYS = {
    "kill -9": lambda pid: os.kill(pid, signal.SIGKILL),
    "kill -9 of the group": lambda pid: os.killpg(pid, signal.SIGKILL),
    "Ctrl-C": lambda pid: os.killpg(pid, signal.SIGINT),
    "SIGTERM": lambda pid: os.kill(pid, signal.SIGTERM),
}
_TURNS = (("a",), ("b", "c"), ("wreck",), ("d", "e"), ("f",))
_KEPT = 200
_LINES_A_LIFE = 45

# Each life is a process of its own, forked from one that has done the slow imports.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["context_sculpting.cli.run", "langchain_openai", "openai.resources.chat"])


class Scenario:
    def __init__(self, folder):
        self.folder, self.workspace, self.runs = folder, folder / "project", folder / "runs"
        (self.workspace / "kept").mkdir(parents=True)
        (self.workspace / ".gitignore").write_text("trace\n")
        (self.workspace / "trace").touch()
        for number in range(_KEPT):
            (self.workspace / "kept" / str(number)).write_text(f"{number}\n")
        self.disagreements = []
        self._numbers = itertools.count(1)

    def answer(self, request):
        time.sleep(0.02)
        return self._review(request.text) if request.schema else self._work(request.text)

    def _work(self, context):
        self._compare(context)
        if "`test -e g.txt` fails" in context and "made g." not in context:
            return Reply(calls=(self._command("g"),))
        for names in _TURNS:
            todo = [n for n in names if f"made {n}." not in context and f"Never {n}." not in context]
            if todo:
                return Reply(calls=tuple(map(self._command, todo)))
        return "Finished."

    def _command(self, name):
        number = next(self._numbers)
        work = "rm -r kept; touch wreck.txt" if name == "wreck" else f"touch {name}.txt"
        traced = f"echo start {number} >> trace; {work}; sleep 0.1; echo end {number} >> trace"
        return "bash", {"command": f"{traced}; echo made '{name}'."}, f"call_{number}"

    def _compare(self, context):
        there = {path.stem for path in self.workspace.glob("*.txt")}
        made, tried = (set(re.findall(p, context)) for p in (r"made (\w+)\.", r"touch (\w+)\.txt"))
        intact = len(list(self.workspace.glob("kept/*"))) == _KEPT
        if not made <= there <= tried or not (intact or "wreck" in tried):
            self.disagreements.append(f"context: made {made}, tried {tried}; files: {there}, intact {intact}")

    def _review(self, view):
        if "made wreck." in view:
            return {"action": "rollback", "turn": 1, "note": "Never wreck."}
        if "made e." in view and "Carry on." not in view:
            turn = re.findall(r"Review after turn (\d+)", view)[-1]
            context = [{"turns": f"1-{turn}"}, {"role": "user", "text": "Carry on."}]
            return {"action": "rewrite_context", "context": context}
        return {"action": "pass_through"}

    @property
    def run(self):
        return next(self.runs.glob("[!.]*"), None)

    def lines(self):
        return (self.run / "events.jsonl").read_bytes().count(b"\n") if self.run else 0

    def restoring(self):
        return bool(self.run) and (self.run / "snapshots" / "restoring").exists()

    def start(self):
        first = [
            "run",
            "Make the files.",
            "-c",
            str(self.folder / "sculpt.yaml"),
            "--verify",
            "test -e g.txt",
        ]
        argv = [*(["resume", str(self.run)] if self.run else first), "--runs-dir", str(self.runs)]
        process = _processes.Process(target=_life, args=(argv, dict(os.environ), self.folder))
        process.start()
        while process.is_alive() and os.getpgid(process.pid) != process.pid:
            time.sleep(0.001)
        return process


def _life(argv, environment, folder):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    output = os.open(folder / "output", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.exit(main(argv))


def survive(folder, seed, most_kills, ways=tuple(WAYS)):
    """One run to its end. Returns counts of what happened, or fails an assertion."""
    chance, scenario, tally = random.Random(seed), Scenario(folder), Counter(runs=1)
    with OpenAIServer(scenario.answer) as server:
        settings = {
            "inner": server.setting("gpt-5.4-mini"),
            "outer": server.setting("gpt-5.4"),
            "review": {"schedule": "every_turn", "cooldown": 0},
            "workspace": "project",
            "sandbox": "none" if seed % 2 or sandbox_problem("auto") else "auto",
        }
        (folder / "sculpt.yaml").write_text(json.dumps(settings))
        while True:
            target = scenario.lines() + chance.randrange(_LINES_A_LIFE)
            way, delay = chance.choice(ways), chance.uniform(0, 0.12)
            process = scenario.start()
            if tally["kills"] < most_kills:
                _kill(process, scenario, target, way, delay, tally)
            process.join(120)
            assert process.exitcode is not None, "it neither ended nor stopped"
            assert not _left_running(scenario.workspace), "a child process is left"
            if process.exitcode == 0:
                break
            assert process.exitcode not in (1, 2), (folder / "output").read_text()[-2000:]
    assert not server.refused and not scenario.disagreements, (server.refused, scenario.disagreements)
    assert "Traceback" not in (folder / "output").read_text(), (folder / "output").read_text()
    _check(scenario, len(server.requests), tally)
    return tally


def _kill(process, scenario, target, way, delay, tally):
    """Once the log has so many lines and a moment more, or in the run's first restore of files."""
    due = None
    while process.is_alive():
        due = due or (time.monotonic() + delay if scenario.lines() >= target else None)
        restoring = not tally["in a rollback"] and scenario.restoring()
        if restoring or (due and time.monotonic() >= due):
            with suppress(ProcessLookupError):
                WAYS[way](process.pid)
                tally.update(["kills", way, *["in a rollback"] * restoring])
            return
        time.sleep(0.002)


def _left_running(workspace):
    deadline = time.monotonic() + 10
    while True:
        found = []
        for link in Path("/proc").glob("[0-9]*/cwd"):
            with suppress(OSError):
                found += [link] if link.readlink().is_relative_to(workspace.parent) else []
        if not found or time.monotonic() > deadline:
            return found
        time.sleep(0.02)


def _check(scenario, requests, tally):
    log = read_log(scenario.run)
    summary, kept = summarize(log), [record for record in log.records if not record.superseded]
    assert summary == json.loads((scenario.run / "summary.json").read_text())
    assert (summary["status"], summary["verified"]) == ("done", True)
    assert summary["files_changed"] == [*(f"{name}.txt" for name in "abcdefg"), "trace"], summary[
        "files_changed"
    ]
    assert (summary["verdicts"]["rollback"], summary["verdicts"]["rewrite_context"]) == (1, 1)

    def messages(kind, name):
        return [log.messages[r.messages[name][0]] for r in kept if r.entry["type"] == kind]

    turns = [record.entry["turn"] for record in kept if record.entry["type"] == "turn"]
    assert turns == list(range(1, len(turns) + 1)), turns
    called = {call["id"] for reply in messages("turn", "reply") for call in calls_of(reply)}
    results = {result.tool_call_id: result.text for result in messages("result", "result")}
    trace = Counter((scenario.workspace / "trace").read_text().splitlines())
    assert max(trace.values()) == 1, "a command ran twice"
    for number in (line.split()[1] for line in trace if line.startswith("start")):
        assert f"call_{number}" in called, "a turn that had begun its commands was asked for again"
        if f"end {number}" not in trace:
            assert "interrupted" in results[f"call_{number}"], results[f"call_{number}"]
    tally["commands reported as interrupted"] = sum("interrupted" in text for text in results.values())

    calls = [record for record in log.records if record.entry["type"] == "call"]
    tally["requests under way"] = requests - len(calls)
    tally["replies not yet saved"] = sum(record.superseded for record in calls)
    assert tally["requests under way"] + tally["replies not yet saved"] <= tally["kills"]
    assert sum(spend["calls"] for spend in summary["usage"].values()) == len(calls)
