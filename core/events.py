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
"""Calls were kept from running: too often in a row, or because the reviewer is down."""
Status = Literal["done"] | Stopped | Outcome | Limit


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
    unmanaged_tokens: NotRequired[int]
    """The request's estimated size without context management. Like the next, it is not in older logs."""
    estimated_saving: NotRequired[Saving]
    """Of the thread so far."""


class ResultEvent(_Event):
    """A tool call ended. A recorder also gets the `result`, whole."""

    type: Literal["result"]
    tool: str
    failed: bool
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
    """A review, as the state keeps it."""

    action: Action
    """What took effect: `pass_through` where the verdict was unusable, refused or only observed."""
    proposed: Action | None
    reason: str
    by: Literal["model", "person"]
    trigger: str
    """Why there was a review."""
    problem: str | None
    """Why `action` is not what was proposed, or why its edit was not made."""
    blocked: NotRequired[list[str]]
    """In a review before calls: those that did not run. With any, it was no pass, whatever the `action`."""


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


class EndEvent(_Event):
    """The invocation ended. An answer here has had its review."""

    type: Literal["end"]
    status: Status
    answer: str | None
    message_id: str | None
    estimated_saving: NotRequired[Saving]


Event = CallEvent | TurnEvent | ResultEvent | StashEvent | VerdictEvent | EditEvent | WarningEvent | EndEvent

Recorder = Callable[[Event, Mapping[str, Sequence[BaseMessage]]], None]
"""Gets each event as it happens, with the messages that are too large for the stream."""
