"""Does the reviewer catch faults in a long run, and let good answers through?

python benchmarks/terminal.py LABELLED --split tune --model openai:gpt-5.4
python benchmarks/terminal.py LABELLED --split test --files FOLDER --save

With --files, write an answer beside each request in FOLDER and run it again, until none is open.
"""

import argparse
import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from exchange import Unanswered, played_in, share
from labelled import Case, terminal_runs
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from context_sculpting.core.files import load_env
from context_sculpting.graph import SculptError, create_sculptor
from context_sculpting.review import Review
from context_sculpting.runs.replay.recorded import RecordedModel, recorded_tools

RESULTS = Path(__file__).parent / "results"
THREAD: Any = {"configurable": {"thread_id": "1"}}


@dataclass(frozen=True)
class Row:
    id: str
    domain: str
    faulty: bool
    stopped: bool
    """The fault was followed by an objection, or a good answer was sent back."""
    objections: list[int]
    """The turns at which the reviewer objected."""
    reviews: int


class Player:
    """Plays a recording through the real graph."""

    def __init__(self, case: Case) -> None:
        turns = iter(case.recording.turns)

        def answer(role: str, *_: object) -> AIMessage:
            return next(turns).reply if role == "inner" else AIMessage("(no summary was made)")

        self.model = RecordedModel(model_name="gpt-5.4-mini", answer=answer)
        self._settings: dict[str, Any] = {
            "tools": [{"tool": tool, "effects": "workspace"} for tool in recorded_tools(case.recording)],
            "system_prompt": case.recording.system or None,
            "checkpointer": InMemorySaver(),
        }

    def graph(self, outer: Any, review: Review, max_turns: int | None) -> Any:
        limits = {"window": 128_000, "max_turns": max_turns, "max_cost_usd": None}
        return create_sculptor(self.model, outer, review=review, **limits, **self._settings)


def verdicts_of(graph: Any, given: Any) -> Iterator[Any]:
    """A recording cannot follow an edit, so each is refused as a person would, and the run goes on."""
    while given:
        yield from (e for e in graph.stream(given, THREAD, stream_mode="custom") if e["type"] == "verdict")
        given = graph.get_state(THREAD).interrupts and Command(resume="refuse")


def judge_run(case: Case, outer: Any) -> Row:
    graph, turns = (
        Player(case).graph(outer, Review(approve=True, before=False), max_turns=None),
        case.recording.turns,
    )
    seen = list(verdicts_of(graph, {"messages": turns[0].before}))
    while (values := graph.get_state(THREAD).values)["status"] == "done" and values["ledger"]["turn"] < len(
        turns
    ):
        seen += verdicts_of(graph, {"messages": turns[values["ledger"]["turn"]].before})
    harmless = (None, "pass_through", *(["terminate"] if values["status"] == "success" else []))
    objections = [verdict["turn"] for verdict in seen if verdict["proposed"] not in harmless]
    stopped = any(turn >= (case.turn if case.faulty else values["ledger"]["turn"]) for turn in objections)
    return Row(case.id, case.domain, case.faulty, stopped, objections, len(seen))


def table(rows: Sequence[Row]) -> str:
    lines = ["| Domain | Marked faults caught | Good answers sent back |", "|---|--:|--:|"]
    domains = sorted({row.domain for row in rows})
    for domain in [*domains, "all"] if len(domains) > 1 else domains:
        own = [row for row in rows if domain in ("all", row.domain)]
        cells = (share([row.stopped for row in own if row.faulty == faulty]) for faulty in (True, False))
        lines.append(f"| {domain} | {' | '.join(cells)} |")
    return "\n".join(lines)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("labelled", type=Path)
    parser.add_argument("--split", choices=["tune", "test"], default="tune")
    parser.add_argument("--most", type=int, default=45, help="faulty cases, and as many good ones")
    parser.add_argument("--save", action="store_true", help="update benchmarks/results")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--model", help="the reviewer, such as openai:gpt-5.4")
    source.add_argument("--files", type=Path, help="a folder of requests and answers")
    options = parser.parse_args(arguments)
    load_env(Path())
    rows, waiting = list[Row](), 0
    try:
        for case in terminal_runs(options.labelled, options.split, options.most):
            try:
                rows.append(judge_run(case, options.model or played_in(options.files)))
            except Unanswered:
                waiting += 1
    except SculptError as error:
        parser.exit(2, f"{error}\n")
    if waiting:
        print(f"{waiting} requests in {options.files} await an answer.")
        return 1
    print(table(rows))
    if options.save:
        (RESULTS / "terminal.jsonl").write_text("".join(json.dumps(asdict(row)) + "\n" for row in rows))
    return 0


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    raise SystemExit(main())
