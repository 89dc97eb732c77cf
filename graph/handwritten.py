"""Puts the middleware into a hand-written `StateGraph`, whose nodes then play the parts of an agent's.

The model node is the model step, each `ToolNode` runs its calls through the middleware, and one added node
is `after_agent`. The model node's own edges wait for that node whenever a reply has no calls.
"""

from collections.abc import Callable, Coroutine, Hashable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Annotated, Any, TypeVar, get_type_hints

from langchain_core.messages import BaseMessage, HumanMessage, RemoveMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.channels import BinaryOperatorAggregate, DeltaChannel, EphemeralValue
from langgraph.graph import END, START, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import get_runtime
from langgraph.types import Command
from typing_extensions import TypedDict

from ..core import internals
from ..core.config.problems import suggestion
from ..core.errors import SettingsError
from ..core.events import STANDING
from ..core.io import either, run_blocking
from ..core.messages import calls_of, is_placeholder
from ..core.thread import HOSTED, logger
from .middleware.hooks import SculptMiddleware, SculptState
from .sculpted import ModelStep, NoReply, running_step
from .subgraph import Embeddable
from .unchecked import guarding

Builder = TypeVar("Builder", bound=StateGraph[Any, Any, Any, Any])

_ANSWER = "sculpt_answer"


class _Routed(TypedDict, total=False):
    sculpt_detour: Annotated[str, EphemeralValue]
    """Where this step leads, in place of the model node's own edges."""
    sculpt_goto: Any
    """Where the model node's `Command` led, while its answer waits."""
    sculpt_onward: list[Command[Any]]
    """Its commands to a parent graph, which wait too."""


_make: Any = TypedDict
_HINTS = get_type_hints(SculptState, include_extras=True)
_Keys = _make("_Keys", {key: hint for key, hint in _HINTS.items() if key.startswith(HOSTED)})


def add_sculptor(builder: Builder, node: str, middleware: SculptMiddleware | None = None) -> Builder:
    """Give a graph of your own what `middleware` gives an agent. Call it last, just before `compile`.

    `node` names the node that calls the model, which must do so through `sculpted`.
    """
    _check(builder, node)
    host = _Host(middleware or SculptMiddleware(), node)
    for name, own in internals.nodes_of(builder).items():
        if isinstance(own, ToolNode):
            internals.replace_node(builder, name, host.tool_node(own))
        elif name != node and any(host.middleware.checks) and not _is_sculptor(own):
            internals.replace_node(builder, name, internals.within(own, host.guard))
    if not host.tools:
        raise SettingsError(
            "The graph has no ToolNode for `messages`. Add one, even with no tools of yours. It must be "
            "the node itself: in place of with_fallbacks or a function around it, use its own "
            "handle_tool_errors or wrap_tool_call."
        )

    def begin(_: Any, config: RunnableConfig) -> list[str]:
        """Run `before_agent`. It is an edge, since a node would use up one of the graph's steps."""
        update = host.middleware.before_agent(_state(config, with_input=True), get_runtime()) or {}
        for key, value in update.items():
            internals.write_state(config, key, value)
        return []

    for key in _Keys.__annotations__:  # the state may name one, to have it in the output
        internals.channels_of(builder).pop(key, None)
    builder.add_node(_ANSWER, _Step(_ANSWER, host.answer_step), input_schema=_Keys)  # this adds the keys
    builder.add_conditional_edges(START, begin, [])
    internals.replace_node(builder, node, _Step(node, host.model_step(internals.nodes_of(builder)[node])))
    _share_edges(builder, node)
    return builder


