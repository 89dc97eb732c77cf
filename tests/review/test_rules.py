"""Rules in code allow a call, block it, or ask a person."""

from decimal import Decimal

import pytest
from desk import Desk, at, everywhere, in_each_host, in_turn, judge, refund
from langchain_core.tools import tool
from pydantic import BaseModel, ConfigDict, field_validator
from scripted import THREAD, Scripted, call, calls, fetches, run, sculptor, text_in
from shorthand import managed, returning

from context_sculpting.context import Offload
from context_sculpting.graph import SettingsError, as_tool, load_sculptor
from context_sculpting.review import Allow, Ask, Block, Review


def limits(call):
    if call.name != "refund":
        return None
    if call.args["amount"] > 500:
        return Block("Never above $500.")
    return Allow() if call.args["amount"] < 20 else Ask("Pay it?")


def always(decision):
    return lambda call: decision


@everywhere
def test_they_need_no_reviewer_and_are_recorded_like_verdicts(desk):
    desk.open([refund(900), refund(5), refund(100)], rules=[limits]).run()
    assert desk.paid == [5] and "Never above $500." in text_in(desk.inner.requests[1])
    assert [(asked["question"], asked["calls"][0]["args"]) for asked in desk.questions] == [
        ("Pay it?", {"amount": 100})
    ]
    assert (desk.resume("yes").status, desk.paid, list(desk.state("usage"))) == ("done", [5, 100], ["inner"])
    assert [(v["by"], v["outcome"], v["calls"], v["note"]) for v in desk.state("reviewer_verdicts")] == [
        ("rule", "blocked", "blocked", "Never above $500."),
        ("rule", "passed", "passed", None),
        ("rule", "asked", "passed", None),
        ("person", "passed", "passed", None),
    ]


@in_turn("answer", ["no", {"action": "rollback", "note": "Too much."}, False])
def test_a_persons_no_blocks_the_whole_reply(desk, answer):
    other = returning("ok", effects="workspace")
    desk.open([calls(("give", {}), ("refund", {"amount": 100}))], tools=[other], rules=[limits]).run()
    assert (desk.resume(answer).status, desk.paid, other.metadata["made"]) == ("done", [], [])


@in_turn(
    ("words", "read"), [(None, "Check it"), (ValueError("Too much."), "Too much."), ("No \ud83d", "No ?")]
)
def test_a_note_or_a_question_need_not_be_plain_text(desk, words, read):
    rules = [lambda call: Block(words) if call.args["amount"] > 500 else Ask(words)]
    desk.open([refund(900), refund(100)], rules=rules).run().resume("yes")
    assert desk.paid == [100] and read in desk.inner.requests[1][-1].text


@in_each_host
def test_an_answer_that_is_no_yes_is_asked_for_again(desk):
    desk.open([refund(100)], rules=[limits]).run().resume("maybe")
    assert not desk.paid and desk.questions[0]["problem"]
    assert desk.resume(True).paid == [100]


@in_each_host
def test_a_new_message_in_place_of_the_answer_runs_nothing_and_reaches_the_model(desk):
    desk.open([refund(100)], rules=[limits]).run().run("STOP, do not refund.")
    assert (desk.status, desk.paid) == ("done", [])
    assert desk.inner.requests[-1][-1].text == "STOP, do not refund."
    assert "STOP, do not refund." in text_in(desk.out["messages"])


@in_each_host
def test_the_reviewer_gets_only_calls_of_which_no_rule_has_an_opinion(desk):
    async def small(call):
        return Allow() if call.args["amount"] < 20 else None

    desk.open([refund(5), refund(2490), refund(249)], judge(), rules=[small]).run()
    assert (desk.paid, desk.verdicts("by")) == ([5, 249], ["rule", "model", "model"])


@in_each_host
def test_an_allowed_call_does_not_take_another_through(desk):
    both = calls(("refund", {"amount": 5}), ("refund", {"amount": 2490}))
    small = lambda call: Allow() if call.args["amount"] < 20 else None  # noqa: E731
    assert desk.open([both], judge(), rules=[small]).run().paid == []


