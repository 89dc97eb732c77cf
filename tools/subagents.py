"""A sculptor as another's tool: it has a context of its own, and only its answer comes back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, TypeAlias

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig, patch_config
from langchain_core.tools import BaseTool, ToolException
from langgraph.config import get_config
from langgraph.pregel import Pregel
from pydantic import BaseModel, Field

from ..context.stash.retrieval import find, lines_in, read_range
from ..core.calling import thread_tool, usable_name
from ..core.errors import SettingsError
from ..core.events import Event
from ..core.io import either
from ..core.messages import calls_of, new_id, tag_of, tagged, text_of
from ..core.thread import CALLER, Limits, Thread, caller_in
from ..core.usage import Usage, add_usage
from .effects import effects_of

_Graph: TypeAlias = "Pregel[Any, Any, Any, Any]"


class _Request(BaseModel):
    input: str = Field(description="The whole task: it sees nothing of this conversation")
    references: list[str] = Field(
        [], description='Text left out of your context to hand over: "REF", or lines of it, "REF:1-500"'
    )


def check_name(name: str) -> str:
    if not name or name != usable_name(name):
        raise SettingsError(f"{name!r} cannot be a tool's name. Use up to 64 letters, digits, _ and -.")
    return name


def subagent_tool(graph: Callable[[], _Graph], name: str, description: str, max_depth: int) -> BaseTool:
    """Make a tool of an agent. `graph` is a function, since an agent may be its own sub-agent."""

    async def delegate(thread: Thread, request: _Request) -> str:
        caller = thread.caller
        if len(caller.agent) >= max_depth:
            raise ToolException(f"Sub-agents may go only {max_depth} deep. Do this part yourself.")
        thread.check_limits()
        # An irreversible call that the caller may not repeat is held back for its sub-agent too.
        earlier = [made for turn, made in thread.irreversible() if turn <= thread.ledger.edited]
        task = HumanMessage(request.input)
        if earlier and effects_of(tool.metadata or {}) == "irreversible":
            task = tagged(task, deeds={"0": earlier})
        messages = [task, *[await _handed(thread, ref) for ref in request.references]]
        home = caller.home and caller.home / "agents" / name
        below = replace(
            caller, agent=(*caller.agent, name), limits=_share(thread), home=home, cumulative=False
        )
        config: RunnableConfig = get_config()
        configurable = {**config.get("configurable", {}), CALLER: below}
        if not thread.config:  # called from outside any graph
            configurable["thread_id"] = new_id()
        out = await _run(thread, graph(), name, messages, {**config, "configurable": configurable})
        if out["status"] == "done" or (out["status"] == "unreviewed" and out.get("answer")):
            return text_of(out["messages"][-1])
        replies = (m for m in reversed(out["messages"]) if m.type == "ai" and not tag_of(m).get("withdrawn"))
        said = next(filter(None, map(text_of, replies)), "")
        if out["status"] != "success":
            raise ToolException(f"{name} stopped without an answer ({out['status']}). {said}".strip())
        return out.get("answer") or said or "It is done."  # its reviewer may have ended it among its calls

    tool = thread_tool(check_name(name), description, _Request, delegate)
    # Its own limits end it, and after a crash it resumes from its own checkpoints.
    tool.metadata = {"timeout": False, "resumes": True}
    return tool


async def _run(
    thread: Thread, graph: _Graph, name: str, messages: list[BaseMessage], config: RunnableConfig
) -> dict[str, Any]:
    """Run a sub-agent and return its state.

    Its events join the caller's, and what it spent is charged even if it fails.
    """
    out: dict[str, Any] = {}
    given, caller = {"messages": messages}, caller_in(config)
    # Its `usage` lacks a step that failed, so its calls are also counted as they are made.
    before: list[Usage] = []
    made: list[Usage] = []

    def record(event: Event, messages: Mapping[str, Sequence[BaseMessage]]) -> None:
        if event["type"] == "call":
            below = event.get("agent", "").split("/")[len(caller.agent) :]
            made.append({"/".join([*below, event["role"]]): event["spend"]})
        if caller.record:
            caller.record(event, messages)

    config = patch_config(config, configurable={CALLER: replace(caller, record=record)})

    def take(chunk: Any) -> None:
        mode, value = chunk
        if mode == "values":
            if not before:
                before.append(value.get("usage", {}))
            out.update(value)
            return
        thread.runtime.stream_writer(value)
        if isinstance(value, dict) and value.get("type") == "end":
            out["answer"] = value.get("answer")  # its own comes after those of its sub-agents

    def run() -> None:
        for chunk in graph.stream(given, config, stream_mode=["values", "custom"]):
            take(chunk)

    async def arun() -> None:
        async for chunk in graph.astream(given, config, stream_mode=["values", "custom"]):
            take(chunk)

    try:
        await either(run, arun)
    finally:
        spends = [*out.get("usage", {}).items(), *reduce(add_usage, [*before, *made], Usage()).items()]
        spends.sort(key=lambda pair: pair[1]["calls"])  # of the two counts, the fuller is kept
        thread.add_usage({f"{name}/{role}": spend for role, spend in spends})
        thread.delegated += [call for turn, call in Thread(out).irreversible() if turn]
        thread.blocked_below |= bool(Thread(out).ledger.stopped)
    return out


def _share(thread: Thread) -> Limits:
    """One sub-agent's part of the limits that are left. Parallel calls cannot see each other's spend."""
    left = thread.left()
    calls = next((calls for message in reversed(thread.messages) if (calls := calls_of(message))), [])
    delegations = max(1, sum("input" in call["args"] for call in calls))
    return Limits(dollars=None if left.dollars is None else left.dollars / delegations, seconds=left.seconds)


async def _handed(thread: Thread, wanted: str) -> BaseMessage:
    reference, _, lines = wanted.partition(":")
    item = await find(thread, reference)
    try:
        text = "\n".join(line for _, line in lines_in(item["text"], read_range(lines)))
    except ValueError:
        raise ToolException(
            f'{wanted!r} is not a reference with lines, such as "{reference}:1-500".'
        ) from None
    return tagged(HumanMessage(f"[Handed over with the task: {item['label']}]\n{text}"), note="notice")
