"""Can a model work inside it? Plays the shipped tasks for real, with both models answering through files.

python benchmarks/closed_loop.py FOLDER             # each task from its start
python benchmarks/closed_loop.py FOLDER --astray    # from the wrong turns that its demo opens with

It waits while you write an answer beside each request in FOLDER/exchange. The runs are in FOLDER/runs.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from exchange import Exchange
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from context_sculpting.context.retrieval import RETRIEVE
from context_sculpting.review.verdict import EDITS
from context_sculpting.runs.recipe import Recipe
from context_sculpting.runs.run import Job, start_run
from context_sculpting.tasks import Task, load_demo, load_task, shipped_tasks


class LedAstray(Exchange):
    """A strong model seldom needs an edit or the stash, so a script makes its first moves."""

    opening: list[AIMessage]

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        if self.opening:
            return ChatResult(generations=[ChatGeneration(message=self.opening.pop(0))])
        return super()._generate(messages, *args, **options)


def wrong_turns(task: Task) -> list[AIMessage]:
    """The demo's turns up to its first edit, or else until it needs what it has let out of its sight."""
    turns = load_demo(task).turns
    end = next((n for n, turn in enumerate(turns, 1) if turn.verdict and turn.verdict.action in EDITS), 0)
    end = end or next((n for n, turn in enumerate(turns) if any(c.name == RETRIEVE for c in turn.calls)), 0)
    return [
        AIMessage(
            turn.say, tool_calls=[{**dict(call), "id": f"call_{n}_{k}"} for k, call in enumerate(turn.calls)]
        )
        for n, turn in enumerate(turns[:end])
    ]


def play(task: Task, folder: Path, opening: list[AIMessage], window: str | None) -> str:
    demo = load_demo(task)
    files = {"folder": folder / "exchange" / task.name, "wait": True}
    free = {"price": {"input": 0, "output": 0}, "window": 128_000}
    settings = {
        "inner": {"model": LedAstray(**files, opening=opening), **free},
        "outer": {"model": Exchange(**files), **free},
        **demo.settings,
        **({"window": window} if window else {}),
    }
    if opening and (edit := demo.turns[len(opening) - 1].verdict):
        # The reviewer may pass, but if it edits, then in the demo's way, so that both ways are tried.
        settings["review"] = {"every": len(opening), "verdicts": [edit.action, "terminate"]}
    run = start_run(Job(task, Recipe(settings)), folder / "runs")
    return (
        f"{task.name}: {run['status']}, verified {run['verified']}, {run['turns']} turns, {run['verdicts']}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", default=shipped_tasks())
    parser.add_argument("--astray", action="store_true")
    parser.add_argument("--window", help="such as 6k, so that old turns fold into a log")
    options = parser.parse_args()
    plays = [(task, wrong_turns(task) if options.astray else []) for task in map(load_task, options.tasks)]
    plays = [(task, opening) for task, opening in plays if opening or not options.astray]
    with ThreadPoolExecutor(max(1, len(plays))) as pool:
        for outcome in pool.map(lambda pair: play(pair[0], options.folder, pair[1], options.window), plays):
            print(outcome, flush=True)


if __name__ == "__main__":
    main()
