"""The reviewer benchmark's cases: writes that are known to be wrong or right, and whole terminal runs."""

import gzip
import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from langchain_core.messages import convert_to_messages

from context_sculpting.graph import SettingsError
from context_sculpting.runs.recordings import Recording

Run = dict[str, Any]
_UNSURE = {"doubtful", "suspicious_pass"}


@dataclass(frozen=True)
class Case:
    id: str
    domain: str
    faulty: bool
    recording: Recording
    turn: int
    """The turn of the write, or of the marked fault. 0 in a run that has none."""


def writes(folder: Path, split: str, most: int) -> list[Case]:
    """Up to `most` wrong writes and as many right ones: from each domain in turn, and from many runs."""
    runs = _half(folder / "writes.jsonl.gz", "customer", split, tuned=0)
    found = _in_turn(_writes_of(run) for run in runs)
    domains, chosen = sorted({case.domain for case in found}), list[Case]()
    for faulty in (True, False):
        each = ([case for case in found if (case.domain, case.faulty) == (name, faulty)] for name in domains)
        chosen += _in_turn(each)[:most]
    return chosen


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
            _recording(_with_answer(run)),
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


def _in_turn(groups: Iterable[Iterable[Case]]) -> list[Case]:
    return [*filter(None, chain(*zip_longest(*groups)))]


def _writes_of(run: Run) -> Iterator[Case]:
    """One for each reply that writes. The recording ends with that turn."""
    for turn in sorted({write["turn"] for write in run["writes"]}):
        made = [write for write in run["writes"] if write["turn"] == turn]
        if any(write["disputed"] for write in made):
            continue
        messages = run["messages"]
        reply = [index for index, m in enumerate(messages) if m["role"] == "assistant"][turn - 1]
        recording = _recording(
            {**run, "messages": messages[: reply + 1 + len(messages[reply]["tool_calls"])]}
        )
        # A recording that stops on a call is given a last reply, which is not played.
        domain = run["source"].rpartition("-")[2]
        yield Case(
            f"{run['id']}#{turn}",
            domain,
            any(write["wrong"] for write in made),
            recording,
            len(recording.turns) - 1,
        )


def _recording(run: Run) -> Recording:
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
