"""What does an audit find in labelled support runs, and what would `answers="decisions"` send on?

python benchmarks/reviewer.py LABELLED --split tune --model openai:gpt-5.4 --inner openai:gpt-5.4-mini
python benchmarks/reviewer.py LABELLED --split test --files FOLDER --save

With --files, it lists the open requests, each with a number for its run. Write an answer beside each and
run it again, until none is open.
"""

import argparse
import json
import logging
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from exchange import Exchange, Unanswered, played_in, share
from labelled import Run, kind_of, label_of, made_as, recording_of, support_runs

from context_sculpting.core.files import load_env
from context_sculpting.core.io import run_blocking
from context_sculpting.core.state import SideEffect
from context_sculpting.core.thread import Thread
from context_sculpting.core.usage import Usage
from context_sculpting.graph import SculptError
from context_sculpting.models import ModelError, make_model
from context_sculpting.review.answers import is_decision
from context_sculpting.runs.audit import audit
from context_sculpting.runs.audit.inputs import numbered_turns

RESULTS = Path(__file__).parent / "results" / "audit.jsonl"
KINDS = {"wrong": "With a wrong write", "missing": "With only a missing write", "passed": "That passed"}
_READS = ("get_", "find_", "list_", "search_", "calculate", "think")
_HAND_OFF = "transfer_to_human_agents"


@dataclass(frozen=True)
class Row:
    id: str
    domain: str
    kind: str
    calls: list[int]
    """The turns whose calls got a finding."""
    ending: bool
    on_wrong_write: bool
    """A finding is at a write that is labelled wrong."""
    corrections: list[str]
    """Of each: reply, no write, or the label of its worst write."""
    requests: int
    sent_on: bool | None
    """Whether the last answer counts as a decision. None if the run ends with a call."""
    triage_tokens: int
    ending_tokens: int


class Postponing(Exchange):
    """An open request fails only its own review, so that all of a run's are written in one pass."""

    open: list[str] = []  # noqa: RUF012  (pydantic copies it)

    def _answer(self, path: Path, request: str) -> str:
        try:
            return super()._answer(path, request)
        except Unanswered:
            self.open.append(str(path))
            raise ModelError("It has no answer yet.") from None


def is_write(name: str) -> bool:
    return not name.startswith(_READS) and name != _HAND_OFF


def judge(run: Run, outer: Any, inner: Any) -> tuple[Row, list[str]]:
    """The row, and why any review failed."""
    recording = recording_of(run)
    held = [name for name in recording.tool_names if not name.startswith(_READS)]
    with tempfile.TemporaryDirectory() as kept:  # the ending comes first, to learn its own cost
        ending, found = (
            audit([recording], outer=outer, review={"before": before}, output=kept)
            for before in (False, held)
        )
    calls = [finding.turn for finding in found.findings if finding.kind == "call"]
    stopped = [call for turn in calls for call in recording.turns[turn - 1].reply.tool_calls]
    corrections: list[str] = []
    for finding in (finding for finding in found.findings if finding.outcome == "corrected"):
        labels = [label_of(run, call.name, call.args) for call in finding.calls if is_write(call.name)]
        worst = next((label for label in ("wrong", "unknown", "right") if label in labels), "no write")
        corrections.append(worst if finding.calls else "reply")
    sent_on, triage = triage_of(run, inner)
    row = Row(
        id=run["id"],
        domain=run["source"].rpartition("-")[2],
        kind=kind_of(run) or "",
        calls=calls,
        ending=bool(ending.findings),
        on_wrong_write=any(made_as(run, call["name"], call["args"]) == "wrong" for call in stopped),
        corrections=corrections,
        requests=sum(spend["calls"] for one in (ending, found) for spend in one.usage.values()),
        sent_on=sent_on,
        triage_tokens=_tokens(triage),
        ending_tokens=_tokens(ending.usage),
    )
    return row, [check.reason for check in (*ending.unjudged, *found.unjudged)]


