"""Which calls run only after a pass, and whose reviewer gives it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from langchain_core.messages import BaseMessage, ToolCall, ToolMessage

from ..core.config.problems import suggestion
from ..core.messages import calls_of
from ..core.thread import Thread
from ..review import Review
from ..tools.subagents import SUBAGENT_TOOLS
from .harness import Harness
from .intake import call_key

NOT_REVIEWED = "This call was not run, as it was changed or interrupted before it could be checked."


@dataclass(frozen=True)
class Supervisor:
    """An agent that reviews calls before they run, its sub-agents' too."""

    harness: Harness
    review: Review
    messages: Sequence[BaseMessage]


def supervisors(thread: Thread, harness: Harness) -> tuple[Supervisor, ...]:
    """The agent's own first."""
    review = harness.review
    own = (Supervisor(harness, review, thread.messages),) if review and review.before else ()
    return own + thread.caller.supervisors


def hand_down(thread: Thread, harness: Harness) -> None:
    """To any sub-agent that the thread's tool starts."""
    thread.caller = replace(thread.caller, supervisors=supervisors(thread, harness))


def waiting_calls(thread: Thread) -> list[ToolCall]:
    """Those of the latest reply that are about to run."""
    settled = set(thread.ledger.refused)
    for message in reversed(thread.messages):
        if isinstance(message, ToolMessage):
            settled.add(message.tool_call_id)
        elif message.type == "ai":
            return [call for call in calls_of(message) if call["id"] not in settled]
    return []


def supervisor_for(thread: Thread, harness: Harness, calls: Sequence[ToolCall]) -> Supervisor | None:
    """None if the calls may run with no review."""

    def covers(review: Review, tool: str) -> bool:
        if review.before != "irreversible":
            return tool in (review.before or ())
        # A sub-agent's irreversible calls are reviewed one by one, as it makes them.
        return (
            harness.effects(tool) == "irreversible" and "irreversible" not in _below(harness, tool).values()
        )

    found = supervisors(thread, harness)
    return next((one for one in found if any(covers(one.review, call["name"]) for call in calls)), None)


def _below(harness: Harness, tool: str) -> Mapping[str, str]:
    return harness.metadata(tool).get(SUBAGENT_TOOLS, {})


def unknown_tool(harness: Harness) -> str | None:
    """A misspelt name would switch the review off in silence."""
    named = harness.review.before if harness.review and harness.review.before != "irreversible" else ()
    known = [*harness.tools, *(name for tool in harness.tools for name in _below(harness, tool))]
    missing = next((name for name in named or () if name not in known), None)
    return missing and f"review.before: there is no tool named {missing!r}. {suggestion(missing, known)}"


def refusal_of(thread: Thread, harness: Harness, call: ToolCall) -> str | None:
    """The last check before a call runs. It holds whatever path led here."""
    if refusal := thread.ledger.refused.get(call["id"] or ""):
        return refusal
    gated = supervisor_for(thread, harness, [call])
    return (
        NOT_REVIEWED
        if gated and thread.ledger.passed.get(call["id"] or "") != call_key(harness, call)
        else None
    )
