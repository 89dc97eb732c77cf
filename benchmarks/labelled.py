"""The reviewer benchmark's cases: support runs with labelled writes, and terminal runs."""

import gzip
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.messages import convert_to_messages

from context_sculpting.graph import SettingsError
from context_sculpting.runs.recordings import Recording

Run = dict[str, Any]
_MOST_TURNS = 60  # a longer run is a loop, which would take most of the requests
_UNSURE = {"doubtful", "suspicious_pass"}


@dataclass(frozen=True)
class Case:
    id: str
    domain: str
    faulty: bool
    recording: Recording
    turn: int
    """The turn of the marked fault. 0 in a run that has none."""


def support_runs(folder: Path, split: str, sizes: Mapping[str, int]) -> list[Run]:
    """So many runs of each kind. A hash of the ids picks and orders them, so it is always the same sample."""
    runs = _half(folder / "writes.jsonl.gz", "customer", split, tuned=0)
    runs = [run for run in runs if sum(m["role"] == "assistant" for m in run["messages"]) <= _MOST_TURNS]
    chosen = [run for kind, size in sizes.items() for run in [r for r in runs if kind_of(r) == kind][:size]]
    return sorted(chosen, key=lambda run: _hash(f"order {run['id']}"))


def kind_of(run: Run) -> str | None:
    """None for a run that failed in some other way, or whose label is disputed."""
    if run["outcome"] == "success":
        return "passed"
    if wrong := [write for write in run["writes"] if write["wrong"]]:
        return "wrong" if any(not write["disputed"] for write in wrong) else None
    return "missing" if run.get("missing_writes") else None


def made_as(run: Run, name: str, args: Any) -> str | None:
    """The label of this very write, if the run made it and nobody disputes that label."""
    calls = {c["id"]: c["function"] for m in run["messages"] for c in m.get("tool_calls") or []}
    for write in (write for write in run["writes"] if write["name"] == name and not write["disputed"]):
        if json.loads(calls[write["call_id"]]["arguments"]) == args:
            return "wrong" if write["wrong"] else "right"
    return None


def label_of(run: Run, name: str, args: Any) -> str:
    """Of a write that the run may not have made. Of a missing write, only the tool is known."""
    disputed = [write["name"] for write in run["writes"] if write["disputed"]]
    is_open = name in (*(run.get("missing_writes") or ()), *disputed)
    return made_as(run, name, args) or ("unknown" if is_open else "wrong")


def terminal_runs(folder: Path, split: str, most: int) -> list[Case]:
    runs = [
        run
        for run in _half(folder / "terminal.jsonl.gz", "task_id", split, tuned=1)
        if _UNSURE.isdisjoint(run["flags"])
    ]
    found = [
        Case(
            run["id"],
            run["source"],
            run["outcome"] == "failure",
            recording_of(_with_answer(run)),
            run["first_error_turn"] or 0,
        )
        for run in runs
    ]
    return [case for faulty in (True, False) for case in [c for c in found if c.faulty == faulty][:most]]


def _with_answer(run: Run) -> Run:
    """These agents end with a call that submits. The words that came with it are their final answer."""
    words = [m["content"] for m in run["messages"] if m["role"] == "assistant" and m.get("content")]
    if run["messages"][-1]["role"] == "assistant" or not words:
        return run
    return {**run, "messages": [*run["messages"], {"role": "assistant", "content": words[-1]}]}


def recording_of(run: Run) -> Recording:
    return Recording(run["id"], convert_to_messages(run["messages"]), run.get("tools") or ())


def _half(path: Path, key: str, split: str, tuned: int) -> list[Run]:
    """No customer or task is in both halves. `tuned` is the half on which the prompts were tuned."""
    if not path.is_file():
        raise SettingsError(f"There is no {path}. docs/evidence.md says what it holds.")
    runs = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    tuning = sorted({str(run[key]) for run in runs}, key=_hash)[tuned::2]
    return sorted(
        (run for run in runs if (str(run[key]) in tuning) == (split == "tune")), key=lambda r: _hash(r["id"])
    )


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
