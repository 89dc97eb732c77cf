"""Which answers are reviewed, how an invocation ends, and what the user then reads."""

import pytest
from desk import SORRY, STOP, Desk, at, corrected, everywhere, in_each_host, in_turn, judge, outer, refund
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from scripted import PASS, THREAD, Scripted, calls, events, fetches, run, text_in
from shorthand import back_to, ending, warnings

from context_sculpting.graph import history
from context_sculpting.models import ModelError
from context_sculpting.review import Block

NO = back_to(None, "Nothing was paid.")
DOWN = RuntimeError("down")


def stopping(reason, text="Half an", key="finish_reason"):
    return AIMessage(text, response_metadata={key: reason})


def insisting():
    return Scripted(then=lambda _: calls(("refund", {"amount": 2490}), text="I will refund you now."))


@in_each_host
@pytest.mark.parametrize("rules", [[], [lambda call: Block() if call.args.get("amount") == 2490 else None]])
def test_the_answer_after_a_block_is_reviewed_unless_that_tool_ran(desk, rules):
    script = [refund(2490), *fetches(1), "It is paid.", "Hello.", refund(2490), refund(249), "It is paid."]
    desk.open(script, judge(answers=corrected(reply="It is not paid.")), rules=rules)
    assert desk.run().said == "It is not paid."
    assert (desk.run("Hello.").said, desk.verdicts("outcome")) == ("Hello.", [])
    assert desk.run().said == "It is paid." and "final answer" not in desk.verdicts("trigger")


@pytest.mark.parametrize(
    ("script", "kind", "is_reviewed"),
    [
        ([], {"kind": "refusal"}, True),
        ([], {"kind": "question"}, False),
        ([], {"kind": "small_talk"}, False),
        (fetches(1), {"kind": "done"}, True),
        ([refund(1)], {"kind": "done"}, False),
        ([], "What?", True),
    ],
)
def test_decisions_are_found_by_one_question_to_the_inner_model(script, kind, is_reviewed):
    desk = Desk("graph").open(Scripted(*script, "La réponse.", then=kind), outer(), answers="decisions").run()
    assert (desk.status, desk.said) == ("done", "La réponse.")
    assert ("final answer" in desk.verdicts("trigger")) == is_reviewed and "triage" in desk.state("usage")


@everywhere
def test_a_wrong_refusal_becomes_the_right_call(desk):
    script = ["I cannot.", {"kind": "refusal"}, "Paid.", {"kind": "done"}]
    desk.open(script, outer(corrected(("refund", {"amount": 5}))), answers="decisions").run()
    assert (desk.status, desk.said, desk.paid, len(desk.outer.requests)) == ("done", "Paid.", [5], 1)


@in_turn("options", [{}, {"checkpointer": None}, {"max_edits": 0}, {"verdicts": ["terminate"]}])
def test_an_answer_that_is_objected_to_is_rejected(desk, options):
    desk.open(Scripted(then="It is paid."), outer(then=NO), answers=True, **options).run()
    assert (desk.status, desk.said, desk.end["answer"]) == ("rejected", SORRY, None)
    assert not any(
        "Not available" in text_in(r) or "cannot be applied" in text_in(r) for r in desk.outer.requests
    )
    if "checkpointer" not in options:
        assert "Nothing was paid." in text_in(desk.run("Fix what was found.").inner.requests[-1])


@in_turn(
    ("reply", "verdict", "status"),
    [
        ("An answer.", DOWN, "unreviewed"),
        ("An answer.", "I cannot say.", "unreviewed"),
        (stopping("length"), PASS, "incomplete"),
        ('<tool_call>{"name": "refund", "arguments": {"amount": 1}}</tool_call>', PASS, "incomplete"),
    ],
)
def test_an_answer_that_is_only_in_doubt_stays(desk, reply, verdict, status):
    desk.open(Scripted(then=reply), outer(then=verdict), answers=True).run()
    text = getattr(reply, "text", reply)
    assert (desk.status, desk.said, desk.end["answer"]) == (status, text, text)


