"""Puts a graph's interrupts to the person at the terminal."""

import difflib
import json
import re
from contextlib import suppress
from typing import Any

from .terminal import Terminal

_VERDICTS = """\
  pass (or Enter)        go on
  no [NOTE]              do not run the calls that wait
  reply TEXT             answer so, in place of the waiting calls or the answer
  rewrite TURNS TEXT     keep only these turns, such as 1-3,7 or none, and add the text
  rollback TURN [NOTE]   take context and files back to the end of that turn
  terminate STATUS       end the run as success, failure or unachievable
  show                   print the agent's context
  {"action": ...}        any verdict, as JSON"""
_APPROVALS = "accept, refuse, another verdict (such as: rollback 2 NOTE), or the fields to change as JSON"
_DECISIONS = {
    **dict.fromkeys(("accept", "approve", "yes", "y"), "accept"),
    **dict.fromkeys(("refuse", "reject", "no", "n"), "refuse"),
}
_RANGE = r"\d+(?: *- *\d+)?"
_REWRITE = re.compile(rf"(none|{_RANGE}(?: *, *{_RANGE})*)(?:\s+(.*))?", re.IGNORECASE)


class Questions:
    """Asks each question, as a run's `ask` hook. At the end of input it returns None, and the run waits."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._explained = False
        self._shown: int | None = None
        """The turn of the latest question. One that comes back with a problem is not shown in full again."""

    def __call__(self, question: Any) -> Any:
        # A tool's own question may have a `type` too. Only the harness's have all these keys.
        ours = isinstance(question, dict) and question.keys() >= {"type", "turn", "problem"}
        kind = question["type"] if ours else None
        if kind not in ("verdict", "approval"):
            self._terminal.say(
                ("A tool asks: ", "bold"), json.dumps(question, ensure_ascii=False, default=str)
            )
            line = self._terminal.ask("answer>")
            return None if line is None else _json_or_text(line)
        again = bool(question["problem"]) and self._shown == question["turn"]
        self._shown = question["turn"]
        if question["problem"]:
            self._terminal.say((question["problem"], "yellow"))
        return self._verdict(question, again) if kind == "verdict" else self._approval(question, again)

    def _verdict(self, question: Any, again: bool) -> Any:
        say = self._terminal.say
        if not again:
            say(question["status"])
        if not self._explained:
            say((_VERDICTS, "dim"))
            self._explained = True
        while (line := self._terminal.ask("verdict>")) is not None:
            if line.lower() == "show":
                say(question["context"])
            elif isinstance(verdict := _read_verdict(line or "pass"), dict):
                return verdict
            else:
                say(("Answer with one of these:\n", "yellow"), (_VERDICTS, "dim"))
        return None

    def _approval(self, question: Any, again: bool) -> Any:
        say, verdict = self._terminal.say, question["verdict"]
        if not again:
            what = f"a rollback to turn {verdict['turn']}" if verdict["action"] == "rollback" else "a rewrite"
            say((f"The reviewer proposes {what}: ", "bold"), verdict["reason"])
            before, after = question["before"].split("\n"), question["after"].split("\n")
            for line in difflib.unified_diff(before, after, "before", "after", lineterm=""):
                say((line, {"+": "green", "-": "red"}.get(line[:1], "")))
        while True:
            say((f"Answer {_APPROVALS}.", "dim"))
            if (line := self._terminal.ask("accept?")) is None:
                return None
            if decision := _DECISIONS.get(line.lower()):
                return decision
            if isinstance(changed := _read_verdict(line), dict):
                return changed


def _read_verdict(line: str) -> Any:
    """Parse a typed line into a verdict's fields, if it has that form. The graph checks the values."""
    action, first, rest = [*line.split(maxsplit=2), "", "", ""][:3]
    text = f"{first} {rest}".strip()
    match action.lower():
        case "no" | "n":
            return {"action": "rollback", "note": text or None}
        case "reply":
            return {"action": "rewrite_context", "reply": text}
        case "pass" | "pass_through" | "yes" | "y":
            return {"action": "pass_through", "reason": text}
        case "rollback":
            return {"action": "rollback", "turn": first or None, "note": rest or None}
        case "terminate":
            return {"action": "terminate", "status": first or None, "reason": rest}
        case "rewrite" | "rewrite_context" if parts := _REWRITE.fullmatch(text):
            kept = re.findall(_RANGE, parts[1].replace(" ", ""))
            added = [{"role": "user", "text": parts[2]}] if parts[2] else []
            return {"action": "rewrite_context", "context": [*({"turns": turns} for turns in kept), *added]}
        case _:
            return _json_or_text(line)


def _json_or_text(line: str) -> Any:
    with suppress(ValueError):
        if (value := json.loads(line)) is not None:
            return value
    return line
