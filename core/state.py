"""The state and its transitions. Every value is a message or plain JSON, so any checkpointer holds it."""

from typing import Annotated, Any, Literal, NotRequired

from langchain_core.messages import AnyMessage
from langgraph.channels import DeltaChannel, EphemeralValue
from pydantic import BaseModel, Field, model_validator
from typing_extensions import TypedDict

from .channels import fold_items, fold_list, fold_messages, merge
from .events import Status, VerdictRecord
from .usage import Saving, Usage, add_saving, add_usage

Effects = Literal["none", "workspace", "irreversible", "unknown"]


class StashItem(TypedDict):
    label: str
    text: str
    media: NotRequired[list[dict[str, Any]]]


class SideEffect(TypedDict):
    """A call that may have changed the world."""

    call: str
    effects: Effects
    key: NotRequired[str]
    """The hash by which a repeat is known."""


class TurnRecord(TypedDict, total=False):
    parent: int
    checkpoint: str
    """Where the context stood once this turn was over."""
    trimmed: int
    """The ledger's count at that moment."""
    files: str
    """The workspace's snapshot at that moment."""
    forced_files: str
    """What `files` was before a rollback to here left some as they were."""
    deeds: list[SideEffect]
    """The calls that may have had side effects."""
    withdrawn: bool
    """A verdict took it back."""


class Backoff(BaseModel):
    """A helper model's run of failures."""

    count: int = 0
    retry_at: int = 0


class Allowance(BaseModel):
    """What one invocation has used, or where its count began."""

    first_turn: int = 0
    first_dollar: float = 0
    advice: int = 0
    seconds: float = 0
    edits: int = 0
    returns: list[int] = []
    files: str | None = None
    """The workspace's snapshot at the start."""


class StashMark(BaseModel):
    """Where the thread's stash is in the store. A copy of the thread finds it by this."""

    owner: str
    """The part of the store's namespace that stands for the thread."""
    key: str
    """Random, and on each item: to know another thread's id is not enough to copy its stash."""
    writes: int = 0
    secret: str = ""
    """On a server, the items are encrypted with this. Only the thread has it, so it ends with that."""


