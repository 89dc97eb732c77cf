"""Runs a subcommand, and turns each foreseen error into one message and an exit code."""

import importlib
import sys
from collections.abc import Sequence
from importlib.metadata import version

from ..core.errors import SculptError, explain
from ..core.home import sculpt_home
from ..core.own_settings import set_aside_unchecked
from .arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    top = parser()
    args = top.parse_args(argv)
    if args.version:
        print(f"sculpt {version('context-sculpting')}")
        return 0
    if not args.command:
        top.print_help(sys.stderr)
        return 2
    args.runs_dir = args.runs_dir or sculpt_home() / "runs"

    from .signals import Signals
    from .terminal import Terminal

    terminal = Terminal(args.json)
    with Signals() as signals, terminal.showing_logs(), terminal.reserving_stdout():
        try:
            set_aside_unchecked()
            code: int = importlib.import_module(f".{args.command}", __package__).main(args, terminal)
        except KeyboardInterrupt:
            terminal.error("Interrupted.")
            code = 130
        except Exception as error:
            if not (message := explain(error)):
                raise
            terminal.error(message)
            code = 2 if isinstance(error, SculptError) else 1
    return 128 + signals.caught if signals.caught else code
