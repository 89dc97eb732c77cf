"""The parts that every step works with. The graph and the middleware each put one together."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.runtime import get_runtime

from ..checkpoints import SnapshotError
from ..checkpoints.files.snapshots import News
from ..context import ContextInjector, ContextManager, Draft
from ..context.editing.sizes import Frame, Gauge
from ..core.internals import shared_by_tasks
from ..core.io import off_loop
from ..core.messages import note
from ..core.state import Effects
from ..core.thread import NO_LIMITS, Limits, Thread, fingerprint
from ..review import Review
from ..review.briefing import as_sent
from ..review.ending import Fallback
from ..review.evidence import Evidence
from ..review.gate.rules import Rule
from ..review.reviewer import Reviewer
from ..tools import Workspace
from ..tools.answer import AnswerFormat
from ..tools.arguments import as_read
from ..tools.effects import effects_of, metadata_of
from .host import Host

_LOOKED = "looked at the files"


@dataclass(frozen=True)
class Harness:
    host: Host
    frame: Frame
    tools: Mapping[str, BaseTool] = field(default_factory=dict[str, BaseTool])
    manager: ContextManager | None = None
    injectors: Sequence[ContextInjector] = ()
    review: Review | None = None
    """None where nobody reviews."""
    reviewer: Reviewer | None = None
    """None where a person does."""
    rules: Sequence[Rule] = ()
    fallback_reply: str | Fallback | None = None
    workspace: Workspace | None = None
    reads_instructions: bool = False
    """The agent is given those of a subfolder, once it works there."""
    answer_format: AnswerFormat | None = None
    structured: bool = False
    """The answer must have a response format: ours, or the host's."""
    limits: Limits = NO_LIMITS
    tool_timeout: float | None = None
    name: str | None = None
    """What its replies are signed with."""
    starting: Mapping[str, Mapping[str, Any]] = field(default_factory=dict[str, Mapping[str, Any]])
    """The metadata of a tool that is known only as it starts, such as a foreign sub-agent's."""
    told_of: set[str] = field(default_factory=set[str])
    """The tools with no stated effects that the user has been told of."""

    def open(self, state: Mapping[str, Any]) -> Thread:
        """The thread of the node or tool that is running."""
        return Thread(state, self.limits, get_config(), get_runtime(), self.host.prefix)

    async def draft(self, thread: Thread) -> Draft:
        stash = bool(self.manager and self.manager.stash)
        return Draft(thread, self.frame, await Gauge.read(thread, self.frame), stash)

    def evidence(self, thread: Thread) -> Evidence:
        return Evidence(as_sent(thread, self.frame), self.workspace)

    def metadata(self, tool: str) -> Mapping[str, Any]:
        if tool in self.starting:
            return self.starting[tool]
        return metadata_of(self.tools[tool]) if tool in self.tools else {"effects": "none"}

    def effects(self, tool: str) -> Effects:
        return effects_of(self.metadata(tool))

    def arguments(self, call: ToolCall) -> dict[str, Any]:
        return as_read(self.tools.get(call["name"]), call["args"], defaults=True)

    def key(self, call: ToolCall) -> str:
        """A hash that is the same for two calls if the tool gets the same arguments."""
        arguments = as_read(self.tools.get(call["name"]), call["args"], defaults=False)
        return fingerprint(json.dumps([call["name"], arguments], sort_keys=True, default=str))

    async def look_after_pause(self, thread: Thread) -> None:
        """Look for files that a person edited during a pause.

        An invocation that resumes does not pass `begin`.
        """
        if self.workspace and _LOOKED not in shared_by_tasks(thread.config):
            await self.snapshot(thread, by_agent=False)

    async def snapshot(self, thread: Thread, by_agent: bool) -> None:
        """Save the workspace, and tell the agent of changes that were not its own.

        `by_agent` is for after its tools have run.
        """
        if not (workspace := self.workspace):
            return
        if not by_agent:
            shared_by_tasks(thread.config)[_LOOKED] = True

        def save(known: str | None) -> tuple[str, News]:
            snapshots = workspace.snapshots(thread)
            now = snapshots.after_work() if by_agent else snapshots.take(by_agent=False)
            with suppress(SnapshotError):  # the thread may have begun on another machine
                if known and known != now:
                    return now, snapshots.news(known, now)
            return now, News([], [], [])

        def tell(what: str, paths: list[str]) -> None:
            text = "\n".join([f"{what}, and differ from what you saw above:", *paths])
            thread.messages.append(note("notice", text, thread.ledger.turn + 1))

        try:
            now, news = await off_loop(save, thread.ledger.files)
        except SnapshotError as error:
            now, news = None, News([], [], [])
            thread.warn("snapshots", f"There will be no rollback to this turn. {error}")
        steering = bool(thread.state.get("steer"))
        if news.undone and steering and not by_agent:
            return  # it may finish that rollback. If not, the next message finds the same
        thread.ledger.record_snapshot(now)
        if news.lost and not news.undone:
            thread.warn("snapshots", f"Changed or deleted, and in no snapshot: {', '.join(news.lost)}")
        if (
            news.undone and not by_agent
        ):  # by a rollback that failed or was killed before it reached the context
            thread.warn(
                "snapshots", "\n".join(["A rollback changed these files, and not the context:", *news.undone])
            )
            tell("These files went back to an earlier state", news.undone)
        # A log that another program writes would be news in every turn.
        if (edited := [path for path in news.foreign if not path.endswith(".log")]) and not steering:
            tell("These files were changed by someone else", edited)


Step = Callable[[Thread, Harness], Awaitable[str]]
"""Changes the thread, and names the edge to take."""

END = "end"
