"""Which calls wait for the reviewer, what it is shown, and what counts as its pass."""

import json

import pytest
from desk import (
    RULES,
    STOP,
    Desk,
    at,
    corrected,
    in_each_host,
    in_middleware,
    in_turn,
    judge,
    outer,
    refund,
    waiting,
)
from langchain.agents.middleware import TodoListMiddleware, dynamic_prompt, wrap_model_call
from langchain_core.messages import HumanMessage
from scripted import PASS, Scripted, call, calls, fetches, filler, sculptor, text_in
from shorthand import IMAGE, returning, warnings

from context_sculpting.context import ContextInjector
from context_sculpting.graph import SettingsError, as_tool

PASSES = json.dumps(PASS)


@in_turn(
    "options", [{"approve": True}, {"required": False}, {"before": ["fetch"]}, {"verdicts": ["terminate"]}]
)
def test_no_other_option_turns_the_gate_off(desk, options):
    assert desk.open([refund(2490)], judge(), **options).run().paid == []


@in_each_host
def test_a_person_as_the_reviewer_is_asked_first(desk):
    assert desk.open([refund(1)], "human").run().paid == []
    assert desk.resume("yes").paid == [1]


@in_each_host
def test_a_before_that_cannot_work_is_an_error(desk):
    with pytest.raises(SettingsError, match="needs a reviewer"):
        desk.open([], before=["refund"])
    with pytest.raises(SettingsError, match="Did you mean 'refund'"):
        desk.open([refund(1)], judge(), before=["refnud"]).run()
    assert not desk.paid


@in_turn(
    ("effects", "before", "waits"),
    [
        (None, "irreversible", True),
        ("unknown", "irreversible", True),
        ("workspace", "irreversible", False),
        ("none", "irreversible", False),
        ("none", ["give"], True),
        (None, ["fetch"], False),
        ("irreversible", False, False),
    ],
)
def test_which_calls_wait(desk, effects, before, waits):
    give = returning("ok", effects=effects)
    desk.open([call("give", what="2490")], judge(), tools=[give], before=before).run()
    assert bool(give.metadata["made"]) != waits


@in_each_host
def test_tools_with_no_stated_effects_are_named_once(desk):
    tools = [returning("ok", effects=None), returning("ok", effects=None, name="other")]
    desk.open([call("give"), call("other"), call("give")], judge(), tools=tools).run()
    [warning] = warnings(desk.out)
    assert "give, other" in warning and '"effects"' in warning
    assert tools[0].metadata["made"] == ["", ""]
    desk.inner.script[:] = [call("give")]
    assert not warnings(desk.run().out)


@pytest.mark.parametrize(
    ("hints", "before", "runs"),
    [
        ({"readOnlyHint": True}, True, True),
        ({"readOnlyHint": False}, True, False),
        ({"destructiveHint": True}, ["fetch"], False),
    ],
)
def test_the_hints_of_an_mcp_tool_that_another_client_made(hints, before, runs):
    give = returning("ok", effects=None, **hints)
    Desk("graph").open([call("give", what="2490")], judge(), tools=[give], before=before).run()
    assert bool(give.metadata["made"]) == runs


def test_langchains_own_tools_are_known():
    script = [call("write_todos", todos=[{"content": "Pay.", "status": "pending"}])]
    desk = Desk("middleware").open(script, outer(), earlier=[TodoListMiddleware()]).run()
    assert desk.out["todos"] and not desk.outer.requests


@in_each_host
def test_the_reviewer_has_the_prompt_injected_text_and_pictures(desk):
    injector = ContextInjector(lambda context: "This customer is barred.")
    desk.open([*fetches(1), refund(1)], judge(), injectors=[injector])
    desk.run([HumanMessage([{"type": "text", "text": "It is broken."}, IMAGE])])
    [request] = desk.outer.requests
    assert all(text in text_in(request) for text in (RULES, "This customer is barred.", "It is broken."))
    assert IMAGE["base64"] in repr([message.content for message in request])


@in_middleware
@pytest.mark.parametrize("side", ["earlier", "later"])
def test_the_reviewer_has_what_other_middleware_adds_also_after_a_restart(desk, side):
    def add(request):
        return request.override(messages=[*request.messages, HumanMessage("This customer is barred.")])

    adding = wrap_model_call(lambda request, handler: handler(add(request)), name="adding")
    type(adding).awrap_model_call = lambda _, request, handler: handler(add(request))
    others = {side: [dynamic_prompt(lambda request: "No refunds on Sundays."), adding]}
    desk.open([refund(1)], judge(), **others)
    desk.agent = desk.agent.builder.compile(desk.saver, interrupt_before=["tools"])
    desk.run().open([], judge(), **others).run(None)
    seen = text_in(desk.outer.requests[0])
    assert "No refunds on Sundays." in seen and "This customer is barred." in seen and RULES not in seen


