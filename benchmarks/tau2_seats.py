"""Puts a sculptor in the agent's seat of Inspect AI's tau2 tasks. The customer, tools and scorer stay theirs.

A task owns the conversation, and calls its model's `generate_loop` for each message of the customer. So that
is the place to step in. Inspect's `agent_bridge` is for an agent that owns the conversation itself.
"""

from collections.abc import Generator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from anyio import CancelScope
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageTool,
    GenerateConfig,
    Model,
    ModelOutput,
    execute_tools,
    get_model,
)
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool, ToolCall, ToolDef
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver

from context_sculpting.core.usage import known_dollars
from context_sculpting.graph import create_sculptor
from context_sculpting.graph.sculptor import Sculptor

COST, BLOCKED = "agent_cost_usd", "blocked_calls"
"""Keys of a sample's metadata. The cost is None if a model has no known price."""

_CHANGE_NOTHING = ("get_", "find_", "list_", "search_", "calculate", "transfer_to_human_agents")
_NO_ANSWER = "I am sorry, I could not do that."
_THREAD: RunnableConfig = {"configurable": {"thread_id": "customer"}}

Reply = tuple[list[ChatMessage], ModelOutput]


@dataclass
class _Conversation:
    metadata: dict[str, Any]
    scope: CancelScope = field(default_factory=CancelScope)
    error: Exception | None = None
    graph: Sculptor | None = None
    ran: list[ChatMessage] = field(default_factory=list[ChatMessage])
    """The calls since the customer last spoke, with their results. A blocked call never gets here."""


_current: ContextVar[_Conversation] = ContextVar("conversation")


@solver
def failing_on_errors(converse: Solver) -> Solver:
    """The task ignores a model's errors and scores what is left, so a wrong key passes each refusal task."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        _current.set(conversation := _Conversation(state.metadata))
        state.metadata.update({COST: 0, BLOCKED: 0})
        with conversation.scope:
            state = await converse(state, generate)
        if conversation.error:
            raise conversation.error
        return state

    return solve


@contextmanager
def _turn() -> Generator[_Conversation]:
    conversation = _current.get()
    try:
        yield conversation
    except Exception as error:
        conversation.error = conversation.error or error
        conversation.scope.cancel()
        raise


class Customer(Model):
    """Inspect's model as it is, except that its errors end the conversation."""

    def __init__(self, name: str) -> None:
        model = get_model(name, config=GenerateConfig(max_retries=5))
        super().__init__(model.api, model.config)

    async def generate_loop(self, *args: Any, **options: Any) -> Reply:
        with _turn():
            return await super().generate_loop(*args, **options)


class Agent(Model):
    def __init__(self, settings: Mapping[str, Any]) -> None:
        """`settings` are keywords of `create_sculptor`."""
        create_sculptor(**settings)  # so that a missing key shows before anything is paid
        super().__init__(get_model("none").api, GenerateConfig())
        self._settings = settings

    async def generate_loop(self, input: Any, tools: Any = (), *_: Any, **__: Any) -> Reply:
        with _turn() as conversation:
            conversation.graph = conversation.graph or create_sculptor(
                **self._settings,
                system_prompt=input[0].text,
                tools=[_wrapped(tool, conversation) for tool in tools],
                checkpointer=InMemorySaver(),
            )
            conversation.ran = []
            out = await conversation.graph.ainvoke({"messages": input[-1].text}, _THREAD)
            spends, verdicts = out["usage"].values(), out.get("reviewer_verdicts", [])
            priced = all(spend["cost_usd"] is not None for spend in spends)
            conversation.metadata[COST] = known_dollars(spends) if priced else None
            conversation.metadata[BLOCKED] = sum(len(verdict.get("blocked", [])) for verdict in verdicts)
            if out["status"] == "unreviewed":
                raise RuntimeError(f"The reviewer is down. {verdicts[-1]['problem']}")
            answered = out["status"] in ("done", "success") and out["messages"][-1].type == "ai"
            output = ModelOutput.from_content(
                "sculptor", out["messages"][-1].text if answered else _NO_ANSWER
            )
            return [*conversation.ran, output.message], output


def _wrapped(tool: Tool, conversation: _Conversation) -> BaseTool:
    """Inspect still checks the arguments, runs the call, words its result and logs it."""
    own = ToolDef(tool)

    async def run(**arguments: Any) -> str:
        asked = ChatMessageAssistant(content="", tool_calls=[ToolCall(uuid4().hex, own.name, arguments)])
        [result], _ = await execute_tools([asked], [tool])
        conversation.ran += [asked, result]
        if isinstance(result, ChatMessageTool) and result.error:
            raise ToolException(f"Error: {result.error.message}")
        return result.text

    return StructuredTool(
        name=own.name,
        description=own.description,
        args_schema=own.parameters.model_dump(exclude_none=True),
        coroutine=run,
        handle_tool_error=True,
        metadata={"effects": "none" if own.name.startswith(_CHANGE_NOTHING) else "irreversible"},
    )
