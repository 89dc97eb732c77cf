"""Small experiments against the loopback mock. Its replies are scripted, and prove only the plumbing."""

import json

import yaml
from openai_server import call
from task_folders import make_task

from context_sculpting.cli import main

SMALL, LARGE = "gpt-5.4-mini", "gpt-5.4"
FLAT_PRICE = {"input": 0, "output": 5_000}
"""The mock's replies have 20 tokens, so each call costs ten cents."""


def works(request):
    """The large model solves any task, and the small one all but `hard`. A reviewer believes any answer."""
    if request.schema:
        answered = "is the agent's answer" in request.text
        verdict = {"action": "terminate", "status": "success"} if answered else {"action": "pass_through"}
        return {**verdict, "reason": "Looks fine."}
    if "function_call_output" in request.text or '"role": "tool"' in request.text:
        return "Done."
    wrong = request.model == SMALL and "Do hard" in request.text
    return call("write_file", path="wrong" if wrong else "right", content="x")


def write_experiment(folder, server, name="trial", price=None, **keys):
    for task in ("easy", "hard"):
        if not (folder / "tasks" / task).exists():
            make_task(
                folder / "tasks" / task, files={"task.yaml": f"prompt: Do {task}.\nverify: test -f right"}
            )
    options = {"max_retries": 0, **({"price": price} if price else {})}
    settings = {
        "inner": server.setting(SMALL, api_key="unused", **options),
        "outer": server.setting(LARGE, api_key="unused", **options),
        "review": "every_turn",
        "sandbox": "none",
        "tasks": ["tasks/easy"],
        "conditions": ["inner_only"],
    }
    (path := folder / f"{name}.yaml").write_text(yaml.safe_dump(settings | keys, sort_keys=False))
    return path


def experiment(path, *flags):
    """The exit code. The runs go beside the file."""
    return main(["experiment", str(path), "--runs-dir", str(path.parent / "runs"), *flags])


def results(path):
    """As saved, with the conditions by name."""
    saved = json.loads((path.parent / "runs" / f"{path.stem}.results.json").read_text())
    return saved | {"conditions": {figures["condition"]: figures for figures in saved["conditions"]}}


def states(path):
    return [run["state"] for run in results(path)["runs"]]
