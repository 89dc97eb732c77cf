"""Stops runs at seeded random points, resumes each to its end, and counts what happened.

    python benchmarks/kills.py [--kills 100] [--seed 0]

It uses a loopback mock, and so needs no key. The scenario is in tests/support/kill_and_resume.py.
"""

import argparse
import itertools
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from kill_and_resume import survive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="of the first run")
    args = parser.parse_args()
    total = Counter[str]()
    for seed in itertools.count(args.seed):
        if total["kills"] >= args.kills:
            break
        print(f"seed {seed}, after {total['kills']} kills", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(
                SCULPT_HOME=f"{folder}/home", OPENAI_API_KEY="unused", LANGSMITH_TRACING="false"
            )
            total += survive(Path(folder).resolve(), seed, args.kills - total["kills"])
    for what, count in total.items():
        print(f"{count:5}  {what}")


if __name__ == "__main__":
    main()
