"""All output goes through here, where whatever a model or a tool wrote stays text."""

import json
import logging
import os
import re
import sys
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress

from rich.console import Console
from rich.text import Text

from ..core.secrets import redact

# Control characters, those that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

Part = str | tuple[str, str]
"""Text, or text and its style."""


def printable(text: str) -> str:
    """Make text safe to print: secrets are redacted, and control characters escaped."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], redact(text).replace("\r\n", "\n"))


def one_line(text: str, width: int = 100) -> str:
    """Shorten text to one line of at most `width` characters, with no secrets."""
    line = " ".join(redact(text).split())
    return line if len(line) <= width else f"{line[: width - 3]}..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Stop printing. A reader that has gone, as `head` does, is no reason to end a paid run."""
        self.quiet = True


class Terminal:
    def __init__(self, as_json: bool = False) -> None:
        self.as_json, self._stdout = as_json, sys.stdout
        for stream in (sys.stdin, sys.stdout, sys.stderr):
            with suppress(AttributeError, OSError):
                stream.reconfigure(errors="backslashreplace")  # pyright: ignore[reportAttributeAccessIssue]
        self._errors = _Console(file=sys.stderr, markup=False, emoji=False, highlight=False)
        self.console = _Console(
            file=sys.stderr if as_json else sys.stdout, markup=False, emoji=False, highlight=False
        )
        """For people: standard error under `--json`. Give it only text that went through `printable`."""

    def say(self, *parts: Part) -> None:
        safe = [printable(part) if isinstance(part, str) else (printable(part[0]), part[1]) for part in parts]
        with suppress(OSError):
            self.console.print(Text.assemble(*safe), soft_wrap=True)

    def row(self, label: str, *parts: Part) -> None:
        self.say((label.ljust(10), "dim"), *parts)

    def note(self, message: str) -> None:
        self.say(("note: ", "yellow"), message)

    def warn(self, message: str) -> None:
        self.say(("warning: ", "yellow"), message)

    def error(self, message: str) -> None:
        with suppress(OSError):
            self._errors.print(Text.assemble(("error: ", "bold red"), printable(message)), soft_wrap=True)

    def result(self, value: object) -> None:
        """Print a value as JSON, if `--json` was given."""
        if self.as_json:
            print(json.dumps(value, indent=2, default=str), file=self._stdout, flush=True)

    def ask(self, question: str) -> str | None:
        """Read a line of standard input, terminal or not. Returns None at the end of input."""
        self.console.print(Text(printable(question), "bold"), end=" ", soft_wrap=True)
        line = sys.stdin.readline() if sys.stdin else ""
        if not (line and sys.stdin.isatty()):
            self.say(line.strip())
        return line.strip() if line else None

    @contextmanager
    def reserving_stdout(self) -> Generator[None]:
        """Under `--json`, send all other output to standard error, also that of tools and programs."""
        with ExitStack() as undo:
            if self.as_json and sys.stdout is not None and sys.stdout is sys.__stdout__:
                self._stdout = open(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")  # noqa: SIM115
                undo.callback(os.dup2, self._stdout.fileno(), 1)
                os.dup2(2, 1)
            undo.enter_context(redirect_stdout(sys.stderr if self.as_json else sys.stdout))
            yield

    @contextmanager
    def showing_logs(self) -> Generator[None]:
        """Print the modules' warnings. Those of the top logger are already shown as a run's events."""
        terminal, logger = self, logging.getLogger("context_sculpting")

        class Show(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                if record.name != logger.name:
                    terminal.warn(record.getMessage())

        logger.addHandler(handler := Show(logging.WARNING))
        try:
            yield
        finally:
            logger.removeHandler(handler)
