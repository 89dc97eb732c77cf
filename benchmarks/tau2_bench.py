"""Runs Inspect AI's tau2 tasks with the small model alone, the large one alone, and the small one supervised.

python benchmarks/tau2_bench.py airline --limit 5

It calls real models, costs money and has no cap for the whole, so start with --limit. It needs an environment
of its own: see docs/experiments.md. Run the same command again to finish the conversations that failed.
"""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from context_sculpting.core.errors import SculptError
from context_sculpting.core.files import load_keys
from context_sculpting.core.home import sculpt_home
from context_sculpting.core.thread import fingerprint
from context_sculpting.models.options import public_form
from context_sculpting.runs.experiment.intervals import wilson

try:
    from inspect_ai import Task, eval_set, task_with
    from inspect_ai.log import EvalSampleSummary, read_eval_log_sample_summaries
    from inspect_ai.scorer import CORRECT
    from inspect_evals.tau2 import tau2_airline, tau2_retail, tau2_telecom
    from tau2_seats import BLOCKED, COST, Agent, Customer, failing_on_errors
except ModuleNotFoundError as missing:
    sys.exit(f"{missing}. In a new environment, run: pip install . -r benchmarks/tau2-requirements.txt")

DOMAINS = {"airline": tau2_airline, "retail": tau2_retail, "telecom": tau2_telecom}


def conditions(inner: Any, outer: Any) -> dict[str, dict[str, Any]]:
    """A model alone is a plain loop: nobody reviews it, and nothing edits its context."""
    return {
        "Small model alone": {"inner": inner, "context_manager": False},
        "Large model alone": {"inner": outer, "context_manager": False},
        "Small model, supervised": {"inner": inner, "outer": outer, "review": "chat"},
    }


def seated(domain: str, name: str, agent: Agent) -> Task:
    task = DOMAINS[domain](shuffle=False)  # so that --limit picks the same tasks each time
    return task_with(task, name=name, model=agent, solver=failing_on_errors(task.solver))


def row(name: str, samples: Sequence[EvalSampleSummary], left_out: int) -> str:
    if not samples:
        return f"| {name} | - | - | - | - | - | {left_out} |"
    passed = sum(score.value == CORRECT for sample in samples for score in (sample.scores or {}).values())
    low, high = wilson(passed, len(samples))
    costs = [sample.metadata[COST] for sample in samples]
    cost = None if None in costs else sum(costs)
    cells = [
        name,
        f"{passed} of {len(samples)} ({passed / len(samples):.0%})",
        f"{low:.0%} to {high:.0%}",
        "unknown" if cost is None else f"${cost:.4f}",
        f"${cost / passed:.4f}" if cost is not None and passed else "-",
        sum(sample.metadata[BLOCKED] for sample in samples),
        left_out,
    ]
    return f"| {' | '.join(map(str, cells))} |"


def show(found: dict[str, list[EvalSampleSummary]]) -> None:
    """A task counts only if every condition finished it, so that the rows can be compared."""
    common = set.intersection(*({sample.id for sample in own if sample.scores} for own in found.values()))
    print("| Condition | Passed | 95% interval | Cost | Cost per pass | Calls blocked | Errors |")
    print("|---|---|---|---|---|---|---|")
    for name, own in found.items():
        print(row(name, [s for s in own if s.id in common], sum(bool(s.error) for s in own)))
    print("\nThe cost includes the reviewer, and not the simulated customer.")
    if errors := [sample.error for own in found.values() for sample in own if sample.error]:
        print(f"A task with an error is left out of every row. The first error: {errors[0][:500]}")


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def model_setting(text: str) -> Any:
    try:
        return yaml.safe_load(text) if text.startswith("{") else text
    except yaml.YAMLError:
        raise argparse.ArgumentTypeError("write a name, or options as {model: NAME, base_url: URL}") from None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("domain", choices=DOMAINS)
    parser.add_argument("--limit", type=positive, metavar="N", help="only the first N tasks (default: all)")
    for flag, default, what in (
        ("--inner", "openai:gpt-5.4-mini", "small"),
        ("--outer", "openai:gpt-5.4", "large"),
    ):
        parser.add_argument(
            flag, type=model_setting, default=default, metavar="MODEL", help=f"the {what} model ({default})"
        )
    parser.add_argument(
        "--user",
        default="openai/gpt-4.1",
        metavar="MODEL",
        help="the customer, in Inspect's form (%(default)s)",
    )
    parser.add_argument(
        "-j", "--jobs", type=positive, default=4, metavar="N", help="conversations at a time (4)"
    )
    args = parser.parse_args()

    load_keys(Path.cwd())
    try:
        agents = {name: Agent(settings) for name, settings in conditions(args.inner, args.outer).items()}
    except SculptError as error:
        parser.error(str(error))
    try:
        customer = Customer(args.user)
    except Exception as error:  # Inspect has no public class for these, and puts markup in them
        parser.error("--user: " + re.sub(r"\[/?(bold|blue)]", "", str(error)))
    made_of = json.dumps([public_form(args.inner), public_form(args.outer), args.user, args.limit])
    folder = sculpt_home() / "tau2" / f"{args.domain}-{fingerprint(made_of, 8)}"
    finished, logs = eval_set(
        [seated(args.domain, name, agent) for name, agent in agents.items()],
        log_dir=str(folder),
        model_roles={"user": customer},
        limit=args.limit,
        max_samples=args.jobs,
        max_tasks=1,
        continue_on_fail=True,
        retry_attempts=1,
        retry_immediate=False,
        display="plain",
    )
    by_name = {log.eval.task: read_eval_log_sample_summaries(log.location) for log in logs}
    show({name: by_name.get(name, []) for name in agents})
    print(f"To read the conversations: inspect view --log-dir {folder}")
    if not finished:
        print("Some conversations are not finished. Run the same command again.")
    return 0 if finished else 1


if __name__ == "__main__":
    sys.exit(main())
