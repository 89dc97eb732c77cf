"""Scripted models and tools. They prove the plumbing, and say nothing of a real model's judgement."""

import itertools
import json
import re
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import Field

from context_sculpting.graph import create_sculptor

THREAD = {"configurable": {"thread_id": "1"}}
PASS = {"action": "pass_through", "reason": "On track."}
_ids = itertools.count(1)


def call(name, /, **args):
    """A reply that makes one call."""
    return calls((name, args))


def calls(*wanted, text=""):
    made = [{"name": name, "args": args, "id": f"call_{next(_ids)}"} for name, args in wanted]
    return AIMessage(text, tool_calls=made)


def text_in(messages):
    return "\n".join(
        m.text + "".join(json.dumps(c["args"]) for c in getattr(m, "tool_calls", [])) for m in messages
    )


def references_in(messages):
    return re.findall(r"t\d+-[0-9a-f]{8}", text_in(messages))


def size_of(messages, tools=()):
    """A provider's count: four characters a token."""
    return (len(text_in(messages)) + len(json.dumps(tools) if tools else "")) // 4 + 3 * len(messages)


def check_valid(request):
    """What every provider demands."""
    waiting = []
    for message in request:
        if isinstance(message, ToolMessage):
            assert waiting and waiting.pop(0) == message.tool_call_id, "a result without its call"
        else:
            assert not waiting, "a call without its result"
            waiting = [made["id"] for made in getattr(message, "tool_calls", [])]
    assert not waiting, "a call without its result"
    assert not isinstance(request[-1], AIMessage), "the request ends with the assistant"


class Scripted(BaseChatModel):
    """Plays `script`, and then gives `then` for ever.

    An item is text, a reply, a verdict as a dict, an exception, or a function of the request that gives one.
    Like a provider, it refuses a request that is invalid or over its window, and reports usage.
    """

    script: list[Any] = Field(default_factory=list)
    then: Any = "Done."
    window: int = 128_000
    count: Any = size_of
    """How it counts a request's tokens."""
    model_name: str = "gpt-5.4-mini"
    requests: list[Any] = Field(default_factory=list)
    refused: list[Any] = Field(default_factory=list)
    tools: list[Any] = Field(default_factory=list)

    def __init__(self, *script, **options):
        options.setdefault("profile", {"max_input_tokens": options.get("window", 128_000)})
        super().__init__(script=list(script), **options)

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        tools = [made if isinstance(made, dict) else convert_to_openai_tool(made) for made in tools]
        self.tools[:] = tools
        return self.bind(tools=tools)

    def _generate(self, messages, stop=None, run_manager=None, tools=(), **options):
        check_valid(messages)
        if (size := self.count(messages, tools)) > self.window:
            self.refused.append(messages)
            raise ValueError(f"This model's maximum context length is {self.window} tokens.")
        self.requests.append(messages)
        item = self.script.pop(0) if self.script else self.then
        item = item(messages) if callable(item) else item
        if isinstance(item, BaseException):
            raise item
        item = json.dumps(item) if isinstance(item, dict) else item
        reply = AIMessage(item) if isinstance(item, str) else item.model_copy()
        output = size_of([reply])
        reply.usage_metadata = {"input_tokens": size, "output_tokens": output, "total_tokens": size + output}
        return ChatResult(generations=[ChatGeneration(message=reply)])


def reviewer(verdicts=None, **options):
    """Gives `verdicts[n]` whenever it is asked after turn n, and else passes."""

    def judge(request):
        turn = int(re.findall(r"^# Review after turn (\d+)", text_in(request), re.MULTILINE)[-1])
        verdict = (verdicts or {}).get(turn, PASS)
        return verdict(request) if callable(verdict) else verdict

    return Scripted(then=judge, **{"model_name": "gpt-5.4", **options})


def filler(label, tokens):
    """So many tokens of numbered lines, which no other label's text shares."""
    lines = (f"{label} line {n} ".ljust(39, ".") + "\n" for n in range(1, tokens // 10 + 2))
    return "".join(lines)[: tokens * 4]


@tool
def fetch(label: str, tokens: int = 10) -> str:
    """Get some text."""
    return filler(label, tokens)


fetch.metadata = {"effects": "none"}


def fetches(count, tokens=10, label="doc"):
    return [call("fetch", label=f"{label}{n}", tokens=tokens) for n in range(1, count + 1)]


def sculptor(inner, outer=None, **options):
    return create_sculptor(inner, outer, **{"tools": [fetch], "checkpointer": InMemorySaver(), **options})


def run(graph, given="The task.", config=THREAD):
    """The output, with the run's events under "events". `given` is a message, a list, or any input."""
    given = {"messages": given} if isinstance(given, str | list) else given
    out, events = {}, []
    for mode, value in graph.stream(given, config, stream_mode=["values", "custom"]):
        if mode == "values":
            out = value
        else:
            events.append(value)
    return {**out, "events": events}


def events(out, *kinds):
    return [event for event in out["events"] if event["type"] in kinds]
