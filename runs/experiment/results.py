"""An experiment's results, as JSON and CSV beside its runs."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from ...core.errors import SettingsError
from ...core.files import read_text
from ..entries import FORMAT
from ..folder import write_whole
from ..summary import Summary
from .figures import Figures, cost, figures_of, tokens
from .trials import Design, Trial

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Results(TypedDict):
    format: int
    name: str
    max_cost_usd: float | None
    spent_usd: float
    """What all calls with a known price cost, those of unfinished runs too."""
    versions: dict[str, list[str]]
    settings: dict[str, dict[str, Any]]
    conditions: list[Figures]
    runs: list[Trial]


def results_of(design: Design, trials: Sequence[Trial]) -> Results:
    packages = dict.fromkeys(name for trial in trials for name in trial["versions"])
    return Results(
        format=FORMAT,
        name=design["name"],
        max_cost_usd=design["max_cost_usd"],
        spent_usd=sum(trial["summary"]["cost_usd"] or 0.0 for trial in trials if trial["summary"]),
        versions={p: sorted({t["versions"][p] for t in trials if p in t["versions"]}) for p in packages},
        settings=design["settings"],
        conditions=[figures_of(condition, trials) for condition in design["settings"]],
        runs=list(trials),
    )


def save_results(results: Results, runs_dir: Path) -> list[Path]:
    texts = {
        "results.json": json.dumps(results, indent=2) + "\n",
        "conditions.csv": _csv([_condition_row(figures) for figures in results["conditions"]]),
        "runs.csv": _csv([_run_row(trial) for trial in results["runs"]]),
    }
    paths = {runs_dir / f"{results['name']}.{ending}": text for ending, text in texts.items()}
    for path, text in paths.items():
        write_whole(path, text)
    return list(paths)


def read_design(path: Path) -> Design:
    """Read the planned runs from saved results. The rest of that file may be older than the runs' logs."""
    try:
        return TypeAdapter(Design).validate_json(read_text(path))
    except ValidationError:
        raise SettingsError(
            f"{path} does not hold an experiment's results. Move it away, or run the experiment again."
        ) from None


def _condition_row(figures: Figures) -> dict[str, object]:
    row: dict[str, object] = {}
    for key, value in figures.items():
        if key == "pass_interval":
            row["pass_low"], row["pass_high"] = figures["pass_interval"] or (None, None)
        elif key == "paired":
            paired = figures["paired"]
            row["paired_difference"] = paired and paired["difference"]
            row["paired_low"], row["paired_high"] = paired["interval"] if paired else (None, None)
        elif not isinstance(value, dict):
            row[key] = value
    limits = dict.fromkeys(("max_turns", "max_cost", "max_seconds", "window"), 0) | figures["limits"]
    return row | _counted(figures, limits)


def _run_row(trial: Trial) -> dict[str, object]:
    row: dict[str, object] = {
        key: trial[key] for key in ("id", "task", "condition", "repeat", "state", "limit", "error")
    }
    if not (run := trial["summary"]):
        return row
    row |= {
        key: run[key]
        for key in ("status", "verified", "turns", "seconds", "peak_context_tokens", "compactions")
    }
    row |= {"cost_usd": cost(run), "tokens": tokens(run)}
    return row | _counted(run, {})


def _counted(figures: Figures | Summary, limits: Mapping[str, int]) -> dict[str, object]:
    groups = {"verdict": figures["verdicts"], "limit": limits, "cost_usd": figures["cost_by_model"]}
    groups |= {"review": figures["other_reviews"]}
    return {f"{prefix}_{key}": value for prefix, group in groups.items() for key, value in group.items()}


def _csv(rows: Sequence[Mapping[str, object]]) -> str:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    table = [columns, *([row.get(column) for column in columns] for row in rows)]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in table)
    return text.getvalue()


def _cell(value: object) -> object:
    """Make a value safe for a spreadsheet, which runs a formula unless an apostrophe comes first."""
    if isinstance(value, str):
        text = _CONTROL.sub(" ", value)
        return f"'{text}" if _FORMULA.match(text) else text
    return round(value, 8) if isinstance(value, float) else value
