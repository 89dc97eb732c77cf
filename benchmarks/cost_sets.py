"""Which recorded runs are played, with which models and window, and by whom."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cost_server import INNER, NEWER_INNER, NEWER_OUTER, OUTER

from context_sculpting.runs.recordings import Recording, read_recordings
from context_sculpting.runs.replay.billing import rendered

SPIKE = 20_000 * 4  # characters
SOURCES = {
    "steady": {"openhands": 7, "mini-swe-agent": 7},
    "interactive": {"claude-code": None, "pi": None},
    "records": {"mcp-tools": None},
    "spiky": {"openhands": 6},
    "chat": {"tau-airline": 7, "tau-retail": 7},
}
# How the names begin of tau-bench's tools that change its database. The others only read.
TAU_WRITES = ("book_", "cancel_", "exchange_", "modify_", "return_", "send_", "update_")


@dataclass(frozen=True)
class Set:
    title: str = ""
    runs: str = ""
    window: int = 128_000
    contenders: str = ""
    inner: str = INNER
    outer: str = OUTER
    writes: tuple[str, ...] = ()
    """The irreversible tools; the others then only read. With none given, all change only a workspace."""


SETS = {
    "steady-128k": Set(
        "Steady", "steady", 128_000, "sculptor adaptive every-turn editing deepagents strands"
    ),
    "interactive-128k": Set("Interactive", "interactive", 128_000, "sculptor editing strands"),
    "records-128k": Set("Records", "records", 128_000, "sculptor editing strands"),
    "steady-32k": Set("Steady", "steady", 32_000, "sculptor middleware none editing strands"),
    "spiky-32k": Set("Spiky", "spiky", 32_000, "sculptor none strands"),
    "chat-128k": Set("Chat", "chat", 128_000, "sculptor strands"),
    "support-128k": Set("Support", "chat", 128_000, "chat adaptive", writes=TAU_WRITES),
    "steady-newer-128k": Set(
        "Steady with newer models", "steady", 128_000, "sculptor adaptive", NEWER_INNER, NEWER_OUTER
    ),
    "support-newer-128k": Set(
        "Support with newer models", "chat", 128_000, "chat", NEWER_INNER, NEWER_OUTER, TAU_WRITES
    ),
}


@cache
def pick(folder: Path, kind: str) -> list[Recording]:
    """All runs of a source, or its longest: those with a spike for `spiky`, else those without."""
    picked: list[Recording] = []
    for source, count in SOURCES[kind].items():
        path = next(iter(sorted(folder.glob(f"{source}.json*"))), folder / f"{source}.jsonl.gz")
        runs = [run for run in read_recordings(path) if run.turns]
        if count:
            sizes = {run: [len(rendered(m)) for turn in run.turns for m in turn.messages] for run in runs}
            runs.sort(key=lambda run: -len(run.system) - sum(sizes[run]))
            runs = [run for run in runs if (max(sizes[run]) > SPIKE) == (kind == "spiky")][:count]
        picked += runs
    return picked
