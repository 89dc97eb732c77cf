"""`sculpt report`: writes the page of a run, a folder of runs or a stored thread."""

from argparse import Namespace
from pathlib import Path

from ..core.errors import SettingsError
from ..runs import find_run
from ..runs.log import LOG
from ..runs.report import write_report, write_thread_report
from .terminal import Terminal

_FOR_A_THREAD = "For a thread, give its id too: sculpt report DATABASE THREAD"


def main(args: Namespace, terminal: Terminal) -> int:
    if args.thread is None:
        path = write_report(_folder(args).resolve())
    else:
        at = {"thread_id": args.thread, "checkpoint_ns": args.namespace}
        path = write_thread_report(args.run, {"configurable": at}, args.output)
    terminal.say(str(path))
    terminal.result({"path": str(path)})
    return 0


def _folder(args: Namespace) -> Path:
    if args.output or args.namespace or "://" in (args.run or ""):
        raise SettingsError(f"A URL, --output and --namespace are not for runs. {_FOR_A_THREAD}")
    if args.run is not None and not args.run.strip():
        raise SettingsError("The path is empty. Name a run's folder.")
    given: Path = args.runs_dir if args.run is None else Path(args.run).expanduser()
    if given.is_file() and given.name != LOG:
        raise SettingsError(
            f"{given} is a file. Name a run's folder, or the --runs-dir of an experiment. {_FOR_A_THREAD}"
        )
    if args.run is None or given.exists():
        return given.parent if given.is_file() else given
    return find_run(str(given), args.runs_dir)
