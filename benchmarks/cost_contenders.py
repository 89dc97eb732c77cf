"""The systems that are compared. Each talks to the meter through its own OpenAI client.

Their tools only return recorded text: nothing that was recorded is ever run.
"""

import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from cost_server import INNER, OUTER, Server
from langchain.agents import create_agent
from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware, SummarizationMiddleware
from langchain_core.messages import BaseMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from context_sculpting.graph import SculptMiddleware, create_sculptor
from context_sculpting.review import Review
from context_sculpting.runs.replay.meter import Meter
from context_sculpting.runs.replay.recorded import recorded_tools
from context_sculpting.runs.replay.recording import Recording

OURS = "context-sculpting"

Say = Callable[[list[BaseMessage]], object]
"""Gives an agent the user's next messages, and lets it work until it answers."""


@dataclass(frozen=True)
class Contender:
    label: str
    package: str
    start: Callable[[Recording, str, int], Say]


def chat(url: str, window: int, name: str = INNER) -> ChatOpenAI:
    profile: Any = {"max_input_tokens": window}
    return ChatOpenAI(model=name, base_url=url, api_key="unused", use_responses_api=False, profile=profile)


def langgraph_agent(make: Callable[..., Any], model: ChatOpenAI, recording: Recording, **options: Any) -> Say:
    agent = make(
        model,
        tools=recorded_tools(recording),
        system_prompt=recording.system or None,
        checkpointer=InMemorySaver(),
        **options,
    )
    config = {"recursion_limit": 10**6, "configurable": {"thread_id": "1"}}
    return lambda messages: agent.invoke({"messages": [m.model_copy() for m in messages]}, config)


def sculptor(recording: Recording, url: str, window: int, review: Review | None = None) -> Say:
    options = {"outer": chat(url, 1_000_000, OUTER), "review": review} if review else {}
    make = partial(create_sculptor, max_turns=10_000, max_cost_usd=1_000)
    return langgraph_agent(make, chat(url, window), recording, **options)


def with_middleware(make: Callable[[ChatOpenAI, int], Sequence[Any]]) -> Callable[[Recording, str, int], Say]:
    def start(recording: Recording, url: str, window: int) -> Say:
        model = chat(url, window)
        return langgraph_agent(create_agent, model, recording, middleware=make(model, window))

    return start


def clearing(**options: Any) -> list[ContextEditingMiddleware]:
    return [ContextEditingMiddleware(edits=[ClearToolUsesEdit(**options)])]


def deep_agent(recording: Recording, url: str, window: int) -> Say:
    from deepagents import create_deep_agent

    own = create_deep_agent(chat(url, window)).nodes["tools"].bound.tools_by_name
    if taken := [tool.name for tool in recorded_tools(recording) if tool.name in own]:
        raise ValueError(f"Rename the recorded tool {taken[0]!r}: deepagents would run its own.")
    return langgraph_agent(create_deep_agent, chat(url, window), recording)


def strands_agent(recording: Recording, url: str, window: int) -> Say:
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
        model=OpenAIModel(client_args=client, model_id=INNER, context_window_limit=window),
        tools=[tool(**schema["function"]) for schema in recording.tools],
        system_prompt=recording.system or None,
        context_manager="auto",
        callback_handler=None,
    )
    return lambda messages: agent("\n".join(message.text for message in messages))


def ours(label: str, review: Review | None = None) -> Contender:
    return Contender(label, OURS, partial(sculptor, review=review))


CONTENDERS = {
    "sculptor": ours("Sculptor"),
    "middleware": Contender("`SculptMiddleware`", OURS, with_middleware(lambda *_: [SculptMiddleware()])),
    "adaptive": ours("Sculptor, adaptive review", Review()),
    "after-effects": ours('Sculptor, review with `answers="after_effects"`', Review(answers="after_effects")),
    "no-answers": ours("Sculptor, review with `answers=False`", Review(answers=False)),
    "every-turn": ours("Sculptor, every-turn review", Review(schedule="every_turn")),
    "none": Contender("No management", "langchain", with_middleware(lambda *_: [])),
    "summarization": Contender(
        "LangChain summarization",
        "langchain",
        with_middleware(lambda model, _: [SummarizationMiddleware(model, trigger=("fraction", 0.85))]),
    ),
    # Its default trigger is 100,000 tokens: half of the window that it was made for.
    "editing": Contender(
        "LangChain context editing",
        "langchain",
        with_middleware(lambda _, window: clearing(trigger=window // 2)),
    ),
    "masking": Contender(
        "Mask all but 10 results", "langchain", with_middleware(lambda *_: clearing(trigger=0, keep=10))
    ),
    "deepagents": Contender("deepagents", "deepagents", deep_agent),
    "strands": Contender('Strands `"auto"`', "strands-agents", strands_agent),
}


@dataclass(frozen=True)
class Played:
    meter: Meter
    cpu_seconds: float
    """The client's."""
    error: str | None


def play(contender: str, recording: Recording, window: int) -> Played:
    error = None
    with Server(recording, window) as server:
        started = time.process_time()
        say = CONTENDERS[contender].start(recording, server.url, window)
        try:
            for turn in recording.turns:
                if turn.before:
                    say(turn.before)
        except Exception as failure:  # to die of an overflow is a result
            error = f"{type(failure).__name__}: {failure}"[:200]
        return Played(server.meter, time.process_time() - started - server.cpu_seconds, error)