@in_each_host
def test_a_limit_before_the_review_of_an_answer_leaves_words_too(desk):
    desk.open(["It is paid."], outer(), answers=True, max_cost_usd=1e-9).run()
    assert (desk.status, desk.end["answer"], desk.end["fallback_reply"]) == ("max_cost", None, SORRY)


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        ("stop_reason", "max_tokens"),
        ("stop_reason", "model_context_window_exceeded"),
        ("stopReason", "max_tokens"),
        ("finish_reason", "MAX_TOKENS"),
        ("done_reason", "length"),
        ("incomplete_details", {"reason": "max_output_tokens"}),
        ("stop_reason", "pause_turn"),
    ],
)
def test_each_providers_word_for_a_reply_that_is_cut_off(key, reason):
    class Patient(Scripted):
        def _generate(self, messages, **options):
            return super()._generate([m for m in messages if m.type != "ai"], **options)

    assert Desk("graph").open(Patient(then=stopping(reason, key=key))).run().status == "incomplete"


@pytest.mark.parametrize(
    "reason", ["content_filter", "SAFETY", "refusal", "MALFORMED_FUNCTION_CALL", "error"]
)
def test_a_reply_that_the_provider_stopped_is_no_answer(reason):
    with pytest.raises(ModelError):
        Desk("graph").open(Scripted(then=stopping(reason))).run()
    assert Desk("middleware").open(Scripted(then=stopping(reason))).run().status == "incomplete"


@in_each_host
def test_a_paused_reply_is_sent_back_and_goes_on(desk, monkeypatch):
    monkeypatch.setattr("scripted.check_valid", lambda request: None)  # it must end with the assistant
    desk.open([stopping("pause_turn", "Searching. ", "stop_reason"), "Found it."]).run()
    assert (desk.status, desk.said, len(events(desk.out, "turn"))) == ("done", "Searching. Found it.", 1)
    assert desk.inner.requests[1][-1].text == "Searching. "


@in_turn(
    ("verdict", "options", "status"),
    [
        (STOP, {}, "blocked"),
        (ending("success"), {}, "blocked"),
        (ending("failure"), {}, "failure"),
        (DOWN, {}, "unreviewed"),
        (STOP, {"max_turns": 1}, "max_turns"),
    ],
)
def test_with_no_answer_the_user_gets_words_that_no_model_reads(desk, verdict, options, status):
    desk.open(insisting(), outer(then=verdict), answers=False, **options).run()
    assert (desk.status, desk.said, desk.end["fallback_reply"]) == (status, SORRY, SORRY)
    desk.run("Well?")
    assert not any(SORRY in text_in(request) for request in desk.inner.requests + desk.outer.requests)
    said = history(desk.agent, THREAD) if desk.host == "graph" else desk.out["messages"]
    shown = [
        m.text
        for m in said
        if not m.response_metadata.get("sculpt", {}).get("withdrawn") and m.type != "tool"
    ]
    assert shown == ["Refund my order.", SORRY, "Well?", SORRY]


@at("graph sync", "middleware sync", "hand-written sync")
@pytest.mark.parametrize(
    ("inner", "verdict", "page"),
    [
        (insisting, STOP, SORRY),
        (lambda: Scripted(then="It is paid."), NO, SORRY),
        (lambda: Scripted(then="It is paid."), ending("failure"), SORRY),
        (insisting, corrected(reply="Shall I?"), "Shall I?"),
        (lambda: Scripted(then="It is paid."), corrected(reply="Shall I?"), "Shall I?"),
    ],
)
def test_what_is_left_on_a_page_that_streams(desk, inner, verdict, page):
    shown, agent = {}, desk.open(inner(), outer(then=verdict), answers=True).agent
    for mode, chunk in agent.stream({"messages": "Refund it."}, THREAD, stream_mode=["messages", "custom"]):
        if mode == "custom":
            for id in chunk.get("withdrawn", []):
                shown.pop(id, None)
        elif (message := chunk[0]).type != "tool":
            shown[message.id] = shown.get(message.id, "") + message.text
    assert "".join(shown.values()) == page


