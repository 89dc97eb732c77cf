"""Sub-agents, and all of context management from a YAML file."""

import re
import sys

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from scripted import (
    Scripted,
    call,
    calls,
    events,
    fetch,
    fetches,
    filler,
    references_in,
    reviewer,
    run,
    sculptor,
    text_in,
)
from shorthand import back_to, both_ways, ending, results_in, returning, warnings

from context_sculpting.graph import SettingsError, as_tool, load_sculptor


def by_tool(inner, helper, **options):
    return sculptor(inner, tools=[fetch, as_tool(sculptor(helper, **options), "helper", "Helps.")])


def by_setting(inner, helper, **options):
    return sculptor(inner, subagents={"helper": {"inner": helper, "tools": [fetch], **options}})


either_way = pytest.mark.parametrize("make", [by_tool, by_setting])


@both_ways
@either_way
def test_each_call_starts_empty_and_only_the_answer_comes_back(play, make):
    inner = Scripted(call("helper", input="First."), call("helper", input="Second."))
    helper = Scripted(*fetches(1), "One.", "Two.")
    out = play(make(inner, helper))
    assert [text_in(helper.requests[n]) for n in (0, 2)] == ["First.", "Second."]
    assert [result.text for result in results_in(out["messages"])] == ["One.", "Two."]
    assert "doc1" not in text_in(out["messages"]) and out["usage"]["helper/inner"]["calls"] == 3
    assert [event.get("agent") for event in events(out, "turn")].count("helper") == 3


@either_way
@pytest.mark.parametrize(
    ("then", "hint"), [(call("fetch", label="a"), "max_turns"), (RuntimeError("down"), "down")]
)
def test_a_subagent_that_gives_no_answer_is_an_error_result_and_is_still_billed(make, then, hint):
    out = run(make(Scripted(call("helper", input="Go.")), Scripted(*fetches(1), then=then), max_turns=2))
    (result,) = results_in(out["messages"])
    assert result.status == "error" and hint in result.text and out["usage"]["helper/inner"]["calls"] >= 1


@either_way
def test_a_subagents_question_reaches_the_person(make):
    helper = Scripted(call("give"), lambda request: request[-1].text)
    graph = make(Scripted(call("helper", input="Go.")), helper, tools=[returning(lambda: interrupt("Sure?"))])
    run(graph)
    out = run(graph, Command(resume="Yes."))
    assert results_in(out["messages"])[0].text == "Yes." and out["usage"]["helper/inner"]["calls"] == 2


def test_a_subagent_reads_only_what_it_is_handed():
    def hand_over(request):
        return call("helper", input="Read.", references=[f"{references_in(request)[0]}:100-101"])

    helper = Scripted(call("retrieve_context", pattern="doc1"))
    inner = Scripted(*fetches(1, 9_000), hand_over, call("helper", input="Read.", references=["t1-00000000"]))
    out = run(sculptor(inner, subagents={"helper": {"inner": helper}}, store=InMemoryStore()))
    assert re.findall(r"doc1 line (\d+)", text_in(helper.requests[-1])) == ["100", "101"]
    assert "no reference" in results_in(out["messages"])[-1].text


def divide_or_read(request):
    """Splits a text that it cannot see whole among four sub-calls."""
    reports = [result.text for result in results_in(request) if result.name == "reader"]
    if reports:
        return " ".join(reports)
    if not references_in(request):
        return " ".join(re.findall(r"NEEDLE-\d+", text_in(request))) or "none"
    listing = [result.text for result in results_in(request) if result.name == "retrieve_context"]
    if not listing:
        return call("retrieve_context")
    reference, lines = re.search(r"(t\d+-\w+) .* ([\d,]+) lines", listing[0]).groups()
    size = int(lines.replace(",", "")) // 4 + 1
    parts = [f"{reference}:{n * size + 1}-{(n + 1) * size}" for n in range(4)]
    return calls(*[("reader", {"input": "Find the needles.", "references": [part]}) for part in parts])


def read_recursively(play=run, max_cost_usd=None, **reader):
    text = "".join(filler("hay", 12_000) + f"NEEDLE-{n}\n" for n in range(8))
    inner = Scripted(call("give"), then=divide_or_read, window=8_000)
    subagents = {"reader": {"recursive": True, **reader}}
    graph = sculptor(inner, tools=[returning(text)], subagents=subagents, max_cost_usd=max_cost_usd)
    return play(graph), inner


