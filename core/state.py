"""The state and its reducers. Every value is a message or plain JSON, so any checkpointer holds it."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NotRequired

from langchain_core.messages import AnyMessage, BaseMessage, RemoveMessage, convert_to_messages
from langgraph.channels import DeltaChannel, EphemeralValue
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from pydantic import BaseModel
from typing_extensions import TypedDict

from .events import Status
from .messages import tag_of, tagged, turn_of
from .usage import Usage, add_usage

Effects = Literal["none", "workspace", "irreversible", "unknown"]


class Replacement(TypedDict):
    """A write that replaces the whole context. An id stands for the message that is there now.

    Unlike a list of messages, it is small to store and stays out of the `messages` stream.
    """

    replace: list[BaseMessage | str]


def fold_messages(old: Sequence[Any], writes: Sequence[Any]) -> list[BaseMessage]:
    """Append, replace by id, remove, or replace everything.

    It reruns over saved writes on every read, so it is pure, indifferent to batching and never raises.
    """
    kept = {message.id or "": message for message in _as_messages(list(old))}
    for write in writes:
        if isinstance(write, dict) and isinstance(write.get("replace"), list):
            found = (kept.get(item) if isinstance(item, str) else item for item in write["replace"])
            kept = {
                message.id or "": message for message in _as_messages([m for m in found if m is not None])
            }
            continue
        for message in _as_messages(write if isinstance(write, list) else [write]):
            if message.id == REMOVE_ALL_MESSAGES:
                kept.clear()
            elif isinstance(message, RemoveMessage):
                kept.pop(message.id or "", None)
            else:
                seed = f"{next(reversed(kept), '')}{message.type}{'' if message.id else message.content}"
                key = message.id or hashlib.sha256(seed.encode(errors="replace")).hexdigest()[:32]
                if key in kept and not tag_of(message) and tag_of(kept[key]):
                    message = tagged(message, turn=turn_of(kept[key]))
                kept[key] = message if message.id else message.model_copy(update={"id": key})
    return list(kept.values())


def _as_messages(items: Sequence[Any]) -> list[BaseMessage]:
    def convert(item: Any) -> BaseMessage:
        try:
            return convert_to_messages([item])[0]
        except (ValueError, NotImplementedError, TypeError, KeyError) as error:
            # The write is saved already: to raise here would make the thread unreadable for good.
            return BaseMessage(f"{item!r:.200}: {str(error).splitlines()[0]}", type="invalid")

    return [item if isinstance(item, BaseMessage) else convert(item) for item in items]


def fold_items(old: Mapping[str, Any], writes: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Add or replace by key; None deletes."""
    items = dict(old)
    for write in writes:
        for key, value in write.items():
            if value is None:
                items.pop(key, None)
            else:
                items[key] = value
    return items


def merge(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return {**old, **new}


class StashItem(TypedDict):
    label: str
    text: str
    media: NotRequired[list[dict[str, Any]]]


class Deed(TypedDict):
    """A call that may have changed the world."""

    call: str
    effects: Effects
    key: NotRequired[str]
    """Of an irreversible call: the hash by which a repeat is known."""


class TurnRecord(TypedDict, total=False):
    parent: int
    checkpoint: str
    """Where the context stood once this turn was over."""
    files: str
    """The workspace's snapshot at that moment."""
    forced_files: str
    """What `files` was before a rollback to here left some as they were."""
    deeds: list[Deed]
    withdrawn: bool
    """A rewrite took it back."""


class Setback(BaseModel):
    """A helper model's run of failures."""

    count: int = 0
    retry_at: int = 0

    def again(self, turn: int, first_wait: int) -> "Setback":
        """One more failure, and twice the wait."""
        return Setback(count=self.count + 1, retry_at=turn + first_wait * 2 ** min(self.count, 6))


class Allowance(BaseModel):
    """What one invocation has used, or where its count began."""

    first_turn: int = 0
    first_dollar: float = 0
    advice: int = 0
    seconds: float = 0
    edits: int = 0
    returns: list[int] = []


class Ledger(BaseModel):
    """The harness's own small books. A rollback leaves them as they are."""

    next: str = ""
    """The edge that the last node chose."""
    turn: int = 0
    head: int = 0
    """The latest turn of the live branch."""
    closed: int = 0
    """The latest turn whose results have been taken in."""
    answered: bool = False
    used: Allowance = Allowance()
    files: str | None = None
    """The snapshot of the workspace as it is now."""
    refused: dict[str, str] = {}
    """The calls of the latest reply that must not run, with what to tell the model instead."""
    held: dict[str, int] = {}
    """The turn in which an irreversible call's repeat was held back. While that shows, the call may run."""
    nudges: int = 0
    """Replies in a row that were neither calls nor an answer."""

    window: int = 0
    """Of the last request."""
    reported: tuple[int, int] | None = None
    """The last request's size by the provider's count and by ours."""
    learned: tuple[str, int] | None = None
    """A model, and the smaller window than the configured one that an overflow revealed."""
    strategy: int | None = None
    """The strategy at which the offloader handed over to the summarizer."""
    edited: int = 0
    """The turn after which the context was last edited."""
    setbacks: dict[str, Setback] = {}

    reviewed: int = 0
    steered: int | None = None
    """The turn after which the reviewer last edited."""
    recent: list[tuple[str, bool]] = []
    """For the latest turns since a review: a hash of its calls and results, and whether they failed."""
    false_alarms: int = 0
    """Early reviews in a row that found nothing."""
    acted: bool = False
    """Whether a call since the last review may have changed the world."""
    notes: str = ""
    verdicts: list[str] = []
    pending: dict[str, Any] | None = None
    """A verdict on its way from the reviewer to the node that carries it out."""


# A snapshot is a whole copy, but each invocation begins by reading every checkpoint since the last one.
Messages = Annotated[list[AnyMessage], DeltaChannel(fold_messages, snapshot_frequency=600)]
Turns = Annotated[dict[str, TurnRecord], DeltaChannel(fold_items, snapshot_frequency=600)]
Digest = Annotated[dict[str, str], DeltaChannel(fold_items, snapshot_frequency=300)]
# It is large and only grows, so it takes as few as LangGraph allows.
Stashed = Annotated[dict[str, StashItem], DeltaChannel(fold_items, snapshot_frequency=100_000)]
Spending = Annotated[Usage, add_usage]


class Input(TypedDict):
    messages: Messages
    state: NotRequired[Annotated[dict[str, Any], merge]]
    """The caller's own values, which injectors read as `context.state`."""
    steer: NotRequired[Annotated[dict[str, Any] | None, EphemeralValue]]
    """A verdict or a compaction to apply, instead of running the agent."""


class Output(TypedDict):
    messages: Messages
    usage: Spending
    status: Status | None
    structured_response: NotRequired[Any]


class State(Input, Output):
    ledger: dict[str, Any]
    turns: Turns
    stash: Stashed
    digest: Digest