async def in_french(ending):
    return f"Désolé ({ending.status})."


@pytest.mark.parametrize(
    ("given", "words"),
    [("Call us.", "Call us."), (in_french, "Désolé (blocked)."), (lambda _: 1 / 0, SORRY), (None, None)],
)
def test_the_words_are_the_users_choice(given, words):
    desk = Desk("graph").open(insisting(), judge(), fallback_reply=given).run()
    assert desk.end.get("fallback_reply") == words and bool(warnings(desk.out)) == (words == SORRY)


@in_each_host
@pytest.mark.parametrize("saved", [{}, {"checkpointer": None}], ids=["saved", "unsaved"])
def test_the_words_stay_out_when_a_client_sends_everything_again(desk, saved):
    desk.open([refund(2490)] * 3, judge(), **saved).run()
    assert desk.run([*desk.out["messages"], ("user", "Well?")]).said == "Done."
    assert SORRY not in text_in(desk.inner.requests[-1])


@in_turn(
    ("words", "options"),
    [(SORRY, {}), ("Call us.", {"fallback_reply": "Call us."}), (SORRY, {"checkpointer": None})],
)
def test_the_words_stay_out_when_a_client_sends_only_text(desk, words, options):
    desk.open([refund(2490)] * 3, judge(), **options).run()
    desk.run([("user", "Refund my order."), ("assistant", words), ("user", "Well?")])
    assert desk.said == "Done." and words not in text_in(desk.inner.requests[-1])


@in_each_host
@pytest.mark.parametrize("saved", [{}, {"checkpointer": None}], ids=["saved", "unsaved"])
@pytest.mark.parametrize("given", [in_french, "Désolé.\n"], ids=["function", "text"])
def test_any_words_stay_out_when_a_client_sends_only_text(desk, saved, given):
    desk.open([refund(2490)] * 3, judge(), fallback_reply=given, **saved).run()
    desk.run([("user", "Refund my order."), ("assistant", desk.said.strip()), ("user", "Well?")])
    assert desk.said == "Done." and "Désolé" not in text_in(desk.inner.requests[-1])


@in_each_host
def test_the_words_are_known_by_their_id_and_a_real_answer_stays(desk):
    first = desk.open([refund(2490)] * 3, judge(), fallback_reply=in_french, checkpointer=None).run().out
    words = first["messages"][-1]
    desk.run([("user", "Hello."), AIMessage(f"<p>{words.text}</p>", id=words.id), ("user", "Well?")])
    assert words.text not in text_in(desk.inner.requests[-1])
    desk.run([("user", "Say it in French."), ("assistant", words.text), ("user", "Well?")])
    assert words.text in text_in(desk.inner.requests[-1])


def test_words_that_only_an_event_gave_do_not_make_a_resent_history_new():
    desk = Desk("graph").open(["It is paid."], outer(), answers=True, max_cost_usd=1e-9).run()
    page = [("user", "Refund my order."), ("assistant", desk.end["fallback_reply"]), ("user", "Well?")]
    sent = desk.run(page).inner.requests[-1]
    assert [message.text for message in sent[1:]] == ["Refund my order.", "It is paid.", "Well?"]


@in_each_host
def test_a_withdrawn_answer_stays_out_when_a_client_sends_everything_again(desk):
    desk.open(["It is paid."], outer(corrected(reply="Shall I?")), answers=True, checkpointer=None).run()
    sent = desk.run([*desk.out["messages"], ("user", "Yes.")]).inner.requests[-1]
    assert [message.text for message in sent[1:]] == ["Refund my order.", "Shall I?", "Yes."]


@in_each_host
def test_as_a_node_of_another_graph(desk):
    desk.open([refund(2490)] * 3, judge(), checkpointer=None)
    parent = (
        StateGraph(MessagesState)
        .add_node("agent", desk.agent)
        .add_edge(START, "agent")
        .compile(InMemorySaver())
    )
    assert run(parent)["messages"][-1].text == SORRY
    assert run(parent, "Well?")["messages"][-1].text == "Done." and SORRY not in text_in(
        desk.inner.requests[-1]
    )
