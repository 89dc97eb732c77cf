"""Messages and settings as users get them wrong."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from openai_server import OpenAIServer
from scripted import THREAD, Scripted, call, events, fetch, fetches, run, sculptor
from shorthand import results_in, returning, warnings

from context_sculpting.graph import SculptError, SettingsError, load_sculptor


@pytest.mark.parametrize(
    "messages",
    ["Hi.", ["Hi."], [("user", "Hi.")], {"role": "user", "content": "Hi."}, HumanMessage("Hi.")],
    ids=["text", "list", "pair", "mapping", "message"],
)
def test_a_message_may_come_in_any_usual_form(messages):
    inner = Scripted()
    graph = sculptor(inner)
    for given in (messages, "Hi."):
        run(graph, {"messages": given})
    assert [message.text for message in inner.requests[1]] == ["Hi.", "Done.", "Hi."]


@pytest.mark.parametrize("given", [{}, {"messages": []}, {"message": "Hi."}])
def test_no_message_is_an_error_that_shows_one(given):
    with pytest.raises(SculptError, match='"role": "user"'):
        run(sculptor(Scripted()), given)


@pytest.mark.parametrize(
    "bad",
    [[{"role": "usr", "content": "Hi."}], [{"role": "user"}], [7], None, {"replace": 7}],
    ids=str,
)
def test_what_is_no_message_is_an_error_that_costs_nothing_and_spoils_no_thread(bad):
    inner = Scripted()
    graph = sculptor(inner)
    run(graph)
    # LangGraph refuses some itself, before anything is saved.
    with pytest.raises((SculptError, ValueError), match=r"not a message|must contain"):
        run(graph, {"messages": bad})
    run(graph, "Again.")
    assert [[m.text for m in request] for request in inner.requests[1:]] == [["The task.", "Done.", "Again."]]


def test_a_history_with_a_call_unanswered_and_a_result_unasked_is_mended():
    inner = Scripted()
    stray = ToolMessage("Stray.", tool_call_id="nobody")
    out = run(sculptor(inner), [HumanMessage("Hi."), stray, call("fetch", label="a"), HumanMessage("Well?")])
    assert ["interrupted" in result.text for result in results_in(inner.requests[0])] == [True]
    assert "Stray." in warnings(out)[0]


def test_a_history_that_ends_with_a_reply_is_continued():
    assert (
        run(sculptor(Scripted()), [HumanMessage("Hi."), AIMessage("Hello.")])["messages"][-1].text == "Done."
    )


def test_the_output_can_be_the_next_input_without_a_checkpointer():
    graph = sculptor(Scripted(*fetches(2)), checkpointer=None)
    out = run(graph, [*run(graph)["messages"], HumanMessage("More.")])
    assert len(out["messages"]) == 8 and events(out, "turn")[0]["turn"] == 4


def test_a_caller_may_remove_a_reply_and_its_results_go_too():
    inner = Scripted(*fetches(1))
    graph = sculptor(inner)
    graph.update_state(THREAD, {"messages": [RemoveMessage(run(graph)["messages"][1].id)]})
    run(graph, "More.")
    assert [message.text for message in inner.requests[-1]] == ["The task.", "Done.", "More."]


def test_broken_unicode_in_a_users_message_reaches_a_real_client():
    with OpenAIServer(["Done."]) as server:
        assert run(sculptor(server.setting("gpt-5.4-mini")), "caf\udce9 open?")["status"] == "done"


def strategies(*listed):
    return {"context_manager": {"strategies": list(listed)}}


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        (strategies({"truncat": "tool_results"}), "Did you mean 'truncate'"),
        (strategies({"when": {}, "summarise": "*"}), "Did you mean 'summarize'"),
        (strategies({"drop": "*", "truncate": "*"}), "exactly one"),
        (strategies({"drop": "tool_result"}), "Did you mean 'tool_results'"),
        (strategies({"drop": "*", "when": {"treshold": 5}}), "Did you mean 'threshold'"),
        (strategies({"drop": "*", "threshold": 5}), "when"),
        (strategies({"truncate": "*", "preview_token": 5}), "Did you mean 'preview_tokens'"),
        (strategies({"drop": "*", "when": {"utilization": 85}}), "85%"),
        (strategies(lambda draft: None), "apply"),
        (strategies({"strategy": "no_such:Thing"}), "cannot import"),
        ({"context_manager": "automatic"}, "auto, agentic"),
        ({"context_manager": {"stach": False}}, "Did you mean 'stash'"),
        ({"review": "evry_turn"}, "Did you mean 'every_turn'"),
        ({"review": {"cool_down": 1}}, "Did you mean 'cooldown'"),
        ({"review": {"profile": "conservitive"}}, "Did you mean 'conservative'"),
        ({"review": {"verdicts": ["rewrite"]}}, "rewrite_context"),
        ({"injectors": [lambda context: "Hi."]}, "ContextInjector"),
        ({"injectors": [{"txt": "Hi."}]}, "Did you mean 'text'"),
        ({"subagents": {"reader": {"descripton": "Reads."}}}, "Did you mean 'description'"),
        ({"subagents": {"my reader": {}}}, "letters"),
        ({"tools": [fetch, fetch]}, "two are named 'fetch'"),
        ({"tools": [returning("", effects="read_only")]}, "irreversible"),
        ({"tools": [returning("", timeout="soon")]}, "timeout"),
        ({"max_turns": 0}, "more than 0"),
        ({"max_cost_usd": -1}, "at least 0"),
        ({"window": "big"}, "32k"),
    ],
)
def test_a_bad_setting_names_its_fix(options, hint):
    with pytest.raises(SettingsError, match=hint):
        sculptor(Scripted(), **options)


def test_a_bad_strategy_in_a_file_names_its_line(tmp_path):
    (tmp_path / "sculpt.yaml").write_text("context_manager:\n  strategies:\n    - {truncat: tool_results}\n")
    with pytest.raises(SettingsError, match=r"sculpt.yaml.*3.*Did you mean 'truncate'"):
        load_sculptor(tmp_path / "sculpt.yaml", inner=Scripted())
