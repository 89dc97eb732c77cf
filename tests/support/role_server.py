"""One mock server plays all three roles of a graph."""

import re

from loopback import Reply
from scripted import PASS, THREAD, sculptor

from context_sculpting.context import ContextManager, Offload


def role_of(request):
    return "outer" if request.schema else "inner" if request.tools else "summarizer"


def fetching(number, tokens=300):
    calls = tuple(("fetch", {"label": f"doc{number}{part}", "tokens": tokens}) for part in "ab")
    return Reply(f"Step {number}.", calls)


class Roles:
    """`faults` has, by role, what the server does before it plays that role properly."""

    def __init__(self, turns, verdicts=None, **faults):
        self.turns, self.verdicts, self.faults = list(turns), verdicts or {}, faults

    def __call__(self, request):
        role = role_of(request)
        if self.faults.get(role):
            return self.faults[role].pop(0)
        if role == "outer":
            return self.verdicts.get(int(re.findall(r"# Review after turn (\d+)", request.text)[-1]), PASS)
        if role == "summarizer":
            return "The early documents were fetched."
        return self.turns.pop(0) if self.turns else "Done."


def graph_on(wire, server, model_options=None, **options):
    """It reviews each turn, and summarizes from 2,000 tokens on."""
    summarize = Offload.summarize("*").when(utilization=0.1, preserve_recent=3)
    inner, outer = (wire.setting(server, name, **model_options or {}) for name in (wire.inner, wire.outer))
    defaults = {
        "review": "every_turn",
        "context_manager": ContextManager(strategies=[summarize]),
        "window": 20_000,
    }
    return sculptor(inner, outer, system_prompt="Be brief.", **defaults | options)


def play(graph, streaming=False):
    """The output, with the events, and the text that streamed."""
    out, events, streamed = {}, [], ""
    modes = ["values", "custom", *(["messages"] if streaming else [])]
    for mode, value in graph.stream({"messages": "The task."}, THREAD, stream_mode=modes):
        if mode == "values":
            out = value
        elif mode == "custom":
            events.append(value)
        else:
            streamed += value[0].text
    return {**out, "events": events, "streamed": streamed}
