"""What a thread's checkpoints hold, sorted by turn."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from ...checkpoints.writes import Step
from ...core.channels import fold_items, fold_messages
from ...core.events import EndEvent, VerdictEvent, VerdictRecord
from ...core.messages import is_fallback, is_placeholder, tag_of, turn_of
from ...core.state import Ledger, StashItem, TurnRecord
from ...core.thread import HOSTED
from ...core.usage import Saving, Usage
from ...graph.history import first_versions, messages_in
from ..recordings.recording import joined

_REMEMBERED = re.compile(r"turn (\d+): (\w+)( \(not applied\))?: (.*)", re.DOTALL)
_WHY_NOT = "The checkpoints do not say why."


@dataclass
class StoredTurn:
    """A reply of the inner model, and what came between it and the next."""

    context: list[BaseMessage] | None = None
    """What the model was sent. None for a reply that was made elsewhere."""
    spent: Usage = field(default_factory=Usage)
    """What the reply cost."""
    ledger: Ledger | None = None
    """The ledger just after the reply."""
    saving: Saving | None = None
    spent_after: list[Usage] = field(default_factory=list[Usage])
    verdicts: list[VerdictEvent] = field(default_factory=list[VerdictEvent])
    end: EndEvent | None = None
    before_end: int = 0
    """How many of the verdicts came before the end. A rewind comes after it."""


def prefix_of(steps: Sequence[Step]) -> str | None:
    """The prefix of our keys. None for the thread of a graph that has none of them."""
    keys = {key for step in steps for key in step.values}
    return next((prefix for prefix in (HOSTED, "") if f"{prefix}ledger" in keys), None)


class StoredThread:
    def __init__(self, steps: Sequence[Step], prefix: str) -> None:
        self.prefix, self.latest = prefix, steps[-1]
        self.turns: dict[int, StoredTurn] = defaultdict(StoredTurn)
        self.records: dict[str, TurnRecord] = {}
        self.context: list[BaseMessage] = []
        self.stash: dict[str, StashItem] = {}
        self.ledger = Ledger()
        self.numbers: dict[str | None, int] = {}
        """The turn of each reply."""
        self.replies: dict[int, AIMessage] = {}
        """Each turn's reply, joined with any words that a host has put around it."""
        self._turn = 0
        self._said: dict[str | None, BaseMessage] = {}
        self._writes: list[Any] = []
        for step in steps:
            self._take_step(step)
        self._join_replies()

    def value(self, key: str) -> Any:
        return self.latest.values.get(self.prefix + key)

    @property
    def said(self) -> list[BaseMessage]:
        """Every message, whole and in order. A host's are as it last had them, since it may redact some."""
        said = self._said if self.prefix else first_versions(self._writes)
        return [message for message in said.values() if not is_placeholder(message)]

    def _join_replies(self) -> None:
        number = 0
        for part in self.said:
            if isinstance(part, AIMessage) and not is_fallback(part):
                self.numbers[part.id] = number = self.numbers.get(part.id) or number + 1
                self.replies[number] = joined(self.replies[number], part) if number in self.replies else part

    def _take_step(self, step: Step) -> None:
        first, known = self._turn, self.ledger
        values = self._ours(step.values)
        self.ledger = ledger = Ledger.model_validate(values.get("ledger") or {})
        for task in step.tasks:
            self._take_task(self._ours(task))
        # A snapshot of a key outranks the writes that led to it.
        if "messages" in values:
            self._become(fold_messages([], [values["messages"]]), values["messages"])
        self.records, self.stash = values.get("turns", self.records), values.get("stash", self.stash)
        if self.prefix:
            held = [step.values["messages"]] if "messages" in step.values else []
            writes = held or [task["messages"] for task in step.tasks if "messages" in task]
            said = {message.id: message for message in messages_in(writes)}
            if ledger.closed < ledger.turn <= first + 1:  # a reply that is corrected is in no stored context
                self.numbers = dict.fromkeys(said.keys() - self._said.keys(), ledger.turn) | self.numbers
            self._said |= said

        for number in range(first + 1, self._turn + 1):
            self.turns[number].saving = values.get("estimated_saving")
        if self._turn > first:
            self.turns[self._turn].ledger = ledger
        self._recall_verdicts(known, first)
        if ledger.next == "end" and known.next != "end" and (status := values.get("status")):
            turn = self.turns[ledger.turn]
            turn.end = EndEvent(type="end", turn=ledger.turn, status=status, answer=None, message_id=None)
            turn.before_end = len(turn.verdicts)

    def _ours(self, values: Mapping[str, Any]) -> dict[str, Any]:
        prefix = self.prefix
        return {key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)}

    def _take_task(self, writes: Mapping[str, Any]) -> None:
        earlier, before = self.turns[self._turn], self.context
        if "messages" in writes:
            self._become(fold_messages(before, [writes["messages"]]), writes["messages"])
        self.records = fold_items(self.records, [writes["turns"]]) if "turns" in writes else self.records
        self.stash |= writes.get("stash", {})
        spent: Usage = dict(writes.get("usage") or {})
        if (newest := max(map(int, writes.get("turns", ())), default=0)) > self._turn:
            self._turn = newest
            if (sent := self._sent(before)) is not None:
                self.turns[newest].context = sent
                own = [role for role in ("inner", "escalation") if role in spent]
                self.turns[newest].spent = {role: spent.pop(role) for role in own}
        if spent:
            earlier.spent_after.append(spent)
        # A tool of deepagents hands up a sub-agent's spend and verdicts, without a ledger.
        if spent and "ledger" not in writes:
            return
        verdicts: list[VerdictRecord] = writes.get("reviewer_verdicts", [])
        for verdict in verdicts:
            event: VerdictEvent = {"type": "verdict", "notes": self.ledger.notes, **verdict}
            self.turns[verdict["turn"]].verdicts.append(event)

    def _become(self, context: list[BaseMessage], write: Any) -> None:
        self.context = context
        self._writes.append(write)
        self.numbers |= {
            m.id: turn_of(m) for m in context if isinstance(m, AIMessage) and "turn" in tag_of(m)
        }

    def _sent(self, before: Sequence[BaseMessage]) -> list[BaseMessage] | None:
        """The context of the latest request. None in the middleware, which gets its reply a step later."""
        for at, message in enumerate(self.context):
            if (
                isinstance(message, AIMessage)
                and turn_of(message) == self._turn
                and "note" not in tag_of(message)
            ):
                made_here = not self.prefix and all(old.id != message.id for old in before)
                return self.context[:at] if made_here else None
        return self.context

    def _recall_verdicts(self, known: Ledger, first: int) -> None:
        """Read the verdicts of an old thread, whose ledger had a line for each and a count of failures."""
        for line in self.ledger.verdicts:
            if line not in known.verdicts and (found := _REMEMBERED.fullmatch(line)):
                self._recall(int(found[1]), found[2], found[4], _WHY_NOT if found[3] else None)
        now, then = (ledger.backoffs.get("outer") for ledger in (self.ledger, known))
        if now and now.count > (then.count if then else 0) and not self.turns[first].verdicts:
            self._recall(first, None, "", _WHY_NOT)

    def _recall(self, turn: int, proposed: Any, reason: str, problem: str | None) -> None:
        if not any("outcome" in kept or kept["proposed"] == proposed for kept in self.turns[turn].verdicts):
            event = VerdictEvent(
                type="verdict",
                turn=turn,
                action="pass_through" if problem else proposed,
                proposed=proposed,
                reason=reason,
                notes=self.ledger.notes,
                by="model",
                trigger="",
                problem=problem,
            )
            self.turns[turn].verdicts.append(event)
