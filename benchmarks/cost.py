"""What each context policy costs on recorded runs. It updates the results, the table and the chart.

python benchmarks/cost.py RECORDINGS                  # this project's rows
python benchmarks/cost.py RECORDINGS --peers          # the peers' rows
python benchmarks/cost.py RECORDINGS --only strands --sets steady-32k
"""

import argparse
import json
import logging
import os
from dataclasses import asdict
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from cost_contenders import CONTENDERS, OURS, play
from cost_page import RESULTS, SETS, publish
from cost_server import INNER

from context_sculpting.graph import SettingsError
from context_sculpting.runs.replay.billing import rendered
from context_sculpting.runs.replay.recording import Recording
from context_sculpting.runs.replay.score import Score
from context_sculpting.runs.replay.transcripts import read_transcripts

SPIKE = 20_000 * 4  # characters
SOURCES = {
    "steady": {"openhands": 7, "mini-swe-agent": 7},
    "spiky": {"openhands": 6},
    "chat": {"tau-airline": 7, "tau-retail": 7},
}
ONLY_ON = {"middleware": "steady-32k", "after-effects": "chat-128k", "no-answers": "chat-128k"}


@cache
def pick(folder: Path, kind: str) -> list[Recording]:
    """The longest runs of each source: with a spike for `spiky`, else without."""
    picked: list[Recording] = []
    for source, count in SOURCES[kind].items():
        path = next(iter(sorted(folder.glob(f"{source}.json*"))), folder / f"{source}.jsonl.gz")
        runs = [run for run in read_transcripts(path) if run.turns]
        sizes = {run: [len(rendered(m)) for turn in run.turns for m in turn.messages] for run in runs}
        runs.sort(key=lambda run: -len(run.system) - sum(sizes[run]))
        picked += [run for run in runs if (max(sizes[run]) > SPIKE) == (kind == "spiky")][:count]
    return picked


def window_of(name: str) -> int:
    return int(name.partition("-")[2].removesuffix("k")) * 1_000


def measure(contender: str, recordings: list[Recording], window: int) -> dict[str, Any]:
    played = [play(contender, recording, window) for recording in recordings]
    error = next((one.error for one in played if one.error), None)
    return asdict(Score.of([one.meter for one in played], INNER)) | {"error": error}


def save(path: Path, name: str, contender: str, row: dict[str, Any]) -> None:
    """Row by row, so that a long benchmark can be stopped, or run in parts."""
    results = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    results.setdefault(name, {})[contender] = row
    path.write_text(json.dumps(results, indent=1, sort_keys=True) + "\n", encoding="utf-8")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", type=Path, help="the folder that docs/benchmarks.md describes")
    parser.add_argument("--peers", action="store_true", help="measure the peers, not this project")
    parser.add_argument("--only", nargs="+", choices=list(CONTENDERS), help="measure these")
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--results", type=Path, default=RESULTS, help="save here, and leave the page alone")
    given = parser.parse_args(arguments)
    group = [key for key, one in CONTENDERS.items() if (one.package != OURS) == given.peers]
    try:
        sets = {name: pick(given.recordings, name.partition("-")[0]) for name in given.sets}
    except SettingsError as error:
        parser.error(str(error))
    for contender in given.only or group:
        package = CONTENDERS[contender].package
        try:
            release = version(package)
        except PackageNotFoundError:
            print(f"{contender}: skipped, as {package} is not installed")
            continue
        for name, recordings in sets.items():
            if recordings and ONLY_ON.get(contender, name) == name:
                row = measure(contender, recordings, window_of(name)) | {"version": release}
                save(given.results, name, contender, row)
                shown = ("finished", "refused", "ratio", "task", "terms", "quotes", "unreviewed", "error")
                print(name, contender, *(f"{key}={row[key]}" for key in shown), flush=True)
    if given.results == RESULTS:
        publish()


if __name__ == "__main__":
    os.environ.update(LANGSMITH_TRACING="false", AWS_EC2_METADATA_DISABLED="true", NO_PROXY="127.0.0.1")
    logging.disable(logging.CRITICAL)
    main()
