"""A refund desk, the same in the graph, the middleware and a hand-written graph. Its models are scripted."""

from itertools import cycle

import pytest
from hosts import refund_tool
from langchain.agents import create_agent
from langchain_core.messages import SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from scripted import PASS, THREAD, Scripted, call, events, fetch, run
from shorthand import arun, back_to

from context_sculpting.graph import SculptMiddleware, add_sculptor, create_sculptor, sculpted

HOSTS = ("graph", "middleware", "hand-written")
STOP = back_to(None, "The total is 249.")
SORRY = "Sorry, I could not complete this request."
RULES = "The shop's rules."


def refund(amount):
    return call("refund", amount=amount)


def corrected(*wanted, reply=None):
    made = [{"name": name, "args": args} for name, args in wanted]
    return {"action": "rewrite_context", "reason": "SECRET-REASON", "calls": made or None, "reply": reply}


def waiting(request):
    """The calls that a review is about."""
    return request[-1].text.partition("These calls have not run yet:")[2].split("\nYour ")[0]


def judge(objection=STOP, answers=PASS, **options):
    """Objects to a call with 2490 in it."""

    def verdict(request):
        return answers if not waiting(request) else objection if "2490" in waiting(request) else PASS

    return Scripted(then=verdict, model_name="gpt-5.4", **options)


def outer(*verdicts, then=PASS, **options):
    return Scripted(*verdicts, then=then, model_name="gpt-5.4", **options)


class Desk:
    def __init__(self, host, way="sync"):
        self.host, self._play = host, run if way == "sync" else arun
        self.paid, self.saver = [], InMemorySaver()
        self.refund = refund_tool(self.paid)

    def open(self, script, outer=None, tools=(), earlier=(), later=(), **options):
        """`earlier` and `later` are other middleware. Options that are no settings go to `review`."""
        self.inner, self.outer = Scripted(*script) if isinstance(script, list) else script, outer
        tools = list({tool.name: tool for tool in [self.refund, fetch, *tools]}.values())
        own = {key: options.pop(key) for key in ("response_format", "state_schema") if key in options}
        saver = options.pop("checkpointer", self.saver)
        names = ("max_turns", "max_cost_usd", "max_seconds", "injectors", "context_manager")
        settings = {key: options.pop(key) for key in names if key in options}
        settings["review"] = {"schedule": "chat", **options}
        own |= {"tools": tools, "checkpointer": saver, "system_prompt": RULES}
        if self.host == "graph":
            self.agent = create_sculptor(self.inner, outer, **own, **settings)
        elif self.host == "middleware":
            middleware = [*earlier, SculptMiddleware(outer, **settings), *later]
            self.agent = create_agent(self.inner, middleware=middleware, **own)
        else:
            self.agent = _hand_written(self.inner, SculptMiddleware(outer, **settings), tools, saver)
        return self

    def run(self, given="Refund my order.", config=THREAD):
        self.out = self._play(self.agent, given, config)
        return self

    def resume(self, answer):
        """Give each waiting question the answer."""
        return self.run(Command(resume={question.id: answer for question in self._interrupts}))

    @property
    def _interrupts(self):
        return self.agent.get_state(THREAD).interrupts

    @property
    def questions(self):
        return [question.value for question in self._interrupts]

    def state(self, key):
        return self.out.get(key if self.host == "graph" else f"sculpt_{key}")

    @property
    def end(self):
        return [event for event in events(self.out, "end") if "agent" not in event][-1]

    @property
    def status(self):
        assert self.state("status") == self.end["status"]
        return self.end["status"]

    @property
    def said(self):
        """What a user reads last."""
        assert self.out["messages"][-1].type == "ai"
        return self.out["messages"][-1].text

    def verdicts(self, *keys):
        found = events(self.out, "verdict")
        return [tuple(map(event.get, keys)) if keys[1:] else event.get(keys[0]) for event in found]


def _hand_written(model, middleware, tools, saver):
    def agent(state):
        reply = sculpted(model).bind_tools(tools).invoke([SystemMessage(RULES), *state["messages"]])
        return {"messages": [reply]}

    builder = StateGraph(MessagesState).add_node(agent).add_node(ToolNode(tools))
    builder.add_edge(START, "agent").add_edge("tools", "agent")
    builder.add_conditional_edges("agent", tools_condition)
    return add_sculptor(builder, "agent", middleware).compile(saver)


def at(*places):
    """Gives a test its `desk`, once for each host and way."""
    return pytest.mark.parametrize("desk", places, indirect=True)


everywhere = at(*(f"{host} {way}" for host in HOSTS for way in ("sync", "async")))
in_each_host = at("graph sync", "middleware async", "hand-written sync")
in_middleware = at("middleware sync", "middleware async")


def in_turn(names, cases):
    """Parametrizes a test, with each case in the next host and way. All of each would take too long."""
    names = (names,) if isinstance(names, str) else names
    places = cycle(f"{host} {way}" for host, way in zip(HOSTS * 2, ("sync", "async") * 3, strict=True))
    rows = [(next(places), *(case if names[1:] else [case])) for case in cases]
    return pytest.mark.parametrize(("desk", *names), rows, indirect=["desk"])
