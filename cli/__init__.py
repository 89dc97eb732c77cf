"""The `sculpt` command. Only the subcommand that is asked for is imported, so that `--help` is quick."""

from .main import main

__all__ = ["main"]
