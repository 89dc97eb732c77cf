"""A `.traj.json` file of mini-swe-agent: messages, or whole responses, and then an entry for the exit."""

import re
from collections.abc import Iterator
from typing import Any

from ..formats import Json
from .messages import read_list
from .swe_agent import with_calls
from .transcript import Items, Transcript, at

_COMMAND = re.compile(r"```(?:bash|mswea_bash_command)[ \t]*\n(.*?)\n```", re.DOTALL)


def fits(item: Any) -> bool:
    return isinstance(item, dict) and str(item.get("trajectory_format")).startswith("mini-swe-agent")


def read(items: Items) -> Iterator[Transcript]:
    for place, document in items:
        with at(place):
            said = [m for entry in document["messages"] for m in _unpacked(entry) if m.get("role") != "exit"]
            run = read_list(with_calls(list(map(_with_action, said))))
            run.name = document.get("instance_id")
            yield run


def _unpacked(entry: Json) -> list[Json]:
    response = (entry.get("extra") or {}).get("response")
    usage = response.get("usage") if isinstance(response, dict) else None
    return entry["output"] if entry.get("object") == "response" else [{"usage": usage} | entry]


def _with_action(message: Json) -> Json:
    """Give a reply SWE-agent's `action`. One with no command or several was refused, and gets none."""
    match message:
        case {"role": "assistant", "content": str(text)} if len(commands := _COMMAND.findall(text)) == 1:
            return message | {"thought": _COMMAND.sub("", text), "action": commands[0]}
        case _:
            return message
