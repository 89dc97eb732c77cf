"""A verdict's right step takes the place of the agent's reply."""

import json

import pytest
from desk import Desk, at, corrected, in_each_host, in_middleware, in_turn, judge, outer, refund
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_model_call
from langchain.agents.structured_output import ToolStrategy
from langchain_core.tools import tool
from loopback import Reply
from model_calls import ROUTES
from pydantic import BaseModel, field_validator
from role_server import role_of
from scripted import PASS, THREAD, call, calls, events, run, sculptor, text_in
from shorthand import as_sent, ending, returning

from context_sculpting.graph import SculptMiddleware, history
from context_sculpting.models import make_model
from context_sculpting.review import Ask, Block

RIGHT = corrected(("refund", {"amount": 249}))


def wrong():
    return calls(("refund", {"amount": 2490}), text="I will pay 2490.")


@in_each_host
@pytest.mark.parametrize("first", [wrong, lambda: "I cannot pay 2490."], ids=["call", "answer"])
def test_it_stands_as_the_agents_own_turn_and_costs_no_request(desk, first):
    desk.open([first(), "Paid."], outer(RIGHT), answers=True, max_turns=2).run()
    assert (desk.status, desk.said, desk.paid) == ("done", "Paid.", [249])
    assert desk.verdicts("outcome") == ["corrected", "passed"] and len(desk.outer.requests) == 2
    assert [event.get("corrected") for event in events(desk.out, "turn")] == [None, True, None]

    alone = Desk(desk.host).open([refund(249)]).run()
    ours, theirs = ([(m.type, m.text) for m in one.inner.requests[1]] for one in (desk, alone))
    assert ours == theirs and "2490" not in str(as_sent(desk.inner.requests[1]))
    said = history(desk.agent, THREAD) if desk.host == "graph" else desk.out["messages"]
    [taken_back] = [m for m in said if "pay 2490" in m.text]
    assert taken_back.response_metadata["sculpt"]["withdrawn"]
    assert any(taken_back.id in event.get("withdrawn", ()) for event in desk.out["events"])


@in_each_host
@pytest.mark.parametrize("first", [wrong, lambda: "I paid 2490."], ids=["call", "answer"])
def test_a_reply_goes_to_the_user(desk, first):
    desk.open([first()], outer(corrected(reply="It is 249. Shall I?")), answers=True, checkpointer=None).run()
    assert (desk.status, desk.said, desk.end["answer"]) == ("done", *["It is 249. Shall I?"] * 2)
    assert (desk.paid, len(desk.inner.requests), len(desk.outer.requests)) == ([], 1, 1)


class Even(BaseModel):
    amount: int

    @field_validator("amount")
    @classmethod
    def _is_even(cls, amount):
        assert amount % 2 == 0
        return amount


SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer", "maximum": 9}}}


@pytest.mark.parametrize(
    ("step", "options"),
    [
        (("wire", {"amount": 1}), {}),
        (("refund", {}), {}),
        (("refund", {"amount": "a lot"}), {}),
        (("refund", {"amount": 1, "to": "ann"}), {}),
        (("refund", "{not JSON"), {}),
        (("even", {"amount": 1}), {}),
        (("small", {"amount": 10}), {}),
        (("refund", {"amount": 1}), {"rules": [lambda call: Block() if call.args["amount"] == 1 else None]}),
        (("refund", {"amount": 1}), {"verdicts": ["rollback"]}),
        (("refund", {"amount": 1}), {"max_edits": 0}),
    ],
)
def test_a_step_that_the_agent_could_not_take_is_only_a_block(step, options):
    tools = [
        tool(name, description="Pay.", args_schema=form)(print)
        for name, form in [("even", Even), ("small", SCHEMA)]
    ]
    desk = Desk("graph").open([wrong()], judge(corrected(step)), tools=tools, **options).run()
    assert (desk.paid, desk.verdicts("outcome")[0]) == ([], "blocked")
    assert "not run" in desk.inner.requests[1][-1].text


@pytest.mark.parametrize("side", ["earlier", "later"])
def test_it_may_not_name_a_tool_that_middleware_took_off_the_offer(side):
    @wrap_model_call
    def hiding(request, handler):
        return handler(request.override(tools=[t for t in request.tools if getattr(t, "name", "") != "give"]))

    give = returning("ok")
    desk = Desk("middleware").open(
        [wrong()], judge(corrected(("give", {}))), tools=[give], **{side: [hiding]}
    )
    assert desk.run().verdicts("outcome")[0] == "blocked" and not give.metadata["made"]


@in_each_host
@pytest.mark.parametrize(("answer", "paid"), [("yes", [249]), ("no", [])])
def test_a_rule_still_asks_a_person(desk, answer, paid):
    rules = [lambda call: Ask("Pay it?") if call.args["amount"] == 249 else None]
    desk.open([wrong()], outer(RIGHT), rules=rules).run()
    assert not desk.paid and desk.questions[0]["calls"][0]["args"] == {"amount": 249}
    assert (desk.resume(answer).status, desk.paid) == ("done", paid)


@in_turn(
    ("answer", "paid", "reviews"),
    [
        ("accept", [249], 1),
        ("refuse", [], 2),
        ({"calls": [{"name": "refund", "args": {"amount": 24}}]}, [24], 2),
    ],
)
def test_with_approve_a_person_has_the_last_word(desk, answer, paid, reviews):
    desk.open([wrong()], judge(RIGHT), approve=True).run()
    assert not desk.paid and "249" in desk.questions[0]["after"]
    assert (desk.resume(answer).status, desk.paid, len(desk.outer.requests)) == ("done", paid, reviews)


