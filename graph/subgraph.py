"""The compiled graph, which knows when it is a node of another.

LangGraph starts a subgraph afresh at each call, and merges its final state into the parent's. That would
lose the stash, leave removed messages in the parent, and count twice whatever has a reducer. So as a node,
the sculptor keeps its state for the whole thread, takes the parent's messages as its context, and hands back
updates that make the parent's state equal to its own.
"""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from langchain_core.messages import BaseMessage, RemoveMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import DEFAULT_RECURSION_LIMIT
from langgraph.channels import BaseChannel, BinaryOperatorAggregate, DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import ParentCommand
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Overwrite, StateSnapshot

from ..core.channels import fold_messages
from ..core.internals import (
    as_first_subgraph,
    checkpointer_in,
    keep_from_stream,
    outermost_config,
    parent_channels,
    resuming_if_paused,
)
from ..core.io import either, run_blocking
from ..core.messages import is_fallback, tag_of, tagged, turn_of
from ..core.thread import CALLER, caller_in
from ..nodes.harness import Harness
from .busy import Invocation

Graph = CompiledStateGraph[Any, Any, Any, Any]


class Embeddable(Graph):
    def __init__(self, *, harness: Harness, **options: Any) -> None:
        super().__init__(**options)
        self.harness = harness

    @classmethod
    def of(cls, graph: Graph, harness: Harness) -> Self:
        return cls(harness=harness, **{key: value for key, value in vars(graph).items() if key[0] != "_"})

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        if call := _NodeCall.of(self, config):
            return run_blocking(call.run(input))
        return super().invoke(input, config, **options)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        if call := _NodeCall.of(self, config):
            return await call.run(input)
        return await super().ainvoke(input, config, **options)

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        start = partial(super().stream, config=self._with_own_limit(config), **options)
        return invocation.stream(start, input) if (invocation := self._invocation(config)) else start(input)

    def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        """Stream an invocation. Under `astream_events`, this is also how a parent runs its nodes."""

        async def once() -> AsyncIterator[Any]:
            yield await self.ainvoke(input, config)

        if _NodeCall.of(self, config):
            return once()
        start = partial(super().astream, config=self._with_own_limit(config), **options)
        return invocation.astream(start, input) if (invocation := self._invocation(config)) else start(input)

    def _invocation(self, config: RunnableConfig | None) -> Invocation | None:
        """What holds the thread while it runs. None if no thread is kept, or if it is a parent's."""
        whole = outermost_config(self.config, config)
        if not whole or whole.get("configurable", {}).get("thread_id") is None or self.checkpointer is False:
            return None
        saver = checkpointer_in(whole) or self.checkpointer
        return Invocation(self, saver, whole) if isinstance(saver, BaseCheckpointSaver) else None

    def _with_own_limit(self, config: RunnableConfig | None) -> RunnableConfig | None:
        """Drop LangChain's limit of 25 steps, or eight turns. `batch`, `astream_events` and chains set it."""
        if config and config.get("recursion_limit") == DEFAULT_RECURSION_LIMIT:
            config = config.copy()
            config.pop("recursion_limit")
        return config


@dataclass(frozen=True)
class _NodeCall:
    graph: Graph
    config: RunnableConfig
    channels: Mapping[str, BaseChannel[Any, Any, Any]]
    """The parent's."""

    @classmethod
    def of(cls, graph: Graph, config: RunnableConfig | None) -> Self | None:
        if not config or (channels := parent_channels(graph, config)) is None:
            return None
        return cls(graph.copy({"checkpointer": graph.checkpointer is not False}), config, channels)

    async def run(self, state: Any) -> dict[str, Any]:
        state = state if isinstance(state, dict) else dict(vars(state))
        before = fold_messages([], [state.get("messages") or []])
        given = {key: _instead(self.graph.channels.get(key), value) for key, value in state.items()}
        saved = self.graph.checkpointer and checkpointer_in(self.config)
        last = await either(self.graph.get_state, self.graph.aget_state, self.config) if saved else None
        given["messages"] = [RemoveMessage(REMOVE_ALL_MESSAGES), *_with_unfinished(before, last)]
        config = self._own_config(last)
        try:
            out: Any = await either(self.graph.invoke, self.graph.ainvoke, given, config)
        except ParentCommand as handoff:
            update: Any = handoff.args[0].update
            messages = fold_messages([], [update.get("messages") or []]) if isinstance(update, dict) else []
            if before and before[0].id in {message.id for message in messages}:  # it hands over the context
                update = {**update, "messages": self._messages(before, messages)}
                handoff.args = (replace(handoff.args[0], update=update),)
            raise
        messages, usage = self._messages(before, out.pop("messages")), out.pop("usage")
        changed = {key: value for key, value in out.items() if key not in state or state[key] != value}
        changed = {key: _instead(self.channels.get(key), value) for key, value in changed.items()}
        return changed | {"messages": messages, "usage": usage}

    def _own_config(self, last: StateSnapshot | None) -> RunnableConfig:
        own = self.config.get("configurable", {}) | {CALLER: replace(caller_in(self.config), as_node=True)}
        if last:
            # A retry goes on where it failed. A parent that paused before this node gives new input.
            own |= resuming_if_paused(self.config, last.metadata or {}) | as_first_subgraph(self.config)
        config: RunnableConfig = {**self.config, "configurable": own}
        config.pop("recursion_limit", None)  # it counts the parent's steps
        return config

    def _messages(self, before: Sequence[BaseMessage], after: list[BaseMessage]) -> list[BaseMessage]:
        clear = RemoveMessage(REMOVE_ALL_MESSAGES)
        notes = [message for message in after if "note" in tag_of(message) and not is_fallback(message)]
        keep_from_stream(self.config, [clear, *notes])
        grew = [message.id for message in before] == [message.id for message in after[: len(before)]]
        return after if grew or not _reduces(self.channels.get("messages")) else [clear, *after]


def _with_unfinished(given: list[BaseMessage], last: StateSnapshot | None) -> list[BaseMessage]:
    """The parent's messages, with those of a call that paused or failed, which the parent never got."""
    tasks = last.tasks if last else ()
    # A call that hands over to the parent is left unfinished too, with no mark.
    if not last or not any(t.name != "tools" or t.interrupts or t.error or t.result for t in tasks):
        return given
    own: list[BaseMessage] = list(last.values.get("messages", []))
    while last.tasks[0].name == "tools" and own[-1].type == "tool":
        own.pop()  # `begin` takes these in, with their spend
    places = {message.id: index for index, message in enumerate(own)}
    if not (shared := [index for index, message in enumerate(given) if message.id in places]):
        return given
    end, turns = shared[-1] + 1, {m.id: turn_of(m) for m in own if "turn" in tag_of(m)}
    earlier = [tagged(m, turn=turns[m.id]) if m.id in turns else m for m in given[:end]]
    return [*earlier, *own[places[given[end - 1].id] + 1 :], *given[end:]]


def _reduces(channel: object) -> bool:
    return isinstance(channel, BinaryOperatorAggregate | DeltaChannel)


def _instead(channel: Any, value: Any) -> Any:
    """A write that sets the channel to this value, whatever its reducer."""
    empty = isinstance(channel, BinaryOperatorAggregate) and not channel.is_available()
    return Overwrite(value) if _reduces(channel) and not empty else value