class Ledger(BaseModel):
    """Counters and flags that a rollback does not change. Only the methods below assign to them."""

    next: str = ""
    """The edge that the last node chose."""
    turn: int = 0
    head: int = 0
    """The latest turn of the live branch."""
    closed: int = 0
    """The latest turn whose results have been taken in."""
    answered: bool = False
    whole: bool = True
    """The answer is not cut off, and is no call written as text."""
    doubt: Literal["rejected", "unreviewed"] | None = None
    """The reviewer objects to the answer, or failed to review it."""
    host_end: Literal["expected", "reached"] | None = None
    """In another agent, which decides for itself when a turn is the last."""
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
    trimmed: int = 0
    """How many tokens edits have taken out of the live context."""
    last_request: tuple[int, int] = (0, 0)
    """Its size, and how many tokens context management spared it."""
    stash: StashMark | None = None
    context_end: tuple[int, str | None] | None = None
    """The place and id of the context's last message."""
    backoffs: dict[str, Backoff] = Field(default={}, alias="setbacks")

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
    """The latest objections, as the reviewer is reminded of them."""
    latest_pass: str = ""
    pending: dict[str, Any] | None = None
    """A verdict, or the gate's decision, on its way to the step that carries it out."""
    correction: dict[str, Any] | None = None
    """The step that takes the place of the next turn."""
    reviewed_files: str | None = None
    """The workspace's snapshot at the last review."""
    passed: dict[str, str] = {}
    """The calls of the latest reply that a review let run, each with the hash of what it saw."""
    once: list[str] = []
    """Those of them that needed the pass, and so may run only once."""
    vouched: list[str] = []
    """The hashes of a correction's calls, which its reviewer need not pass again."""
    gated: int = 0
    """The latest turn that was reviewed before its calls."""
    blocks: int = 0
    """Reviews in a row that kept calls from running."""
    stopped: list[str] = []
    """The tools that were blocked in this invocation, and have not run since."""
    objected: bool = False
    """An answer was sent back in this invocation, and nothing has been done since."""
    escalated: int = 0
    """How many more turns the outer model takes."""

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: Any) -> Any:
        """Read a ledger of version 0.1, which kept `host_end` as an edge."""
        host_end = {"ending": "expected", "answer": "reached"}.get(stored.get("next"))
        return stored | {"next": "tools", "host_end": host_end} if host_end else stored

    @property
    def answer_status(self) -> Status:
        if self.whole or self.doubt == "rejected":
            return self.doubt or "done"
        return "incomplete"

    def route(self, edge: str) -> None:
        self.next = edge

    def begin_invocation(self, answered: bool, new_question: bool) -> None:
        self.answered, self.nudges, self.blocks = answered, 0, 0
        self.correction = self.host_end = None
        if new_question:  # the cool-down and the escalation were for another one
            self.steered, self.escalated, self.stopped, self.objected = None, 0, [], False

    def renew_allowance(self, dollars: float) -> None:
        self.used = Allowance(first_turn=self.turn, first_dollar=dollars, files=self.files)

    def use(self, seconds: float = 0, advice: int = 0) -> None:
        self.used.seconds = round(self.used.seconds + seconds, 3)
        self.used.advice += advice

    def begin_turn(self, window: int, reported: tuple[int, int] | None) -> None:
        self._next_turn()
        self.window, self.reported = window, reported
        self.escalated = max(0, self.escalated - 1)

    def begin_corrected_turn(self, vouched: list[str]) -> None:
        """Begin a turn that stands in for the one before.

        It counts toward no limit, and has had its review.
        """
        self._next_turn()
        self.used.first_turn += 1
        self.vouched, self.correction, self.reviewed = vouched, None, self.turn

    def _next_turn(self) -> None:
        self.turn = self.head = self.turn + 1
        self.refused, self.vouched, self.whole, self.doubt = {}, [], True, None

    def adopt_turn(self, turn: int) -> None:
        """Count a reply that was made elsewhere as a turn. It is not reviewed."""
        self.turn = self.head = self.reviewed = turn

    def refuse(self, call_id: str, why: str) -> None:
        self.refused[call_id] = why

    def hold(self, key: str, held: bool) -> None:
        self.held = {k: turn for k, turn in self.held.items() if k != key} | (
            {key: self.turn} if held else {}
        )

    def record_nudge(self, nudged: bool) -> None:
        self.nudges = self.nudges + 1 if nudged else 0

    def record_answer(self, answered: bool) -> None:
        self.answered = answered

    def record_incomplete(self) -> None:
        self.whole = False

    def record_doubt(self, doubt: Literal["rejected", "unreviewed"] | None) -> None:
        self.doubt, self.objected = doubt, self.objected or doubt == "rejected"

    def record_host_end(self, end: Literal["expected", "reached"] | None) -> None:
        self.host_end = end

    def record_call(self, tool: str, changed_something: bool) -> None:
        """Record that a call ran and did not fail."""
        self.stopped = [name for name in self.stopped if name != tool]
        if changed_something:
            self.objected, self.blocks = False, 0

    def record_stopped(self, tool: str) -> None:
        self.stopped = list(dict.fromkeys([*self.stopped, tool]))

    def record_results(self, acted: bool, recent: list[tuple[str, bool]]) -> None:
        self.acted, self.recent = self.acted or acted, recent

    def close_turn(self) -> None:
        self.closed, self.refused, self.passed, self.once = self.turn, {}, {}, []

    def record_snapshot(self, files: str | None) -> None:
        self.files = files

    def learn_window(self, model: str, window: int) -> None:
        self.learned = (model, window)

    def record_context(self, messages: list[Any]) -> None:
        self.context_end = (len(messages) - 1, messages[-1].id) if messages else None

    def own_stash(self, mark: StashMark) -> None:
        self.stash = mark

    def record_stashing(self) -> dict[str, Any]:
        """Count a write to the stash, and return what to store beside each of its items."""
        if not self.stash:
            return {}
        self.stash.writes += 1
        return {"key": self.stash.key, "write": self.stash.writes}

    def hand_over(self, strategy: int | None) -> None:
        self.strategy = strategy

    def record_edit(self, turn: int) -> None:
        self.edited = max(self.edited, turn)

    def set_trimmed(self, tokens: int) -> None:
        self.trimmed = tokens

    def record_request(self, tokens: int, spared: int) -> None:
        self.last_request = (tokens, spared)

    def record_failure(self, role: str, first_wait: int) -> Backoff:
        """Record that a helper model failed. Each failure in a row doubles the wait."""
        count = self.backoffs.get(role, Backoff()).count
        self.backoffs[role] = Backoff(count=count + 1, retry_at=self.turn + first_wait * 2 ** min(count, 6))
        return self.backoffs[role]

    def record_success(self, role: str) -> None:
        self.backoffs.pop(role, None)

    def backs_off(self, role: str) -> bool:
        return role in self.backoffs and self.turn < self.backoffs[role].retry_at

    def record_review(self, routine: bool, false_alarm: bool) -> None:
        self.reviewed, self.acted, self.reviewed_files = self.turn, False, self.files
        self.false_alarms = self.false_alarms + 1 if false_alarm else 0
        self.recent = self.recent if routine else []  # else a loop that has just begun would be hidden

    def record_pass(self, calls: dict[str, str], once: list[str], reviewed: bool = False) -> None:
        self.passed, self.once = calls, once
        self.blocks = 0 if once or reviewed else self.blocks
        self.gated = self.turn if reviewed else self.gated

    def record_block(self) -> None:
        self.passed, self.blocks, self.reviewed = {}, self.blocks + 1, self.turn

    def escalate(self, turns: int) -> None:
        self.escalated = turns

    def set_pending(self, verdict: dict[str, Any] | None) -> None:
        self.pending = verdict

    def remember(self, notes: str, verdicts: list[str], latest_pass: str = "") -> None:
        self.notes, self.verdicts, self.latest_pass = notes, verdicts, latest_pass

    def record_correction(self, correction: dict[str, Any], by_model: bool) -> None:
        self.correction, self.answered, self.blocks = correction, False, 0
        self.used.edits += by_model

    def return_to(self, turn: int) -> None:
        self.head = turn
        self.used.returns.append(turn)

    def record_steering(self, by_model: bool) -> None:
        """Record that a rewrite or a rollback has been carried out."""
        self.steered = self.reviewed = self.turn
        self.answered, self.recent, self.reviewed_files = False, [], self.files
        self.used.edits += by_model


# A snapshot is a whole copy. These counts are for one long invocation: checkpoints/whole.py adds others.
Messages = Annotated[list[AnyMessage], DeltaChannel(fold_messages, snapshot_frequency=600)]
TurnRecords = Annotated[dict[str, TurnRecord], DeltaChannel(fold_items, snapshot_frequency=1_500)]
Digest = Annotated[dict[str, str], DeltaChannel(fold_items, snapshot_frequency=750)]
# It is large and only grows, so it takes as few as LangGraph allows.
Stashed = Annotated[dict[str, StashItem], DeltaChannel(fold_items, snapshot_frequency=100_000)]
Verdicts = Annotated[list[VerdictRecord], DeltaChannel(fold_list, snapshot_frequency=600)]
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
    estimated_saving: NotRequired[Annotated[Saving, add_saving]]
    reviewer_verdicts: NotRequired[Verdicts]
    structured_response: NotRequired[Any]


class State(Input, Output):
    ledger: dict[str, Any]
    turns: TurnRecords
    stash: Stashed
    digest: Digest
