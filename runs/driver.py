"""Drives one run's graph. It finds the next step from the checkpoint and the log, also after a crash."""

import json
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import takewhile
from typing import Any

from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.constants import START
from langgraph.types import Command, StateSnapshot

from ..checkpoints import open_sqlite
from ..context.reducers import reduce
from ..core.errors import SculptError, SettingsError, explain
from ..core.events import Event
from ..core.internals import step_id
from ..core.messages import tagged
from ..core.secrets import storable
from ..core.thread import CALLER, Caller, Check, Thread, fingerprint
from ..models import Overflow
from ..nodes.steer import rewind_verdict
from ..review.verdict import Unusable
from ..tasks import Verification
from ..tools import stop_commands
from .chat import messages_sent
from .checks import tests_among
from .entries import ENDINGS, Entry, Resume, RunStatus, Said, Stop, Verified
from .files import RunFiles
from .folder import CHECKPOINTS, SUMMARY, write_whole
from .log import Log
from .recorder import LogWriter, Messages
from .setup import Setup
from .summary import Summary, standing_verification, summarize

_CAN_RETRY = ("max_turns", "max_cost", "max_seconds", "blocked", "unreviewed")
_CHANGE_FILES = (START, "begin", "roll_back")
_CANNOT_START = (126, 127)  # the shell's exit codes
_stopping = threading.Event()


@dataclass(frozen=True)
class Hooks:
    watch: Callable[[Entry, Messages], None] | None = None
    """Gets each entry once it is logged, from several threads."""
    ask: Callable[[Any], Any] | None = None
    """Gets the value of an interrupt, and gives a person's answer. None leaves the run `waiting`."""
    out_of_money: Callable[[], bool] = lambda: False
    """Whether a cap that several runs share is spent."""


NO_HOOKS = Hooks()


def stop_runs() -> None:
    """Stop each of this process's runs as `interrupted`, before it exits. Safe in a signal handler."""
    _stopping.set()
    stop_commands()


def _raise_if_stopping() -> None:
    if _stopping.is_set():
        raise KeyboardInterrupt


