"""Writes the saved results into docs/benchmarks.md and its chart. Run alone, it measures nothing."""

import json
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

from cost_contenders import CONTENDERS, OURS
from cost_sets import SETS

RESULTS = Path(__file__).parent / "results" / "cost.json"
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
Results = dict[str, Any]

_LEFT, _UNIT, _ROW = 220, 100, 20  # pixels
_LONGEST = 4  # the cost at which a bar is cut off
_BLUE, _GREY, _PALE = "#0969da", "#6e7781", "#d0d7de"


def publish(results: Path = RESULTS, page: Path = PAGE) -> None:
    cost, overhead, excerpts = (
        json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        for path in (results, results.with_name("overhead.json"), results.with_name("excerpts.json"))
    )
    text = page.read_text(encoding="utf-8")
    parts = {
        "cost": cost_tables(cost),
        "excerpts": excerpts_table(excerpts),
        "cpu": cpu_table(overhead.get("cpu", {})),
        "chat": chat_table(overhead.get("chat", {})),
        "growth": growth_table(overhead.get("growth", {})),
    }
    for name, part in parts.items():
        start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        text = f"{text.partition(start)[0]}{start}\n\n{part}\n\n{end}{text.partition(end)[2]}"
    page.write_text(text, encoding="utf-8")
    page.with_suffix(".svg").write_text(chart(cost), encoding="utf-8")


def rows_of(results: Results, name: str) -> list[tuple[str, Results]]:
    return [(key, row) for key in SETS[name].contenders.split() if (row := results.get(name, {}).get(key))]


def title_of(name: str) -> str:
    return f"{SETS[name].title}, window of {SETS[name].window:,} tokens"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], names: int = 1) -> str:
    """A Markdown table. Its first `names` columns hold text, and the others figures."""
    lines = [headings, [*["---"] * names, *["--:"] * (len(headings) - names)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def cost_tables(results: Results) -> str:
    """One table of the rows with no reviewer, and one of those with a reviewer."""
    plain: list[list[object]] = []
    reviewed: list[list[object]] = []
    for name in SETS:
        title = f"{SETS[name].title}, {SETS[name].window // 1000}k"
        for key, row in rows_of(results, name):
            start = [title, CONTENDERS[key].label, f"{row['finished']} of {row['runs']}"]
            if row["reviews"]:
                reviewed.append(
                    [*start, f"{row['charged']:.2f}", row["reviews"], f"{row['outer_alone']:.2f}"]
                )
                continue
            shares = [
                "n/a" if row[share] is None else f"{row[share]:g}" for share in ("short", "edits", "task")
            ]
            plain.append([*start, *([f"{row['charged']:.2f}", *shares] if row["finished"] else [""] * 4)])
    columns = ["Set and window", "Framework", "Runs finished", "Charged cost"]
    tables = [
        table([*columns, "Short, %", "Edits, %", "Task, %"], _naming_each_set_once(plain), names=2),
        table([*columns, "Reviews", "Large model alone"], _naming_each_set_once(reviewed), names=2),
    ]
    used = {
        f"{CONTENDERS[key].package} {row['version']}" for name in SETS for key, row in rows_of(results, name)
    }
    return "\n\n".join([*tables, f"Measured with {', '.join(sorted(used))}."])


def _naming_each_set_once(rows: list[list[object]]) -> list[list[object]]:
    return [["" if n and row[0] == rows[n - 1][0] else row[0], *row[1:]] for n, row in enumerate(rows)]


def excerpts_table(results: Results) -> str:
    budgets = [f"{tokens:,} tokens" for tokens in results.get("budgets", ())]
    rows = ([name, *counts] for name, counts in results.get("answered", {}).items())
    return table([f"Answered, of {results.get('questions', 0)} questions", *budgets], rows)


def cpu_table(results: Results) -> str:
    rows = ([name, r["bare_ms"], r["ms"], f"{r['ms'] / r['bare_ms']:.2f}"] for name, r in results.items())
    return table(["Model and checkpointer", "`create_agent`, ms", "Sculptor, ms", "Ratio"], rows)


def chat_table(results: Results) -> str:
    bare = results["`create_agent`"]["ms"]
    rows = ([name, row["ms"], f"{row['ms'] / bare:.2f}", f"{row['kb']:,}"] for name, row in results.items())
    return table(["Invocations 901 to 1,000", "CPU, ms", "Ratio", "SQLite an invocation, kB"], rows)


def growth_table(results: Results) -> str:
    def change(runs: Results, figure: str) -> str:
        short, long = runs["200"][figure], runs["2000"][figure]
        return f"{short} → {long} ({long / short - 1:+.0%})"

    rows = ([name, *(change(runs, key) for key in ("ms", "kb", "peak_mb"))] for name, runs in results.items())
    return table(["200 → 2,000 turns", "CPU a turn, ms", "SQLite a turn, kB", "Peak memory, MB"], rows)


def bar(key: str, row: Results) -> tuple[str, float, str, str]:
    """Its label, cost, colour and remark."""
    label, cost = CONTENDERS[key].label, row["charged"] if row["finished"] else 0
    if row["finished"] < row["runs"]:
        return label, cost, _PALE, f"{row['finished']} of {row['runs']} runs finish"
    colour = _BLUE if CONTENDERS[key].package == OURS else _GREY
    return label, cost, colour, f"{row['short']:g}% of turns short"


def chart(results: Results) -> str:
    def text(x: float, y: int, words: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y}" {style}>{escape(words.replace("`", ""))}</text>'

    parts, y = (
        [
            text(
                12,
                22,
                "Charged cost of replayed runs. The dashed line is 1: the small model with no management.",
            )
        ],
        30,
    )
    for name in SETS:
        if not (rows := rows_of(results, name)):
            continue
        y += 28
        parts.append(text(12, y, title_of(name), 'font-weight="bold"'))
        bars = [bar(*pair) for pair in rows]
        if alone := next((row["outer_alone"] for _, row in rows if row["reviews"]), None):
            bars.append(("The large model alone", alone, _GREY, ""))
        line = f"M{_LEFT + _UNIT} {y + 4}v{len(bars) * _ROW + 2}"
        parts.append(f'<path d="{line}" stroke="#8c959f" stroke-dasharray="3"/>')
        for label, cost, colour, remark in bars:
            y += _ROW
            width = min(cost, _LONGEST) * _UNIT
            figure = f"{cost:.2f}{' (cut off)' if cost > _LONGEST else ''}" if cost else ""
            parts += [
                text(_LEFT - 8, y, label, 'text-anchor="end"'),
                f'<rect x="{_LEFT}" y="{y - 11}" width="{width:.0f}" height="14" fill="{colour}"/>',
                text(_LEFT + max(width, _UNIT) + 8, y, ", ".join(filter(None, [figure, remark]))),
            ]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 {y + 16}" font-family="sans-serif" '
        'font-size="12" fill="#1f2328"><rect width="100%" height="100%" fill="white"/>'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


if __name__ == "__main__":
    publish()
