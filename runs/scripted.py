"""Models that play a task's demo.yaml. They show the machinery at work, and nothing of a model's quality."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from ..core.messages import new_id
from ..review import Verdict
from ..tasks import Task, load_demo
from ..tools import sandbox_problem
from .entries import Entry
from .log import read_log

_OVER = "The script has no more turns."


class ScriptedModel(GenericFakeChatModel):
    model_name: str


def scripted_settings(task: Task, folder: Path) -> dict[str, Any]:
    """Settings whose models play the task's script. They find their place in the run's log."""
    demo = load_demo(task)

    def work() -> AIMessage:
        if (place := len(_played(read_log(folder).entries))) >= len(demo.turns):
            return AIMessage(_OVER)
        turn = demo.turns[place]
        calls = [{"name": c.name, "args": c.args, "id": f"call_{new_id()[:12]}"} for c in turn.calls]
        return AIMessage(turn.say, tool_calls=calls)

    def review() -> AIMessage:
        played = _played(read_log(folder).entries)
        verdict = demo.turns[len(played) - 1].verdict if 0 < len(played) <= len(demo.turns) else None
        verdict = verdict or Verdict(action="pass_through", reason="On track.")
        return AIMessage(_renumbered(verdict, [0, *played]).model_dump_json(exclude_none=True))

    def free(name: str, answer: Callable[[], AIMessage]) -> dict[str, Any]:
        model = ScriptedModel(model_name=name, messages=iter(answer, None), disable_streaming=True)
        return {"model": model, "price": {"input": 0, "output": 0}, "window": 128_000}

    return {
        "inner": free("scripted-inner", work),
        "outer": free("scripted-reviewer", review),
        # After a rewind the script gives its verdicts again, which the usual caps would refuse.
        "review": {"schedule": "every_turn", "cooldown": 0, "max_edits": 100, "max_returns": 100},
        **({"sandbox": "none"} if sandbox_problem("auto") else {}),
        **demo.settings,
    }


def _played(entries: Sequence[Entry]) -> list[int]:
    """For each turn of the script so far, the run's turn that played it. They differ after a rewind."""
    played: list[int] = []
    up_to = {0: played}
    rewinding = False
    for entry in entries:
        if entry["type"] == "turn" and entry.get("corrected"):  # it is no turn of the script
            up_to[entry["turn"]] = played
        elif entry["type"] == "turn":
            played = up_to[entry["turn"]] = [*played, entry["turn"]]
        elif entry["type"] == "verdict":
            rewinding = entry["by"] == "person"
        elif entry["type"] == "rollback" and rewinding:
            played = up_to[entry.get("to_turn", 0)]
    return played


def _renumbered(verdict: Verdict, turns: Sequence[int]) -> Verdict:
    """Translate the script's turn numbers in a verdict into the run's."""
    verdict = verdict.model_copy(deep=True)
    verdict.turn = verdict.turn and turns[verdict.turn]
    for item in verdict.context or []:
        item.turns = item.turns and re.sub(r"\d+", lambda number: str(turns[int(number[0])]), item.turns)
    return verdict
