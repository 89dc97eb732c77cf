"""Every use of a name that LangGraph, LangChain or a client does not document.

tests/core/test_internals.py has a test for each, which says what moved when an upgrade moves it.
"""

import asyncio
import importlib
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.tools import BaseTool
from langgraph._internal._config import ensure_config
from langgraph._internal._runnable import RunnableCallable
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.message import push_message
from langgraph.prebuilt import ToolNode

_TASK, _RESUMING, _SCRATCHPAD = "__pregel_call", "__pregel_resuming", "__pregel_scratchpad"
ERROR, INTERRUPT = "__error__", "__interrupt__"
"""The channels of what a task writes when it fails or pauses."""
SOURCE = "lc_source"
"""In a message or a traced call: which of LangChain's middleware made it."""
NO_TASK = "00000000-0000-0000-0000-000000000000"
"""The task of the writes that a caller's `Command` makes."""


def step_id(config: RunnableConfig) -> str:
    """Names the running step. It is the same when the step runs again."""
    return config.get("configurable", {}).get("checkpoint_ns", "")


def is_served(config: RunnableConfig) -> bool:
    """Whether a server runs the graph. Aegra sets only the last of these keys."""
    return not {"graph_id", "assistant_id", "langgraph_auth_user"}.isdisjoint(config.get("configurable", {}))


def graph_namespace(config: RunnableConfig) -> str:
    """Where the running step's graph keeps its checkpoints."""
    return step_id(config).rpartition("|")[0]


def saves_each_step(config: RunnableConfig) -> bool:
    given = config.get("configurable", {})
    return given.get("__pregel_checkpointer") is not None and given.get("__pregel_durability") != "exit"


def state_channels(config: RunnableConfig) -> Mapping[str, Any]:
    """The channels of the graph whose step is running."""
    return config.get("configurable", {})["__pregel_read"].args[1]


def runs_tools(checkpoint: Mapping[str, Any]) -> bool:
    """Whether the step after a checkpoint is one of calls, each sent to the node `tools`."""
    return any(send.node == "tools" for send in checkpoint["channel_values"].get("__pregel_tasks") or ())


def write_state(config: RunnableConfig, key: str, value: object) -> None:
    """Add a write to those of the running step, whatever that step returns."""
    config.get("configurable", {})["__pregel_send"]([(key, value)])


def parent_channels(graph: object, config: RunnableConfig) -> Mapping[str, Any] | None:
    """The parent's channels, if `graph` is itself the running node.

    A function or a `Send` may call it on other input.
    """
    given = config.get("configurable", {})
    task = given[_TASK].args[0]() if _TASK in given else None
    steps = getattr(task.proc, "steps", [None]) if task and task.path[0] == "__pregel_pull" else [None]
    return state_channels(config) if unbound(steps[0]) is graph else None


def unbound(node: Any) -> object:
    while isinstance(node, RunnableBindingBase):  # as `with_retry()` makes
        node = node.bound
    return node


def resuming_if_paused(config: RunnableConfig, last: Mapping[str, Any]) -> dict[str, bool]:
    """Keys that resume a subgraph only if `last`, its latest checkpoint's metadata, is of this same step."""
    parent, at = graph_namespace(config), config.get("configurable", {})["checkpoint_map"]
    return {_RESUMING: last.get("parents", {}).get(parent) == at[parent]}


def keep_from_stream(config: RunnableConfig, messages: Sequence[BaseMessage]) -> None:
    """Keep messages off the `messages` stream, which gives out each new id that a node returns."""
    for handler in getattr(config.get("callbacks"), "handlers", ()):
        if type(handler).__name__.startswith("StreamMessagesHandler"):
            handler.seen.update(message.id for message in messages if message.id)


def stream_message(message: BaseMessage) -> None:
    """Put a message on the `messages` stream, however the running step writes it."""
    push_message(message, state_key=None)


def source_of(message: BaseMessage) -> str | None:
    """Which of LangChain's middleware wrote it."""
    return message.additional_kwargs.get(SOURCE)


def answered_by_person(result: BaseMessage) -> bool:
    """Whether LangChain's human-in-the-loop middleware gave this result in the tool's place."""
    return source_of(result) == "hitl_interrupt_decision"


def edited_calls(state: Mapping[str, Any]) -> Mapping[str | None, Any]:
    """By id, the name and arguments that a person gave a call in that middleware."""
    return state.get("hitl_edited_tool_calls") or {}


