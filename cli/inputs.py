"""Reads the arguments that several subcommands share."""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.errors import SettingsError
from ..runs import find_run

DEFAULT_MODELS = {"inner": "openai:gpt-5.4-mini", "outer": "openai:gpt-5.4"}
OWN_DATABASE: dict[str, Any] = {"checkpointer": None}
"""Each run has its own database, so the file's `checkpointer` is not even validated."""

_DEFAULT_FILE = Path("sculpt.yaml")
_FLAGS = ("inner", "outer", "max_turns", "max_cost_usd", "max_seconds", "sandbox")


def flags(args: Namespace) -> dict[str, Any]:
    """The settings that the command line overrides."""
    return {key: value for key in _FLAGS if (value := getattr(args, key, None)) is not None}


def settings_file(named: Path | None) -> Path | None:
    """The file that `-c` names, or else ./sculpt.yaml if there is one."""
    _refuse_a_tasks_settings(named)
    return named or (_DEFAULT_FILE if _DEFAULT_FILE.exists() else None)


def settings_in(args: Namespace) -> tuple[Path | None, dict[str, Any]]:
    """The file of settings, and the settings that override it."""
    file = settings_file(args.config)
    return file, flags(args) if file else DEFAULT_MODELS | flags(args)


def verify_command(args: Namespace) -> str | None:
    if args.verify is not None and not args.verify.strip():
        raise SettingsError("--verify is empty, so anything would pass. Give a command.")
    return args.verify


def log_in(args: Namespace) -> Path | str:
    """The log to read. A bare name that is not a file may be a run's id, or `last`."""
    if isinstance(args.file, Path) and not args.file.exists() and not args.file.parent.name:
        with suppress(SettingsError):  # then it is a missing file, which the reader reports
            return find_run(str(args.file), args.runs_dir)
    return args.file


def _refuse_a_tasks_settings(named: Path | None) -> None:
    """Refuse the default settings and `.env` in a task's folder, which a stranger may have written."""
    if not Path("task.yaml").exists() or (named and named.parent.resolve() == Path.cwd()):
        return
    for file in [Path(".env")] if named else [Path(".env"), _DEFAULT_FILE]:
        if file.is_file():
            raise SettingsError(
                f"This is a task's folder, so its {file} is not used by default: it could run code or send "
                "your key elsewhere. Run from another folder or, if you trust it, name settings here with -c."
            )
