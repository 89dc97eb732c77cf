"""A log's own count of a request's tokens is read, and compared with ours."""

import logs
import pytest
from logs import ANSWER, lines
from transcripts import says, user


def counted(tokens):
    """By kind, logs of one question and its answer that record the size of the request."""
    asked, answer = user("word " * 800), says(ANSWER)
    chat, prompt = [asked, answer], {"prompt_tokens": tokens}
    anthropic = {"input_tokens": 3, "cache_read_input_tokens": tokens - 5, "cache_creation_input_tokens": 2}
    codex = {
        "type": "token_count",
        "info": {"last_token_usage": {"input_tokens": tokens, "cached_input_tokens": 9}},
    }
    (span,), gemini, steps = logs.numbered_spans(chat), logs.gemini(chat), logs.atif_steps(chat)
    span["attributes"]["gen_ai.usage.prompt_tokens"] = str(tokens)
    request = {
        "request": {"messages": [asked]},
        "response": {"choices": [{"message": answer}], "usage": prompt},
    }
    event = {
        "event": "model",
        "output": {"choices": [{"message": {"id": str(answer)}}], "usage": {"input_tokens": tokens}},
    }
    return {
        "Claude Code": [{"message": asked}, {"message": answer | {"usage": anthropic}}],
        "LangChain": [asked, answer | {"usage_metadata": {"input_tokens": tokens}}],
        "pi": logs.pi_tree(
            [{"message": asked}, {"message": answer | {"usage": {"input": 1, "cacheRead": tokens - 1}}}]
        ),
        "Codex": [*logs.codex(chat), {"type": "event_msg", "payload": codex}],
        "Gemini CLI": logs.gemini_lines([gemini[0], gemini[1] | {"tokens": {"input": tokens, "cached": 9}}]),
        "ATIF": [logs.atif([steps[0], steps[1] | {"metrics": prompt}])],
        "Inspect": [
            {"version": 2, "samples": [{"messages": logs.inspect_messages(chat), "events": [event]}]}
        ],
        "mini-swe-agent": [
            {
                "trajectory_format": "mini-swe-agent-1",
                "messages": [asked, answer | {"extra": {"response": {"usage": prompt}}}],
            }
        ],
        "spans": [span],
        "requests": [request, {"messages": [*chat, user("Thanks.")]}],
    }


@pytest.mark.parametrize("kind", counted(0))
def test_a_logs_own_count_is_read(read, kind):
    assert read(counted(1_234)[kind])[0].turns[0].logged_tokens == 1_234


@pytest.mark.parametrize(("tokens", "said"), [(20_000, "system prompt"), (200, "sent less"), (1_100, None)])
def test_a_count_far_from_ours_is_noted(replay, tokens, said):
    found = replay(lines(counted(tokens)["Claude Code"]))
    ours = found["rows"][0]["input_tokens"]
    expected = f"The log records {tokens:,} input tokens where replay counts {ours:,}."
    assert [note.startswith(expected) and said in note for note in found["notes"]] == ([True] if said else [])