def is_bookkeeping(channel: str) -> bool:
    """Whether a channel is LangGraph's own, and no key of the state."""
    return channel.startswith(("__", "branch:"))


def forget_clients(chat: BaseChatModel) -> None:
    """Drop a chat model's cached HTTP clients.

    A copy of a ChatAnthropic has the original's clients, which were made with the original's options.
    """
    for cached in ("_client_params", "_client", "_async_client"):
        vars(chat).pop(cached, None)


def uses_responses(chat: Any) -> bool:
    """Whether one of OpenAI's clients sends a request with no options of its own to the Responses API."""
    return chat._use_responses_api(chat.model_kwargs)


def with_payload_edit(
    chat: BaseChatModel, edit: Callable[[BaseMessage, dict[str, Any]], None]
) -> BaseChatModel:
    """A copy of a Chat Completions client. `edit` gets each message, and changes what is sent for it."""
    original: Any = chat

    def payload_for(messages: list[BaseMessage], **options: Any) -> dict[str, Any]:
        payload = original._get_request_payload(messages, **options)
        for message, sent in zip(messages, payload.get("messages", ()), strict=False):
            edit(message, sent)
        return payload

    return chat.model_copy(update={"_get_request_payload": payload_for})


def with_streamed_usage(chat: BaseChatModel) -> BaseChatModel:
    """A copy of a ChatAnthropic that keeps a stream's whole `usage`, as it does that of other replies."""
    original: Any = chat

    def chunk_for(event: Any, **options: Any) -> tuple[Any, ...]:
        chunk, *rest = original._make_message_chunk_from_anthropic_event(event, **options)
        if chunk is not None and event.type == "message_delta":
            chunk.response_metadata["usage"] = event.usage.model_dump()
        return chunk, *rest

    return chat.model_copy(update={"_make_message_chunk_from_anthropic_event": chunk_for})


def profiles_in(package: str) -> Mapping[str, Mapping[str, Any]]:
    """A provider's table of models. The public way is to make a client, which needs a key."""
    return vars(importlib.import_module(f"{package}.data._profiles"))["_PROFILES"]


def since_snapshot(metadata: Mapping[str, Any], channel: str) -> Sequence[int]:
    """How many steps wrote a delta channel since a checkpoint last held it whole, and how many there were."""
    return (metadata.get("counters_since_delta_snapshot") or {}).get(channel, (0, 0))


def migrations_of(store: Any) -> Sequence[str]:
    return store.MIGRATIONS


def _loop(config: RunnableConfig) -> Any:
    """LangGraph's own record of the invocation that this step belongs to."""
    return config.get("configurable", {})[_TASK].keywords["schedule_task"].__self__


def steps_since_snapshot(config: RunnableConfig, keys: Iterable[str]) -> dict[str, int]:
    """For each of these delta channels that was ever written: the steps since a checkpoint held it whole."""
    loop = _loop(config)
    written = loop.checkpoint["channel_versions"].keys() & keys
    return {key: since_snapshot(loop.checkpoint_metadata, key)[1] for key in written}


def save_whole(config: RunnableConfig, keys: Iterable[str]) -> None:
    """Have the next checkpoint hold these delta channels whole."""
    _loop(config)._delta_channels_forced_snapshot.update(keys)


def shared_by_tasks(config: RunnableConfig) -> dict[str, Any]:
    """One dict for all tasks of the running invocation. It is never saved, so a replay gets a new one."""
    return vars(_loop(config)).setdefault("context_sculpting", {})


def at_end_of_invocation(config: RunnableConfig, callback: Callable[[], object]) -> None:
    _loop(config).stack.callback(callback)


def unfinished_inputs(config: RunnableConfig) -> list[Any]:
    """What each task of this step was given, less those that have ended, now or before a resume."""
    return [task.input for task in list(_loop(config).tasks.values()) if not task.writes]


def tools_of_graph(config: RunnableConfig) -> dict[str, BaseTool]:
    """The tools of every ToolNode in the graph whose step is running."""
    nodes = [node.bound for node in _loop(config).nodes.values() if isinstance(node.bound, ToolNode)]
    return {name: tool for node in nodes for name, tool in node.tools_by_name.items()}


def pending_writes(config: RunnableConfig) -> list[tuple[str, str, Any]]:
    """Task, key and value of what was saved with this step's checkpoint before the step began again."""
    return list(_loop(config).checkpoint_pending_writes)


