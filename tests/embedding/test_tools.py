"""Each case runs in `create_agent` too, and must come out the same."""

import asyncio
import threading
from dataclasses import dataclass
from typing import Annotated, Any

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from pydantic import BaseModel
from scripted import THREAD, Scripted, call, calls, fetch, run, sculptor, size_of
from typing_extensions import TypedDict

from context_sculpting.graph import SettingsError, create_sculptor


class Shop(AgentState):
    cart: list[str]


@dataclass
class User:
    name: str


class Weather(BaseModel):
    degrees: int


class WeatherDict(TypedDict):
    degrees: int


@dataclass
class WeatherData:
    degrees: int


def invoke(graph, given, **options):
    return graph.invoke(given, THREAD, **options)


def ainvoke(graph, given, **options):
    return asyncio.run(graph.ainvoke(given, THREAD, **options))


@pytest.fixture(params=[invoke, ainvoke])
def both(request):
    def both(script, tools, inputs=({"messages": "Go."},), context=None, around=None, **options):
        """The texts and the other keys of the last output, which are the same for both agents."""
        outcomes = []
        for make in (create_agent, create_sculptor):
            saved = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
            graph = make(Scripted(*script), tools=tools, **options, **({} if around else saved))
            graph = around(graph).compile(**saved) if around else graph
            outs = [request.param(graph, given, context=context) for given in inputs]
            outcomes.append(list(map(comparable, outs)))
        assert outcomes[0] == outcomes[1]
        return outcomes[1][-1]

    return both


def comparable(out):
    ours = ("usage", "status", "estimated_saving", "reviewer_verdicts", "__interrupt__")
    rest = {key: value for key, value in out.items() if key not in ours}
    return rest | {
        "messages": [m.text for m in out["messages"]],
        "results": [(m.name, m.status, m.artifact) for m in out["messages"] if m.type == "tool"],
        "asked": [asked.value for asked in out.get("__interrupt__", [])],
    }


def test_the_runtime(both):
    @tool
    def look(runtime: ToolRuntime[User]) -> str:
        """Look around."""
        runtime.store.put(("users",), "last", {"name": runtime.context.name})
        state, thread = runtime.state, runtime.config["configurable"]["thread_id"]
        ours = runtime.tool_call_id == state["messages"][-1].tool_calls[0]["id"]
        return f"{runtime.store.get(('users',), 'last').value} {state['cart']} {thread} {ours}"

    given = [{"messages": "Go.", "cart": ["tea"]}]
    out = both([call("look")], [look], given, User("someone"), state_schema=Shop, context_schema=User)
    assert out["messages"][2] == "{'name': 'someone'} ['tea'] 1 True"


def test_injected_arguments_cannot_be_forged_by_the_model(both):
    @tool
    def look(
        cart: Annotated[list, InjectedState("cart")],
        store: Annotated[Any, InjectedStore()],
        config: RunnableConfig,
    ) -> str:
        """Look around."""
        return f"{cart} {type(store).__name__} {config['configurable']['thread_id']}"

    out = both(
        [call("look", cart=["gold"])], [look], [{"messages": "Go.", "cart": ["tea"]}], state_schema=Shop
    )
    assert out["messages"][2] == "['tea'] InMemoryStore 1"


@pytest.mark.parametrize("goto", [(), END, "model"])
def test_a_command(both, goto):
    @tool
    def buy(item: str, id: Annotated[str, InjectedToolCallId]) -> Command:
        """Buy it."""
        return Command(
            goto=goto, update={"cart": [item], "messages": [ToolMessage("Bought.", tool_call_id=id)]}
        )

    out = both([call("buy", item="tea")], [buy], state_schema=Shop)
    assert (out["cart"], out["messages"]) == (["tea"], ["Go.", "", "Bought.", "Done."])


