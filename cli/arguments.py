"""Every subcommand's arguments. Each has a module of its name here, with `main(args, terminal) -> int`."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

_EXIT_CODES = "Exit codes: 0 success, 1 the task was not achieved, 2 bad usage or settings, 130 Ctrl-C."


def parser() -> ArgumentParser:
    top = ArgumentParser(
        prog="sculpt",
        description="Run an agent whose context stays small, under a reviewer. Start with: sculpt demo",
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

    demo = command("demo", "Play the shipped tasks with scripted models. It needs no key and costs nothing.")
    demo.add_argument("tasks", nargs="*", metavar="TASK", help="a shipped task (default: all)")

    run = command("run", "Run a task or a prompt.")
    run.add_argument("work", metavar="TASK_OR_PROMPT", help="a shipped task, a task's folder, or a prompt")
    run.add_argument("--prompt", action="store_true", help="it is a prompt, though it looks like a task")
    run.add_argument("--workspace", type=path, metavar="DIR", help="the folder that a prompt works in")
    run.add_argument("--copy", action="store_true", help="work in a copy of it, not in place")
    run.add_argument("--verify", metavar="COMMAND", help="a check whose failure goes back to the agent")
    _settings(run, "(default: ./sculpt.yaml, else gpt-5.4-mini reviewed by gpt-5.4)")

    resume = command("resume", "Continue a run from where it stopped.")
    resume.add_argument("run", metavar="RUN", help="a run's folder or id")
    resume.add_argument("-m", "--message", help="tell the agent this first")
    resume.add_argument("--verify", metavar="COMMAND", help="a check in place of the one that the run has")
    _settings(resume, "in place of those that the run has")

    rewind = command("rewind", "Take a run's context and files back to the end of a turn.")
    rewind.add_argument("run", metavar="RUN", help="a run's folder or id")
    rewind.add_argument("turn", metavar="TURN", type=int, help="0 is the start; a later one undoes a rewind")
    rewind.add_argument("--note", help="what the agent should know, shown to it after that turn")
    rewind.add_argument("--force", action="store_true", help="also restore files that someone else changed")

    experiment = command("experiment", "Run tasks under several conditions, and compare them.")
    experiment.add_argument(
        "file", metavar="FILE", type=path, help="settings with tasks, conditions, repeats"
    )
    experiment.add_argument("--dry-run", action="store_true", help="show the runs and the most they can cost")
    experiment.add_argument("-j", "--jobs", type=_count, default=4, metavar="N", help="runs at a time (4)")
    experiment.add_argument("--max-cost-usd", metavar="DOLLARS", help="the cap for all runs together")
    experiment.add_argument("--sandbox", choices=["auto", "none"], help="none gives commands all your rights")

    report = command("report", "Write one HTML page about a run, a folder of runs, or a stored thread.")
    report.add_argument("run", metavar="RUN_FOLDER_OR_DATABASE", nargs="?", help="default: the --runs-dir")
    report.add_argument(
        "thread", metavar="THREAD", nargs="?", help="its id, in a SQLite file or postgresql:// URL"
    )
    report.add_argument("-o", "--output", type=path, metavar="FILE", help="for a thread: the page to write")
    report.add_argument("--namespace", metavar="NODE", help="for a thread: which of its subgraphs")

    replay = command("replay", "Tell what settings would have cost on recorded runs. It needs no key.")
    replay.add_argument("file", metavar="FILE", type=path, help="transcripts (JSON, JSONL, gzip), or a run")
    replay.add_argument(
        "-c", "--config", type=path, action="append", default=[], metavar="FILE", help="settings; may repeat"
    )
    replay.add_argument("--window", metavar="TOKENS", help="such as 32k (default: the model's)")
    replay.add_argument("--model", help="whose prices apply (default: the settings', else the recorded one)")

    check = command("check", "Check settings, an experiment or a task's folder, and spend nothing.")
    check.add_argument("file", metavar="FILE", type=path, nargs="?", default=Path("sculpt.yaml"))
    check.add_argument("--live", action="store_true", help="also pay for one tool call and one verdict")
    return top


def path(text: str) -> Path:
    if not text.strip():
        raise ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _settings(command: ArgumentParser, which: str) -> None:
    group = command.add_argument_group("settings", "The flags override the file. Limits cover the whole run.")
    group.add_argument("-c", "--config", type=path, metavar="FILE", help=f"settings {which}")
    group.add_argument("--inner", metavar="MODEL", help="the model that works, such as openai:gpt-5.4-mini")
    group.add_argument("--outer", metavar="MODEL", help="the model that reviews, or human, or none")
    group.add_argument("--max-turns", metavar="N")
    group.add_argument("--max-cost-usd", metavar="DOLLARS")
    group.add_argument("--max-seconds", metavar="TIME", help="such as 90 or 20m")
    group.add_argument("--sandbox", choices=["auto", "none"], help="none runs commands with all your rights")
