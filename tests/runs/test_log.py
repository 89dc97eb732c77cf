import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Scripted, call, calls, fetch, fetches, filler, reviewer

from context_sculpting.graph import SettingsError
from context_sculpting.runs import Job, Recipe, read_log, resume_run, start_run, summarize
from context_sculpting.runs.log import delta, expand


def recorded(inner, outer=None, **settings):
    recipe = Recipe({"inner": inner, "outer": outer, "tools": [fetch], "max_turns": None, **settings})
    summary = start_run(Job("The task.", recipe), Path("runs"))
    return summary, Path(summary["path"]), recipe


def as_sent(messages):
    return [(m.type, m.content, getattr(m, "tool_calls", 0), getattr(m, "tool_call_id", 0)) for m in messages]


def lists(log, kind, name, **having):
    records = [r for r in log.records if r.entry["type"] == kind and having.items() <= r.entry.items()]
    return [[log.messages[key] for key in record.messages[name]] for record in records]


@given(st.lists(st.sampled_from("abcde")), st.lists(st.sampled_from("abcdef")))
def test_a_delta_gives_the_list_back(old, new):
    assert expand(old, json.loads(json.dumps(delta(old, new)))) == new


def test_the_log_has_exactly_what_each_model_was_sent():
    both = calls(("fetch", {"label": "big", "tokens": 9_000}), ("fetch", {"label": "small"}))
    inner = Scripted(both, *fetches(14, tokens=900), window=8_000)
    rewrite = {"action": "rewrite_context", "context": [{"turns": "6"}, {"role": "user", "text": "So far."}]}
    outer = reviewer({3: {"action": "rollback", "turn": 1}, 6: rewrite})
    summary, folder, _ = recorded(inner, outer, review="every_turn")
    log = read_log(folder)
    for role, model in (("inner", inner), ("outer", outer)):
        assert list(map(as_sent, lists(log, "call", "request", role=role))) == list(
            map(as_sent, model.requests)
        )
    assert log.start["tools"] == inner.tools
    for name in (("result", "result"), ("stash", "content")):
        assert filler("big", 9_000) in [message.text for [message] in lists(log, *name)]
    [before], [after] = lists(log, "rollback", "before"), lists(log, "rollback", "after")
    assert len(before) == len(after) + 4 and as_sent(after) == as_sent(inner.requests[3])
    assert summary == summarize(log) and summary["compactions"] == len(lists(log, "compaction", "after")) > 0


def test_the_log_grows_with_what_is_new():
    def size(turns):
        inner = Scripted(*fetches(turns, tokens=100))
        _, folder, _ = recorded(inner, reviewer(), review="every_turn", context_manager=False)
        return (folder / "events.jsonl").stat().st_size

    few, more, most = size(10), size(20), size(30)
    assert most - more < 1.05 * (more - few)


def test_a_sub_agents_spend_counts_and_its_turns_do_not():
    helpers = {"helper": {"inner": Scripted("Found.", model_name="gpt-5.4")}}
    summary, _, _ = recorded(Scripted(call("helper", input="Find it.")), subagents=helpers)
    assert (summary["turns"], list(summary["usage"])) == (2, ["inner", "helper/inner"])
    assert summary["cost_usd"] == pytest.approx(sum(spend["cost_usd"] for spend in summary["usage"].values()))


def test_an_unknown_price_is_not_zero():
    summary, _, _ = recorded(Scripted(model_name="home-made"))
    assert (summary["cost_usd"], summary["cost_by_model"]) == (None, {"home-made": None})


def test_a_step_that_ran_twice_is_paid_twice_and_shown_once(monkeypatch):
    def crash(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("context_sculpting.nodes.inner._is_answer", crash)
        summary, folder, recipe = recorded(Scripted("First.", "Second."))
    assert summary["status"] == "interrupted"
    assert (
        resume_run(folder, recipe=recipe.with_({"max_cost_usd": summary["cost_usd"]}))["status"] == "max_cost"
    )
    summary = resume_run(folder, recipe=recipe)
    assert (summary["turns"], summary["usage"]["inner"]["calls"], summary["answer"]) == (1, 2, "Second.")
    assert [r.superseded for r in read_log(folder).records if r.entry["type"] == "turn"] == [True, False]


def test_a_log_reads_wherever_it_was_torn_and_is_mended_on_resume():
    _, folder, recipe = recorded(Scripted(*fetches(2), "完了。"))
    whole = (file := folder / "events.jsonl").read_bytes()
    for size in range(whole.index(b"\n") + 1, len(whole), 97):
        file.write_bytes(whole[:size])
        assert summarize(read_log(folder))["status"] == "interrupted"
    file.write_bytes(whole[:-9])
    assert resume_run(folder, recipe=recipe)["status"] == "done"
    assert [json.loads(line)["type"] for line in file.read_bytes().splitlines()][-3:] == [
        "end",
        "resume",
        "stop",
    ]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda text: text.replace('"format": 1', '"format": 99'), "Upgrade"),
        (lambda text: text.replace("\n", "\n<<<<\n", 1), "line 2"),
        (lambda text: "", "never began"),
    ],
)
def test_a_log_that_cannot_be_read_says_why(change, said):
    _, folder, _ = recorded(Scripted())
    (folder / "events.jsonl").write_text(change((folder / "events.jsonl").read_text()))
    with pytest.raises(SettingsError, match=said):
        read_log(folder)