@pytest.mark.parametrize(
    ("rules", "outcome"),
    [
        ([always(Allow()), always(Block("No.")), always(Ask("?"))], "blocked"),
        ([always(Allow()), always(Ask("?")), always(None)], None),
        ([always(Allow()), lambda call: 1 / 0], "blocked"),
        ([always(True)], "blocked"),
        ([always(Allow)], "blocked"),
    ],
)
def test_the_strictest_wins_and_a_broken_rule_blocks(rules, outcome):
    desk = Desk("graph").open([refund(5)], rules=rules).run()
    assert (desk.paid, desk.verdicts("outcome")) == ([], [outcome] if outcome else [])
    assert "ZeroDivisionError" not in text_in(desk.inner.requests[-1])


@in_each_host
@pytest.mark.parametrize("options", [{"before": False}, {"verdicts": []}])
def test_they_bind_whatever_the_reviewer_may_do(desk, options):
    assert desk.open([refund(900)], judge(), rules=[limits], **options).run().paid == []


@in_each_host
def test_only_blocks_with_no_work_between_them_end_the_invocation(desk):
    work = returning("ok", effects="workspace")
    script = [step for n in range(4) for step in (refund(900), call("give", what=str(n)))]
    assert desk.open(script, tools=[work], rules=[limits]).run().status == "done"
    script = [step for look in fetches(4) for step in (refund(900), look)]
    assert desk.open(script, tools=[work], rules=[limits]).run().status == "blocked"


@in_each_host
def test_a_rule_has_the_whole_history_and_cannot_change_the_call(desk):
    seen = []

    def rule(call):
        seen.append(text_in(call.history))
        call.args["amount"] = 1

    short = managed(Offload.truncate("tool_results", preview_tokens=30).when(threshold=100))
    desk.open([*fetches(1, 2_000), "Shall I?", refund(5)], rules=[rule], context_manager=short).run()
    assert desk.run("Yes.").paid == [5] and "doc1 line 100 " not in text_in(desk.inner.requests[-1])
    assert all(text in seen[-1] for text in ("Refund my order.", "doc1 line 100 ", "Shall I?", "Yes."))


def test_a_rule_has_the_runs_context_and_state():
    seen = []
    desk = Desk("graph").open(
        [refund(5)], rules=[lambda call: seen.append((call.context, call.state["tier"]))]
    )
    desk.agent.invoke({"messages": "Go.", "state": {"tier": "gold"}}, THREAD, context={"user": "ann"})
    assert seen == [({"user": "ann"}, "gold")]


class Payment(BaseModel):
    model_config = ConfigDict(extra="allow")
    amount: Decimal
    currency: str = "USD"

    @field_validator("amount", mode="before")
    @classmethod
    def _without_sign(cls, value):
        return str(value).lstrip("$")


@pytest.mark.parametrize("amount", [900, "900", "$900.00"])
def test_a_rule_has_the_arguments_as_the_tool_reads_them(amount):
    pay, seen = tool("pay", description="Pay.", args_schema=Payment)(lambda **_: "Paid."), []
    rules = [lambda call: seen.append(call.args)]
    Desk("graph").open([call("pay", amount=amount, to="ann")], tools=[pay], rules=rules).run()
    assert seen == [{"amount": 900, "currency": "USD", "to": "ann"}]


@at("graph async", "middleware sync", "hand-written async")
def test_they_bind_a_sub_agent(desk):
    clerk = sculptor(Scripted(refund(900), refund(100)), tools=[desk.refund], checkpointer=None)
    desk.open([call("clerk", input="Pay.")], tools=[as_tool(clerk, "clerk", "Pays.")], rules=[limits]).run()
    assert (desk.paid, len(desk.questions)) == ([], 1)
    assert (desk.resume("yes").status, desk.paid) == ("done", [100])


def test_in_a_settings_file(tmp_path):
    (tmp_path / "shop_rules.py").write_text(
        "from context_sculpting.review import Block\n"
        "def never(call): return Block('Not today.')\n"
        "def words(ending): return f'Ended as {ending.status}.'\n"
    )
    (path := tmp_path / "sculpt.yaml").write_text(
        "inner: openai:gpt-5.4-mini\n"
        "review:\n  rules: [shop_rules:never]\n  fallback_reply: shop_rules:words\n"
    )
    desk = Desk("graph")
    out = run(load_sculptor(path, inner=Scripted(then=lambda _: refund(1)), tools=[desk.refund]))
    assert (desk.paid, out["messages"][-1].text) == ([], "Ended as blocked.")


@pytest.mark.parametrize("rules", [["no_such_module:rule"], [5], "os:sep"])
def test_what_is_no_rule_is_refused(rules):
    with pytest.raises((SettingsError, ValueError), match="rules"):
        Review(rules=rules)
