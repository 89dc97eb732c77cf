"""Learns from the threads that support.py has stored for the shop's old scenarios.

python benchmarks/lessons.py FOLDER FOLDER/threads/NAME.db --model openai:gpt-5.4

It writes FOLDER/lessons.md, if a lesson passes. To score that on the new scenarios, give support.py
--set new --only 'chat:{"lessons": "FOLDER/lessons.md"}'. The models' options are as they are there.
"""

import argparse
import json
import logging
from dataclasses import asdict
from pathlib import Path

from exchange import Unanswered, played_in
from shop import POLICY, SCENARIOS, Shop
from support import small_model

from context_sculpting.runs.audit import learn


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("threads", type=Path)
    parser.add_argument("--requests", type=int, default=40, help="the most to the small model")
    parser.add_argument("--url", default="http://127.0.0.1:11434/v1")
    parser.add_argument("--inner", default="smol3")
    parser.add_argument("--model")
    parser.add_argument("--wait", action="store_true")
    options = parser.parse_args()
    requests = options.folder / "requests" / "lessons"
    try:
        learned = learn(
            options.threads,
            output=options.folder / "lessons.md",
            requests=options.requests,
            jobs=options.requests,  # so that all of a round's requests are written together
            progress=print,
            inner=small_model(options),
            outer=options.model or played_in(requests, options.wait),
            system_prompt=POLICY,
            tools=Shop(SCENARIOS[0]).tools(),
        )
    except Unanswered:
        print(f"Requests in {requests} await an answer.")
        return 1
    print(json.dumps(asdict(learned), indent=2, default=str))
    return 0


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    raise SystemExit(main())
