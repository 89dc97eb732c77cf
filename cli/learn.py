"""`sculpt learn`: tested lessons from the mistakes that recur."""

from argparse import Namespace
from dataclasses import asdict

from ..runs.audit import learn
from .audit import settings_in
from .terminal import Terminal


def main(args: Namespace, terminal: Terminal) -> int:
    config, flags = settings_in(args)
    options = {"output": args.output, "requests": args.requests, "jobs": args.jobs}
    learned = learn(args.file, config, progress=terminal.say, **options, **flags)
    terminal.result(asdict(learned))
    for title, colour, lessons in (
        ("Kept: ", "green", learned.kept),
        ("Dropped: ", "yellow", learned.dropped),
    ):
        for lesson, why in lessons.items():
            terminal.say((title, colour), lesson, (f"\n  {why}", "dim"))
    written = (
        f"Read {learned.file} before you use it." if learned.kept else "No lesson passed. Nothing is written."
    )
    terminal.say(f"Spent: ${learned.cost_usd:,.2f}. {written}")
    return 0 if learned.kept else 1
