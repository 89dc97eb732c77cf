import pytest
from hosts import ROLLBACK
from langgraph.checkpoint.memory import InMemorySaver
from model_calls import WIRES
from role_server import Roles, fetching
from scripted import Scripted, call, calls, events, fetch, fetches, filler, reviewer, run, text_in
from shorthand import both_ways

from context_sculpting.graph import SculptMiddleware
from context_sculpting.models import make_model

deepagents = pytest.importorskip("deepagents")


def deep(model, middleware):
    options = {"system_prompt": "Be brief.", "middleware": [middleware], "checkpointer": InMemorySaver()}
    return deepagents.create_deep_agent(model, [fetch], **options)


@both_ways
@pytest.mark.parametrize("name", ["SculptMiddleware", "SummarizationMiddleware"])
def test_beside_its_summarizer_or_in_its_place(play, name):
    script, summaries = fetches(24, tokens=1_500), []

    def respond(request):
        if len(request) == 1:  # it has no system prompt
            summaries.append(request)
            return "Their summary."
        return script.pop(0) if script else "Done."

    inner = Scripted(then=respond, window=24_000)
    manager = {"summarizer": Scripted(then="Ours.")}
    outer = reviewer({20: ROLLBACK | {"turn": 18}})
    out = play(deep(inner, SculptMiddleware(outer, context_manager=manager, name=name)))

    assert bool(summaries) == (name == "SculptMiddleware")
    assert out["sculpt_status"] == "done" and events(out, "rollback") and not inner.refused
    turns = [request for request in inner.requests if request not in summaries]
    assert len(turns) == 25 and all("The task." in text_in(request) for request in turns)
    assert "doc24 line 1 " in turns[-1][-1].text
    assert [m.text for m in out["messages"] if m.type == "tool"] == [
        filler(f"doc{n}", 1_500) for n in range(1, 25)
    ]


def test_a_result_that_it_evicts_to_a_file_is_followed_there():
    inner = Scripted(call("fetch", label="huge", tokens=30_000))
    out = run(deep(inner, SculptMiddleware()))
    [path] = out["files"]
    assert path in inner.requests[-1][-1].text and not events(out, "stash")


def test_parallel_sub_agents_add_their_spend_and_do_not_end_their_parent():
    task = ("task", {"description": "Look.", "subagent_type": "general-purpose"})
    inner = Scripted(calls(task, task))
    out = run(deep(inner, SculptMiddleware(name="SummarizationMiddleware")))
    assert out["messages"][-1].type == "ai"
    assert out["sculpt_usage"]["inner"]["calls"] == len(inner.requests) == 4


def test_its_cache_marks_and_ours_are_within_anthropics_rules():
    wire = WIRES["anthropic"]
    with wire.serve(Roles(map(fetching, range(1, 5)))) as server:
        chat = make_model(wire.setting(server)).chat
        out = run(deep(chat, SculptMiddleware(reviewer({3: ROLLBACK}), review="every_turn")))
    assert server.refused == [] and events(out, "rollback")
    assert all("cache_control" in request.text for request in server.requests)
