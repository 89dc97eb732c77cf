"""`sculpt resume`: continues a run from where it stopped."""

from argparse import Namespace

from ..core.errors import SettingsError
from ..runs import Recipe, find_run, read_log, resume_run, summarize
from .inputs import OWN_DATABASE, flags, verify_command
from .piped import with_piped
from .running import SCRIPTED, conclude, hooks, with_consent
from .terminal import Terminal


def main(args: Namespace, terminal: Terminal) -> int:
    folder = find_run(args.run, args.runs_dir)
    so_far = summarize(log := read_log(folder))
    if so_far["scripted"]:
        if args.config or args.inner or args.outer:
            raise SettingsError("A demo run's models are scripted. Use sculpt run for real ones.")
        terminal.say((SCRIPTED, "yellow"))
    recipe = Recipe.read(args.config, flags(args) | OWN_DATABASE) if args.config else None
    settings = recipe.settings().model_dump(mode="json") if recipe else log.opening["settings"] | flags(args)
    message = args.message and with_piped(args.message, settings, terminal)
    if message is not None and not message.strip():
        raise SettingsError("The message is empty. Write one, or leave out -m.")
    summary = with_consent(
        terminal,
        lambda more: resume_run(
            folder,
            hooks(terminal, so_far["cost_usd"]),
            message=message,
            verify=verify_command(args),
            recipe=recipe,
            overrides=flags(args) | more,
        ),
    )
    code = conclude(terminal, summary)
    terminal.result(summary)
    return code
