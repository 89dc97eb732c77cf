"""What a run reports on the `custom` stream. Each event is plain JSON, so it is the same over a server."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NotRequired

from langchain_core.messages import BaseMessage
from typing_extensions import TypedDict

from .usage import Saving, Spend

Action = Literal["pass_through", "rewrite_context", "rollback", "terminate"]
Outcome = Literal["success", "failure", "unachievable"]
Limit = Literal["max_turns", "max_cost", "max_seconds"]
Stopped = Literal["blocked", "unreviewed"]
"""Calls were blocked too often in a row, or the review of calls or of the answer failed."""
Status = Literal["done", "rejected", "incomplete"] | Stopped | Outcome | Limit
STANDING: tuple[Status, ...] = ("done", "success", "unreviewed", "incomplete")
"""With these statuses, the agent's answer goes to the user, if it gave one."""

ReviewOutcome = Literal[
    "passed", "asked", "blocked", "corrected", "applied", "not_applied", "rejected", "observed", "failed"
]
CallsOutcome = Literal["passed", "blocked", "observed"]


class _Event(TypedDict):
    turn: int
    """The latest turn when it happened."""
    agent: NotRequired[str]
    """Set on a sub-agent's events: its name, with a slash between levels."""


class CallEvent(_Event):
    """A paid model call. A recorder also gets the `request` and the `reply`."""

    type: Literal["call"]
    role: str
    spend: Spend


class TurnEvent(_Event):
    """The inner model replied. A recorder also gets the `reply`."""

    type: Literal["turn"]
    parent: int
    """The turn that it follows, which after a rollback is not the one before."""
    message_id: str
    tools: list[str]
    context_tokens: int
    window: int
    escalated: NotRequired[bool]
    """The outer model took this turn."""
    corrected: NotRequired[bool]
    """It is a verdict's correction of the turn before, and no model was asked for it."""
    unmanaged_tokens: NotRequired[int]
    """The request's estimated size without context management. Like the next, it is not in older logs."""
    estimated_saving: NotRequired[Saving]
    """Of the thread so far."""


class ResultEvent(_Event):
    """A tool call ended. A recorder also gets the `result`, whole."""

    type: Literal["result"]
    tool: str
    failed: bool
    not_run: NotRequired[bool]
    """The call was kept from running, and its error says why."""
    tokens: int


class StashEvent(_Event):
    """Content went to the stash. A recorder also gets it, as the message `content`."""

    type: Literal["stash"]
    reference: str
    label: str
    tokens_before: NotRequired[int]
    """Set where one message was shortened, as to a preview: its size then, and now."""
    tokens_after: NotRequired[int]


class VerdictRecord(_Event):
    """A review or a rule's decision, as the state keeps it. Older records lack the optional keys."""

    outcome: NotRequired[ReviewOutcome]
    action: Action | Literal["block"] | None
    """What took effect. None where the review failed, or another check had the last word."""
    proposed: Action | Literal["allow", "ask", "block"] | None
    reason: str
    note: NotRequired[str | None]
    """Its words for the agent."""
    by: Literal["model", "person", "rule"]
    trigger: str
    """Why there was a review."""
    problem: str | None
    """Why the review failed, or why its edit was not made."""
    calls: NotRequired[CallsOutcome]
    """Before calls: what became of them."""
    blocked: NotRequired[list[str]]
    """Before calls: those that did not run."""
    withdrawn: NotRequired[list[str]]
    """The id of the reply that it took back."""


class VerdictEvent(VerdictRecord):
    type: Literal["verdict"]
    notes: str


class EditEvent(_Event):
    """The context changed other than by growing. A recorder also gets it `before` and `after`."""

    type: Literal["compaction", "rewrite", "rollback"]
    cause: str
    tokens_before: int
    tokens_after: int
    withdrawn: list[str]
    """The ids of the inner model's replies that a rewrite or a rollback took back."""
    to_turn: NotRequired[int]
    files_restored: NotRequired[list[str]]
    files_left: NotRequired[list[str]]


class WarningEvent(_Event):
    type: Literal["warning"]
    source: str
    message: str
    code: NotRequired[Literal["reviewer_down"]]
    withdrawn: NotRequired[list[str]]
    """The ids under which a model call streamed before it failed."""


class EndEvent(_Event):
    """The invocation ended. It has an answer only if that goes to the user."""

    type: Literal["end"]
    status: Status
    answer: str | None
    message_id: str | None
    estimated_saving: NotRequired[Saving]
    fallback_reply: NotRequired[str]
    """What the user reads in place of an answer."""
    withdrawn: NotRequired[list[str]]


Event = CallEvent | TurnEvent | ResultEvent | StashEvent | VerdictEvent | EditEvent | WarningEvent | EndEvent

Recorder = Callable[[Event, Mapping[str, Sequence[BaseMessage]]], None]
"""Gets each event as it happens, with the messages that are too large for the stream."""
