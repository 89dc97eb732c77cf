"""How many questions with known answers an excerpt can answer, and what each of its rules adds.

python benchmarks/excerpts.py [--seeds 1 2 3] [--misses]

A question counts as answered if the excerpt shows all of its answer. No model reads it.
"""

import argparse
import json
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

from cost_page import RESULTS, publish
from excerpt_questions import Question, questions

from context_sculpting.context.editing.previews import clip
from context_sculpting.context.reducers import reduce

BUDGETS = (100, 1_000)
RULES: dict[str, dict[str, Any]] = {  # each rule's functions, and what they return when it is off
    "Matches": {"lines.matching": [], "source._passages": []},
    "Headings and sections above a line": {"lines.parents_of": None, "source.parents_of": None},
    "Unusual lines": {"lines.unusual": []},
    "Totals, failed tests and errors": {
        "lines.findings": argparse.Namespace(totals=[], failures={}, errors=[])
    },
    "Reading JSON and Python values": {"values_in": None},
    "Forms for records": {"factor_out": []},
    "Columns as rows": {"line_up_columns": None},
    "Counts of values": {"csv_counts": [], "record_counts": []},
    "Outline": {"lines._outline": []},
    "Neighbours": {"lines._neighbours": []},
    "Files and folders": {"lines.overview": ""},
    "Source code": {"is_source": False},
    "HTML as text": {"without_markup": None},
}


def excerpt(one: Question, tokens: int) -> str:
    return reduce(one.text, tokens, one.question, path=one.path)


def misses(asked: Sequence[Question], shorten: Callable[[Question, int], str], tokens: int) -> list[Question]:
    shown = ((one, shorten(one, tokens)) for one in asked)
    return [one for one, text in shown if not all(re.search(part, text) for part in one.answer)]


def answered(asked: Sequence[Question], shorten: Callable[[Question, int], str] = excerpt) -> list[int]:
    return [len(asked) - len(misses(asked, shorten, tokens)) for tokens in BUDGETS]


def without(rule: str, asked: Sequence[Question]) -> list[int]:
    for name, value in RULES[rule].items():

        def off(given: Any, *_: Any, value: Any = value, name: str = name, **__: Any) -> Any:
            return [None] * len(given) if name.endswith("parents_of") else value

        patch(f"context_sculpting.context.reducers.{name}", off).start()
    try:
        return answered(asked)
    finally:
        patch.stopall()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", nargs="+", type=int, help="use these, and leave the page alone")
    parser.add_argument("--misses", action="store_true", help="only list what is not answered")
    given, asked = parser.parse_args(arguments), list[Question]()
    for seed in given.seeds or [101]:
        with tempfile.TemporaryDirectory() as folder:
            asked += questions(seed, Path(folder))
    if given.misses:
        for tokens in BUDGETS:
            print(tokens, dict(Counter(f"{m.kind}: {m.question}" for m in misses(asked, excerpt, tokens))))
        return
    rows = {
        "All rules": answered(asked),
        "Start and end alone": answered(asked, lambda q, n: clip(q.text, n)),
    }
    rows |= {f"Without: {rule}": without(rule, asked) for rule in RULES}
    print(len(asked), "questions", *(f"{name}: {row}" for name, row in rows.items()), sep="\n")
    if not given.seeds:
        results = {"questions": len(asked), "budgets": BUDGETS, "answered": rows}
        RESULTS.with_name("excerpts.json").write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
        publish()


if __name__ == "__main__":
    main()