@both_ways
def test_an_input_of_twelve_windows_is_read_in_pieces_by_recursion(play):
    out, inner = read_recursively(play)
    assert re.findall(r"NEEDLE-(\d)", out["messages"][-1].text) == list("01234567") and not inner.refused
    assert set(out["usage"]) == {"inner", "reader/inner", "reader/reader/inner"}
    assert sum(spend["calls"] for spend in out["usage"].values()) == len(inner.requests)


def test_recursion_stops_at_its_depth():
    out, _ = read_recursively(max_depth=1)
    assert set(out["usage"]) == {"inner", "reader/inner"} and "only 1 deep" in out["messages"][-1].text


def test_recursion_stops_at_the_callers_budget():
    def dollars(out):
        return sum(spend["cost_usd"] for spend in out["usage"].values())

    whole = dollars(read_recursively()[0])
    out, _ = read_recursively(max_cost_usd=whole / 10)
    assert out["status"] == "max_cost" and dollars(out) < whole / 4


def test_a_sculptor_as_a_tool_works_outside_any_graph():
    assert as_tool(sculptor(Scripted("One.")), "helper", "Helps.").invoke({"input": "Go."}) == "One."


@pytest.mark.parametrize(
    ("graph", "name"), [(lambda: sculptor(Scripted()), "my helper"), (Scripted, "helper")]
)
def test_as_tool_refuses_a_name_that_providers_refuse_and_what_is_no_sculptor(graph, name):
    with pytest.raises(SettingsError):
        as_tool(graph(), name, "Helps.")


def test_strategies_injectors_agentic_tools_and_subagents_from_yaml(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "yaml_parts.py").write_text("""
class Keep:
    def __init__(self, characters):
        self.characters = characters

    def apply(self, draft):
        for message in draft.messages:
            if message.name == "helper":
                draft.shorten(message, message.text[: self.characters])

def clock(context):
    return f"Turn {context.turn}."
""")
    (tmp_path / "sculpt.yaml").write_text("""
window: 32k
tools: ["scripted:fetch"]
context_manager:
  agentic: true
  strategies:
    - {truncate: [fetch], preview: Head, preview_tokens: 20, when: {threshold: 1%}}
    - {strategy: "yaml_parts:Keep", options: {characters: 4}}
    - auto
injectors:
  - {text: Be brief.}
  - {render: "yaml_parts:clock", trigger: everyTurn}
subagents:
  helper: {description: Helps., system_prompt: You help., max_turns: 2}
""")
    inner = Scripted(*fetches(1, 500), call("helper", input="Go."), "Long answer.")
    out = run(load_sculptor(tmp_path / "sculpt.yaml", inner=inner, checkpointer=InMemorySaver()))
    first, second, helpers, last = inner.requests
    assert re.fullmatch(r"Be brief.\n\nTurn 1.\n\n<context-status>.*32,000.*", first[-1].text)
    assert "Be brief." not in text_in(second) and text_in(second).count("doc1 line") == 2
    assert text_in(helpers) == "You help.\nGo." and results_in(last)[-1].text.startswith("Long\n[")
    assert not warnings(out)


def test_one_that_its_reviewer_ends_among_its_calls_gives_its_own_words():
    helper = Scripted(calls(("fetch", {"label": "raw"}), text="It is 42."))
    made = by_tool(
        Scripted(call("helper", input="How many?")),
        helper,
        outer=reviewer({1: ending()}),
        review="every_turn",
    )
    assert results_in(run(made)["messages"])[0].text == "It is 42."


@either_way
@pytest.mark.parametrize(
    "again", [call("pay", what="77"), call("helper", input="Settle it.")], ids=["caller", "helper"]
)
def test_its_irreversible_call_is_listed_and_not_repeated_after_a_rollback(make, again):
    pay = returning("Paid.", name="pay", effects="irreversible")
    helper = Scripted(call("pay", what="77"), "Handled.", call("pay", what="77"), "It was paid.")
    inner = Scripted(call("helper", input="Handle it."), "Done.", again, "Done.")
    if make is by_tool:
        parts = {"tools": [pay, as_tool(sculptor(helper, tools=[pay]), "helper", "Helps.")]}
    else:
        parts = {"tools": [pay], "subagents": {"helper": {"inner": helper, "tools": [pay]}}}
    run(sculptor(inner, reviewer({2: back_to(0)}), **parts))
    assert pay.metadata["made"] == ["77"] and 'pay({"what": "77"}) -> Paid.' in text_in(inner.requests[2])
