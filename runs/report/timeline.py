"""A run's log as the rows of its page: a turn with its results, a review with its edit."""

from typing import Any

from ...core.events import VerdictEvent
from ..log import Log, Record, live_turns
from ..reviews import outcome_of
from .contexts import Contexts
from .unmanaged import unmanaged_sizes

Row = dict[str, Any]
"""JSON for `assets/timeline.js`: a `kind`, the `event` as logged, and what belongs with it."""


class Timeline:
    def __init__(self, log: Log) -> None:
        self.rows: list[Row] = []
        self.stash: dict[str, dict[str, str | int]] = {}
        self.contexts = Contexts(log)
        self._log = log
        self._unclaimed: dict[tuple[str | None, str], list[Row]] = {}
        self._turn_of_call: dict[tuple[str | None, str | None], Row] = {}
        self._turn_of_result: dict[int, Row] = {}
        self._latest_turn: dict[str | None, Row] = {}
        self._review: dict[str | None, Row] = {}
        self._correcting: dict[str | None, Row] = {}
        self._blocks: list[tuple[Row, Row]] = []
        self._parents: dict[int, int] = {}
        self._head = 0
        self._unmanaged = unmanaged_sizes(log)
        for record in log.records:
            if not record.superseded or record.entry["type"] == "call":
                self._take(record)
        self.rows = [row for row in self.rows if not row.get("claimed")]
        for row in self.rows:
            if row["kind"] == "call":
                row["calls"] = [self._call(row)]
                del row["record"]
        self._mark_not_run()
        self._mark_abandoned()

    def _take(self, record: Record) -> None:
        entry, contexts = record.entry, self.contexts
        agent = entry.get("agent")
        match entry["type"]:
            case "call":
                # It stays a row of its own unless a turn or a verdict comes of it.
                row = self._add("call", record, record=record, lost=record.superseded)
                row["request"] = contexts.context(record, "request") if record.messages else None
                if not record.superseded:
                    self._unclaimed.setdefault((agent, entry["role"]), []).append(row)
            case "turn":
                if not agent:
                    self._head, self._parents[entry["turn"]] = entry["turn"], entry["parent"]
                role = "escalation" if entry.get("escalated") else "inner"
                calls = self._claim(agent, role, entry["message_id"])
                row = self._add("turn", record, calls=calls, reply=contexts.each(record, "reply"), results=[])
                if entry.get("corrected") and (review := self._correcting.pop(agent, None)):
                    review["versions"] = [*self._latest_turn[agent]["reply"], *row["reply"]]
                self._latest_turn[agent] = row
                row["unmanaged"] = None if agent else self._unmanaged[entry["turn"]]
                if "context" in record.messages:
                    row["context"] = contexts.context(record, "context")
                for key in record.messages["reply"]:
                    for call in getattr(self._log.messages[key], "tool_calls", ()):
                        self._turn_of_call[agent, call["id"]] = row
            case "result":
                for key, number in zip(
                    record.messages["result"], contexts.each(record, "result"), strict=True
                ):
                    call_id = getattr(self._log.messages[key], "tool_call_id", None)
                    if row := self._turn_of_call.get((agent, call_id)):
                        row["results"].append(number)
                        self._turn_of_result[number] = row
            case "verdict":
                calls = [] if entry["by"] == "rule" else self._claim(agent, "outer")
                outcome = outcome_of(entry)
                self._review[agent] = row = self._add("review", record, calls=calls, outcome=outcome)
                if turn := self._latest_turn.get(agent):
                    turn["withdrawn"] = turn.get("withdrawn") or _withdraws(entry)
                    if entry.get("blocked"):
                        self._blocks.append((turn, row))
                    if outcome == "corrected":
                        self._correcting[agent] = row
            case "compaction" | "rewrite" | "rollback":
                review = None if entry["type"] == "compaction" else self._review.pop(agent, None)
                review = review if review and _led_to(review, entry["type"]) else None
                row = review or self._add("edit", record)
                row["edit"] = {
                    **entry,
                    **{name: contexts.context(record, name) for name in ("before", "after")},
                }
                if not agent:
                    self._head = entry.get("to_turn", self._head)
            case "stash":
                number = contexts.stashed(record)
                self.stash[entry["reference"]] = {"label": entry["label"], "message": number}
                if (row := self._turn_of_result.get(number)) and row["event"]["turn"] == entry["turn"]:
                    row.setdefault("offloaded", []).append(number)  # before the model saw it
            case "resume":
                self._unclaimed.clear()
                self._add("resume", record)["event"] = {"message": entry["message"]}
            case "user" | "warning" | "verification" | "end" | "stop":
                self._add(entry["type"], record)
            case _:
                pass

    def _add(self, kind: str, source: Record, /, **more: Any) -> Row:
        row = {"kind": kind, "event": source.entry, "agent": source.entry.get("agent"), "head": self._head}
        self.rows.append(row := row | more)
        return row

    def _claim(self, agent: str | None, role: str, reply_id: str | None = None) -> list[Row]:
        """Take the calls that led to a turn or a verdict. Two sub-agents of one name may work at once."""
        waiting = self._unclaimed.pop((agent, role), [])
        own = [row for row in waiting if agent and reply_id and reply_id in self._reply_ids(row)]
        self._unclaimed[agent, role] = [row for row in waiting if own and row not in own]
        for row in own or waiting:
            row["claimed"] = True
        return [self._call(row) for row in own or waiting]

    def _reply_ids(self, call: Row) -> list[str | None]:
        return [self._log.messages[key].id for key in call["record"].messages.get("reply", ())]

    def _call(self, row: Row) -> Row:
        record: Record = row["record"]
        # A turn has the inner model's reply already.
        in_a_turn = row.get("claimed") and row["event"]["role"] in ("inner", "escalation")
        reply = [] if in_a_turn else self.contexts.each(record, "reply")
        return {"spend": row["event"]["spend"], "request": row["request"], "reply": reply}

    def _mark_not_run(self) -> None:
        """Mark the results of blocked calls as not run. They are errors, but the calls did not fail."""
        for turn, review in self._blocks:
            for result in (self.contexts.messages[number] for number in turn["results"]):
                if result.pop("failed", None):
                    result["not_run"] = True
                if result.get("not_run") and "note" not in review["event"]:  # an older record
                    review["told"] = result.get("text")

    def _mark_abandoned(self) -> None:
        live = live_turns(self._head, self._parents)
        for row in self.rows:
            row["abandoned"] = row.pop("head") not in live and "to_turn" not in row.get("edit", ())


def _withdraws(review: VerdictEvent) -> bool:
    """Whether a review took back its turn's reply. A blocked turn is marked as not run instead."""
    took_back = review.get("withdrawn") and not review.get("blocked")
    return bool(took_back) or review.get("outcome") in ("corrected", "rejected")


def _led_to(review: Row, edit: str) -> bool:
    action = "rewrite_context" if edit == "rewrite" else edit
    return not review["event"]["problem"] and review["event"]["action"] == action
