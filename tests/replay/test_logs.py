"""The logs of other harnesses. Each must hold the same run as plain messages would."""

import pytest
from harness_logs import COMPACTED, KINDS, LEFT_OUT, SUMMARY, TAIL, with_responses
from logs import CHAT, TASK, lines
from transcripts import asks, result, says, user


def turns_of(recording):
    return [[(m.type, m.text, getattr(m, "tool_calls", None)) for m in t.messages] for t in recording.turns]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_holds_the_same_run(read, kind):
    (found,), (plain,) = read(KINDS[kind]), read(CHAT)
    assert turns_of(found) == turns_of(plain) and len(found.turns) == 3
    assert not +found.repaired


@pytest.mark.parametrize("kind", LEFT_OUT)
def test_what_is_not_the_main_agents_is_left_out_and_counted(read, kind):
    (found,) = read(LEFT_OUT[kind])
    assert turns_of(found) == turns_of(read(CHAT)[0])
    assert ["left out" in what for what in +found.repaired] == [True]


@pytest.mark.parametrize("kind", COMPACTED)
def test_a_compaction_replaces_the_context(read, kind):
    (found,) = read(COMPACTED[kind])
    kept = [SUMMARY] if kind in ("Claude Code", "ATIF") else [SUMMARY, *TAIL]
    assert [turn.compacted for turn in found.turns] == [False] * 4 + [True, False]
    assert [m.text for m in found.turns[4].before] == [m["content"] or "" for m in kept]
    assert found.turns[3].results[0].text == TAIL[1]["content"]


def test_every_row_starts_afresh_at_a_compaction(replay):
    found = replay(lines(COMPACTED["pi"]), settings=["context_manager: false"])
    unmanaged, played = found["rows"]
    assert 3_000 < unmanaged["peak_tokens"] < 3_500  # no request held all four results
    assert played == unmanaged | {"settings": "0.yaml"} and (played["turns"], played["task"]) == (6, 100)
    assert "compactions" in found["notes"][0]


def test_conversations_whose_requests_are_mixed_are_told_apart(read):
    other = [user(TASK), asks("x", command="du"), result("x", "1 kB"), says("It is small.")]
    ours, theirs = with_responses(CHAT), with_responses(other)
    found = read([ours[0], theirs[0], theirs[1], ours[1], ours[2]])
    assert list(map(turns_of, found)) == [turns_of(read(chat)[0]) for chat in (CHAT, other)]
    assert len(read([{"messages": CHAT}, {"messages": CHAT}])) == 2
