"""The settings and the runs, as an audit and its lessons take them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any, cast

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.tools import BaseTool

from ...context import ContextManager
from ...context.editing.sizes import Frame
from ...core.config.documents import Document, validate
from ...core.errors import SettingsError
from ...core.files import load_keys
from ...core.lessons import IN_A_PROMPT
from ...core.messages import new_id, tagged
from ...graph.assembly import schema_of
from ...graph.hosts import OtherAgent
from ...graph.settings import Settings
from ...models import Model
from ...nodes.harness import Harness
from ...review import Review
from ...review.reviewer import Reviewer
from ...tools import Workspace
from ...tools.sources import McpTools, load_tools
from ..recordings import Recording, read_recordings, with_replies
from ..replay.recorded import recorded_tools

_UNUSED: dict[str, Any] = {"mcpServers": {}, "subagents": {}, "checkpointer": None}


def read_settings(config: Path | str | None, given: Mapping[str, Any], needs_inner: bool = False) -> Settings:
    """Read the settings, with `given` over the file's. An audit needs no inner model to be named."""
    load_keys(Path(config or "").parent)
    document = Document.read(config) if config else None
    inner = {} if needs_inner or (document and "inner" in document.data) else {"inner": "openai:gpt-5.4-mini"}
    overrides = inner | _UNUSED | dict(given)
    return document.validate(Settings, overrides) if document else validate(Settings, overrides)


def read_runs(log: Path | str | Sequence[Recording]) -> tuple[list[Recording], list[str]]:
    """Read the runs, and give each a unique name. Also returns notes for the user."""
    runs, notes = with_replies(read_recordings(log) if isinstance(log, Path | str) else log)
    if not runs:
        raise SettingsError("The log has no run in which a model replied. Check that it is the right one.")
    taken = set[str]()
    called = {tool["function"]["name"]: tool for run in runs for tool in run.tools if _is_inferred(tool)}
    for run in runs:
        names = chain([run.name], (f"{run.name} ({n})" for n in count(2)))
        run.name = next(name for name in names if name not in taken)
        taken.add(run.name)
        # The reviewer can see that a refusal was wrong only if it knows the tool that was not called.
        if all(map(_is_inferred, run.tools)):
            run.tools = list((called | {tool["function"]["name"]: tool for tool in run.tools}).values())
    return runs, notes


def _is_inferred(tool: dict[str, Any]) -> bool:
    """Whether a tool's definition was made up from its calls, since the log has none."""
    return tool["function"]["description"] == tool["function"]["name"]


class RecordedAgent:
    """The recorded agent, completed from the settings where the log lacks something. No tool runs."""

    def __init__(self, settings: Settings) -> None:
        self._prompt, self._rules = settings.system_prompt, settings.review.rules
        # Settings that only observe get the same findings, and an answer is read whole on any schedule.
        self._review = Review(schedule="chat", before=settings.review.before, profile=settings.review.profile)
        self._tools = [
            *load_tools([source for source in settings.tools if not isinstance(source, McpTools)]),
            *(Workspace(settings.workspace, settings.sandbox).tools if settings.workspace else []),
        ]
        self._built_in = ContextManager(agentic=True).tools()

    def harness(self, run: Recording, outer: Model | None) -> Harness:
        tools = self.tools(run)
        return Harness(
            host=OtherAgent(),
            frame=Frame(cast(Model, None), self.system(run), self._schemas(run)),
            tools=tools,
            review=outer and self._review,
            reviewer=outer and Reviewer(outer, self._review),
            rules=self._rules,
            told_of=set(tools),
        )

    def system(self, run: Recording) -> SystemMessage | None:
        prompt = IN_A_PROMPT.sub("", run.system) or self._prompt
        if not prompt:
            return None
        return SystemMessage(prompt) if isinstance(prompt, str) else prompt

    def tools(self, run: Recording) -> dict[str, BaseTool]:
        """The run's tools by name. Only those from the settings state their effects."""
        return {tool.name: tool for tool in (*recorded_tools(run), *self._built_in, *self._tools)}

    def _schemas(self, run: Recording) -> list[dict[str, Any]]:
        inferred = [tool for tool in run.tools if _is_inferred(tool)]
        logged = [tool for tool in run.tools if not _is_inferred(tool)]
        found = [*inferred, *map(schema_of, self._tools), *logged]
        return list({tool["function"]["name"]: tool for tool in found}.values())


def numbered_turns(run: Recording) -> Iterator[tuple[bool, list[BaseMessage], AIMessage, list[BaseMessage]]]:
    """Yield for each real turn: whether it follows a compaction, its input, its reply and its results."""
    for number, turn in enumerate(run.turns, 1):
        if not turn.made_up:
            marked = [tagged(m.model_copy(update={"id": new_id()}), turn=number) for m in turn.messages]
            reply = marked[place := len(turn.before)]
            assert isinstance(reply, AIMessage)
            yield turn.compacted, marked[:place], reply, marked[place + 1 :]
