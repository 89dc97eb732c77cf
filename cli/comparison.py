"""An experiment's figures in the terminal."""

from collections.abc import Callable, Mapping
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from ..runs.experiment import Figures, Results
from .live import dollars, review_counts
from .terminal import Terminal, printable

_NONE = "-"
_COLUMN = 22


def show_comparison(terminal: Terminal, results: Results) -> None:
    conditions = results["conditions"]
    at_once = max(1, (terminal.console.width - _COLUMN) // (_COLUMN - 3))
    for start in range(0, len(conditions), at_once):
        shown = conditions[start : start + at_once]
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        table.add_column(no_wrap=True)
        for figures in shown:
            table.add_column(Text(printable(figures["condition"])), overflow="fold")
        for label, cell in _ROWS:
            table.add_row(Text(label, "dim"), *(Text(printable(cell(figures))) for figures in shown))
        terminal.console.print(table)
    summaries = [trial["summary"] for trial in results["runs"] if trial["summary"]]
    unpriced = any(None in run["cost_by_model"].values() for run in summaries)
    known = dollars(results["spent_usd"] or (None if unpriced else 0))
    more = ", and more at an unknown price" if unpriced and results["spent_usd"] else ""
    terminal.row("Spent", known, more)


def _shown(value: object, form: str) -> str:
    return _NONE if value is None else form.format(value)


def _money(figures: Figures, amount: float | None) -> str:
    unpriced = figures["finished"] and figures["cost_usd"] is None
    return dollars(amount) if unpriced or amount is not None else _NONE


def _counts(counts: Mapping[Any, int]) -> str:
    return "\n".join(f"{count} {name}" for name, count in counts.items() if count) or _NONE


def _paired(figures: Figures) -> str:
    if not (paired := figures["paired"]):
        return _NONE
    low, high = paired["interval"]
    return f"{100 * paired['difference']:+.0f} ({100 * low:+.0f} to {100 * high:+.0f})"


def _claims(figures: Figures) -> str:
    claims = {"success": figures["claimed_success"], "failure": figures["claimed_failure"]}
    return _counts(claims | {"of them wrong": figures["wrong_claims"]})


def _by_model(figures: Figures) -> str:
    return "\n".join(f"{model} {dollars(cost)}" for model, cost in figures["cost_by_model"].items()) or _NONE


_ROWS: list[tuple[str, Callable[[Figures], str]]] = [
    ("Verified passes", lambda f: f"{f['passed']} of {f['finished']}"),
    ("  95% interval", lambda f: _shown(f["pass_interval"], "{0[0]:.0%} to {0[1]:.0%}")),
    ("  paired, in points", _paired),
    ("Cost of a run", lambda f: _money(f, f["cost_per_run"])),
    ("  over inner_only", lambda f: _shown(f["cost_multiple"], "{:.2f}x")),
    ("Cost per solved task", lambda f: _money(f, f["cost_per_solved"])),
    ("Spent, by model", _by_model),
    ("Tokens in a run", lambda f: _shown(f["tokens_per_run"], "{:,.0f}")),
    ("  over inner_only", lambda f: _shown(f["token_multiple"], "{:.2f}x")),
    ("Turns in a run", lambda f: _shown(f["turns_per_run"], "{:.1f}")),
    ("Time of a run", lambda f: _shown(f["seconds_per_run"], "{:.1f} s")),
    ("Peak context", lambda f: _shown(f["peak_context_tokens"], "{:,}")),
    ("Verdicts", lambda f: "\n".join(review_counts(f)) or _NONE),
    ("Runs not supervised", lambda f: str(f["unsupervised"])),
    ("Reviewer's claims", _claims),
    ("Limits hit", lambda f: _counts(f["limits"])),
    ("Errors (left out)", lambda f: str(f["errors"])),
    ("Unfinished (left out)", lambda f: str(f["unfinished"])),
]
