"""`sculpt report`."""

from argparse import Namespace
from pathlib import Path

from ..core.errors import SettingsError
from ..runs import find_run
from ..runs.log import LOG
from ..runs.report import write_report
from .terminal import Terminal


def main(args: Namespace, terminal: Terminal) -> int:
    given: Path = args.runs_dir if args.run is None else args.run
    if given.is_file() and given.name != LOG:
        raise SettingsError(f"{given} is a file. Name a run's folder, or the --runs-dir of an experiment.")
    if args.run is None or given.exists():
        folder = given.parent if given.is_file() else given
    else:
        folder = find_run(str(given), args.runs_dir)
    path = write_report(folder.resolve())
    terminal.say(str(path))
    terminal.result({"path": str(path)})
    return 0
