"""The systems that are compared. Each talks to the meter through its own OpenAI client.

Their tools only return recorded text: nothing that was recorded is ever run.
"""

import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from cost_server import Server
from cost_sets import Set
from langchain.agents import create_agent
from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware
from langchain_core.messages import BaseMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from context_sculpting.graph import SculptMiddleware, create_sculptor
from context_sculpting.runs.recordings import Recording
from context_sculpting.runs.replay.meter import Meter
from context_sculpting.runs.replay.recorded import recorded_tools

OURS = "context-sculpting"

Say = Callable[[list[BaseMessage]], object]
"""Gives an agent the user's next messages, and lets it work until it answers."""


Start = Callable[[Recording, str, Set], Say]


@dataclass(frozen=True)
class Contender:
    label: str
    package: str
    start: Start


def chat(name: str, url: str, window: int) -> ChatOpenAI:
    profile: Any = {"max_input_tokens": window}
    return ChatOpenAI(model=name, base_url=url, api_key="unused", use_responses_api=False, profile=profile)


def langgraph_agent(
    make: Callable[..., Any], recording: Recording, url: str, setup: Set, **options: Any
) -> Say:
    tools, usual = recorded_tools(recording), "none" if setup.writes else "workspace"
    for tool in tools:
        tool.metadata = {"effects": "irreversible" if tool.name.startswith(setup.writes) else usual}
    agent = make(
        chat(setup.inner, url, setup.window),
        tools=tools,
        system_prompt=recording.system or None,
        checkpointer=InMemorySaver(),
        **options,
    )
    config = {"recursion_limit": 10**6, "configurable": {"thread_id": "1"}}
    return lambda messages: agent.invoke({"messages": [m.model_copy() for m in messages]}, config)


def sculptor(recording: Recording, url: str, setup: Set, review: str | None = None) -> Say:
    options = {"outer": chat(setup.outer, url, 1_000_000), "review": review} if review else {}
    return langgraph_agent(
        create_sculptor, recording, url, setup, max_turns=None, max_cost_usd=None, **options
    )


def with_middleware(make: Callable[[int], Sequence[Any]]) -> Start:
    def start(recording: Recording, url: str, setup: Set) -> Say:
        return langgraph_agent(create_agent, recording, url, setup, middleware=make(setup.window))

    return start


def editing(window: int) -> list[ContextEditingMiddleware]:
    """Its default trigger is 100,000 tokens: half of the window that it was made for."""
    return [ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=window // 2)])]


def deep_agent(recording: Recording, url: str, setup: Set) -> Say:
    from deepagents import create_deep_agent

    own = create_deep_agent(chat(setup.inner, url, setup.window)).nodes["tools"].bound.tools_by_name
    if taken := [tool.name for tool in recorded_tools(recording) if tool.name in own]:
        raise ValueError(f"Rename the recorded tool {taken[0]!r}: deepagents would run its own.")
    return langgraph_agent(create_deep_agent, recording, url, setup)


def strands_agent(recording: Recording, url: str, setup: Set) -> Say:
    from strands import Agent
    from strands.models.openai import OpenAIModel
    from strands.tools.tools import PythonAgentTool

    def recorded(use: dict[str, Any], **_: object) -> dict[str, Any]:
        text = str(recording.results[use["toolUseId"]].text)
        return {"toolUseId": use["toolUseId"], "status": "success", "content": [{"text": text}]}

    def tool(name: str, description: str, parameters: dict[str, Any]) -> PythonAgentTool:
        spec = {"name": name, "description": description, "inputSchema": {"json": deepcopy(parameters)}}
        return PythonAgentTool(name, spec, recorded)

    client = {"base_url": url, "api_key": "unused"}
    agent = Agent(
        model=OpenAIModel(client_args=client, model_id=setup.inner, context_window_limit=setup.window),
        tools=[tool(**schema["function"]) for schema in recording.tools],
        system_prompt=recording.system or None,
        context_manager="auto",
        callback_handler=None,
    )
    return lambda messages: agent("\n".join(message.text for message in messages))


def ours(label: str, review: str | None = None) -> Contender:
    return Contender(label, OURS, partial(sculptor, review=review))


CONTENDERS = {
    "sculptor": ours("Sculptor"),
    "middleware": Contender("`SculptMiddleware`", OURS, with_middleware(lambda _: [SculptMiddleware()])),
    "chat": ours('Sculptor, `review="chat"`', "chat"),
    "adaptive": ours('Sculptor, `review="adaptive"`', "adaptive"),
    "every-turn": ours('Sculptor, `review="every_turn"`', "every_turn"),
    "none": Contender("No management", "langchain", with_middleware(lambda _: [])),
    "editing": Contender("LangChain context editing", "langchain", with_middleware(editing)),
    "deepagents": Contender("deepagents", "deepagents", deep_agent),
    "strands": Contender('Strands `"auto"`', "strands-agents", strands_agent),
}


@dataclass(frozen=True)
class Played:
    meter: Meter
    cpu_seconds: float
    """The client's."""
    error: str | None


def play(contender: str, recording: Recording, setup: Set) -> Played:
    error = None
    with Server(recording, setup.window) as server:
        started = time.process_time()
        say = CONTENDERS[contender].start(recording, server.url, setup)
        try:
            for turn in recording.turns:
                if turn.before:
                    say(turn.before)
        except Exception as failure:  # to die of an overflow is a result
            error = f"{type(failure).__name__}: {failure}"[:200]
        server.meter.outer = setup.outer if server.meter.reviews else None
        return Played(server.meter, time.process_time() - started - server.cpu_seconds, error)
