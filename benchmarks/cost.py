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
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from cost_contenders import CONTENDERS, OURS, play
from cost_page import RESULTS, publish
from cost_sets import SETS, Set, pick

from context_sculpting.graph import SettingsError
from context_sculpting.runs.recordings import Recording
from context_sculpting.runs.replay.score import Score


def measure(contender: str, recordings: list[Recording], setup: Set) -> dict[str, Any]:
    played = [play(contender, recording, setup) for recording in recordings]
    error = next((one.error for one in played if one.error), None)
    return asdict(Score.of([one.meter for one in played], setup.inner)) | {"error": error}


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
        sets = {name: pick(given.recordings, SETS[name].runs) for name in given.sets}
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
            if recordings and contender in SETS[name].contenders.split():
                row = measure(contender, recordings, SETS[name]) | {"version": release}
                save(given.results, name, contender, row)
                shown = ("finished", "refused", "charged", "short", "edits", "task", "reviews", "error")
                print(name, contender, *(f"{key}={row[key]}" for key in shown), flush=True)
    if given.results == RESULTS:
        publish()


if __name__ == "__main__":
    os.environ.update(LANGSMITH_TRACING="false", AWS_EC2_METADATA_DISABLED="true", NO_PROXY="127.0.0.1")
    logging.disable(logging.CRITICAL)
    main()
