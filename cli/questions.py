"""Puts a graph's interrupts to the person at the terminal."""

import difflib
import json
import re
from contextlib import suppress
from typing import Any

from .terminal import Terminal

_VERDICTS = """\
  pass (or Enter)        go on
  rewrite TURNS TEXT     keep only these turns, such as 1-3,7 or none, and add the text
  rollback TURN [NOTE]   take context and files back to the end of that turn
  terminate STATUS       end the run as success, failure or unachievable
  show                   print the agent's context
  {"action": ...}        any verdict, as JSON"""
_APPROVALS = "accept, refuse, another verdict (such as: rollback 2 NOTE), or the fields to change as JSON"
_TURNS = re.compile(r"\d+(-\d+)?(,\d+(-\d+)?)*")


class Questions:
    """A run's `ask` hook. At the end of input it gives None, and the run waits to be resumed."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._explained = False

    def __call__(self, question: Any) -> Any:
        kind = question.get("type") if isinstance(question, dict) else None
        if kind not in ("verdict", "approval"):
            self._terminal.say(
                ("A tool asks: ", "bold"), json.dumps(question, ensure_ascii=False, default=str)
            )
            line = self._terminal.ask("answer>")
            return None if line is None else _json_or_text(line)
        if question["problem"]:
            self._terminal.say((question["problem"], "yellow"))
        return self._verdict(question) if kind == "verdict" else self._approval(question)

    def _verdict(self, question: Any) -> Any:
        if not question["problem"]:
            self._terminal.say(question["status"])
        if not self._explained:
            self._terminal.say((_VERDICTS, "dim"))
            self._explained = True
        while (line := self._terminal.ask("verdict>")) == "show":
            self._terminal.say(question["context"])
        return None if line is None else _read_verdict(line or "pass")

    def _approval(self, question: Any) -> Any:
        say, verdict = self._terminal.say, question["verdict"]
        if not question["problem"]:
            say((f"The reviewer proposes {verdict['action']}: ", "bold"), verdict["reason"])
            before, after = question["before"].split("\n"), question["after"].split("\n")
            for line in difflib.unified_diff(before, after, "before", "after", lineterm=""):
                say((line, {"+": "green", "-": "red"}.get(line[:1], "")))
            say((f"Answer {_APPROVALS}.", "dim"))
        while (line := self._terminal.ask("accept?")) == "":
            pass
        return line and _read_verdict({"y": "accept", "n": "refuse"}.get(line.lower(), line))


def _read_verdict(line: str) -> Any:
    """What is not understood here goes on as it is, and the graph says what is wrong with it."""
    action, first, rest = [*line.split(maxsplit=2), "", ""][:3]
    match action.lower():
        case "pass" | "pass_through":
            return {"action": "pass_through", "reason": f"{first} {rest}".strip()}
        case "rollback":
            return {"action": "rollback", "turn": first or None, "note": rest or None}
        case "terminate":
            return {"action": "terminate", "status": first or None, "reason": rest}
        case "rewrite" | "rewrite_context":
            kept = first.split(",") if _TURNS.fullmatch(first) else []
            text = rest if kept or first.lower() == "none" else f"{first} {rest}".strip()
            added = [{"role": "user", "text": text}] if text else []
            return {"action": "rewrite_context", "context": [*({"turns": turns} for turns in kept), *added]}
        case _:
            return _json_or_text(line)


def _json_or_text(line: str) -> Any:
    with suppress(ValueError):
        if (value := json.loads(line)) is not None:
            return value
    return line
