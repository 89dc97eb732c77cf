"""Drives one run's graph. What comes next follows from the checkpoint and the log, after a crash too."""

import json
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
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
from ..tools import stop_commands
from .entries import Entry, Resume, RunStatus, Stop, Verified
from .files import RunFiles
from .folder import CHECKPOINTS, SUMMARY, write_whole
from .log import Log
from .recorder import LogWriter, Messages
from .setup import Setup
from .summary import Summary, standing_verification, summarize

_STOPS = ("max_turns", "max_cost", "max_seconds", "blocked", "unreviewed")
_CHANGE_FILES = ("__start__", "begin", "roll_back")
_CANNOT_START = ("[exit 126]", "[exit 127]")
_stopping = threading.Event()


@dataclass(frozen=True)
class Hooks:
    watch: Callable[[Entry, Messages], None] | None = None
    """Gets each entry once it is logged, from several threads."""
    ask: Callable[[Any], Any] | None = None
    """Gets the value of an interrupt, and gives a person's answer. None leaves the run `waiting`."""
    out_of_money: Callable[[], bool] = bool
    """Whether a cap that several runs share is spent."""


NO_HOOKS = Hooks()


def stop_runs() -> None:
    """For a process about to end: each of its runs stops as `interrupted`. Safe in a signal handler."""
    _stopping.set()
    stop_commands()


def _heed_stop() -> None:
    if _stopping.is_set():
        raise KeyboardInterrupt


class Driver:
    def __init__(self, log: Log, setup: Setup, hooks: Hooks) -> None:
        self._writer, self._hooks = LogWriter(log), hooks
        self._log, self._start = self._writer.log, log.start
        self._files = RunFiles(self._log)
        self._complained_of = ""
        self._settings, self._opening = setup.settings, setup.opening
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
        caller = Caller(self._record, self._log.folder, True, self._out_of_money, verify=verify)
        return {"configurable": {"thread_id": self._start["id"], CALLER: caller}}

    def begin(self) -> Summary:
        if self._hooks.watch:
            self._hooks.watch(self._start, {})
        return self._go_on(None)

    def resume(self, message: str | None, verify: str | None) -> Summary:
        self._take_up(message, verify)
        return self._go_on(message)

    def rewind(self, turn: int, note: str | None, force: bool) -> Summary:
        def go_back() -> RunStatus:
            self._settle()
            self._advance({"steer": {"rewind": turn, "note": note, "force": force}})
            if (last := self._log.records[-1].entry)["type"] == "warning":
                raise SculptError(last["message"])
            return "rewound"

        try:
            rewind_verdict(Thread(self._state().values), turn, note)
        except Unusable as problem:
            raise SettingsError(str(problem)) from None
        self._take_up(None)
        return self._to_a_stop(go_back)

    def _take_up(self, message: str | None, verify: str | None = None) -> None:
        state = self._state()
        if not state.created_at and any(entry["type"] == "turn" for entry in self._log.entries):
            raise SculptError(f"{self._log.folder / CHECKPOINTS} has lost the run's turns. Put it back.")
        unsaved = [_step(f"{task.name}:{task.id}") for task in state.tasks if not task.result]
        entry = Resume(type="resume", message=message, unsaved=unsaved, **self._opening)
        if verify:
            entry["verify"] = verify
        self._write(entry)
        (self._log.folder / SUMMARY).unlink(missing_ok=True)  # after a kill, it would be out of date

    def _go_on(self, message: str | None) -> Summary:
        if not any(entry["type"] == "ready" for entry in self._log.entries):
            self._write(self._files.prepare(self._settings.sandbox))
        return self._to_a_stop(lambda: self._drive(message))

    def _drive(self, message: str | None) -> RunStatus:
        state = self._settle() if message else self._state()
        new = [] if state.values.get("messages") or state.tasks else [self._start["prompt"]]
        if new := [*new, *([message] if message else [])]:
            state = self._advance({"messages": [HumanMessage(storable(text)) for text in new]})
        elif not state.tasks and state.values.get("status") in _STOPS:
            state = self._advance({"messages": []})  # the limits may be higher now, or the reviewer back
        while True:
            if state.interrupts:
                question = state.interrupts[0]
                if (answer := self._hooks.ask and self._hooks.ask(question.value)) is None:
                    return "waiting"
                state = self._advance(Command(resume={question.id: answer}))
            elif state.tasks or not state.values.get("status"):
                state = self._advance(None if state.tasks else {"messages": []})
            elif complaint := self._verify(state):
                state = self._advance({"messages": [tagged(HumanMessage(complaint), note="notice")]})
            else:
                return state.values["status"]

    def _state(self) -> StateSnapshot:
        return self._graph.get_state(self._config)

    def _advance(self, given: Any, **options: Any) -> StateSnapshot:
        for _ in self._graph.stream(given, self._config, stream_mode="values", durability="sync", **options):
            _heed_stop()
        return self._state()

    def _settle(self) -> StateSnapshot:
        """New input drops a step that was cut short. So one that has results, or moves files, ends first."""
        state = self._state()
        while not state.interrupts and any(task.result or task.name in _CHANGE_FILES for task in state.tasks):
            state = self._advance(None, interrupt_before="*")
        return state

    def _verify(self, state: StateSnapshot) -> str | None:
        """Returns what to tell the agent, if it is to try again. A task's verifier is hidden from it."""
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
            return Check(True, f"`{command}` passes.\n{output}")
        if (
            found["output"].endswith(_CANNOT_START) and output == self._complained_of
        ):  # the agent has had its try
            raise SculptError(
                f"The check `{command}` cannot start: {output}\n"
                "Install it where the agent's commands find it, or resume with another --verify."
            )
        self._complained_of = output
        return Check(False, f"The work is not done: the check `{command}` fails.\n{output}")

    def _verification(self) -> Verified:
        if not (found := standing_verification(self._log)) or self._is_stale(found):
            result = self._files.verify(self._settings.sandbox)
            _heed_stop()
            turns = (
                e["turn"] for e in reversed(self._log.entries) if e["type"] == "turn" and "agent" not in e
            )
            found = Verified(
                type="verification", turn=next(turns, 0), passed=result.passed, output=result.output
            )
            self._write(found)
        return found

    def _is_stale(self, found: Verified) -> bool:
        """Between sittings, a person may fix what failed a check of their own, or change the check."""
        since = takewhile(lambda entry: entry is not found, reversed(self._log.entries))
        fixable = not (found["passed"] or self._start["task"])
        return any(entry["type"] == "resume" and (fixable or "verify" in entry) for entry in since)

    def _out_of_money(self) -> bool:
        """Asked before each paid call. The log also has the calls of steps that were never saved."""
        _heed_stop()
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
        except KeyboardInterrupt:
            stop["status"] = "interrupted"
        except Exception as error:
            if _stopping.is_set():  # Ctrl-C also ends the programs that the run had started
                stop["status"] = "interrupted"
            else:
                stop["error"] = explain(error) or f"{type(error).__name__}: {error}"
                stop["traceback"] = None if explain(error) else traceback.format_exc()
                stop["overflowed"] = isinstance(error, Overflow)
        try:
            stop["files_changed"] = self._files.write_patch()
            notes = [entry["notes"] for entry in self._log.entries if entry["type"] == "verdict"]
            write_whole(self._log.folder / "strategy_notes.txt", notes[-1] if notes else "")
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


def _step(namespace: str) -> str:
    return fingerprint(namespace, 10)
