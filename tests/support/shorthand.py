"""Histories, tools and shorthand for the tests of the context, the reviewer and the graph."""

import asyncio
import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from scripted import THREAD, call, events, filler, references_in, run, text_in

from context_sculpting.context import ContextManager

IMAGE = {"type": "image", "base64": "aGVsbG8=", "mime_type": "image/png"}


def arun(graph, given="The task.", config=THREAD):
    """`run`, under async."""

    async def collect():
        out, seen = {}, []
        entry = {"messages": given} if isinstance(given, str | list) else given
        async for mode, value in graph.astream(entry, config, stream_mode=["values", "custom"]):
            if mode == "values":
                out = value
            else:
                seen.append(value)
        return {**out, "events": seen}

    return asyncio.run(collect())


both_ways = pytest.mark.parametrize("play", [run, arun], ids=["sync", "async"])


def managed(*strategies, **options):
    return ContextManager(strategies=strategies, **options)


def chat(count=20, tokens=100):
    """Alternating messages m0, m1, ..., and a new prompt."""
    said = [(HumanMessage, AIMessage)[n % 2](filler(f"m{n}", tokens)) for n in range(count)]
    return [*said, HumanMessage("The new prompt.")]


def shown(request, count=20):
    """Which messages of `chat` are in the request."""
    text = "\n" + text_in(request)
    return [n for n in range(count) if f"\nm{n} line 1 " in text]


def results_in(messages):
    return [message for message in messages if isinstance(message, ToolMessage)]


def warnings(out):
    return [event["message"] for event in events(out, "warning")]


def verdicts(out):
    return [event["action"] for event in events(out, "verdict")]


def reviewed(out):
    return [event["turn"] for event in events(out, "verdict")]


def tool_names(model):
    return [schema["function"]["name"] for schema in model.tools]


def retrieve(graph, inner, config=THREAD, **arguments):
    """The result that the model gets when it next calls `retrieve_context` so."""
    inner.script[:] = [call("retrieve_context", **arguments), "Found."]
    run(graph, "Look it up.", config)
    return results_in(inner.requests[-1])[-1]


def reachable(graph, messages, config=THREAD):
    """The text of the messages, and of all that their references lead to, for a graph with no store."""
    stash = graph.get_state(config).values.get("stash", {})
    texts, waiting, seen = [text_in(messages)], references_in(messages), set()
    while waiting:
        if (reference := waiting.pop()) not in seen:
            seen.add(reference)
            texts.append(stash[reference]["text"])
            waiting += references_in([HumanMessage(texts[-1])])
    return "\n".join(texts)


def as_sent(request):
    return [(m.type, json.dumps(m.content), getattr(m, "tool_calls", [])) for m in request]


def extends(later, earlier):
    return as_sent(later)[: len(earlier)] == as_sent(earlier)


def returning(*values, name="give", effects="none", **metadata):
    """A tool that returns or raises the values in turn, the last for ever. Its calls are in `made`."""
    made = []

    @tool(name)
    def give(what: str = ""):
        """Do something."""
        made.append(what)
        value = values[min(len(made), len(values)) - 1]
        value = value() if callable(value) else value
        if isinstance(value, BaseException):
            raise value
        return value

    give.metadata = {"made": made, **metadata, **({"effects": effects} if effects else {})}
    return give


def rewriting(*items, **fields):
    """An item is turns to keep, as "1-3", or a mapping."""
    context = [{"turns": item} if isinstance(item, str) else item for item in items]
    return {"action": "rewrite_context", "reason": "SECRET-REASON", "context": context, **fields}


def noted(text):
    """A note as the agent is sent it."""
    return f"[Automatic note, not from the user]\n{text}"


def saying(text, role="user"):
    return {"role": role, "text": text}


def back_to(turn, note=None, **fields):
    return {"action": "rollback", "reason": "SECRET-REASON", "turn": turn, "note": note, **fields}


def ending(status="success"):
    return {"action": "terminate", "reason": "SECRET-REASON", "status": status}
