"""`sculpt list`: one line for each run, the latest first."""

import json
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from ..core.errors import SculptError
from ..runs import Summary, read_log, summarize
from ..runs.folder import SUMMARY, is_held, runs_in
from .live import dollars, passed
from .terminal import Terminal


def main(args: Namespace, terminal: Terminal) -> int:
    found: list[Summary] = []
    folders = runs_in(args.runs_dir)
    width = max((len(folder.name) for folder in folders), default=0)
    for folder in folders:
        try:
            found.append(run := _summary(folder))
        except SculptError as error:
            terminal.warn(str(error))
            continue
        status = "running" if is_held(folder) else run["status"]
        facts = f"{run['turns']:>4} turns  {dollars(run['cost_usd']):>8}  {status:<13}"
        terminal.say(folder.name.ljust(width), facts, "verifier ", passed(run["verified"]))
    if not folders:
        terminal.say(f"There are no runs in {args.runs_dir}.")
    terminal.result(found)
    return 0


def _summary(folder: Path) -> Summary:
    with suppress(OSError, ValueError):  # a run that is going on, or was killed, has only its log
        stored = json.loads((folder / SUMMARY).read_bytes())
        return stored | {"id": folder.name, "path": str(folder.resolve())}  # it may have been moved
    return summarize(read_log(folder.resolve()))
