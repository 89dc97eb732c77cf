"""`sculpt audit`: what the gate and the reviewer would have said of recorded runs."""

from argparse import Namespace
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich.table import Column, Table
from rich.text import Text

from ..core.errors import SettingsError
from ..core.thread import fingerprint
from ..core.usage import counted_dollars
from ..runs import find_run
from ..runs.audit import Audit, Auditor
from ..runs.audit.audit import PAGE
from .run import DEFAULT_FILE, DEFAULT_MODELS, refuse_a_tasks_settings
from .terminal import Terminal, one_line, printable

_SHOWN = 5


def settings_in(args: Namespace) -> tuple[Path | None, dict[str, Any]]:
    """The file of settings, and what the flags put in its place."""
    refuse_a_tasks_settings(args.config)
    config = args.config or (DEFAULT_FILE if DEFAULT_FILE.is_file() else None)
    flags = {name: vars(args).get(name) for name in ("inner", "outer", "max_cost_usd")}
    return config, ({} if config else DEFAULT_MODELS) | {
        name: value for name, value in flags.items() if value
    }


def main(args: Namespace, terminal: Terminal) -> int:
    log = args.file
    if isinstance(log, Path) and not log.exists() and not log.parent.name:
        with suppress(SettingsError):  # else it is a missing file, which the audit reports
            log = find_run(str(log), args.runs_dir)
    name = fingerprint(str(log.resolve() if isinstance(log, Path) else log), 8)
    output, (config, flags) = args.output or args.runs_dir.parent / "audits" / name, settings_in(args)
    with terminal.console.status("Reading"):
        auditor = Auditor(log, config, output=output, incidents=args.incidents, **flags)
        estimate, cap, total = auditor.estimate(), auditor.settings.max_cost_usd, len(auditor.runs)
    for note in auditor.notes:
        terminal.say(("note: ", "yellow"), note)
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
            if not terminal.console.is_terminal and done * 10 // total > (done - 1) * 10 // total:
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