def _check(builder: StateGraph[Any, Any, Any, Any], node: str) -> None:
    if not isinstance(builder, StateGraph):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise SettingsError("add_sculptor takes the StateGraph. Call it before compile().")
    if _ANSWER in (nodes := internals.nodes_of(builder)):
        raise SettingsError("This graph has a sculptor already. Give each further agent a subgraph.")
    if node not in nodes:
        raise SettingsError(f"The graph has no node {node!r}. {suggestion(str(node), nodes)}")
    if internals.is_cached_or_joined(builder, node):
        raise SettingsError(
            f"{node!r} may run several times for one answer, so it cannot be cached or joined."
        )
    channel = internals.channels_of(builder).get("messages")
    removes = isinstance(channel, DeltaChannel) or (
        isinstance(channel, BinaryOperatorAggregate)
        and not channel.operator([HumanMessage("", id="1")], [RemoveMessage("1")])
    )
    if not removes:
        raise SettingsError("The graph's state needs the key `messages`, with the reducer add_messages.")


def _is_sculptor(node: object) -> bool:
    """A sculptor has a gate of its own, and must be the node itself to keep its state."""
    return isinstance(internals.unbound(node), Embeddable)


def _share_edges(builder: StateGraph[Any, Any, Any, Any], node: str) -> None:
    """Make the model node and the added one both lead where the model node led, unless they name a detour."""
    fixed = internals.remove_edges(builder, node)

    def sculpt_route(state: _Routed) -> list[Hashable]:
        return [state["sculpt_detour"]] if "sculpt_detour" in state else [*fixed]

    def unless_detour(path: Runnable[Any, Any]) -> _Step:
        async def route(state: Any, config: RunnableConfig) -> Any:
            if internals.read_state(config, ["sculpt_detour"], with_own_writes=True):
                return []
            return await either(path.invoke, path.ainvoke, state, config)

        return _Step(path.get_name(), route)

    internals.share_branches(builder, node, _ANSWER, unless_detour)
    for start, detours in ((node, [_ANSWER]), (_ANSWER, [node, END])):
        builder.add_conditional_edges(start, sculpt_route, [*detours, *fixed])


class _Step(Runnable[Any, Any]):
    def __init__(self, name: str, run: Callable[[Any, RunnableConfig], Coroutine[Any, Any, Any]]) -> None:
        self.name, self._run = name, run

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        return run_blocking(self._run(input, config or {}))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        return await self._run(input, config or {})


class _Host:
    def __init__(self, middleware: SculptMiddleware, node: str) -> None:
        self.middleware, self._node = middleware, node
        self.tools: dict[str, BaseTool] = {}
        """Those whose calls go through the middleware."""
        self._has_asked = False

    def guard(self, config: RunnableConfig) -> AbstractContextManager[None]:
        return guarding(
            self.middleware, lambda: internals.read_state(config, ["messages"]).get("messages", [])
        )

    def model_step(
        self, own: Runnable[Any, Any]
    ) -> Callable[[Any, RunnableConfig], Coroutine[Any, Any, Any]]:
        async def run(state: Any, config: RunnableConfig) -> Any:
            step, out = ModelStep(self.middleware, _state(config), self.tools), None
            token = running_step.set(step)
            try:
                with guarding(self.middleware, lambda: [step.reply] if step.reply else []):
                    out = await either(own.invoke, own.ainvoke, state, config)
            except NoReply:
                pass
            finally:
                running_step.reset(token)
            self._has_asked |= step.reply is not None
            if not self._has_asked:
                logger.warning("%s did not call sculpted(model), so its context is not managed.", self._node)
            if step.reply is None:
                return out
            if calls_of(step.reply):
                return _joined(step.update, out)
            update = step.update | {"sculpt_detour": _ANSWER}
            if is_placeholder(step.reply):
                return _joined(update, {"messages": [step.reply]})
            return _holding_back(update, out, step.reply)

        return run

    async def answer_step(self, _: Any, config: RunnableConfig) -> Any:
        state = _state(config)
        if any(map(calls_of, state["messages"][-1:])):  # the node has made calls of the model's text
            return _leading_on(state, {})
        update = await self.middleware.aafter_agent(state, get_runtime()) or {}
        if update.pop("jump_to", None):
            return update | {"sculpt_detour": self._node}
        if not (status := (state | update).get("sculpt_status")):
            raise SettingsError(f"{self._node} must add the model's reply to `messages`, as an AIMessage.")
        if status not in STANDING or not (state | update)["sculpt_ledger"].get("answered"):
            return update | {"sculpt_detour": END}  # the graph's own edges expect an answer
        return _leading_on(state, update)

    def tool_node(self, own: ToolNode) -> ToolNode:
        """A copy with our tools too. Its own wrappers go first, so that a call is reviewed as it will run."""
        options, middleware = internals.tool_node_options(own), self.middleware
        if options["messages_key"] != "messages":
            return own
        if taken := [tool.name for tool in middleware.tools if tool.name in own.tools_by_name]:
            raise SettingsError(f"tools: the sculptor adds one named {taken[0]!r} too. Rename yours.")
        if options["wrap_tool_call"] and not options["awrap_tool_call"]:  # ToolNode then uses that one
            del options["awrap_tool_call"]
        for key in options.keys() & {"wrap_tool_call", "awrap_tool_call"}:
            options[key] = _within(options[key], getattr(middleware, key))
        node = internals.tool_node_like(own, [*own.tools_by_name.values(), *middleware.tools], options)
        self.tools |= node.tools_by_name
        return node