def test_a_command_to_the_parent(both):
    @tool
    def transfer(runtime: ToolRuntime) -> Command:
        """Hand over."""
        said = [runtime.state["messages"][-1], ToolMessage("Over.", tool_call_id=runtime.tool_call_id)]
        return Command(goto="desk", graph=Command.PARENT, update={"messages": said})

    def around(agent):
        builder = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent")
        return builder.add_node("desk", lambda _: {"messages": [("ai", "Desk here.")]})

    out = both([call("transfer"), "Back."], [transfer], around=around)
    assert out["messages"] == ["Go.", "", "Over.", "Desk here."]
    out = both([call("transfer"), "Back."], [transfer], [{"messages": "Go."}] * 2, around=around)
    assert out["messages"][4:] == ["Go.", "Back."]


def test_an_artifact(both):
    @tool(response_format="content_and_artifact")
    def plot():
        """Draw."""
        return "Drawn.", {"points": [1, 2]}

    assert both([call("plot")], [plot])["results"] == [("plot", "success", {"points": [1, 2]})]


def test_an_artifact_outlasts_the_shortening_of_its_text():
    @tool(response_format="content_and_artifact")
    def plot():
        """Draw."""
        return "Drawn.\n" * 9_000, {"points": [1, 2]}

    result = run(sculptor(Scripted(call("plot")), tools=[plot]))["messages"][2]
    assert len(result.text) < 20_000 and result.artifact == {"points": [1, 2]}


def test_return_direct(both):
    @tool(return_direct=True)
    def final() -> str:
        """End."""
        return "The end."

    @tool
    def other() -> str:
        """Go on."""
        return "More."

    assert both([call("final")], [final, other])["messages"] == ["Go.", "", "The end."]
    assert both([call("final")], [final, other], [{"messages": "Go."}] * 2)["messages"][-1] == "Done."
    assert both([calls(("final", {}), ("other", {}))], [final, other])["messages"][-1] == "Done."


def test_an_interrupt_runs_only_its_own_call_again(both):
    charges = []

    @tool
    def ask() -> str:
        """Ask a person."""
        return interrupt("Sure?") + interrupt("Really?")

    @tool
    def charge() -> str:
        """Charge the card."""
        charges.append(1)
        return "Charged."

    inputs = [{"messages": "Go."}, Command(resume="Yes."), Command(resume=" Really.")]
    out = both([calls(("ask", {}), ("charge", {}))], [ask, charge], inputs)
    assert out["messages"] == ["Go.", "", "Yes. Really.", "Charged.", "Done."]
    assert len(charges) == 2  # once for each agent


def test_parallel_calls_run_in_parallel(both):
    barrier = threading.Barrier(4, timeout=30)

    @tool
    def meet(name: str) -> str:
        """Wait for the others."""
        barrier.wait()
        return name

    assert both([calls(*[("meet", {"name": name}) for name in "abcd"])], [meet])["messages"][2:-1] == [
        *"abcd"
    ]


def test_an_unknown_tool_and_bad_arguments_go_back_to_the_model(both):
    @tool
    def double(number: int) -> int:
        """Double it."""
        return number * 2

    out = both([call("double", number="many")], [double])
    assert out["results"] == [("double", "error", None)] and out["messages"][-1] == "Done."
    assert run(sculptor(Scripted(call("treble"))))["messages"][2].status == "error"


@pytest.mark.parametrize("how", [invoke, ainvoke])
def test_an_async_only_tool_runs_either_way(how):
    @tool
    async def nap(runtime: ToolRuntime) -> str:
        """Sleep."""
        await asyncio.sleep(0)
        return f"{runtime.state['messages'][0].text} {interrupt('Wake?')}"

    graph = sculptor(Scripted(call("nap")), tools=[nap])
    assert how(graph, {"messages": "Go."})["__interrupt__"][0].value == "Wake?"
    assert how(graph, Command(resume="Yes."))["messages"][2].text == "Go. Yes."


