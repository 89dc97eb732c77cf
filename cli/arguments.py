"""Every subcommand's arguments. Each has a module of its name here, with `main(args, terminal) -> int`."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

_EXIT_CODES = "Exit codes: 0 success, 1 the task was not achieved, 2 bad usage or settings, 130 Ctrl-C."
_NO_SANDBOX = "with none, commands run with all your rights"


def parser() -> ArgumentParser:
    top = ArgumentParser(
        prog="sculpt",
        description="Run an agent with a small context and a model that reviews it. Start with: sculpt demo",
        epilog=_EXIT_CODES,
    )
    top.add_argument("--version", action="store_true", help="print the version")
    commands = top.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, purpose: str) -> ArgumentParser:
        made = commands.add_parser(name, help=purpose, description=purpose, epilog=_EXIT_CODES)
        made.add_argument("--json", action="store_true", help="print only JSON on standard output")
        made.add_argument(
            "--runs-dir", type=path, metavar="DIR", help="where runs are kept (default: $SCULPT_HOME/runs)"
        )
        return made

    demo = command("demo", "Play the included tasks with scripted models. It needs no key.")
    demo.add_argument("tasks", nargs="*", metavar="TASK", help="an included task (default: all)")

    run = command("run", "Run a task or a prompt.")
    run.add_argument(
        "work", metavar="TASK_OR_PROMPT", help="a task's name or folder, a prompt, or - to read one"
    )
    run.add_argument("--prompt", action="store_true", help="treat the argument as a prompt, not as a task")
    run.add_argument("--workspace", type=path, metavar="DIR", help="the folder that the agent works in")
    run.add_argument("--copy", action="store_true", help="work in a copy of the workspace")
    run.add_argument("--read-only", action="append", metavar="PATH", help="the agent cannot change this path")
    run.add_argument("--verify", metavar="COMMAND", help="checks each answer; if it fails, the agent goes on")
    run.add_argument("--branch", metavar="NAME", help="commit the run's changes to this new git branch")
    _settings(run, "(default: ./sculpt.yaml, else gpt-5.4-mini reviewed by gpt-5.4)")

    command("list", "List the runs, the latest first.")

    resume = command("resume", "Continue a run from where it stopped.")
    resume.add_argument("run", metavar="RUN", help="a run's folder, its id, or last")
    resume.add_argument("-m", "--message", help="a new message for the agent")
    resume.add_argument("--verify", metavar="COMMAND", help="replaces the run's --verify command")
    _settings(resume, "that replace the run's own")

    rewind = command("rewind", "Take a run's context and files back to the end of a turn.")
    rewind.add_argument("run", metavar="RUN", help="a run's folder, its id, or last")
    rewind.add_argument("turn", metavar="TURN", type=int, help="the last turn to keep; 0 is the start")
    rewind.add_argument("--note", help="text that the agent reads after that turn")
    rewind.add_argument("--force", action="store_true", help="also restore files that someone else changed")

    experiment = command("experiment", "Run tasks under several conditions, and compare them.")
    experiment.add_argument(
        "file", metavar="FILE", type=path, help="settings with tasks, conditions, repeats"
    )
    experiment.add_argument("--dry-run", action="store_true", help="show the runs and the most they can cost")
    experiment.add_argument(
        "-j", "--jobs", type=_count, default=4, metavar="N", help="runs at once (default: 4)"
    )
    experiment.add_argument(
        "--max-cost-usd", metavar="DOLLARS", help="the most that all runs together may cost"
    )
    experiment.add_argument("--sandbox", choices=["auto", "none"], help=_NO_SANDBOX)

    report = command("report", "Write one HTML page about a run, a folder of runs, or a stored thread.")
    report.add_argument(
        "run", metavar="RUN_FOLDER_OR_DATABASE", nargs="?", help="what to report on (default: all runs)"
    )
    report.add_argument(
        "thread",
        metavar="THREAD",
        nargs="?",
        help="a thread's id, after a SQLite file or a postgresql:// URL",
    )
    report.add_argument("-o", "--output", type=path, metavar="FILE", help="for a thread: the page to write")
    report.add_argument("--namespace", metavar="NODE", help="for a thread: the subgraph to show")

    replay = command("replay", "Show what settings would have cost on recorded runs. It needs no key.")
    replay.add_argument(
        "file", metavar="LOG", type=source, help="an agent's log, a run's folder, or a database of threads"
    )
    replay.add_argument(
        "-c",
        "--config",
        type=path,
        action="append",
        default=[],
        metavar="FILE",
        help="a settings file; repeat it to compare several",
    )
    replay.add_argument(
        "--window", metavar="TOKENS", help="the context window, such as 32k (default: the model's)"
    )
    replay.add_argument("--model", help="the model to price by (default: the one in the settings or the log)")

    audit = command("audit", "Have the rules and the reviewer judge recorded runs. No tool runs.")
    audit.add_argument(
        "file", metavar="LOG", type=source, help="an agent's log, a run's folder, or a database of threads"
    )
    audit.add_argument("-c", "--config", type=path, metavar="FILE", help="settings (default: ./sculpt.yaml)")
    audit.add_argument("--outer", metavar="MODEL", help="the model that reviews, or none for rules alone")
    audit.add_argument("--max-cost-usd", metavar="DOLLARS", help="the cap (default: the settings', else 5)")
    audit.add_argument("--dry-run", action="store_true", help="only estimate the cost")
    audit.add_argument("--incidents", type=path, metavar="CSV", help="known incidents: columns run and turn")
    audit.add_argument("-j", "--jobs", type=_count, default=4, metavar="N", help="runs at once (default: 4)")
    audit.add_argument("-o", "--output", type=path, metavar="DIR", help="default: in $SCULPT_HOME/audits")

    learn = command("learn", "Write lessons from the mistakes that recur, and keep those that pass a test.")
    learn.add_argument(
        "file", metavar="SOURCE", type=source, help="an audit's folder, or a database of threads"
    )
    learn.add_argument("-c", "--config", type=path, metavar="FILE", help="settings (default: ./sculpt.yaml)")
    learn.add_argument("--max-cost-usd", metavar="DOLLARS", help="the cap (default: the settings', else 5)")
    learn.add_argument(
        "--requests", type=_count, default=40, metavar="N", help="the most to the inner model (default: 40)"
    )
    learn.add_argument("-j", "--jobs", type=_count, default=4, metavar="N", help="tests at once (default: 4)")
    learn.add_argument("-o", "--output", type=path, metavar="FILE", help="default: `lessons`, or lessons.md")

    check = command("check", "Check settings, an experiment or a task's folder. It needs no key.")
    check.add_argument(
        "file", metavar="FILE", type=path, nargs="?", default=Path("sculpt.yaml"), help="default: sculpt.yaml"
    )
    check.add_argument("--live", action="store_true", help="also try the models, which costs a little")
    return top


def path(text: str) -> Path:
    if not text.strip():
        raise ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def source(text: str) -> Path | str:
    """Return a database's URL, or the `$NAME` of a variable with one, as it is. Anything else is a path."""
    return text if "://" in text or text.startswith("$") else path(text)


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _settings(command: ArgumentParser, which: str) -> None:
    group = command.add_argument_group("settings", "The flags override the file. Limits cover the whole run.")
    group.add_argument("-c", "--config", type=path, metavar="FILE", help=f"a file of settings {which}")
    group.add_argument("--inner", metavar="MODEL", help="the model that works, such as openai:gpt-5.4-mini")
    group.add_argument("--outer", metavar="MODEL", help="the model that reviews, or human, or none")
    group.add_argument("--max-turns", metavar="N", help="stop after this many replies of the agent")
    group.add_argument("--max-cost-usd", metavar="DOLLARS", help="stop once all models have cost this much")
    group.add_argument("--max-seconds", metavar="TIME", help="stop after this time, such as 90s or 20m")
    group.add_argument("--sandbox", choices=["auto", "none"], help=_NO_SANDBOX)
