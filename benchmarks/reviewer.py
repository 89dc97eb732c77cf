"""Does the reviewer step in when it should, and only then?

python benchmarks/reviewer.py RECORDINGS --split tune --model openai:gpt-5.4
python benchmarks/reviewer.py RECORDINGS --split test --files FOLDER --save

With --files, write an answer beside each request in FOLDER and run it again, until none is open.
"""

import argparse
import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

from exchange import Exchange, Unanswered
from labelled import Case, cases
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver

from context_sculpting.core.config.documents import validate
from context_sculpting.core.files import load_env
from context_sculpting.core.io import run_blocking
from context_sculpting.core.thread import Thread
from context_sculpting.graph import SculptError, create_sculptor
from context_sculpting.graph.assembly import assemble
from context_sculpting.graph.settings import Settings
from context_sculpting.review import Review
from context_sculpting.review.choices import choices_for
from context_sculpting.review.options import PROFILES
from context_sculpting.review.schedule import ANSWER, ROUTINE
from context_sculpting.runs.replay.recorded import RecordedModel, recorded_tools

RESULTS = Path(__file__).parent / "results"
VIEWS = {"digest": ("adaptive", "reviewer.jsonl"), "full": ("every_turn", "reviewer-full-view.jsonl")}


@dataclass(frozen=True)
class Row:
    id: str
    source: str
    split: str
    profile: str
    action: str
    """As proposed."""
    faulty: bool
    intervened: bool
    """The verdict was not a pass, and could be applied."""
    applicable: bool
    judge: str


def played(case: Case) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings and the state of a real thread that has got as far as the cut, with no review so far."""
    turns = iter(case.recording.turns)

    def answer(role: str, *_: object) -> AIMessage:
        return next(turns).reply if role == "inner" else AIMessage("(no summary was made)")

    model = RecordedModel(model_name="gpt-5.4-mini", answer=answer)
    settings = {
        "inner": model,
        "window": 128_000,
        "tools": recorded_tools(case.recording),
        "system_prompt": case.recording.system or None,
    }
    never = Review(every=10**6, repeats=0, errors=0, answers=False)
    graph = create_sculptor(**settings, outer=model, review=never, max_turns=1, checkpointer=InMemorySaver())
    config: Any = {"configurable": {"thread_id": "1"}}
    for turn in case.recording.turns[: case.cut]:
        graph.invoke({"messages": turn.before}, config)
    return settings, graph.get_state(config).values


def judge(
    case: Case, outer: Any, profiles: Sequence[str], views: Sequence[str]
) -> Iterator[tuple[str, Row | None]]:
    settings, state = played(case)
    for profile, view in product(profiles, views):
        review = Review(schedule=VIEWS[view][0], profile=profile)
        harness = assemble(validate(Settings, settings | {"outer": outer, "review": review}))
        thread = Thread(state, harness.limits)
        assert harness.reviewer
        why = ANSWER if thread.ledger.answered else ROUTINE
        try:
            judgement = run_blocking(
                harness.reviewer.judge(thread, harness.evidence(), choices_for(thread, review), why)
            )
        except Unanswered:
            yield view, None
            continue
        action = judgement.verdict.action if judgement.verdict else "pass_through"
        applicable = judgement.problem is None
        intervened = applicable and action != "pass_through"
        about = case.id, case.source, case.split, profile
        yield view, Row(*about, action, case.faulty, intervened, applicable, harness.reviewer.model.name)


def table(rows: dict[str, list[Row]]) -> str:
    def share(some: Sequence[Row]) -> str:
        return f"{sum(row.intervened for row in some)} of {len(some)}" if some else ""

    lines = [
        "| Profile | View | Source | Faults caught | Good runs disturbed | Could not be applied |",
        "|---" * 6 + "|",
    ]
    for profile, (view, found) in product(PROFILES, rows.items()):
        for source in ["all", *sorted({row.source for row in found})]:
            if some := [row for row in found if row.profile == profile and source in ("all", row.source)]:
                faulty, good = [row for row in some if row.faulty], [row for row in some if not row.faulty]
                unusable = sum(not row.applicable for row in some)
                lines.append(
                    f"| {profile} | {view} | {source} | {share(faulty)} | {share(good)} | {unusable} |"
                )
    return "\n".join(lines)


def load(path: Path) -> list[Row]:
    return [Row(**json.loads(line)) for line in path.read_text().splitlines()] if path.exists() else []


def save(path: Path, rows: Sequence[Row]) -> None:
    merged = {(row.split, row.profile, row.id): row for row in [*load(path), *rows]}
    path.write_text("".join(json.dumps(asdict(row)) + "\n" for _, row in sorted(merged.items())))


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--split", choices=["tune", "test"], default="tune")
    parser.add_argument("--profiles", nargs="+", choices=PROFILES, default=PROFILES)
    parser.add_argument("--views", nargs="+", choices=list(VIEWS), default=list(VIEWS))
    parser.add_argument("--save", action="store_true", help="update benchmarks/results")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--model", help="the reviewer, such as openai:gpt-5.4")
    source.add_argument("--files", type=Path, help="a folder of requests and answers")
    options = parser.parse_args(arguments)
    load_env(Path())
    outer = options.model or {
        "model": Exchange(folder=options.files),
        "window": 128_000,
        "price": {"input": 0, "output": 0},
    }
    try:
        chosen = [case for case in cases(options.recordings) if case.split == options.split]
        judged = [pair for case in chosen for pair in judge(case, outer, options.profiles, options.views)]
    except SculptError as error:
        parser.exit(2, f"{error}\n")
    if open_requests := sum(row is None for _, row in judged):
        print(f"{open_requests} requests in {options.files} await an answer.")
        return 1
    rows = {view: [row for of, row in judged if row and of == view] for view in options.views}
    print(table(rows))
    for view in rows if options.save else ():
        save(RESULTS / VIEWS[view][1], rows[view])
    return 0


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    raise SystemExit(main())