def checkpoint_being_saved(config: RunnableConfig) -> Future[Any] | asyncio.Future[Any] | None:
    """The future of the checkpoint that this step starts from.

    By default, a step starts while the checkpoint that it starts from is still on its way.
    """
    return getattr(_loop(config), "_put_checkpoint_fut", None)


def checkpointer_in(config: RunnableConfig) -> BaseCheckpointSaver[Any] | None:
    saver = config.get("configurable", {}).get("__pregel_checkpointer")
    return saver if isinstance(saver, BaseCheckpointSaver) else None


def outermost_config(own: RunnableConfig | None, given: RunnableConfig | None) -> RunnableConfig | None:
    """What a graph with the config `own` will run with. None if that is as a part of another graph's step."""
    config = ensure_config(own, given)
    return None if "__pregel_task_id" in config.get("configurable", {}) else config


def as_first_subgraph(config: RunnableConfig) -> dict[str, Any]:
    """Keys without which a second try within one step would get checkpoints of its own, and start afresh."""
    return {_SCRATCHPAD: replace(config.get("configurable", {})[_SCRATCHPAD], subgraph_counter=lambda: 0)}


def read_state(config: RunnableConfig, keys: Sequence[str], with_own_writes: bool = False) -> dict[str, Any]:
    """Read those of the keys that have a value, whatever the running step was given as its input."""
    return config.get("configurable", {})["__pregel_read"](list(keys), with_own_writes)


def tool_node_options(node: Any) -> dict[str, Any]:
    """The keywords that a `ToolNode` was made with."""
    kept = ("handle_tool_errors", "messages_key", "wrap_tool_call", "awrap_tool_call")
    return {"name": node.name, "tags": node.tags} | {key: getattr(node, f"_{key}") for key in kept}


def tool_node_like(own: ToolNode, tools: Sequence[BaseTool], options: Mapping[str, Any]) -> ToolNode:
    """A `ToolNode` of the same class with other tools, whatever that class's constructor takes."""
    node = object.__new__(type(own))
    vars(node).update(vars(own))
    ToolNode.__init__(node, tools, **options)
    return node


def nodes_of(builder: Any) -> dict[str, Any]:
    """What each node of a `StateGraph` runs."""
    return {name: spec.runnable for name, spec in builder.nodes.items()}


def replace_node(builder: Any, node: str, runnable: object) -> None:
    builder.nodes[node] = replace(builder.nodes[node], runnable=runnable)


def within(node: Any, context: Callable[[RunnableConfig], AbstractContextManager[Any]]) -> Any:
    """The node, run in a context. That adds no run to traces, and hides no subgraph that it calls."""

    def run(state: Any, config: RunnableConfig) -> Any:
        with context(config):
            return node.invoke(state, config)

    async def arun(state: Any, config: RunnableConfig) -> Any:
        with context(config):
            return await node.ainvoke(state, config)

    return RunnableCallable(run, arun, name=node.name, trace=False)


def channels_of(builder: Any) -> dict[str, Any]:
    return builder.channels


def is_cached_or_joined(builder: Any, node: str) -> bool:
    return bool(builder.nodes[node].cache_policy) or any(
        node in starts for starts, _ in builder.waiting_edges
    )


def remove_edges(builder: Any, node: str) -> list[str]:
    """Remove the node's fixed edges, and return where they led."""
    ends = sorted(end for start, end in builder.edges if start == node)
    builder.edges -= {(node, end) for end in ends}
    return ends


def share_branches(builder: Any, node: str, other: str, wrap: Callable[[Any], object]) -> None:
    """Wrap the node's conditional edges, and give them to `other` too, with the input that they read."""
    wrapped = {name: edge._replace(path=wrap(edge.path)) for name, edge in builder.branches[node].items()}
    builder.branches[node], builder.branches[other], spec = wrapped, dict(wrapped), builder.nodes[node]
    builder.nodes[other] = replace(builder.nodes[other], input_schema=spec.input_schema, ends=spec.ends)


def letting_through(schema: Mapping[str, Any], keys: Container[str]) -> dict[str, Any]:
    """A JSON schema whose properties also claim to have these keys.

    The same JSON. LangGraph's server keeps a key of a run's context only if it is `in` the properties.
    """

    class Properties(dict[str, Any]):
        def __contains__(self, key: object) -> bool:
            return str(key) in keys or super().__contains__(key)

    return {**schema, "properties": Properties(schema.get("properties", {}))}
