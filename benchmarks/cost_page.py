"""Writes the saved results into docs/benchmarks.md and its chart. Run alone, it measures nothing."""

import json
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

from cost_contenders import CONTENDERS, OURS

RESULTS = Path(__file__).parent / "results" / "cost.json"
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
SETS = {
    "steady-128k": "Steady, window 128,000",
    "steady-32k": "Steady, window 32,000",
    "spiky-32k": "Spiky, window 32,000",
    "chat-128k": "Chat, window 128,000",
}
Results = dict[str, Any]

_LEFT, _UNIT, _LONGEST, _ROW = 300, 170, 2.0, 20  # pixels, but for the longest ratio that is drawn


def publish(results: Path = RESULTS, page: Path = PAGE) -> None:
    cost, overhead = (
        json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        for path in (results, results.with_name("overhead.json"))
    )
    text = page.read_text(encoding="utf-8")
    parts = {
        "cost": cost_tables(cost),
        "cpu": cpu_table(overhead.get("cpu", {})),
        "growth": growth_table(overhead.get("growth", {})),
    }
    for name, part in parts.items():
        start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        text = f"{text.partition(start)[0]}{start}\n\n{part}\n\n{end}{text.partition(end)[2]}"
    page.write_text(text, encoding="utf-8")
    page.with_suffix(".svg").write_text(chart(cost), encoding="utf-8")


def rows_of(results: Results, name: str) -> list[tuple[str, Results]]:
    return [(key, row) for key in CONTENDERS if (row := results.get(name, {}).get(key))]


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---", *["--:"] * (len(headings) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def cost_tables(results: Results) -> str:
    def cells(key: str, row: Results) -> list[object]:
        shares = [f"{row[share]:g}" for share in ("task", "terms", "quotes")]
        figures = [f"{row['ratio']:.3f}", *shares, f"{row['peak_tokens']:,}"] if row["finished"] else [""] * 5
        reviews = f"{row['reviews']} / {row['unreviewed']}" if row["reviews"] else ""
        return [CONTENDERS[key].label, f"{row['finished']} of {row['runs']}", *figures, reviews]

    columns = ["Finished", "Ratio", "Task", "Terms", "Quotes", "Peak", "Reviews / gap"]
    tables = [
        table([title, *columns], [cells(*pair) for pair in rows])
        for name, title in SETS.items()
        if (rows := rows_of(results, name))
    ]
    used = {
        f"{CONTENDERS[key].package} {row['version']}" for name in SETS for key, row in rows_of(results, name)
    }
    return "\n\n".join([*tables, f"Measured with {', '.join(sorted(used))}."])


def cpu_table(results: Results) -> str:
    rows = ([name, r["bare_ms"], r["ms"], f"{r['ms'] / r['bare_ms']:.2f}"] for name, r in results.items())
    return table(["Model and checkpointer", "`create_agent`, ms", "Sculptor, ms", "Ratio"], rows)


def growth_table(results: Results) -> str:
    def change(runs: Results, figure: str) -> str:
        short, long = runs["200"][figure], runs["2000"][figure]
        return f"{short} → {long} ({long / short - 1:+.0%})"

    rows = ([name, *(change(runs, key) for key in ("ms", "kb", "peak_mb"))] for name, runs in results.items())
    return table(["200 → 2,000 turns", "CPU a turn, ms", "SQLite a turn, kB", "Peak memory, MB"], rows)


def chart(results: Results) -> str:
    def text(x: float, y: int, words: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y}" {style}>{escape(words.replace("`", ""))}</text>'

    parts, y = [text(12, 22, "Cost of replayed runs, against no management (the dashed line).")], 30
    for name, title in SETS.items():
        if not (rows := rows_of(results, name)):
            continue
        y += 28
        parts.append(text(12, y, title, 'font-weight="bold"'))
        line = f"M{_LEFT + _UNIT} {y + 4}v{len(rows) * _ROW + 2}"
        parts.append(f'<path d="{line}" stroke="#8c959f" stroke-dasharray="3"/>')
        for key, row in rows:
            y += _ROW
            width = min(row["ratio"], _LONGEST) * _UNIT if row["finished"] else 0
            whole = row["finished"] == row["runs"]
            colour = "#0969da" if CONTENDERS[key].package == OURS else "#6e7781" if whole else "#d0d7de"
            remark = (
                f"{row['quotes']:g}% of quotes"
                if whole
                else f"{row['finished']} of {row['runs']} runs finish"
            )
            figure = f"{row['ratio']:.2f}{' (cut off)' * (row['ratio'] > _LONGEST)}, " if width else ""
            parts += [
                text(_LEFT - 8, y, CONTENDERS[key].label, 'text-anchor="end"'),
                f'<rect x="{_LEFT}" y="{y - 11}" width="{width:.0f}" height="14" fill="{colour}"/>',
                text(_LEFT + max(width, _UNIT) + 8, y, figure + remark),
            ]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 {y + 16}" font-family="sans-serif" '
        'font-size="12" fill="#1f2328"><rect width="100%" height="100%" fill="white"/>'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


if __name__ == "__main__":
    publish()