class Driver:
    def __init__(self, log: Log, setup: Setup, hooks: Hooks) -> None:
        self._writer, self._hooks = LogWriter(log), hooks
        self._log, self._start = self._writer.log, log.start
        self._files = RunFiles(self._log, setup.settings.workspace)
        self._complained_of = ""
        self._settings, self._opening = setup.settings, setup.opening
        self._chat = setup.task.messages if setup.task else ()
        try:
            self._saver, store = open_sqlite(log.folder / CHECKPOINTS)
        except SettingsError as error:  # its advice is for someone who chose the file
            cause = error.__context__
            raise SculptError(
                f"{log.folder / CHECKPOINTS} cannot be opened: {cause}. Is the disk full?"
            ) from error
        self._graph = setup.graph.copy({"checkpointer": self._saver, "store": store})

    @property
    def _config(self) -> RunnableConfig:
        verify = self._check if self._log.verify and not self._start["task"] else None
        caller = Caller(
            self._record, self._log.folder, cumulative=True, out_of_money=self._out_of_money, verify=verify
        )
        return {"configurable": {"thread_id": self._start["id"], CALLER: caller}}

    def begin(self) -> Summary:
        if self._hooks.watch:
            self._hooks.watch(self._start, {})
        return self._go_on(None)

    def resume(self, message: str | None, verify: str | None) -> Summary:
        so_far = summarize(self._log)
        self._take_up(message, verify)
        return self._go_on(message, so_far["reason"] if so_far["accepted"] is False else None)

    def rewind(self, turn: int, note: str | None, force: bool) -> Summary:
        def go_back() -> RunStatus:
            self._settle()
            self._advance({"steer": {"rewind": turn, "note": note, "force": force}})
            if (last := self._log.records[-1].entry)["type"] == "warning":  # the graph refused the rewind
                raise SculptError(last["message"])
            return "rewound"

        try:
            rewind_verdict(Thread(self._state().values), turn, note)
        except Unusable as problem:
            raise SettingsError(str(problem)) from None
        self._take_up(None)
        return self._to_a_stop(go_back)

    def _take_up(self, message: str | None, verify: str | None = None) -> None:
        """Log that this process continues the run, and which steps the last one left unsaved."""
        state = self._state()
        if not state.created_at and any(entry["type"] == "turn" for entry in self._log.entries):
            raise SculptError(f"{self._log.folder / CHECKPOINTS} has lost the run's turns. Put it back.")
        unsaved = [_step(f"{task.name}:{task.id}") for task in state.tasks if not task.result]
        entry = Resume(type="resume", message=message, unsaved=unsaved, **self._opening)
        if verify:
            entry["verify"] = verify
        self._write(entry)
        (self._log.folder / SUMMARY).unlink(missing_ok=True)  # after a kill, it would be out of date

    def _go_on(self, message: str | None, objection: str | None = None) -> Summary:
        if not any(entry["type"] == "ready" for entry in self._log.entries):
            self._write(self._files.prepare(self._settings.sandbox))
        return self._to_a_stop(lambda: self._drive(message, objection))

    def _drive(self, message: str | None, objection: str | None) -> RunStatus:
        state = self._settle() if message else self._state()
        context = state.values.get("messages") or []
        new = [] if context or state.tasks else [self._next_message(state)]
        if message and objection:  # as a notice, since the agent does not know of the reviewer
            new.append(_notice(f"The work so far was not accepted: {objection}"))
        if message:
            new.append(self._from_user(message, messages_sent([*context, *new])))
        if new:
            state = self._advance({"messages": new})
        elif not state.tasks and state.values.get("status") in _CAN_RETRY and not self._user_goes_on(state):
            state = self._advance({"messages": []})  # the limits may be higher now, or the reviewer back
        while True:
            if state.interrupts:
                question = state.interrupts[0]
                if (answer := self._hooks.ask and self._hooks.ask(question.value)) is None:
                    return "waiting"
                state = self._advance(Command(resume={question.id: answer}))
            elif state.tasks or not state.values.get("status"):
                state = self._advance(None if state.tasks else {"messages": []})
            elif self._user_goes_on(state):
                state = self._advance({"messages": [self._next_message(state)]})
            elif complaint := self._verify(state):
                state = self._advance({"messages": [_notice(complaint)]})
            else:
                return state.values["status"]

    def _user_goes_on(self, state: StateSnapshot) -> bool:
        more = messages_sent(state.values["messages"]) < len(self._chat)
        return more and state.values["status"] in ENDINGS

    def _next_message(self, state: StateSnapshot) -> HumanMessage:
        if not self._chat:
            return self._from_user(self._start["prompt"], 0)
        sent = messages_sent(state.values.get("messages") or [])
        said = Said(type="user", turn=self._turn(), message=self._chat[sent], number=sent + 1)
        last = next((e for e in reversed(self._log.entries) if e["type"] in ("user", "turn")), {})
        if last.get("number") != sent + 1:  # else it was logged, and the run stopped before it was saved
            self._write(said)
        return self._from_user(said["message"], sent + 1)

    def _from_user(self, text: str, sent: int) -> HumanMessage:
        message = HumanMessage(storable(text))
        return tagged(message, sent=sent) if self._chat else message

    def _turn(self) -> int:
        return next((e["turn"] for e in reversed(self._log.entries) if e["type"] == "turn"), 0)

    def _state(self) -> StateSnapshot:
        return self._graph.get_state(self._config)

    def _advance(self, given: Any, **options: Any) -> StateSnapshot:
        for _ in self._graph.stream(given, self._config, stream_mode="values", durability="sync", **options):
            _raise_if_stopping()
        return self._state()

    def _settle(self) -> StateSnapshot:
        """Finish any interrupted step that has results or changes files, since new input would drop it."""
        state = self._state()
        while not state.interrupts and any(task.result or task.name in _CHANGE_FILES for task in state.tasks):
            state = self._advance(None, interrupt_before="*")
        return state

    def _verify(self, state: StateSnapshot) -> str | None:
        """Run the verifier, and return what to tell the agent if it must go on. A task's is never told."""
        if not self._log.verify:
            return None
        if self._start["task"] or state.values["status"] not in ("done", "success"):
            self._verification()
            return None
        return None if (check := self._check()).passed else check.text

    def _check(self) -> Check:
        found, command = self._verification(), self._log.verify
        output = reduce(found["output"], 2_000)
        if found["passed"]:
            changed = ", ".join(tests_among(self._files.changed(), command))
            doubt = f", but this run changed tests or their configuration: {changed}" if changed else ""
            return Check(True, f"`{command}` passes{doubt}.\n{output}")
        # The same failure twice, so the agent has had its chance to fix it.
        if found.get("exit_code") in _CANNOT_START and output == self._complained_of:
            raise SculptError(
                f"The check `{command}` cannot start: {output}\n"
                "Install it where the agent's commands find it, or resume with another --verify."
            )
        self._complained_of = output
        return Check(False, f"The work is not done: the check `{command}` fails.\n{output}")

    def _verification(self) -> Verified:
        if not (found := standing_verification(self._log)) or self._is_stale(found):
            result = self._unfinished_chat() or self._files.verify(self._settings.sandbox)
            _raise_if_stopping()
            found = Verified(type="verification", turn=self._turn(), **asdict(result))
            self._write(found)
        return found

    def _unfinished_chat(self) -> Verification | None:
        """Fail a chat that stopped early, which a check that the agent did no harm would pass."""
        if not self._chat or (values := self._state().values)["status"] in ENDINGS:
            return None
        place = f"message {messages_sent(values['messages'])} of {len(self._chat)}"
        return Verification(False, f"The chat stopped at {place} ({values['status']}), so it cannot pass.")

    def _is_stale(self, found: Verified) -> bool:
        """Whether to verify again. Before a resume, a person may have fixed the work or changed the check."""
        since = takewhile(lambda entry: entry is not found, reversed(self._log.entries))
        if self._chat:  # an answer that awaited its review may have reached the user since
            return any(entry["type"] == "end" for entry in since)
        fixable = not (found["passed"] or self._start["task"])
        return any(entry["type"] == "resume" and (fixable or "verify" in entry) for entry in since)

    def _out_of_money(self) -> bool:
        """Whether a cap is spent. It counts from the log, which also has the calls of unsaved steps."""
        _raise_if_stopping()
        cap = self._settings.max_cost_usd
        return (cap is not None and self._writer.dollars >= cap) or self._hooks.out_of_money()

    def _record(self, event: Event, messages: Messages) -> None:
        self._write(event, messages, _step(step_id(get_config())))
        if event["type"] == "warning" and event["source"] == "store":  # the call would run with no record
            raise SculptError("The checkpoints cannot be written. If the disk is full, free some space.")

    def _write(self, entry: Entry, messages: Messages | None = None, step: str | None = None) -> None:
        stored = self._writer.write(entry, messages, step)
        if self._hooks.watch:
            self._hooks.watch(stored, messages or {})

    def _to_a_stop(self, work: Callable[[], RunStatus]) -> Summary:
        stop = Stop(type="stop", status="error", files_changed=[], error=None, traceback=None)
        try:
            stop["status"] = work()
            if stop["status"] == "waiting":
                stop["questions"] = [question.value for question in self._state().interrupts]
        except KeyboardInterrupt:
            stop["status"] = "interrupted"
        except Exception as error:
            if _stopping.is_set():  # Ctrl-C also ends the programs that the run had started
                stop["status"] = "interrupted"
            else:
                stop["error"] = error_text(error)
                stop["traceback"] = None if explain(error) else traceback.format_exc()
                stop["overflowed"] = isinstance(error, Overflow)
        try:
            notes = [entry["notes"] for entry in self._log.entries if entry["type"] == "verdict"]
            write_whole(self._log.folder / "strategy_notes.txt", notes[-1] if notes else "")
            self._files.deliver(stop)
        except (OSError, SculptError) as error:
            stop["error"] = stop["error"] or explain(error)
        with suppress(OSError):
            self._write(stop)
        self._writer.close()
        self._saver.close()
        summary = summarize(self._log)
        try:
            write_whole(self._log.folder / SUMMARY, json.dumps(summary, indent=2) + "\n")
        except OSError as error:
            summary["error"] = summary["error"] or explain(error)
        return summary


def error_text(error: Exception) -> str:
    return explain(error) or f"{type(error).__name__}: {error}"


def _notice(text: str) -> HumanMessage:
    return tagged(HumanMessage(text), note="notice")


def _step(namespace: str) -> str:
    return fingerprint(namespace, 10)