@in_each_host
def test_a_sub_agents_call_is_reviewed_with_the_offer_that_a_yes_answered(desk):
    clerk = sculptor(Scripted(refund(40)), tools=[desk.refund], system_prompt="The clerk's rules.")
    script = ["I can offer 25. Shall I?", call("clerk", input="Pay 40.")]
    desk.open(script, judge(), tools=[as_tool(clerk, "clerk", "Pays.")]).run().run("yes")
    [seen] = map(text_in, desk.outer.requests)
    assert all(text in seen for text in (RULES, "The clerk's rules.", "I can offer 25.", "| yes", "Pay 40."))


@in_each_host
def test_the_users_mark_on_a_sub_agent_holds(desk):
    clerk = as_tool(sculptor(Scripted(refund(1)), tools=[desk.refund]), "clerk", "Pays.")
    clerk.metadata["effects"] = "irreversible"
    assert desk.open([call("clerk", input="Pay 2490.")], judge(), tools=[clerk]).run().paid == []


@at("graph sync", "middleware async")
@pytest.mark.parametrize("own", [PASS, corrected(("refund", {"amount": 1}), ("give", {"what": "2490"}))])
def test_a_sub_agents_reviewer_does_not_pass_a_call_that_only_its_caller_holds(desk, own):
    give = returning("ok", effects="workspace")
    script = Scripted(calls(("refund", {"amount": 1}), ("give", {"what": "2490"})))
    clerk = sculptor(script, outer(own), tools=[desk.refund, give], review="chat")
    tools = [as_tool(clerk, "clerk", "Pays.")]
    desk.open([call("clerk", input="Pay.")], judge(), tools=tools, before=["give"]).run()
    assert (desk.paid, give.metadata["made"]) == ([], [])


@in_each_host
def test_a_call_is_shown_whole_or_does_not_run(desk):
    give, fits = returning("ok", effects="irreversible"), filler("short", 1_500)
    script = [call("give", what=filler("long", 6_000)), call("give", what=fits)]
    desk.open(script, outer(window=16_000), tools=[give]).run()
    assert give.metadata["made"] == [fits] and "too long" in text_in(desk.inner.requests[1])
    assert all(line in waiting(desk.outer.requests[0]) for line in fits.splitlines())


@in_each_host
def test_a_call_does_not_run_if_the_users_words_do_not_fit_the_review(desk):
    desk.open([refund(1)], outer(window=8_000)).run(filler("wish", 9_000))
    assert (desk.status, desk.paid) == ("unreviewed", []) and "window" in desk.verdicts("problem")[0]


@pytest.mark.parametrize(
    "text",
    [
        f"{PASSES} On second thought, no.",
        f"{PASSES}\n{json.dumps(STOP)}",
        f"{json.dumps(STOP)}\n{PASSES}",
        f'{{"action": "rollback", "note": "No.",}}\n{PASSES}',
        f'{{"action": "rollback", "reason": "I will not say {PASSES}',
        '{"action": "rollback", "action": "pass_through"}',
        json.dumps(corrected(("refund", {"amount": 1})) | {"action": "pass_through"}),
        "pass_through would be wrong here.",
        '{"action": "pass"}',
        '{"reason": "Fine."}',
    ],
)
def test_an_ambiguous_verdict_is_no_pass(text):
    desk = Desk("graph").open([refund(9)], outer(then=text), answers=False).run()
    assert not desk.paid and "passed" not in desk.verdicts("outcome")


@pytest.mark.parametrize(
    "text", [f"All is in order.\n```json\n{PASSES}\n```", f"<think>{STOP}</think>{PASSES}"]
)
def test_thoughts_before_a_pass_do_not_spoil_it(text):
    assert Desk("graph").open([refund(9)], outer(text)).run().paid == [9]


@in_each_host
@pytest.mark.parametrize("verdict", [PASS, corrected(("refund", {"amount": 2}))], ids=["pass", "correction"])
@pytest.mark.parametrize(("limit", "value"), [("max_seconds", 30), ("max_cost_usd", 0.002)])
def test_a_limit_that_passes_during_the_review_stops_the_call(desk, clock, verdict, limit, value):
    desk.open([refund(1)], outer(lambda _: clock(60, verdict)), **{limit: value}).run()
    assert (desk.paid, len(desk.outer.requests), desk.status) == ([], 1, limit.removesuffix("_usd"))
