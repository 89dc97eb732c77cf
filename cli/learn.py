"""`sculpt learn`: tested lessons from the mistakes that recur."""

from argparse import Namespace
from dataclasses import asdict

from ..runs.audit import learn
from .inputs import settings_in
from .terminal import Terminal


def main(args: Namespace, terminal: Terminal) -> int:
    config, overrides = settings_in(args)
    options = {"output": args.output, "requests": args.requests, "jobs": args.jobs}
    learned = learn(args.file, config, progress=terminal.say, **options, **overrides)
    terminal.result(asdict(learned))
    for lesson, evidence in learned.kept.items():
        terminal.say(("Kept: ", "green"), lesson, (f"\n  {evidence}", "dim"))
    for lesson, why in learned.dropped.items():
        terminal.say(("Dropped: ", "yellow"), lesson, (f"\n  {why}", "dim"))
    if not learned.kept:
        terminal.say(f"Spent: ${learned.cost_usd:,.2f}. No lesson passed. Nothing is written.")
        return 1
    terminal.say(f"Spent: ${learned.cost_usd:,.2f}. Read {learned.file} before you use it.")
    return 0
