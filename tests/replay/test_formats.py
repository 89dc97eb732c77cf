import gzip
import json

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, convert_to_messages, messages_to_dict
from transcripts import asks, reading, result, says, user

RUN = reading(3, 2_000)
MESSAGES = convert_to_messages([{**m, "content": m["content"] or ""} for m in RUN])


def lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def anthropic(message):
    if message.type == "tool":
        text = [{"type": "text", "text": message.content}]
        return user([{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": text}])
    if message.type == "human":
        return user(message.content)
    uses = [
        {"type": "tool_use", "id": c["id"], "name": c["name"], "input": c["args"]} for c in message.tool_calls
    ]
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "x"}
    return says([thinking, *(uses or [{"type": "text", "text": message.content}])])


def converse(message):
    if message.type == "tool":
        return user(
            [{"toolResult": {"toolUseId": message.tool_call_id, "content": [{"text": message.text}]}}]
        )
    if message.type == "human":
        return user([{"text": message.text}, {"cachePoint": {"type": "default"}}])
    uses = [
        {"toolUse": {"toolUseId": c["id"], "name": c["name"], "input": c["args"]}} for c in message.tool_calls
    ]
    return says(uses or [{"text": message.text}])


def ai_sdk(message):
    if message.type == "tool":
        part = {"type": "tool-result", "toolCallId": message.tool_call_id, "output": {"value": message.text}}
        return {"role": "tool", "content": [part]}
    if message.type == "human":
        return user(message.text)
    calls = [
        {"type": "tool-call", "toolCallId": c["id"], "toolName": c["name"], "input": c["args"]}
        for c in message.tool_calls
    ]
    return says(calls or message.text)


def with_blocks(message):
    """As ChatAnthropic leaves a reply: each call is there twice."""
    if message.type != "ai":
        return message
    return AIMessage(anthropic(message)["content"], tool_calls=message.tool_calls)


FORMS = {
    "request": {"messages": RUN},
    "list of runs": [RUN],
    "thread state": {"values": {"messages": [m.model_dump() for m in MESSAGES]}},
    "anthropic": {
        "system": [{"type": "text", "text": RUN[0]["content"]}],
        "messages": list(map(anthropic, MESSAGES[1:])),
    },
    "converse": {"system": [{"text": RUN[0]["content"]}], "messages": list(map(converse, MESSAGES[1:]))},
    "ai sdk": [RUN[0], *map(ai_sdk, MESSAGES[1:])],
    "dumpd": dumpd(list(map(with_blocks, MESSAGES))),
    "messages_to_dict": messages_to_dict(MESSAGES),
    "wrapped": lines([{"type": "summary"}, *({"type": "entry", "message": m} for m in RUN)]).encode(),
    "a run a line": lines([{"messages": RUN}]).encode(),
    "a message a line": lines(RUN).replace("\n", " \r\n\r\n").encode("utf-8-sig"),
    "gzip of UTF-16": gzip.compress(json.dumps(RUN, indent=2).encode("utf-16")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_figures(replay, form):
    assert replay(FORMS[form]) == replay(RUN)


UNTIDY = {
    "ends on a call": ([user("Go."), asks("a")], 2, "calls without a result: 1"),
    "ends on the user": ([user("Go."), says("Done."), user("Thanks.")], 2, None),
    "a lost result": (
        [user("Go."), asks("a"), asks("b"), result("b", "B"), says("Ok.")],
        3,
        "without a result: 1",
    ),
    "a stray result": ([user("Go."), result("z", "Z"), says("Ok.")], 1, "results without a call left out: 1"),
    "users in a row": ([user("Go."), user("Now."), says("Ok."), user("A"), user(""), says("Ok.")], 2, None),
    "a reply in parts": ([user("Go."), says("I look."), asks("a"), result("a", "A"), says("Ok.")], 2, None),
    "an empty reply": ([user("Go."), says(""), user("Well?"), says("Ok.")], 1, "empty replies left out: 1"),
    "the agent speaks first": ([says("Hello."), user("Hi."), says("Bye.")], 2, None),
    "a late system message": (
        [user("Go."), says("Ok."), {"role": "system", "content": "More."}, says("Ok.")],
        2,
        None,
    ),
    "the user interrupts": ([user("Go."), asks("a"), result("a", "A"), user("Stop."), says("Ok.")], 2, None),
    "JSON as a result": ([user("Go."), asks("a"), result("a", [{"type": "car"}, 7]), says("Ok.")], 2, None),
    "odd names": (
        [user("Go."), asks("a", "a b/工具", self=1, config=2), result("a", "A"), says("Ok.")],
        2,
        None,
    ),
    "a null in a name": ([user("Go."), asks("a", "ba\0sh"), result("a", "A"), says("Ok.")], 2, None),
    "broken arguments": (
        [
            user("Go."),
            {"role": "assistant", "function_call": {"name": "f", "arguments": '{"a":'}},
            {"role": "function", "content": "no"},
        ],
        2,
        None,
    ),
}


@pytest.mark.parametrize("case", UNTIDY)
def test_an_untidy_transcript_is_played_whole(replay, case):
    messages, turns, note = UNTIDY[case]
    found = replay(messages, settings=["context_manager: false"])
    unmanaged, played = found["rows"]
    assert (played["turns"], played["finished"]) == (turns, 1)
    assert played["input_tokens"] == unmanaged["input_tokens"]  # so the graph was sent every message
    assert [note in text for text in found["notes"]] == ([True] if note else [])


@pytest.mark.parametrize("same_id", ["call_0", "", None])
def test_ids_may_repeat_or_be_missing(replay, same_id):
    text = json.dumps(RUN)
    for number in range(3):
        text = text.replace(f'"c{number}"', json.dumps(same_id))
    assert replay(text.encode()) == replay(RUN)


def test_a_picture_counts_as_a_picture_and_not_as_its_base64(replay):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 400_000}}
    rows = replay([user([{"type": "text", "text": "What is it? \ud83d"}, picture]), says("A cat.")])["rows"]
    assert all(1_500 < row["peak_tokens"] < 2_000 for row in rows)


def test_recorded_tool_definitions_are_paid_for(replay):
    tools = [
        {"name": "bash", "description": "word " * 800, "input_schema": {"type": "object"}},
        {"type": "x"},
    ]
    plain, defined = (replay({"messages": RUN, "tools": given})["rows"] for given in ([], tools))
    assert all(950 < b["peak_tokens"] - a["peak_tokens"] < 1_050 for a, b in zip(plain, defined, strict=True))


BAD = {
    "cut short": (lines(RUN[:2]).encode() + b'{"role": "assis', "line 3, column 10: this is not JSON"),
    "empty": (b"", "no reply"),
    "no reply": ([user("Go.")], "no reply"),
    "other JSON": ({"name": "x"}, "Codex rollouts; pi sessions"),
    "other text": ("date,café\n".encode("cp1252"), "not a kind of log"),
    "text in brackets": (b"[2026-01-05] started", "not a kind of log"),
    "binary after a brace": (b"{\x89\x01\x02", "not a kind of log"),
    "a zip": (b"PK\x03\x04\x14\x00", "inspect log convert"),
    "JSON in another encoding": ('[{"role": "user", "content": "café"}]'.encode("cp1252"), "as UTF-8"),
    "a line with no messages": (
        lines([{"messages": RUN}, {"name": "x"}]).encode(),
        "line 2 holds no messages",
    ),
    "a missing field": (
        {"schema_version": "ATIF-v1.7", "steps": [{}]},
        "line 1, step 1: 'source' is missing",
    ),
    "no message": ([user("Go."), 7], "item 2 is not a message"),
    "unknown role": ({"messages": [{"role": "robot"}]}, "line 1, message 1: its role is 'robot'"),
    "bad call": ([user("Go."), {"role": "assistant", "tool_calls": ["ls"]}], "item 2: a tool call must be"),
    "deep": (b"[" * 100_000, "limit of 100 levels"),
    "deep arguments": ([user("Go."), asks("a", x=json.loads("[" * 300 + "]" * 300))], "limit of 100 levels"),
    "damaged gzip": (gzip.compress(b"[]" * 99)[:-9], "gzip data is damaged"),
    "gzip bomb": (gzip.compress(b" " * 10**7) * 100, "limit of 100 MB"),
    "binary": (b"\x00\x01\x02\x03\xff", "not a kind of log"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(replay, case):
    given, cause = BAD[case]
    error = replay(given, code=2)
    assert "对话.json" in error and cause in error
