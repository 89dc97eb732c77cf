"""Shows a run as it happens, and how it ended."""

from collections.abc import Mapping, Sequence

from langchain_core.messages import BaseMessage, ToolCall

from ..core.events import EditEvent, TurnEvent, VerdictEvent
from ..core.messages import calls_of, text_of
from ..runs import Entry, Summary
from .terminal import Part, Terminal, one_line

_LISTED = 10
_ROLES = ("inner", "outer")
_MEANINGS = {
    "done": "the agent gave its answer",
    "success": "the reviewer ended it",
    "failure": "the reviewer ended it",
    "unachievable": "the reviewer ended it",
    "max_turns": "the limit was reached",
    "max_cost": "the limit was reached",
    "max_seconds": "the limit was reached",
    "waiting": "for a person's answer",
}


class Live:
    """A run's `watch` hook."""

    def __init__(self, terminal: Terminal, spent: float | None = None) -> None:
        self._say, self._spent = terminal.say, spent or 0.0
        self._unpriced = False

    def __call__(self, entry: Entry, messages: Mapping[str, Sequence[BaseMessage]]) -> None:
        margin = f"  {agent}: " if (agent := entry.get("agent")) else ""
        for line in self._lines(entry, messages):
            self._say(margin, *line)

    def _lines(self, entry: Entry, messages: Mapping[str, Sequence[BaseMessage]]) -> list[list[Part]]:
        match entry["type"]:
            case "start" | "resume":
                settings = entry["settings"]
                inner, outer = (m["model"] if isinstance(m, dict) else m for m in map(settings.get, _ROLES))
                what = f"Run {entry['id']}" if entry["type"] == "start" else "Models"
                return [[(what, "bold"), f": {inner}, reviewed by {outer or 'nobody'}"]]
            case "call":
                self._spent += entry["spend"]["cost_usd"] or 0
                self._unpriced |= entry["spend"]["cost_usd"] is None
            case "turn":
                return self._turn(entry, messages["reply"][0])
            case "result" if entry["failed"]:
                last = text_of(messages["result"][0]).strip().split("\n")[-2:]
                return [[(f"    {one_line(entry['tool'], 40)} failed: {one_line(' '.join(last))}", "dim")]]
            case "verdict" if entry["trigger"] != "steer":
                return [_verdict(entry)]
            case "compaction" | "rewrite" | "rollback":
                return _edit(entry)
            case "warning":
                return [[("  warning: ", "bold yellow"), one_line(entry["message"], 1000)]]
            case "verification":
                tail = [] if entry["passed"] else entry["output"].split("\n")[-_LISTED:]
                return [
                    ["  verifier: ", passed(entry["passed"])],
                    *([f"    {one_line(t, 200)}"] for t in tail),
                ]
            case _:
                pass
        return []

    def _turn(self, turn: TurnEvent, reply: BaseMessage) -> list[list[Part]]:
        size = f"context {turn['context_tokens']:,} of {turn['window']:,} tokens"
        spent = dollars(self._spent) + " + calls of unknown price" * self._unpriced
        said: list[list[Part]] = [[f"    {one_line(text)}"]] if (text := text_of(reply).strip()) else []
        calls: list[list[Part]] = [[(f"    > {_call(call)}", "cyan")] for call in calls_of(reply)]
        return [[(f"turn {turn['turn']}", "bold"), (f"  {size}, spent {spent}", "dim")], *said, *calls]


def _call(call: ToolCall) -> str:
    return one_line(" ".join([call["name"], *(str(value)[:1000] for value in call["args"].values())]))


def _verdict(verdict: VerdictEvent) -> list[Part]:
    quiet = verdict["action"] == "pass_through"
    head = (f"  review: {verdict['action']}", "dim" if quiet else "bold magenta")
    text = verdict["reason"]
    if verdict["problem"]:
        text = f"({verdict['proposed'] or 'the verdict'} was not applied: {verdict['problem']}) {text}"
    return [head, (f"  {one_line(text, 100 if quiet and not verdict['problem'] else 400)}", "dim" * quiet)]


def _edit(edit: EditEvent) -> list[list[Part]]:
    what = f"{edit['type']} to turn {edit['to_turn']}" if "to_turn" in edit else edit["type"]
    lines: list[list[Part]] = [
        [(f"  {what}", "magenta"), f": context {edit['tokens_before']:,} -> {edit['tokens_after']:,} tokens"]
    ]
    if files := edit.get("files_restored"):
        lines.append([f"    files restored: {listed(files)}"])
    if files := edit.get("files_left"):
        lines.append([(f"    files left as they are: {listed(files)}", "yellow")])
    return lines


def show_ending(terminal: Terminal, summary: Summary) -> None:
    status = summary["status"]
    costs = [f"{model} {dollars(cost)}" for model, cost in summary["cost_by_model"].items()]
    verdicts = [f"{count} {action}" for action, count in summary["verdicts"].items() if count]
    terminal.say()
    if summary["answer"]:
        terminal.say(summary["answer"].strip(), "\n")
    row(terminal, "Status", (status, "bold"), f" ({_MEANINGS[status]})" if status in _MEANINGS else "")
    row(terminal, "Verifier", passed(summary["verified"]))
    row(terminal, "Turns", f"{summary['turns']}; reviews: {', '.join(verdicts) or 'none'}")
    if summary["workspace"]:
        row(terminal, "Changed", listed(summary["files_changed"]) or "no files")
    row(terminal, "Cost", dollars(summary["cost_usd"]), f" ({', '.join(costs)})" if costs else "")
    row(terminal, "Folder", summary["path"])


def row(terminal: Terminal, label: str, *parts: Part) -> None:
    terminal.say((label.ljust(10), "dim"), *parts)


def passed(verified: bool | None) -> Part:
    return "not run" if verified is None else ("passed", "bold green") if verified else ("failed", "bold red")


def dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:.4f}"


def listed(files: Sequence[str]) -> str:
    more = f" and {len(files) - _LISTED} more" if len(files) > _LISTED else ""
    return ", ".join(one_line(name) for name in files[:_LISTED]) + more