def triage_of(run: Run, inner: Any) -> tuple[bool | None, Usage]:
    thread = Thread({})
    for number, (_, before, reply, results) in enumerate(numbered_turns(recording_of(run)), 1):
        thread.messages += [*before, reply, *results]
        thread.ledger.adopt_turn(number)
        if any(not call["name"].startswith(_READS) for call in reply.tool_calls):
            thread.turns.record_effects(number, [SideEffect(call="", effects="irreversible")])
    if thread.messages[-1].type != "ai":
        return None, {}
    return run_blocking(is_decision(thread, make_model(inner))), thread.usage


def _tokens(usage: Usage) -> int:
    return sum(spend["input_tokens"] + spend["output_tokens"] for spend in usage.values())


def table(rows: Sequence[Row]) -> str:
    lines = ["| Runs | Get a finding | At a call | At the end | By domain |", "|---|--:|--:|--:|---|"]
    for kind, title in KINDS.items():
        own = [row for row in rows if row.kind == kind]
        found = [row for row in own if row.calls or row.ending]
        domains = sorted(Counter(row.domain for row in own).items())
        split = ", ".join(f"{name} {sum(r.domain == name for r in found)} of {n}" for name, n in domains)
        places = f"{sum(bool(row.calls) for row in own)} | {sum(row.ending for row in own)}"
        lines.append(f"| {title} | {share([row in found for row in own])} | {places} | {split} |")
    return "\n".join(lines)


def other_figures(rows: Sequence[Row]) -> dict[str, object]:
    answers = [row for row in rows if row.sent_on is not None]
    return {
        "requests": sum(row.requests for row in rows),
        "runs with a finding at the wrong write itself": sum(row.on_wrong_write for row in rows),
        "corrections": dict(Counter(label for row in rows for label in row.corrections)),
        "last answers": dict(Counter(row.kind for row in answers)),
        "sent on": dict(Counter(row.kind for row in answers if row.sent_on)),
        "sent on and objected to": dict(Counter(row.kind for row in answers if row.sent_on and row.ending)),
        "tokens to sort them": sum(row.triage_tokens for row in answers),
        "tokens to review those sent on": sum(row.ending_tokens for row in answers if row.sent_on),
        "tokens to review all": sum(row.ending_tokens for row in answers),
    }


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("labelled", type=Path)
    parser.add_argument("--split", choices=["tune", "test"], default="tune")
    parser.add_argument(
        "--runs", type=int, nargs=3, default=[24, 20, 20], help=f"at most: {', '.join(KINDS)}"
    )
    parser.add_argument("--save", action="store_true", help="update benchmarks/results")
    parser.add_argument("--inner", help="the model that sorts the answers (default: the reviewer)")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--model", help="the reviewer, such as openai:gpt-5.4")
    source.add_argument("--files", type=Path, help="its folders audit and triage hold requests and answers")
    options = parser.parse_args(arguments)
    load_env(Path())
    rows, waiting = list[Row](), dict[str, int]()
    try:
        runs = support_runs(options.labelled, options.split, dict(zip(KINDS, options.runs, strict=True)))
        for number, run in enumerate(runs, 1):
            folders = [options.files / name for name in ("audit", "triage")] if options.files else []
            files = [Postponing(folder=folder) for folder in folders]
            models = [played_in(one.folder) | {"model": one} for one in files]
            row, problems = judge(run, *(models or [options.model, options.inner or options.model]))
            if problems and not any(one.open for one in files):
                raise SculptError(f"{run['id']}: {problems[0]}")
            waiting |= {path: number for one in files for path in one.open}
            rows.append(row)
    except SculptError as error:
        parser.exit(2, f"{error}\n")
    if waiting:
        print(*(f"{path}\t{number}" for path, number in sorted(waiting.items())), sep="\n")
        return 1
    print(table(rows), json.dumps(other_figures(rows), indent=2), sep="\n\n")
    if options.save:
        RESULTS.write_text("".join(json.dumps(asdict(row)) + "\n" for row in rows))
    return 0


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    raise SystemExit(main())
