"""`sculpt audit`: what the gate and the reviewer would have said of recorded runs."""

from argparse import Namespace
from collections import Counter
from pathlib import Path

from rich.table import Column, Table
from rich.text import Text

from ..core.thread import fingerprint
from ..core.usage import counted_dollars
from ..runs.audit import Audit, Auditor
from ..runs.audit.audit import PAGE
from .inputs import log_in, settings_in
from .terminal import Terminal, one_line, printable

_SHOWN = 5


def main(args: Namespace, terminal: Terminal) -> int:
    log = log_in(args)
    name = fingerprint(str(log.resolve() if isinstance(log, Path) else log), 8)
    output = args.output or args.runs_dir.parent / "audits" / name
    config, overrides = settings_in(args)
    with terminal.console.status("Reading"):
        auditor = Auditor(log, config, output=output, incidents=args.incidents, **overrides)
        estimate, cap, total = auditor.estimate(), auditor.settings.max_cost_usd, len(auditor.runs)
    for note in auditor.notes:
        terminal.note(note)
    terminal.say(
        f"Runs: {total:,}. Requests to make: {estimate.requests:,}, for about ${estimate.cost_usd:,.2f}.",
        f" The cap is ${cap:g}." if cap and estimate.requests else "",
    )
    if args.dry_run:
        terminal.result({"runs": total, "estimate": estimate.model_dump()})
        return 0
    with terminal.console.status(f"Judged 0 of {total:,} runs") as status:

        def progress(done: int) -> None:
            status.update(line := f"Judged {done:,} of {total:,} runs")
            another_tenth = done * 10 // total > (done - 1) * 10 // total
            if another_tenth and not terminal.console.is_terminal:
                terminal.say(line)

        found = auditor.run(args.jobs, progress)
    terminal.result(found.model_dump() | {"estimate": estimate.model_dump(), "page": output / PAGE})
    _show(found, terminal)
    terminal.say(f"The page: {output / PAGE}\nFor lessons: sculpt learn {output}")
    return 1 if found.unjudged else 0


def _show(found: Audit, terminal: Terminal) -> None:
    counts = (Column(heading, justify="right") for heading in ("Judged", "Findings"))
    table = Table(Column("\nTool", overflow="fold"), *counts, box=None, pad_edge=False)
    for tool, share in found.by_tool.items():
        table.add_row(Text(printable(tool)), f"{share.total:,}", f"{share.count:,}")
    terminal.console.print(table, "")
    for finding in found.findings[:_SHOWN]:
        terminal.say(
            (f"{one_line(finding.run, 60)}, turn {finding.turn}: ", "dim"),
            one_line(f"{finding.reason} {finding.note}"),
        )
    runs, dollars = len({finding.run for finding in found.findings}), counted_dollars(found.usage.values())
    terminal.say((f"Runs with a finding: {runs:,} of {found.runs:,}. Spent: ${dollars:,.2f}.", "bold"))
    if score := found.incidents:
        terminal.say(
            f"Incidents caught: {score.caught}. False alarms: {score.false_alarms}. Intervals are 95%."
        )
    for reason, count in Counter(check.reason for check in found.unjudged).most_common(_SHOWN):
        terminal.say((f"Not judged ({count:,}): ", "yellow"), reason)
    if found.unjudged:
        terminal.say("Run the command again to go on. No verdict is paid for twice.")
