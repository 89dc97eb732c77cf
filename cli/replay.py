"""`sculpt replay`: what some settings would have cost on recorded runs."""

from argparse import Namespace
from dataclasses import asdict

from rich.table import Column, Table
from rich.text import Text

from ..runs.replay import Comparison, Row, replay
from .inputs import log_in
from .terminal import Terminal, counted, one_line, printable

_HEADINGS = ("Cost", "Charged", "Short", "Edits", "Terms", "Task", "Peak", "Fit")
_LEGEND = (
    "Cost is with caching, for every model. Short is the share of turns that reused something that was out "
    "of view. Charged adds a look-up for each of them, and divides by the unmanaged cost. Edits (the text to "
    "replace), terms (paths, names, numbers) and task are the shares in view when needed; a dash means that "
    "there were none. Peak is the largest request, in tokens. Fit counts the runs within the window."
)


def main(args: Namespace, terminal: Terminal) -> int:
    log = log_in(args)
    with terminal.console.status("Reading") as status:
        found = replay(
            log, args.config, args.window, args.model, lambda step: status.update(Text(printable(step)))
        )
    terminal.result(asdict(found))
    if not args.json:
        _show(found, terminal)
    return 0


def _show(found: Comparison, terminal: Terminal) -> None:
    first = found.rows[0]
    terminal.say((f"{counted(first.runs, 'run')}, {counted(first.turns, 'turn')}", "bold"))
    for model, window in dict.fromkeys((row.model, row.window) for row in found.rows):
        columns = (Column(heading, justify="right", no_wrap=True) for heading in _HEADINGS)
        table = Table(Column("Settings", overflow="fold"), *columns, box=None, pad_edge=False)
        for row in found.rows:
            if (row.model, row.window) == (model, window):
                table.add_row(Text(printable(row.settings)), *_cells(row))
        terminal.say(f"\nWith {model} and a window of {window:,} tokens:")
        terminal.console.print(table)
    for row in found.rows:
        if row.outer_alone is not None:
            terminal.say(f"\nThe reviewer's model of {row.settings}, working alone: {row.outer_alone:.2f}.")
        if row.examples:
            terminal.say((f"\nOut of view and used later, under {row.settings}. For example:", "bold"))
        for example in row.examples:
            place = f"  {one_line(example.run, 60)}, turn {example.turn}: "
            terminal.say((place, "dim"), one_line(example.text, 80))
    terminal.say()
    for note in found.notes:
        terminal.note(note)
    terminal.say((_LEGEND, "dim"))
    terminal.say(found.caveat)


def _cells(row: Row) -> list[str]:
    return [
        "unknown" if row.cost_usd is None else f"${row.cost_usd:,.{2 if row.cost_usd >= 1 else 4}f}",
        "-" if row.charged is None else f"{row.charged:.2f}",
        *("-" if share is None else f"{share:g}%" for share in (row.short, row.edits, row.terms, row.task)),
        f"{row.peak_tokens:,}",
        f"{row.runs - row.over_window}/{row.runs}",
    ]
