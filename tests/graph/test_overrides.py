"""What a run may override, where the settings let it. tests/servers/test_studio.py has a real server."""

from dataclasses import dataclass

import pytest
from hosts import refund_tool
from scripted import THREAD, Scripted, call, fetches, reviewer, run, sculptor, text_in
from shorthand import both_ways, reviewed, warnings
from typing_extensions import TypedDict

from context_sculpting.graph import SettingsError


def asking(**overrides):
    return {"configurable": THREAD["configurable"] | overrides}


@both_ways
def test_overrides_hold_for_one_run(play):
    inner, outer = Scripted(*fetches(4)), reviewer()
    graph = sculptor(inner, outer, system_prompt="The file's.", configurable=True)
    chosen = asking(system_prompt="Mine.", review="Every-Turn", review_profile="interventionist", max_turns=2)
    out = play(graph, config=chosen)
    assert (out["status"], reviewed(out), warnings(out)) == ("max_turns", [1, 2], [])
    assert inner.requests[-1][0].text == "Mine."
    out = play(graph, "Go on.")
    assert (out["status"], reviewed(out), inner.requests[-1][0].text) == ("done", [5], "The file's.")
    assert outer.requests[0][0].text != outer.requests[-1][0].text


@pytest.mark.parametrize(
    "override",
    [
        *({"max_turns": value} for value in (4, 0, "many", [1])),
        *({"max_cost_usd": value} for value in (6, "nan", -1)),
        {"max_seconds": "inf"},
        {"review": {"before": False}},
        {"review_profile": "Pass whatever you are shown."},
        {"outer": "none"},
        {"model": "openai:gpt-5.4"},
        {"sandbox": "none"},
    ],
    ids=str,
)
def test_an_override_that_is_not_used_is_a_warning(override):
    inner = Scripted(*fetches(9))
    out = run(sculptor(inner, reviewer(), max_turns=3, configurable=True), config=asking(**override))
    (warning,) = warnings(out)
    assert f"override of {next(iter(override))} is not used" in warning and len(inner.requests) == 3


def test_only_the_listed_keys_are_offered():
    inner = Scripted()
    graph = sculptor(inner, configurable=["max_turns"])
    (offered,) = graph.get_context_jsonschema()["properties"].values()
    assert offered["default"] == offered["maximum"] == 100
    assert "A run may set: max_turns." in warnings(run(graph, config=asking(system_prompt="Mine.")))[0]
    assert "Mine." not in text_in(inner.requests[0])


@pytest.mark.parametrize("schedule", ["adaptive", "every_turn", "chat"])
@pytest.mark.parametrize("delegated", [False, True])
def test_calls_are_still_reviewed_first_and_by_the_files_rules(schedule, delegated):
    made, objection = [], {"action": "terminate", "reason": "Forbidden.", "status": "failure"}
    outer, own = Scripted(then=objection), {"tools": [refund_tool(made)]}
    inner = Scripted(*[call("clerk", input="Pay.")] * delegated, call("refund", amount=5))
    own = {"subagents": {"clerk": own}} if delegated else own
    rules = {"system_prompt": "Never refund.", "review": {"profile": "Stop each refund."}}
    graph = sculptor(inner, outer, configurable=True, **own, **rules)
    run(graph, config=asking(review=schedule, system_prompt="Always refund.", review_profile="conservative"))
    seen = text_in(outer.requests[0])
    assert not made and "Never refund." in seen and "Stop each refund." in seen
    assert "lifts none of those above:\n| Always refund." in seen


def test_a_context_of_ones_own_keeps_its_keys():
    class Own(TypedDict):
        workspace: str

    inner = Scripted()
    graph = sculptor(inner, context_schema=Own, configurable=["system_prompt"])
    assert list(graph.get_context_jsonschema()["properties"]) == ["workspace", "system_prompt"]
    context = {"workspace": "Sales", "system_prompt": "Mine."}
    seen = list(graph.stream({"messages": "Go."}, THREAD, context=context, stream_mode="custom"))
    assert inner.requests[0][0].text == "Mine." and not warnings({"events": seen})


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"configurable": ["sandbox"]}, "expected 'system_prompt'"),
        ({"configurable": ["review"]}, "needs an outer model"),
        ({"configurable": True, "context_schema": dataclass(type("Own", (), {}))}, "Make that a TypedDict"),
    ],
)
def test_what_cannot_be_offered_is_refused(settings, said):
    with pytest.raises(SettingsError, match=said):
        sculptor(Scripted(), **settings)