def test_a_tools_own_events_reach_the_custom_stream():
    @tool
    def work(runtime: ToolRuntime) -> str:
        """Work."""
        runtime.stream_writer("half")
        get_stream_writer()("all")
        return "ok"

    out = run(sculptor(Scripted(call("work")), tools=[work]))
    assert [event for event in out["events"] if isinstance(event, str)] == ["half", "all"]


@pytest.mark.parametrize(
    ("schema", "answer"),
    [
        (Weather, Weather(degrees=21)),
        (WeatherDict, {"degrees": 21}),
        (WeatherData, WeatherData(21)),
        (Weather.model_json_schema(), {"degrees": 21}),
    ],
)
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_structured_answer(schema, answer, wrapped):
    name = getattr(schema, "__name__", "Weather")
    for make in (create_agent, create_sculptor):
        inner = Scripted(call(name, degrees=21))
        form = ToolStrategy(schema) if wrapped or make is create_agent else schema
        assert make(inner, response_format=form).invoke({"messages": "Go."})["structured_response"] == answer


def test_a_union_is_refused_rather_than_cut_to_its_first_type():
    with pytest.raises(SettingsError, match="not a union"):
        sculptor(Scripted(), response_format=Weather | WeatherData)


def test_a_bad_structured_answer_is_asked_for_again_and_an_old_one_does_not_linger():
    inner = Scripted(
        "Warm.", call("Weather", degrees="warm"), call("Weather", degrees=21), then=call("fetch", label="x")
    )
    graph = sculptor(inner, response_format=Weather, max_turns=3)
    assert run(graph)["structured_response"] == Weather(degrees=21)
    out = run(graph, "And tomorrow?")
    assert (out["status"], out["structured_response"]) == ("max_turns", None)


def test_an_answer_that_breaks_its_json_schema_is_asked_for_again():
    form = {"title": "Bugs", "type": "object", "properties": {"count": {"type": "integer", "minimum": 0}}}
    inner = Scripted(call("Bugs", count="many"), call("Bugs", count=-1), call("Bugs", count=2))
    assert run(sculptor(inner, response_format=form))["structured_response"] == {"count": 2}
    assert "less than the minimum" in inner.requests[-1][-1].text


def test_a_schemas_title_becomes_a_name_that_providers_take():
    form = {"title": "Bug report", "type": "object", "properties": {"count": {"type": "integer"}}}
    out = run(sculptor(Scripted(call("Bug_report", count=2)), response_format=form))
    assert out["structured_response"] == {"count": 2}


def test_a_large_result_is_previewed_though_a_tool_adds_a_message_after_it():
    @tool
    def show(runtime: ToolRuntime) -> Command:
        """Show something."""
        return Command(
            update={"messages": [ToolMessage("ok", tool_call_id=runtime.tool_call_id), ("user", "See.")]}
        )

    inner = Scripted(calls(("fetch", {"label": "a", "tokens": 40_000}), ("show", {})))
    run(sculptor(inner, tools=[fetch, show]))
    assert size_of(inner.requests[1]) < 2_000


def test_a_managed_value_reaches_tools_and_is_no_output():
    class Counting(AgentState):
        remaining_steps: RemainingSteps

    @tool
    def steps(runtime: ToolRuntime) -> str:
        """Count the steps that are left."""
        return str(runtime.state["remaining_steps"])

    graph = sculptor(Scripted(call("steps")), tools=[steps], state_schema=Counting)
    out = graph.invoke({"messages": "Go."}, THREAD | {"recursion_limit": 50})
    assert 40 < int(out["messages"][2].text) < 50 and "remaining_steps" not in out


@pytest.mark.parametrize("named", [{}, {"name": "Help desk"}])
def test_a_name_of_ones_own_is_on_each_reply_and_in_no_request(named):
    inner = Scripted(call("fetch", label="a"))
    out = run(sculptor(inner, **named))
    assert [message.name for message in out["messages"][1::2]] == [named.get("name")] * 2
    assert inner.requests[-1][1].name is None
