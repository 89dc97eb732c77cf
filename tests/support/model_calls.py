"""Ask a model outside a graph, over each provider's wire format."""

import asyncio
from dataclasses import dataclass, field

import pytest
from anthropic_server import AnthropicServer
from claude_routes import BedrockServer, GatewayServer, OpenRouterServer
from gemini_server import GeminiServer
from langchain_core.messages import HumanMessage, SystemMessage
from openai_server import AzureServer, DeepSeekServer, OpenAIServer

from context_sculpting.core.io import run_blocking
from context_sculpting.core.thread import CALLER, NO_LIMITS, Caller, Thread

QUESTION = [SystemMessage("Be brief."), HumanMessage("What is in the box?")]
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "look",
            "description": "Look at a thing.",
            "parameters": {"type": "object", "properties": {"at": {"type": "string"}}},
        },
    }
]


@dataclass(frozen=True)
class Wire:
    server: type
    inner: str
    outer: str
    package: str = "langchain_openai"
    options: dict = field(default_factory=dict)

    def serve(self, respond):
        pytest.importorskip(self.package)
        return self.server(respond)

    def setting(self, server, model=None, **options):
        return server.setting(model or self.inner, **self.options, **options)


WIRES = {
    "chat": Wire(OpenAIServer, "gpt-5.4-mini", "gpt-5.4"),
    "responses": Wire(OpenAIServer, "gpt-5.4-mini", "gpt-5.4", options={"use_responses_api": True}),
    "azure": Wire(AzureServer, "gpt-5.4-mini", "gpt-5.4"),
    "anthropic": Wire(AnthropicServer, "claude-sonnet-5-5", "claude-opus-5-5", "langchain_anthropic"),
    "gemini": Wire(
        GeminiServer,
        "gemini-3-flash-preview",
        "gemini-3.1-pro-preview",
        "langchain_google_genai",
    ),
}
ROUTES = WIRES | {
    "new-chat": Wire(OpenAIServer, "gpt-6.1-terra", "gpt-6.2-sol", options={"use_responses_api": False}),
    "new-responses": Wire(OpenAIServer, "gpt-6.1-terra", "gpt-6.2-sol"),
    "bedrock": Wire(
        BedrockServer, "us.anthropic.claude-sonnet-5-5", "us.anthropic.claude-opus-5-5", "langchain_aws"
    ),
    "openrouter": Wire(
        OpenRouterServer,
        "anthropic/claude-sonnet-5.5",
        "anthropic/claude-opus-5.5",
        "langchain_openrouter",
        {"window": 200_000},
    ),
    "gateway": Wire(GatewayServer, "claude-sonnet-5-5", "claude-opus-5-5", options={"window": 200_000}),
    "deepseek": Wire(DeepSeekServer, "deepseek-v4-flash", "deepseek-v4-pro", "langchain_deepseek"),
}


def on_routes(*names):
    """With no names, on all."""
    return pytest.mark.parametrize(
        "wire", [ROUTES[name] for name in names or ROUTES], ids=names or list(ROUTES)
    )


every_wire = pytest.mark.parametrize("wire", WIRES.values(), ids=WIRES)


class Watched(Thread):
    """A new thread that keeps its events."""

    def __init__(self, limits=NO_LIMITS, agent=(), **config):
        self.events = []
        caller = Caller(record=lambda event, _: self.events.append(event), agent=agent)
        super().__init__(
            {}, limits, {**config, "configurable": {CALLER: caller, **config.get("configurable", {})}}
        )

    @property
    def warnings(self):
        return [event["message"] for event in self.events if event["type"] == "warning"]


def ask(model, thread=None, messages=QUESTION, role="inner", **options):
    return run_blocking(model.ask(thread or Watched(), role, messages, **options))


def ask_async(model, thread=None, messages=QUESTION, role="inner", **options):
    return asyncio.run(model.ask(thread or Watched(), role, messages, **options))


def record_waits(monkeypatch):
    """Back-off takes no time. The list gets the seconds that it would have taken."""
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr("context_sculpting.core.io.sleep", sleep)
    return waits
