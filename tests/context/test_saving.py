"""The estimated saving, against the same turns played with no context management."""

import pytest
from hosts import host
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import HumanMessage, RemoveMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from scripted import THREAD, Scripted, events, fetches, filler, reviewer, run, sculptor
from shorthand import as_sent, back_to, managed

from context_sculpting.context import Offload
from context_sculpting.graph import SculptMiddleware

PREVIEWS = managed(Offload.truncate("tool_results", preview_tokens=100).when(threshold=1_000))
SUMMARIES = managed(Offload.summarize("*").when(utilization=0.1), summarizer=Scripted(then="A summary."))


class Caching(Scripted):
    """Reports as cached the messages that the request before began with too."""

    def _generate(self, messages, tools=(), **options):
        result, last = super()._generate(messages, tools=tools, **options), self.requests[-2:-1]
        pairs = zip(as_sent(messages), as_sent(last[0] if last else []), strict=False)
        same = next((n for n, (a, b) in enumerate(pairs) if a != b), len(last[0]) if last else 0)
        cached = self.count(messages[:same], tools) if same else 0
        result.generations[0].message.usage_metadata["input_token_details"] = {"cache_read": cached}
        return result


def graph(inner, outer, **options):
    return sculptor(inner, outer, review="every_turn", **options)


def middleware(inner, outer, **options):
    return host(inner, SculptMiddleware(outer, review="every_turn", **options))


def play(make, manager, model=Scripted, verdicts=None):
    agent = make(model(*fetches(10, 3_000)), reviewer(verdicts), context_manager=manager)
    out = run(agent, filler("task", 2_000))
    return {key.removeprefix("sculpt_"): value for key, value in out.items()}


def spent(out, *fields):
    return sum(spend[field] for role, spend in out["usage"].items() if role != "outer" for field in fields)


@pytest.mark.parametrize("make", [graph, middleware])
@pytest.mark.parametrize(
    ("manager", "model", "verdicts"),
    [(PREVIEWS, Scripted, {5: back_to(2)}), (PREVIEWS, Caching, None), (SUMMARIES, Caching, None)],
    ids=["rollback", "cache", "summaries"],
)
def test_it_is_what_the_same_turns_cost_more_without_management(make, manager, model, verdicts):
    ours, plain = (play(make, setting, model, verdicts) for setting in (manager, False))
    tokens = spent(plain, "input_tokens", "output_tokens") - spent(ours, "input_tokens", "output_tokens")
    assert ours["estimated_saving"] == {
        "tokens": pytest.approx(tokens, rel=0.03),
        "cost_usd": pytest.approx(spent(plain, "cost_usd") - spent(ours, "cost_usd"), rel=0.03),
        "assumes": "the same turns",
    }
    assert events(ours, "end")[0]["estimated_saving"] == ours["estimated_saving"]
    whole = [turn["context_tokens"] for turn in events(plain, "turn")]
    assert [turn["unmanaged_tokens"] for turn in events(ours, "turn")] == pytest.approx(whole, rel=0.03)
    assert (plain["estimated_saving"]["tokens"], plain["estimated_saving"]["cost_usd"]) == (0, 0)


def test_an_unknown_price_is_not_zero():
    out = run(sculptor(Scripted(*fetches(2, 3_000), model_name="unheard-of"), context_manager=PREVIEWS))
    assert out["estimated_saving"]["tokens"] > 8_000 and out["estimated_saving"]["cost_usd"] is None


def test_a_cleared_conversation_saves_no_more():
    agent = sculptor(Scripted(*fetches(2, 3_000)), context_manager=PREVIEWS)
    run(agent)
    [turn] = events(run(agent, [RemoveMessage(REMOVE_ALL_MESSAGES), HumanMessage("Anew.")]), "turn")
    assert turn["unmanaged_tokens"] <= turn["context_tokens"]


def test_a_previews_event_has_its_sizes():
    [event] = events(run(sculptor(Scripted(*fetches(1, 3_000)), context_manager=PREVIEWS)), "stash")
    assert event["tokens_before"] == 3_000 and 50 < event["tokens_after"] < 250


@pytest.mark.parametrize(("make", "prefix"), [(graph, ""), (middleware, "sculpt_")])
def test_the_output_and_the_trace_have_the_saving_and_every_verdict(make, prefix):
    traced = []

    class Trace(BaseCallbackHandler):
        def on_chain_end(self, outputs, *, parent_run_id, **_):
            traced.extend([] if parent_run_id else [outputs])

    agent = make(Scripted(*fetches(2)), reviewer({2: back_to(1)}))
    agent.invoke({"messages": "The task."}, THREAD)
    out = agent.invoke({"messages": "Go on."}, {**THREAD, "callbacks": [Trace()]})
    verdicts = [(v["turn"], v["action"]) for v in out[f"{prefix}reviewer_verdicts"]]
    assert verdicts == [(1, "pass_through"), (2, "rollback"), (3, "pass_through"), (4, "pass_through")]
    assert all(
        traced[0][prefix + key] == out[prefix + key] for key in ("reviewer_verdicts", "estimated_saving")
    )
