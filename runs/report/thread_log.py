"""Turns a stored thread into a run's log, so that the same page draws both."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from ...context.editing.edits import EditKind
from ...core.events import STANDING, CallEvent, EditEvent, ResultEvent, StashEvent, TurnEvent, VerdictEvent
from ...core.internals import ERROR, INTERRUPT
from ...core.messages import call_text, calls_of, is_fallback, labelled, tag_of, text_of, turn_of
from ...core.state import StashItem
from ...core.thread import fingerprint
from ...core.tokens import message_tokens, total_tokens
from ...core.usage import Spend, Usage, add_usage
from ..entries import FORMAT, Entry, RunStatus, Said, Start, Stop, Written
from ..log import Log, Record
from ..recorder import as_stored
from .stored_thread import StoredThread, StoredTurn

_COUNTS = ("calls", "input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens")


class ThreadLog:
    def __init__(self, thread: StoredThread, stash: Mapping[str, StashItem]) -> None:
        self.log = Log(Path())
        self._thread, self._stash = thread, dict(stash)
        self._keys: dict[int, tuple[BaseMessage, str]] = {}
        self._spent: Usage = {}
        self._context: list[BaseMessage] = []
        """The context as it would be if nothing had been edited since the last request."""
        self._size = 0
        """The size of the last request."""
        self._whole: dict[int, int] = {0: 0}
        """By turn: the size of all that was said on the way to its end."""
        self._asked: dict[int, list[BaseMessage]] = defaultdict(list)
        self._made: dict[int, list[BaseMessage]] = defaultdict(list)
        self._fallbacks = {turn_of(m): text_of(m) for m in thread.said if is_fallback(m)}
        self._sort([message for message in thread.said if not is_fallback(message)])
        self._task = next((m for asked in self._asked.values() for m in asked if m.type == "human"), None)

        self._start()
        self._after(last := 0)
        for number in sorted(self._made):
            self._turn(number, last)
            self._after(last := number)
        self._stop(last)

    def _sort(self, said: Sequence[BaseMessage]) -> None:
        """Sort the messages by turn. What a user says belongs to the turn that answers it."""
        number, callers = 0, dict[str | None, int]()
        for message in said:
            if isinstance(message, AIMessage):
                number = self._thread.numbers[message.id]
                callers |= {call["id"]: number for call in calls_of(message)}
                self._made[number].append(message)
            elif not isinstance(message, ToolMessage):
                self._asked[number + 1].append(message)
            elif message.tool_call_id in callers:
                self._made[callers[message.tool_call_id]].append(message)

    def _start(self) -> None:
        start = Start(
            type="start",
            format=FORMAT,
            id="",
            task=None,
            prompt=text_of(self._task) if self._task else "",
            verify=None,
            workspace=None,
            copied_from=None,
            scripted=False,
            labels={},
            written=Written(data={}, file=None, folder="", withheld=[]),
            settings={},
            tools=[],
            versions={},
        )
        self._add(start)

    def _turn(self, number: int, last: int) -> None:
        turn, made = self._thread.turns[number], self._made[number]
        parent = self._thread.records.get(str(number), {}).get("parent", last)
        asked = [message for n in range(last + 1, number + 1) for message in self._asked[n]]
        sent = [*self._context, *asked] if turn.context is None else turn.context
        self._edit(last, parent, sent, asked)
        self._users(asked, last)
        self._calls(turn.spent, last)
        whole = self._whole.get(parent, 0) + total_tokens(asked)
        event = self._turn_event(number, parent, turn, sent, whole)
        corrected = any(v.get("outcome") == "corrected" for v in self._thread.turns[last].verdicts[-1:])
        if corrected and not any(message.type == "human" for message in asked):
            event["corrected"], event["context_tokens"] = True, self._size  # it had no request of its own
        context = {} if turn.context is None else {"context": list(map(labelled, sent))}
        self._add(event, reply=[self._thread.replies[number]], **context)
        for result in (message for message in made if isinstance(message, ToolMessage)):
            failed, size = result.status == "error", message_tokens(result)
            ended = ResultEvent(
                type="result", turn=number, tool=result.name or "", failed=failed, tokens=size
            )
            self._add(ended, result=[result])
        self._context, self._whole[number] = [*sent, *made], whole + total_tokens(made)
        self._size = event["context_tokens"]

    def _turn_event(
        self, number: int, parent: int, turn: StoredTurn, sent: Sequence[BaseMessage], whole: int
    ) -> TurnEvent:
        reply, ledger = self._thread.replies[number], turn.ledger
        reported = next(filter(None, (getattr(m, "usage_metadata", None) for m in self._made[number])), None)
        size = reported["input_tokens"] if reported else total_tokens(sent)
        spared = ledger.last_request[1] if ledger and turn.saving else max(0, whole - total_tokens(sent))
        event = TurnEvent(
            type="turn",
            turn=number,
            parent=parent,
            message_id=reply.id or "",
            tools=[call["name"] for call in calls_of(reply)],
            context_tokens=size,
            window=(ledger or self._thread.ledger).window,
            unmanaged_tokens=size + spared,
        )
        if turn.saving:
            event["estimated_saving"] = turn.saving
        if "escalation" in turn.spent:
            event["escalated"] = True
        return event

    def _edit(
        self, last: int, parent: int, after: Sequence[BaseMessage], asked: Sequence[BaseMessage]
    ) -> None:
        """Log all that was done to the context between two requests as one edit."""
        there = {message.id for message in after}
        before = [*self._context, *(message for message in asked if message.id in there)]
        unsent = {message.id for message in [*self._made.get(last, [])[1:], *asked]}
        for message in after:
            if message.id in unsent and (reference := tag_of(message).get("ref")):
                self._stashed(reference, last)
        grew = len(after) >= len(before) and all(
            old.id in unsent or self._key(old) == self._key(new)
            for old, new in zip(self._context, after, strict=False)
        )
        actions = [verdict["action"] for verdict in self._thread.turns[last].verdicts]
        kind: EditKind = "compaction"
        if parent != last:
            kind = "rollback"
        elif "rewrite_context" in actions:
            kind = "rewrite"
        elif grew:
            return
        sizes = total_tokens(before), total_tokens(after)
        event = EditEvent(
            type=kind, turn=last, cause="", tokens_before=sizes[0], tokens_after=sizes[1], withdrawn=[]
        )
        if kind == "rollback":
            event["to_turn"] = parent
        self._add(event, before=before, after=after)

    def _users(self, asked: Sequence[BaseMessage], turn: int) -> None:
        for message in asked:
            if message is not self._task and message.type == "human":
                self._add(Said(type="user", turn=turn, message=text_of(message)))

    def _after(self, number: int) -> None:
        turn = self._thread.turns[number]
        for spent in turn.spent_after:
            self._calls(spent, number)
        for verdict in turn.verdicts[: turn.before_end]:
            self._add(verdict)
        if (end := turn.end) and number in self._fallbacks:
            self._add({**end, "fallback_reply": self._fallbacks[number]})
        elif end:
            last = self._made[number][-1] if end["status"] in STANDING and number in self._made else None
            answers = last and (last.type == "ai" or end["status"] == "done")  # a tool may give the answer
            self._add({**end, "answer": text_of(last) if last and answers else None})
        for verdict in turn.verdicts[turn.before_end :]:
            self._add(verdict)

    def _stop(self, last: int) -> None:
        thread = self._thread
        asked = [message for n in sorted(self._asked) if n > last for message in self._asked[n]]
        # The middleware's context lacks the latest turn until the step after it.
        if thread.ledger.closed >= last or any(turn_of(m) == last and m.type == "ai" for m in thread.context):
            self._edit(
                last, thread.ledger.head if thread.ledger.turn == last else last, thread.context, asked
            )
        self._users(asked, last)
        for reference in list(self._stash):
            self._stashed(reference, -1)
        self._calls(_less(thread.value("usage") or {}, self._spent), last)
        questions = [pause.value for task in thread.latest.unfinished for pause in task.get(INTERRUPT, ())]
        error = next((str(task[ERROR]) for task in thread.latest.unfinished if ERROR in task), None)
        steered = any(verdict["trigger"] == "steer" for verdict in thread.turns[last].verdicts[-1:])
        status: RunStatus = thread.value("status") or ("rewound" if steered else "interrupted")
        if error is not None:
            status = "error"
        elif questions:
            status = "waiting"
        if error and thread.ledger.next == "reviewer":  # a step that fails stores no verdict
            failed = VerdictEvent(
                type="verdict",
                turn=last,
                action=None,
                proposed=None,
                reason="",
                notes="",
                by="model",
                trigger="",
                problem=error,
            )
            self._add(failed)
        stop = Stop(type="stop", status=status, files_changed=[], error=error, traceback=None)
        self._add({**stop, "questions": as_stored(questions)})

    def _calls(self, usage: Usage, turn: int) -> None:
        self._spent = add_usage(self._spent, usage)
        for role, spend in usage.items():
            self._add(CallEvent(type="call", turn=turn, role=role, spend=spend))

    def _stashed(self, reference: str, turn: int) -> None:
        if item := self._stash.pop(reference, None):
            event = StashEvent(type="stash", turn=turn, reference=reference, label=item["label"])
            self._add(event, content=[HumanMessage(item["text"])])

    def _add(self, entry: Entry, **messages: Sequence[BaseMessage]) -> None:
        self.log.add(Record(entry, 0, {name: list(map(self._key, of)) for name, of in messages.items()}))

    def _key(self, message: BaseMessage) -> str:
        if id(message) not in self._keys:  # holding the message keeps its id() from being reused
            own = getattr(message, "tool_call_id", message.id)
            key = fingerprint(f"{own} {text_of(message)} {[call_text(call) for call in calls_of(message)]}")
            self._keys[id(message)] = message, key
            if key not in self.log.messages or "turn" not in tag_of(self.log.messages[key]):
                self.log.messages[key] = message
        return self._keys[id(message)][1]


def _less(total: Usage, known: Usage) -> Usage:
    """The spend that no step accounts for, as where only the end of each invocation was saved."""
    rest: Usage = {}
    for role, spend in total.items():
        if not (part := known.get(role)):
            rest[role] = spend
        elif spend["calls"] > part["calls"]:
            cost = spend["cost_usd"] and spend["cost_usd"] - (part["cost_usd"] or 0)
            counts = {key: spend[key] - part[key] for key in _COUNTS}
            rest[role] = Spend(model=spend["model"], cost_usd=cost, **counts)
    return rest