def _within(theirs: Callable[..., Any] | None, ours: Callable[..., Any]) -> Callable[..., Any]:
    def wrap(request: ToolCallRequest, execute: Callable[[ToolCallRequest], Any]) -> Any:
        def inner(given: ToolCallRequest) -> Any:
            def run(checked: ToolCallRequest) -> Any:
                return execute(checked.override(state=given.state))

            return ours(given.override(state=_state(given.runtime.config)), run)

        return theirs(request, inner) if theirs else inner(request)

    return wrap


def _state(config: RunnableConfig, with_input: bool = False) -> Any:
    """The whole state, which the graph's own nodes are given only a part of."""
    return internals.read_state(
        config,
        [key for key in internals.state_channels(config) if not internals.is_bookkeeping(key)],
        with_input,
    )


def _leading_on(state: Mapping[str, Any], update: dict[str, Any]) -> Any:
    """The update, with the node's commands that were held back."""
    onward = state.get("sculpt_onward") or []
    if state.get("sculpt_goto"):
        return [Command(update=update, goto=state["sculpt_goto"]), *onward]
    return [Command(update=update), *onward] if onward else update


def _holding_back(ours: Mapping[str, Any], theirs: Any, answer: BaseMessage) -> Any:
    """One update, in which nothing leads on from an answer before that is reviewed."""
    goto, onward, now = list[Any](), list[Command[Any]](), list[Any]()
    for one in theirs if isinstance(theirs, list) else [theirs]:
        if not isinstance(one, Command):
            now.append(one)
        elif one.graph:
            onward.append(one)
        else:
            goto += one.goto if isinstance(one.goto, list | tuple) else [one.goto]
            now.append(replace(one, goto=()))
    updates = [one.update if isinstance(one, Command) else one for one in now]
    if onward and not any(isinstance(update, dict) and "messages" in update for update in updates):
        now.insert(0, {"messages": [answer]})  # the reviewer reads this graph's own messages
    held = {"sculpt_goto": goto, "sculpt_onward": onward}
    return _joined({**ours, **held}, now[0] if len(now) == 1 else now)


def _joined(ours: Mapping[str, Any], theirs: Any) -> Any:
    """One update, in the form that the node gave its own."""
    if isinstance(theirs, Command) and not theirs.graph and isinstance(theirs.update, dict | None):
        return replace(theirs, update=_joined(ours, theirs.update))
    if not isinstance(theirs, dict | None):
        return [Command(update=ours), *(theirs if isinstance(theirs, list) else [theirs])]
    joined = {**(theirs or {}), **ours}
    if theirs and "messages" in theirs and "messages" in ours:
        added = theirs["messages"]
        joined["messages"] = [*(added if isinstance(added, list) else [added]), *ours["messages"]]
    return joined