@in_each_host
def test_a_person_as_the_reviewer_can_correct(desk):
    assert desk.open([wrong()], "human").run().resume(RIGHT).paid == [249]


@at("middleware sync")
@pytest.mark.parametrize("side", ["earlier", "later"])
@pytest.mark.parametrize("mode", [{}, {"interrupt_mode": "per_call"}], ids=["batched", "per call"])
@pytest.mark.parametrize(("decision", "paid"), [("approve", [249]), ("reject", []), ("edit", [])])
def test_langchains_approval_is_asked_for_its_calls_too(desk, side, mode, decision, paid):
    edit = {"edited_action": {"name": "refund", "args": {"amount": 2490}}} if decision == "edit" else {}
    answer = {"type": decision, **edit}
    asking = HumanInTheLoopMiddleware({"refund": True}, **mode)
    reviewer = judge()
    reviewer.script.append(RIGHT)
    desk.open(["I cannot."], reviewer, answers=True, **{side: [asking]}).run()
    assert not desk.paid and "249" in str(desk.questions)
    assert (desk.resume(answer if mode else {"decisions": [answer]}).status, desk.paid) == ("done", paid)


class Receipt(BaseModel):
    paid: int


@at("graph sync", "middleware async")
def test_words_do_not_replace_a_structured_answer(desk):
    def answer(paid):
        return lambda _: call(
            next(t["function"]["name"] for t in desk.inner.tools if "paid" in str(t)), paid=paid
        )

    form = Receipt if desk.host == "graph" else ToolStrategy(Receipt)
    reviewer = outer(corrected(reply="Nothing was paid."))
    desk.open([answer(2490), answer(0)], reviewer, answers=True, response_format=form)
    assert (desk.run().status, desk.out["structured_response"]) == ("done", Receipt(paid=0))


@at("graph async", "middleware sync")
@pytest.mark.parametrize("verdict", [corrected(reply="Nothing was paid."), ending("failure")])
def test_a_structured_answer_that_is_not_accepted_is_not_given_out(desk, verdict):
    script, form = [call("Receipt", paid=2490), call("Receipt", paid=249)], ToolStrategy(Receipt)
    desk.open(script, outer(then=verdict), answers=True, response_format=form, fallback_reply=None).run()
    assert desk.status in ("rejected", "failure") and desk.out["structured_response"] is None


@in_each_host
def test_a_reply_that_is_a_call_written_as_text_is_only_a_block(desk):
    text = json.dumps({"name": "refund", "arguments": {"amount": 249}})
    desk.open([wrong()], judge(corrected(reply=text))).run()
    assert (desk.said, desk.verdicts("outcome")[0]) == ("Done.", "blocked")


@in_each_host
@pytest.mark.parametrize("args", [{"amount": 10**30}, json.dumps({"amount": 10**30})])
def test_a_long_number_or_half_a_character_does_not_stop_the_run(desk, args):
    desk.open([wrong()], outer(corrected(("refund", args), reply="Paying \ud83d"))).run()
    assert (desk.status, desk.paid) == ("done", [10**30])


def test_a_call_with_a_secret_is_only_a_block(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", secret := "k3J9x7Qw2Lm8Zp4Rt6Vb")
    give = returning("ok")
    desk = Desk("graph").open([wrong()], judge(corrected(("give", {"what": secret}))), tools=[give]).run()
    assert desk.verdicts("outcome")[0] == "blocked" and not give.metadata["made"]


@in_middleware
def test_an_answer_that_a_tool_gave_can_be_corrected_and_its_call_stays(desk):
    desk.refund.return_direct = True
    desk.open([refund(5)], outer(PASS, corrected(reply="I paid 5.")), answers=True).run()
    assert (desk.status, desk.said, desk.paid) == ("done", "I paid 5.", [5])
    assert "Refunded 5." in text_in(desk.run("Thanks.").inner.requests[-1])


@in_each_host
def test_a_reviewer_that_saw_only_a_digest_checks_its_own_call(desk):
    script = [call("fetch", label="order", tokens=3_000), "I cannot."]
    desk.open(script, outer(RIGHT), schedule="adaptive").run()
    assert desk.verdicts("trigger")[:2] == ["final answer", "before a call"] and desk.paid == [249]


@pytest.mark.parametrize(
    ("host", "route"),
    [
        *(("graph", route) for route in ROUTES),
        *(("middleware", route) for route in ("anthropic", "gemini", "responses")),
    ],
)
def test_its_requests_are_valid_on_every_route(route, host):
    """The servers check signed thinking, and the strict schema of the verdict."""
    wire, desk = ROUTES[route], Desk(host)
    turns = [Reply("Paying.", (("refund", {"amount": 2490}),)), "I cannot say.", "You are welcome."]
    said = [corrected(("refund", json.dumps({"amount": 249}))), corrected(reply="I paid 249.")]

    def respond(request):
        is_review = role_of(request) == "outer" or "Review after turn" in request.text
        return (said.pop(0) if said else PASS) if is_review else turns.pop(0)

    with wire.serve(respond) as server:
        inner, large = wire.setting(server), wire.setting(server, wire.outer)
        review = {"schedule": "chat", "answers": True}
        if host == "graph":
            agent = sculptor(inner, large, tools=[desk.refund], review=review)
        else:
            ours = SculptMiddleware(large, review=review, window=200_000)
            agent = create_agent(
                make_model(inner).chat, [desk.refund], middleware=[ours], checkpointer=desk.saver
            )
        answers = [run(agent, words)["messages"][-1].text for words in ("Refund it.", "Thanks.")]
    assert (server.refused, desk.paid, answers) == ([], [249], ["I paid 249.", "You are welcome."])
