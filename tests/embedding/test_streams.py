"""Through the real OpenAI client, which streams in pieces."""

import asyncio
import json
from collections import Counter, defaultdict
from dataclasses import replace

import pytest
from desk import HOSTS, Desk, refund
from hosts import host
from langchain_core.callbacks import BaseCallbackHandler
from langchain_openai import ChatOpenAI
from openai_server import OpenAIServer, Reply, call
from pydantic import TypeAdapter
from scripted import PASS, THREAD, Scripted, sculptor

from context_sculpting.context import ContextInjector, ContextManager, Offload
from context_sculpting.graph import Event, SculptMiddleware

REWRITE = {
    "action": "rewrite_context",
    "reason": "Noise.",
    "context": [{"turns": "1-2"}, {"role": "assistant", "text": "Rewritten."}],
}
BACK = {"action": "rollback", "turn": 2, "reason": "No.", "note": "A lesson."}


class Roles(BaseCallbackHandler):
    def __init__(self):
        self.started = []

    def on_chat_model_start(self, serialized, messages, *, metadata, name, **_):
        self.started.append((name, metadata["sculpt_role"]))


def play(how, *inner):
    """The chunks and roles of a run that has a summary, a sub-agent, a rewrite and a rollback."""
    inner = inner or (
        replace(call("fetch", label="doc", tokens=3_000), text="Reading."),
        call("helper", input="Help."),
        "First try.",
        "Second try.",
        "The answer.",
    )
    verdicts = {"turn 3": REWRITE, "turn 4": BACK}
    replies = iter(inner)

    def respond(request):
        if request.model == "gpt-5.4":
            asked = request.text.rpartition("# Review after ")[2][:6]
            return verdicts.get(asked, PASS)
        return next(replies) if request.model == "gpt-5.4-mini" else "Words of another model."

    async def gather(chunks):
        return [chunk async for chunk in chunks]

    with OpenAIServer(respond) as server:
        small, roles = server.setting("gpt-5.4-nano"), Roles()
        graph = sculptor(
            server.setting("gpt-5.4-mini"),
            server.setting("gpt-5.4"),
            subagents={"helper": {"inner": small}},
            review={"schedule": "every_turn", "cooldown": 0},
            context_manager=ContextManager(
                strategies=[Offload.summarize("tool_results").when(threshold=2_000)], summarizer=small
            ),
        )
        arguments = {"messages": "The task."}, {**THREAD, "callbacks": [roles]}
        options = {"stream_mode": ["messages", "custom"], "subgraphs": True}
        stream = getattr(graph, how)(*arguments, **options)
        chunks = list(stream) if how == "stream" else asyncio.run(gather(stream))
    return [(mode, value) for namespace, mode, value in chunks], roles.started


@pytest.fixture(params=["stream", "astream"])
def played(request):
    return play(request.param)


def of(mode, chunks):
    return [value for kind, value in chunks if kind == mode]


def texts_by_id(chunks):
    texts = defaultdict(str)
    for message, _ in of("messages", chunks):
        if message.type != "tool":
            texts[message.id] += message.text
    return texts


def test_the_messages_stream_has_only_the_inner_models_tokens_and_its_results(played):
    chunks, _ = played
    assert list(texts_by_id(chunks).values()) == ["Reading.", "", "First try.", "Second try.", "The answer."]
    assert {m.type for m, _ in of("messages", chunks)} == {"AIMessageChunk", "tool"}
    assert [m.name for m, _ in of("messages", chunks) if m.type == "tool"] == ["fetch", "helper"]


def test_events_are_typed_json_and_come_once(played):
    events = of("custom", played[0])
    assert TypeAdapter(list[Event]).validate_json(json.dumps(events), strict=True) == events
    kinds = Counter(event["type"] for event in events if "agent" not in event)
    assert (kinds["turn"], kinds["rewrite"], kinds["rollback"], kinds["end"]) == (5, 1, 1, 1)
    assert [event["type"] for event in events if "agent" in event] == ["call", "turn", "end"]


def test_callbacks_name_each_role(played):
    roles = Counter(played[1])
    assert roles == {("inner", "inner"): 6, ("outer", "outer"): 5, ("summarizer", "summarizer"): 1}


def test_a_front_end_can_hold_the_answer_or_take_back_by_id(played):
    chunks, _ = played
    shown, events = texts_by_id(chunks), of("custom", chunks)
    withdrawn = [id for event in events for id in event.get("withdrawn", [])]
    assert [shown[id] for id in withdrawn] == ["First try.", "Second try."]
    assert events[-1]["type"] == "end"
    assert shown[events[-1]["message_id"]] == events[-1]["answer"] == "The answer."


@pytest.mark.parametrize("how", ["stream", "astream"])
@pytest.mark.parametrize("cut", ["close", "drop"])
def test_the_tokens_of_a_failed_attempt_are_withdrawn(monkeypatch, how, cut):
    monkeypatch.setattr("context_sculpting.models.route.MAX_WAIT", 0)
    chunks, _ = play(how, Reply("Half an answer.", cut=cut), "The answer.")
    assert left_on_screen(chunks) == ["The answer."]


def stream_in_middleware(*replies):
    with OpenAIServer(replies) as server:
        model = ChatOpenAI(model="gpt-5.4-mini", base_url=server.url, api_key="unused")
        agent = host(model, SculptMiddleware())
        return list(agent.stream({"messages": "The task."}, THREAD, stream_mode=["messages", "custom"]))


def test_the_middleware_withdraws_what_it_asks_for_again():
    assert left_on_screen(stream_in_middleware("  ", "The answer.")) == ["The answer."]


def test_the_middleware_takes_no_half_of_a_stream_for_an_answer():
    with pytest.raises(Exception, match="require_finish_signal"):
        stream_in_middleware(Reply("Half an answer.", cut="close"))


def left_on_screen(chunks):
    withdrawn = {id for event in of("custom", chunks) for id in event.get("withdrawn", [])}
    return [text for id, text in texts_by_id(chunks).items() if id not in withdrawn]


@pytest.mark.parametrize("kind", HOSTS)
@pytest.mark.parametrize("way", ["sync", "async"])
def test_a_model_that_a_users_function_calls_is_not_streamed(kind, way):
    side = Scripted(then="Aside.")

    async def rule(_):
        await side.ainvoke("Is it allowed?")

    injector = ContextInjector(lambda _: side.invoke("What is new?").text)
    agent = Desk(kind).open([refund(5), "Paid."], rules=[rule], injectors=[injector]).agent
    given = {"input": {"messages": "Go."}, "config": THREAD, "stream_mode": "messages"}

    async def collect():
        return [chunk async for chunk in agent.astream(**given)]

    chunks = list(agent.stream(**given)) if way == "sync" else asyncio.run(collect())
    assert {request[0].text for request in side.requests} == {"Is it allowed?", "What is new?"}
    assert "".join(message.text for message, _ in chunks if message.type != "tool") == "Paid."
