"""The graph against llama-server and Ollama, each with a window of 2,048 tokens."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from model_calls import Watched, ask
from scripted import Scripted, events, run, sculptor

from context_sculpting.core.io import run_blocking
from context_sculpting.models import Overflow, make_model, was_cut_off


@pytest.fixture(params=["llama", "ollama"])
def setting(request):
    return request.getfixturevalue(request.param)


@tool
def weather(city: str) -> str:
    """Get the weather in a city."""
    return f"It is sunny in {city}."


def example(city):
    """So small a model makes a call only after it has seen two."""
    made = {"name": "weather", "args": {"city": city}, "id": f"call_{city}"}
    return [
        HumanMessage(f"What is the weather in {city}?"),
        AIMessage("", tool_calls=[made]),
        ToolMessage(f"It is sunny in {city}.", tool_call_id=made["id"]),
        AIMessage(f"It is sunny in {city}."),
    ]


def test_the_window_is_found(setting):
    thread = Watched()
    assert run_blocking(make_model(setting).window(thread)) == 2048
    assert thread.warnings == []


def test_max_tokens_holds(setting):
    reply = ask(make_model({**setting, "max_tokens": 5}), messages=[HumanMessage("Tell me a long story.")])
    assert was_cut_off(reply) and reply.usage_metadata["output_tokens"] == 5


def test_a_real_call_is_run_and_real_usage_is_counted(setting):
    graph = sculptor({**setting, "max_tokens": 60}, tools=[weather], context_manager=False, max_turns=2)
    out = run(graph, [*example("Paris"), *example("Lima"), HumanMessage("What is the weather in Oslo?")])
    call, result, answer = out["messages"][9:12]
    assert [(made["name"], made["args"]) for made in call.tool_calls] == [("weather", {"city": "Oslo"})]
    assert result.text == "It is sunny in Oslo."
    for key in ("input_tokens", "output_tokens"):
        assert out["usage"]["inner"][key] == call.usage_metadata[key] + answer.usage_metadata[key] > 0
    assert events(out, "warning") == []


def test_a_real_verdict_fits_the_schema(setting):
    """So small a model often rambles up to the length limit, so it gets several tries."""
    for seed in range(8):
        outer = {**setting, "max_tokens": 300, "frequency_penalty": 2, "temperature": 0.8, "seed": seed}
        out = run(sculptor(Scripted("Four."), outer, tools=[], max_turns=1), "What is 2 + 2?")
        if (verdict := events(out, "verdict")[0])["proposed"]:
            break
    assert verdict["proposed"] in ("pass_through", "rewrite_context", "rollback", "terminate")
    assert out["usage"]["outer"]["output_tokens"] > 0


def test_an_overflow_is_noticed_and_the_run_recovers(setting):
    """The window is set too large. Ollama answers such a request, with the old messages left out."""
    history = [
        HumanMessage("Say hello."),
        AIMessage("Hello."),
        HumanMessage("word " * 3000),
        AIMessage("I have read it."),
        HumanMessage("Say hello again."),
    ]
    model = {**setting, "max_tokens": 20, "window": 50_000}
    with pytest.raises(Overflow) as raised:
        ask(make_model(model), messages=history)
    assert raised.value.limit == 2048

    out = run(sculptor(model, tools=[], max_turns=1), history)
    [turn] = events(out, "turn")
    assert turn["window"] == 2048 > turn["context_tokens"]
    assert events(out, "compaction")
