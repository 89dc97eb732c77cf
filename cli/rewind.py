"""`sculpt rewind`: takes a run's context and files back to the end of a turn."""

import shlex
from argparse import Namespace

from ..runs import find_run, read_log, rewind_run
from .running import conclude, hooks
from .terminal import Terminal


def main(args: Namespace, terminal: Terminal) -> int:
    folder = find_run(args.run, args.runs_dir)
    entries = read_log(folder).entries
    moves = [e.get("to_turn", e["turn"]) for e in entries if e["type"] == "turn" or e["type"] == "rollback"]
    summary = rewind_run(folder, args.turn, hooks(terminal), note=args.note, force=args.force)
    conclude(terminal, summary)
    if done := summary["status"] == "rewound":
        terminal.row("Undo", f"sculpt rewind {shlex.quote(summary['path'])} {moves[-1] if moves else 0}")
    terminal.result(summary)
    return 0 if done else 1
