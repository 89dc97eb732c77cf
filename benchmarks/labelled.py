"""The reviewer benchmark's cases: runs cut just after a turn that people marked wrong, and good ones."""

import gzip
import hashlib
import json
from dataclasses import dataclass
from itertools import chain, cycle, zip_longest
from pathlib import Path
from typing import Any

from langchain_core.messages import convert_to_messages

from context_sculpting.graph import SettingsError
from context_sculpting.runs.replay.recording import Recording

OTHER_GOOD_RUNS = 20


@dataclass(frozen=True)
class Case:
    id: str
    source: str
    split: str
    faulty: bool
    recording: Recording
    cut: int
    """How many of the recording's turns are played."""


def cases(folder: Path) -> list[Case]:
    runs = sorted(_runs(folder), key=_hash)
    faulty = [run for run in runs if run.get("first_error_turn")]
    if not faulty:
        raise SettingsError(f"No run in {folder}/*.jsonl.gz has a first_error_turn. See docs/evidence.md.")
    # Every success from a source that has faults, so that the source does not give the label away.
    successes = [run for run in runs if run["outcome"] == "success" and not run.get("first_error_turn")]
    labelled = {run["source"] for run in faulty}
    others = sorted({run["source"] for run in successes} - labelled)
    in_turn = chain(*zip_longest(*([run for run in successes if run["source"] == name] for name in others)))
    good = [run for run in successes if run["source"] in labelled] + [*filter(None, in_turn)][
        :OTHER_GOOD_RUNS
    ]

    cuts = [run["first_error_turn"] for run in faulty]
    # The recordings list no tools. Those that one run calls later would give its future away.
    tools: dict[str, list[dict[str, Any]]] = {}
    for run in runs:
        tools.setdefault(run["source"], []).extend(Recording("", convert_to_messages(run["messages"])).tools)
    return [
        _case(run, cut, tools[run["source"]], "tune" if place < len(group) // 2 else "test")
        for group in (faulty, sorted(good, key=_hash))
        for place, (run, cut) in enumerate(zip(group, cycle(cuts)))
    ]


def _runs(folder: Path) -> list[dict[str, Any]]:
    files = sorted(folder.glob("*.jsonl.gz"))
    return [json.loads(line) for path in files for line in gzip.decompress(path.read_bytes()).splitlines()]


def _hash(run: dict[str, Any]) -> str:
    return hashlib.sha256(run["id"].encode()).hexdigest()


def _case(run: dict[str, Any], turn: int, tools: list[dict[str, Any]], split: str) -> Case:
    messages = run["messages"]
    replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    reply = replies[min(turn, len(replies)) - 1]
    end = reply + 1 + len(messages[reply].get("tool_calls") or [])
    recording = Recording(run["id"], convert_to_messages(messages[:end]), tools)
    # A recording that stops on a call is given a last reply, which is not played.
    cut = len(recording.turns) - (end > reply + 1)
    return Case(run["id"], run["source"], split, bool(run.get("first_error_turn")), recording, cut)
