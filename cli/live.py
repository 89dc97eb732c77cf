"""Shows a run as it happens, and how it ended."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, ToolCall

from ..core.events import EditEvent, TurnEvent, VerdictEvent
from ..core.messages import calls_of, text_of
from ..core.usage import known_dollars
from ..runs import Entry, Summary
from ..runs.diffs import call_diff
from ..runs.experiment import Figures
from ..runs.reviews import outcome_of
from .diffs import context_diff, file_diff
from .terminal import Part, Terminal, one_line

_LISTED = 10
_MEANINGS = {
    "done": "the agent gave its answer",
    "success": "the reviewer ended it",
    "failure": "the reviewer ended it",
    "unachievable": "the reviewer ended it",
    "max_turns": "the limit was reached",
    "max_cost": "the limit was reached",
    "max_seconds": "the limit was reached",
    "blocked": "the reviewer blocked its calls, several times in a row",
    "rejected": "the reviewer objected to the answer",
    "incomplete": "the answer is cut off, or is a call written as text",
    "unreviewed": "the review of a call or of the answer failed",
    "waiting": "for a person's answer",
}


class Live:
    """Prints each entry of a run as it is logged. It is the run's `watch` hook."""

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
                inner, outer = (model_name(entry["settings"].get(role)) for role in ("inner", "outer"))
                what = f"Run {entry['id']}" if entry["type"] == "start" else "Models"
                return [[(what, "bold"), f": {inner}, reviewed by {outer or 'nobody'}"]]
            case "call":
                self._spent += entry["spend"]["cost_usd"] or 0
                self._unpriced |= entry["spend"]["cost_usd"] is None
            case "user":
                return [[(f"message {entry.get('number')}", "bold blue"), f"  {one_line(entry['message'])}"]]
            case "turn":
                return self._turn(entry, messages["reply"][0])
            case "result" if entry["failed"]:
                last = text_of(messages["result"][0]).strip().split("\n")[-2:]
                failed = "" if entry.get("not_run") else " failed"
                return [[(f"    {one_line(entry['tool'], 40)}{failed}: {one_line(' '.join(last))}", "dim")]]
            case "verdict" if entry["trigger"] != "steer":
                return _verdict(entry)
            case "end" if "fallback_reply" in entry:
                return [[("  the user reads: ", "bold"), one_line(entry["fallback_reply"])]]
            case "rewrite" if entry["cause"] == "correction":  # the next turn shows it
                pass
            case "compaction" | "rewrite" | "rollback":
                return [*_edit(entry), *context_diff(messages.get("before", ()), messages.get("after", ()))]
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
        spent = dollars(self._spent) + (" + calls of unknown price" if self._unpriced else "")
        said: list[list[Part]] = [[f"    {one_line(text)}"]] if (text := text_of(reply).strip()) else []
        calls = [line for call in calls_of(reply) for line in _call(call)]
        title = f"turn {turn['turn']}"
        if turn.get("escalated"):
            title += " (escalated to the reviewer's model)"
        if turn.get("corrected"):
            title += " (the correction, in place of the turn above)"
        return [[(title, "bold"), (f"  {size}, spent {spent}", "dim")], *said, *calls]


def _call(call: ToolCall) -> list[list[Part]]:
    rest, diff = call_diff(call)
    text = one_line(" ".join([call["name"], *(str(value)[:1000] for value in rest["args"].values())]))
    return [[(f"    > {text}", "cyan")], *file_diff(diff)]


def _verdict(verdict: VerdictEvent) -> list[list[Part]]:
    outcome, text, problem = outcome_of(verdict), verdict["reason"], verdict["problem"]
    quiet = outcome == "pass_through"
    when = " before a call" if "blocked" in verdict else ""
    if outcome == "failed":
        text = problem or text
    elif outcome == "observed":
        text = f"(it would have given {verdict['proposed']}) {text}"
    elif outcome == "blocked":
        text = f"{text} Note: {note}" if (note := verdict.get("note")) else text
        text = f"{text} ({problem})" if problem else text
    elif problem:
        text = f"({verdict['proposed']} was not applied: {problem}) {text}"
    style = {"pass_through": "dim", "failed": "bold yellow"}.get(outcome, "bold magenta")
    head = (f"  {'rule' if verdict['by'] == 'rule' else 'review'}{when}: {_named(outcome)}", style)
    blocked: list[list[Part]] = [[f"    not run: {one_line(call)}"] for call in verdict.get("blocked", [])]
    return [[head, (f"  {one_line(text, 100 if quiet else 400)}", "dim" if quiet else "")], *blocked]


def _named(outcome: str) -> str:
    return "not applied" if outcome == "not_applied" else outcome


def review_counts(of: Summary | Figures) -> list[str]:
    counts = [*of["verdicts"].items(), *of["other_reviews"].items()]
    return [f"{count} {_named(outcome)}" for outcome, count in counts if count]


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
    terminal.say()
    if summary["answer"]:
        terminal.say(summary["answer"].strip(), "\n")
    terminal.row("Status", (status, "bold"), f" ({_MEANINGS[status]})" if status in _MEANINGS else "")
    if summary["reason"]:
        terminal.row("Reason", one_line(summary["reason"], 1000))
    if summary["unsupervised"]:
        terminal.row("Reviewer", ("not supervised", "bold red"), ": reviews failed, so work went unchecked")
    doubt = ""
    if summary["verified"] and summary["tests_changed"]:
        doubt = f", but tests or their configuration changed: {listed(summary['tests_changed'])}"
    terminal.row("Verifier", passed(summary["verified"]), (doubt, "yellow"))
    terminal.row("Turns", f"{summary['turns']}; reviews: {', '.join(review_counts(summary)) or 'none'}")
    if summary["workspace"]:
        terminal.row("Changed", listed(summary["files_changed"]) or "no files")
    terminal.row("Cost", dollars(summary["cost_usd"]), f" ({', '.join(costs)})" if costs else "")
    if escalated := [spend for role, spend in summary["usage"].items() if role.endswith("escalation")]:
        amounts = [spend["cost_usd"] for spend in escalated]
        amount = dollars(None if None in amounts else known_dollars(escalated))
        terminal.row("Escalated", f"{amount} of that was for turns that the reviewer's model took")
    if (saved := summary["estimated_saving"]) and saved["tokens"] > 0:
        amount = f"{saved['tokens']:,} tokens{_money_saved(saved['cost_usd'])}"
        terminal.row("Saved", f"about {amount}, assuming the same turns")
    terminal.row("Folder", summary["path"])


def _money_saved(amount: float | None) -> str:
    if not amount:
        return ""
    return f" and {dollars(amount)}" if amount > 0 else f", at {dollars(-amount)} more"


def model_name(setting: Any) -> str | None:
    """The model's name in a recorded setting, which is the name alone or a mapping with options."""
    return setting["model"] if isinstance(setting, dict) else setting


def passed(verified: bool | None) -> Part:
    if verified is None:
        return "not run"
    return ("passed", "bold green") if verified else ("failed", "bold red")


def dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:.4f}"


def listed(files: Sequence[str]) -> str:
    more = f" and {len(files) - _LISTED} more" if len(files) > _LISTED else ""
    return ", ".join(one_line(name) for name in files[:_LISTED]) + more
