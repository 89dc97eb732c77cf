"""`sculpt resume`."""

from argparse import Namespace

from ..core.errors import SettingsError
from ..runs import Recipe, find_run, read_log, resume_run, summarize
from .running import OWN_DATABASE, SCRIPTED, check_command, conclude, flags, hooks, with_consent
from .terminal import Terminal


def main(args: Namespace, terminal: Terminal) -> int:
    folder = find_run(args.run, args.runs_dir)
    if args.message is not None and not args.message.strip():
        raise SettingsError("The message is empty. Write one, or leave out -m.")
    so_far = summarize(read_log(folder))
    if so_far["scripted"]:
        if args.config or args.inner or args.outer:
            raise SettingsError("A demo run's models are scripted. Use sculpt run for real ones.")
        terminal.say((SCRIPTED, "yellow"))
    recipe = Recipe.read(args.config, flags(args) | OWN_DATABASE) if args.config else None
    summary = with_consent(
        terminal,
        lambda more: resume_run(
            folder,
            hooks(terminal, so_far["cost_usd"]),
            message=args.message,
            verify=check_command(args),
            recipe=recipe,
            overrides=flags(args) | more,
        ),
    )
    code = conclude(terminal, summary)
    terminal.result(summary)
    return code
