"""`sculpt demo`: plays the shipped tasks with scripted models."""

from argparse import Namespace

from ..core.config.problems import suggestion
from ..core.errors import SettingsError
from ..runs import Job, Recipe, Summary, achieved, start_run
from ..tasks import load_task, shipped_tasks
from ..tools import sandbox_problem
from .live import passed
from .running import SCRIPTED, conclude, hooks
from .terminal import Terminal


def main(args: Namespace, terminal: Terminal) -> int:
    # Only shipped tasks: a stranger's script could run any command, and there may be no sandbox.
    if unknown := [name for name in args.tasks if name not in shipped_tasks()]:
        raise SettingsError(
            f"{unknown[0]!r} is not a shipped task. {suggestion(unknown[0], shipped_tasks())}"
        )
    terminal.say((SCRIPTED, "yellow"))
    terminal.say("The graph, tools, checkpoints and verifiers are real. It needs no key and costs nothing.")
    if sandbox_problem("auto"):
        terminal.say("There is no sandbox here, so the scripts' own commands run without one.")
    summaries: list[Summary] = []
    for name in args.tasks or shipped_tasks():
        terminal.say()
        job = Job(load_task(name), Recipe({}), scripted=True)
        summaries.append(summary := start_run(job, args.runs_dir, hooks(terminal)))
        conclude(terminal, summary)
        if summary["status"] == "interrupted":
            break
    terminal.say()
    for summary in summaries:
        acts = [action for action, count in summary["verdicts"].items() if count and action != "pass_through"]
        shown = ", ".join([*acts, "compaction"] if summary["compactions"] else acts)
        terminal.say(f"{summary['task']:<18}", passed(summary["verified"]), f"  {shown}".rstrip())
    terminal.say("These models were scripted. For real ones, set OPENAI_API_KEY and: sculpt run code-repair")
    terminal.result(summaries)
    return 0 if all(map(achieved, summaries)) else 1
