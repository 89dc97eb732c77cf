"""Invariants 11 and 12, in all three hosts, under random scripts."""

import re
from itertools import count

from desk import HOSTS, STOP, Desk, corrected, waiting
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.types import Command
from scripted import PASS, THREAD, Scripted, call, calls, sculptor
from shorthand import back_to, ending, rewriting

from context_sculpting.graph import as_tool
from context_sculpting.review import Allow, Ask, Block

desks = st.builds(Desk, st.sampled_from(HOSTS), st.sampled_from(["sync", "async"]))
OBJECTIONS = [STOP, back_to(0), back_to(99), rewriting("1-99"), ending("failure")]
FAULTS = ["{", RuntimeError("down")]
LIMITS = [{}, {}, {"max_turns": 2}, {"max_cost_usd": 0.008}, {"checkpointer": None}]
EDITS = st.fixed_dictionaries({"cooldown": st.sampled_from([0, 9]), "max_edits": st.sampled_from([0, 6])})


class Crash(BaseException):
    """The process dies."""


@settings(max_examples=25)
@example(
    desk=Desk("middleware"),
    turns=[["refund", "same"], ["clerk"]],
    verdicts=[],
    rulings=[None] * 5,
    faults=[TimeoutError()] * 2,
    answers=["yes"] * 2,
    retry="earlier",
    options={},
    edits={},
)
@example(
    desk=Desk("graph", "async"),
    turns=[["clerk"], ["refund"]],
    verdicts=[PASS, Crash()],
    rulings=[None] * 5,
    faults=[Crash()],
    answers=["yes"] * 3,
    retry="later",
    options={},
    edits={},
)
@given(
    desk=desks,
    turns=st.lists(
        st.lists(st.sampled_from(["refund", "refund", "same", "clerk"]), min_size=1, max_size=2),
        min_size=1,
        max_size=3,
    ),
    verdicts=st.lists(st.sampled_from([*[PASS] * 5, *OBJECTIONS, *FAULTS, Crash(), "correct"]), max_size=6),
    rulings=st.lists(st.sampled_from([None, None, None, Allow(), Ask("?"), Block()]), min_size=5, max_size=5),
    faults=st.lists(st.sampled_from([None, TimeoutError(), Crash()]), max_size=3),
    answers=st.lists(st.sampled_from(["yes", "no", "message"]), min_size=4, max_size=4),
    retry=st.sampled_from(["earlier", "later"]),
    options=st.sampled_from(LIMITS),
    edits=EDITS,
)
def test_a_call_runs_only_after_a_pass_once_and_as_it_was_passed(
    desk, turns, verdicts, rulings, faults, answers, retry, options, edits
):
    amounts, passed, agreed = count(1000), set(), set()
    verdicts, faults = list(verdicts), list(faults)

    @tool
    def refund(amount: int) -> str:
        """Pay money back."""
        ruling = rulings[amount % 5]
        leave = {Allow: True, Block: False, Ask: amount in agreed}.get(type(ruling), amount in passed)
        desk.paid.append((amount, leave))
        if fault := faults and faults.pop(0):
            raise fault
        return "Paid."

    def review(request):
        verdict = verdicts.pop(0) if verdicts else PASS
        if verdict == "correct":
            passed.add(amount := next(amounts))
            return corrected(("refund", {"amount": amount}))
        passed.update(map(int, re.findall(r'"amount": (\d+)', waiting(request))) if verdict == PASS else ())
        return verdict

    def reply(names):
        first = {"amount": next(amounts)}
        args = {
            "refund": lambda: {"amount": next(amounts)},
            "same": lambda: first,
            "clerk": lambda: {"input": "Pay."},
        }
        return calls(*((name.replace("same", "refund"), args[name]()) for name in names))

    refund.metadata = {"effects": "irreversible"}
    below = Scripted(
        then=lambda seen: "Paid." if seen[-1].type == "tool" else call("refund", amount=next(amounts))
    )
    clerk = as_tool(sculptor(below, tools=[refund], checkpointer=None), "clerk", "Pays.")
    rules = [lambda made: rulings[made.args["amount"] % 5] if made.name == "refund" else None]
    others = {retry: [ToolRetryMiddleware(initial_delay=0, jitter=False)]}
    script, reviewer = list(map(reply, turns)), Scripted(then=review, model_name="gpt-5.4")
    desk.open(script, reviewer, [refund, clerk], rules=rules, **others, **options, **edits)
    is_saved, start = "checkpointer" not in options, "Go."
    for answer in answers:
        try:
            desk.run(start)
        except Crash:
            start = None if is_saved else "Again."
            continue
        except TimeoutError:  # a ToolNode of the user's own lets it through
            start = "Go on."
            continue
        start, asked = "Go on.", desk.agent.get_state(THREAD).interrupts if is_saved else ()
        if asked and answer != "message":
            start = Command(resume={question.id: answer for question in asked})
            shown = [made["args"].get("amount") for question in asked for made in question.value["calls"]]
            agreed.update(shown if answer == "yes" else ())
    assert all(leave for _, leave in desk.paid) and len(desk.paid) == len(set(desk.paid))


CUT = AIMessage("Half an", response_metadata={"finish_reason": "length"})
AS_TEXT = '<tool_call>{"name": "refund", "arguments": {"amount": 1}}</tool_call>'


@settings(max_examples=25)
@example(
    desk=Desk("hand-written"),
    replies=["cut", "as text"],
    verdicts=[PASS],
    schedule="chat",
    options={},
    edits={},
)
@given(
    desk=desks,
    replies=st.lists(
        st.sampled_from(["answer", "answer", "refund", "cut", "as text"]), min_size=1, max_size=3
    ),
    verdicts=st.lists(st.sampled_from([PASS, *OBJECTIONS, *FAULTS, "correct"]), min_size=1, max_size=3),
    schedule=st.sampled_from(["chat", "adaptive", "every_turn"]),
    options=st.sampled_from(LIMITS),
    edits=EDITS,
)
def test_done_is_only_a_whole_answer_that_its_review_accepted(
    desk, replies, verdicts, schedule, options, edits
):
    """Each model goes round its list, so that a fault may last."""
    numbers, reviews, accepted = count(), count(), set()

    def reply(_):
        number = next(numbers)
        forms = {"refund": call("refund", amount=number), "cut": CUT, "as text": AS_TEXT}
        return forms.get(replies[number % len(replies)], f"Answer {number}.")

    def review(request):
        verdict = verdicts[(number := next(reviews)) % len(verdicts)]
        if verdict == "correct":
            accepted.add(words := f"Correction {number}.")
            return corrected(reply=words)
        if verdict == PASS and ": final answer" in request[-1].text:
            accepted.update(re.findall(r"Answer \d+\.", "".join(m.text for m in request[:-1]))[-1:])
        return verdict

    reviewer, options = Scripted(then=review, model_name="gpt-5.4"), {"max_turns": 4, **options, **edits}
    desk.open(Scripted(then=reply), reviewer, schedule=schedule, answers=True, **options)
    for words in ("Go.", "Go on."):
        desk.run(words)
        assert desk.said  # never a tool's result
        if desk.status == "done":
            assert desk.said == desk.end["answer"] and desk.said in accepted
        else:
            assert desk.end["answer"] not in accepted or desk.status == "incomplete"
