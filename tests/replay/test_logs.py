"""The logs of other harnesses. Each must hold the same run as plain messages would."""

import json
import random

import logs
import pytest
from logs import ANSWER, CHAT, TASK, lines, requests_in
from transcripts import asks, reading, result, says, user

from context_sculpting.graph import SettingsError
from context_sculpting.runs.recordings import read_recordings

SIDE = [user("Find the files."), asks("s", command="find"), result("s", "a file"), says("One file.")]
TOOL_SPAN = {"context": {"span_id": "tool"}, "attributes": {"gen_ai.operation.name": "execute_tool"}}
META = {"type": "session_meta", "payload": {"id": "s"}}
TREE = logs.claude_tree(logs.claude_code(CHAT))
PARALLEL = {"e4": {"parentUuid": "e2"}, "e5": {"parentUuid": "e3"}, "e6": {"parentUuid": "e4"}}
POSTS, PATCHES = logs.posts_and_patches(logs.langsmith(CHAT))


def rolled_back(turns):
    return {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": turns}}


def with_responses(chat):
    return [
        {"request": {"messages": sent}, "response": {"choices": [{"message": reply}]}}
        for sent, reply in requests_in(chat)
    ]


def stored_responses():
    new = [CHAT[:1], CHAT[2:4], CHAT[5:6]]
    return [
        {
            "request": {"input": logs.items(sent), "previous_response_id": f"r{n - 1}" if n else None},
            "response": {"id": f"r{n}", "output": logs.items([reply])},
        }
        for n, (sent, (_, reply)) in enumerate(zip(new, requests_in(CHAT), strict=True))
    ]


KINDS = {
    "Responses items": logs.items(CHAT),
    "a Responses request": [{"input": logs.items(CHAT)}],
    "stored responses": stored_responses(),
    "Codex": [META, *logs.codex(CHAT)],
    "early Codex": [{"id": "s", "instructions": None}, {"record_type": "state"}, *logs.items(CHAT)],
    "Claude Code": [{"type": "summary", "summary": "Orders"}, *logs.claude_code(CHAT)],
    "a sub-agent's own file": logs.claude_code(CHAT, isSidechain=True),
    "pi": logs.pi_tree(logs.pi(CHAT)),
    "early pi": [{"type": "session", "id": "s"}, *logs.pi(CHAT)],
    "Gemini CLI": [{"sessionId": "s", "messages": logs.gemini(CHAT)}],
    "Gemini CLI in lines": logs.gemini_lines(logs.gemini(CHAT)),
    "SWE-agent": [logs.swe_agent(CHAT)],
    "mini-swe-agent": [{"trajectory_format": "mini-swe-agent-1.1", "messages": [*CHAT, {"role": "exit"}]}],
    "ATIF": [logs.atif(logs.atif_steps(CHAT))],
    "Inspect": [{"version": 2, "samples": [{"id": 1, "messages": logs.inspect_messages(CHAT)}]}],
    "LangSmith, newest first": logs.langsmith(CHAT)[::-1],
    "LangSmith, nested": [{"id": "root", "run_type": "chain", "child_runs": logs.langsmith(CHAT)}],
    "LangSmith's root runs": [{"run_type": "chain", "outputs": {"messages": CHAT}}],
    "printed spans": logs.spans(CHAT)[::-1],
    "OTLP": [logs.otlp(logs.spans(CHAT))],
    "a request a line": [{"messages": CHAT[:n]} for n in (1, 4, 4, 6, 7)],
    "requests and responses": with_responses(CHAT),
    "Claude Code's parallel calls": [e | PARALLEL.get(e["uuid"], {}) for e in TREE],
    "Claude Code with a line lost": [*TREE[:6], TREE[6] | {"parentUuid": "lost"}, *TREE[7:]],
    "ATIF with a bare version": [logs.atif(logs.atif_steps(CHAT)) | {"schema_version": 1.4}],
    "LangSmith's posts and patches": [*PATCHES, *POSTS],
    "LangSmith's batches": [{"post": POSTS, "patch": []}, {"post": [], "patch": PATCHES}],
    "numbered prompts": logs.numbered_spans(CHAT),
    "Tempo": [{"batches": logs.otlp(logs.numbered_spans(CHAT))["resourceSpans"]}],
    "Tempo's second API": [{"trace": logs.otlp(logs.spans(CHAT))}],
    "Jaeger": [logs.jaeger(logs.numbered_spans(CHAT)[::-1])],
    "OpenHands": logs.openhands(CHAT),
    "OpenHands' evaluations": [{"instance_id": "a", "history": logs.openhands(CHAT)}],
    "OpenHands' SDK": logs.openhands_sdk(CHAT),
}


@pytest.fixture
def read(tmp_path):
    def recordings(values):
        (tmp_path / "log").write_bytes(lines(values))
        return read_recordings(tmp_path / "log")

    return recordings


def turns_of(recording):
    return [[(m.type, m.text, getattr(m, "tool_calls", None)) for m in t.messages] for t in recording.turns]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_holds_the_same_run(read, kind):
    (found,), (plain,) = read(KINDS[kind]), read(CHAT)
    assert turns_of(found) == turns_of(plain) and len(found.turns) == 3
    assert not +found.repaired


LEFT_OUT = {
    "Claude Code": [
        *logs.claude_code(CHAT[:2]),
        *logs.claude_code(SIDE, isSidechain=True),
        *logs.claude_code(CHAT[2:]),
    ],
    "the Agent SDK": [*logs.claude_code(SIDE, parent_tool_use_id="a"), *logs.claude_code(CHAT)],
    "LangSmith": [{"id": "tool", "run_type": "tool"}, *logs.langsmith(SIDE, "tool"), *logs.langsmith(CHAT)],
    "spans": [logs.otlp([TOOL_SPAN, *logs.spans(SIDE, "tool"), *logs.spans(CHAT)])],
    "ATIF": [
        logs.atif(logs.atif_steps(CHAT)) | {"subagent_trajectories": [logs.atif(logs.atif_steps(SIDE))]}
    ],
    "a branch of pi's": logs.pi_tree(
        [*logs.pi([CHAT[0], *SIDE[1:]]), logs.pi(CHAT)[1] | {"parentId": "e0"}, *logs.pi(CHAT[2:])]
    ),
    "a rewind of Gemini's": [
        *logs.gemini_lines(logs.gemini(SIDE)),
        {"$rewindTo": logs.gemini(SIDE)[0]["id"]},
        *logs.gemini(CHAT),
    ],
    "a rewind of Claude Code's to the start": [*logs.claude_tree(logs.claude_code(SIDE), "x"), *TREE],
    "a branch of Claude Code's": [*TREE[:6], *logs.claude_tree(logs.claude_code(SIDE), "x", "e5"), *TREE[6:]],
    "a rollback of Codex's": [*logs.codex([*SIDE, *SIDE]), rolled_back(9), *logs.codex(CHAT)],
    "a rollback past Codex's own words": [
        *logs.codex([*CHAT, *SIDE, user("<turn_aborted>Stopped.</turn_aborted>")]),
        *map(rolled_back, (0, 1)),
    ],
    "Jaeger": [logs.jaeger([TOOL_SPAN, *logs.numbered_spans(SIDE, "tool"), *logs.numbered_spans(CHAT)])],
    "a hosted tool": [*logs.items(CHAT), {"type": "web_search_call", "id": "w", "action": {}}],
}


@pytest.mark.parametrize("kind", LEFT_OUT)
def test_what_is_not_the_main_agents_is_left_out_and_counted(read, kind):
    (found,) = read(LEFT_OUT[kind])
    assert turns_of(found) == turns_of(read(CHAT)[0])
    assert ["left out" in what for what in +found.repaired] == [True]


FIRST, SUMMARY = reading(4, 1_000)[1:-1], user("Four parts are read.")
TAIL = FIRST[-2:]
SECOND = [asks("d", command="cat more"), result("d", "more"), says(ANSWER)]
REPLACE = {"context_management": {"type": "compaction", "boundary": "replace"}}


def inspect_sample():
    pool = logs.inspect_messages([SUMMARY, *TAIL])
    output = {"choices": [{"message": logs.inspect_messages(SECOND)[0]}]}
    events = [{"event": "compaction"}, {"event": "model", "input_refs": [[0, 3]], "output": output}]
    return {
        "messages": logs.inspect_messages([*FIRST, *SECOND]),
        "events": events,
        "events_data": {"messages": [pool[0] | {"content": "attachment://1"}, *pool[1:]]},
        "attachments": {"1": SUMMARY["content"]},
    }


COMPACTED = {
    "Codex": [
        *logs.codex(FIRST),
        {"type": "compacted", "payload": {"replacement_history": logs.items([SUMMARY, *TAIL])}},
        *logs.codex(SECOND),
    ],
    "pi": logs.pi_tree(
        [
            *logs.pi(FIRST),
            {"type": "compaction", "summary": SUMMARY["content"], "firstKeptEntryId": "e7"},
            *logs.pi(SECOND),
        ]
    ),
    "Gemini CLI": [
        *logs.gemini_lines(logs.gemini(FIRST)),
        {"$set": {"messages": logs.gemini([SUMMARY, *TAIL])}},
        *logs.gemini(SECOND),
    ],
    "Inspect": [{"version": 2, "samples": [inspect_sample()]}],
    "OpenHands": [
        *logs.openhands(FIRST),
        {
            "source": "agent",
            "action": "condensation",
            "args": {
                "forgotten_events_start_id": 0,
                "forgotten_events_end_id": 7,
                "summary": SUMMARY["content"],
            },
        },
        *logs.openhands(SECOND, 20),
    ],
    "OpenHands' SDK": [
        *logs.openhands_sdk(FIRST),
        {
            "forgotten_event_ids": [e["id"] for e in logs.openhands_sdk(FIRST[:-2])],
            "summary": SUMMARY["content"],
        },
        *logs.openhands_sdk(SECOND),
    ],
    "requests": [*with_responses(FIRST), *with_responses([SUMMARY, *TAIL, *SECOND])[1:]],
    "Claude Code": [
        *logs.claude_code(FIRST),
        {"type": "system", "subtype": "compact_boundary"},
        *logs.claude_code([SUMMARY], isCompactSummary=True),
        *logs.claude_code(SECOND),
    ],
    "ATIF": [
        logs.atif(
            [
                *logs.atif_steps(FIRST),
                {"source": "system", "extra": REPLACE, "observation": {"results": [SUMMARY]}},
                *logs.atif_steps(SECOND),
            ]
        )
    ],
}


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


@pytest.mark.parametrize("mini", [False, True])
def test_a_command_in_swe_agents_text_is_a_call(read, mini):
    reply = says("I look.\n```bash\nls\n```") | ({} if mini else {"thought": "I look.", "action": "ls"})
    said = [user(TASK), reply, user("orders.csv"), says(ANSWER)]
    full = {"trajectory": [], "history": said}
    (found,) = read([{"trajectory_format": "mini-swe-agent-1", "messages": said} if mini else full])
    assert [m.type for m in found.turns[0].messages] == ["human", "ai", "tool"]
    assert found.turns[0].reply.tool_calls[0]["args"] == {"command": "ls"}


def test_a_chat_that_gemini_cli_saved(read):
    call, response = {"name": "ls", "args": {}}, {"name": "ls", "response": {"output": "orders.csv"}}
    chat = [
        {"role": "user", "parts": [{"text": TASK}]},
        {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"functionCall": call}]},
        {"role": "user", "parts": [{"functionResponse": response}]},
        {"role": "model", "parts": [{"text": ANSWER}]},
    ]
    for saved in (chat, {"history": chat}):
        (found,) = read([saved])
        assert [m.text for turn in found.turns for m in turn.messages] == [TASK, "", "orders.csv", ANSWER]


def test_codexs_set_up_is_not_the_task_and_a_patch_is_a_call(read):
    meta = {"type": "session_meta", "payload": {"base_instructions": {"text": "Be brief."}}}
    patch = {"type": "custom_tool_call", "call_id": "p", "name": "apply_patch", "input": "*** Begin"}
    said = logs.codex([user("<environment_context>zsh"), user(TASK)])
    (found,) = read([meta, *said, {"type": "response_item", "payload": patch}])
    assert (found.system, found.task) == ("Be brief.\n<environment_context>zsh", TASK)
    assert found.turns[0].reply.tool_calls[0]["args"] == {"input": "*** Begin"}


@pytest.mark.parametrize(
    ("values", "fix"),
    [([TOOL_SPAN], "capture of message content"), ([{"run_type": "chain"}], "runs of type llm")],
)
def test_a_trace_with_no_messages_says_how_to_get_them(read, values, fix):
    with pytest.raises(SettingsError, match=fix):
        read(values)


def places_in(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        yield from places_in(item) if isinstance(item, dict | list) else ()


def test_a_damaged_log_is_read_or_refused_and_never_crashes(read):
    dice, refused = random.Random(1), 0
    for values in [*KINDS.values(), *LEFT_OUT.values(), *COMPACTED.values()] * 10:
        values = json.loads(json.dumps(values))
        holder, key = dice.choice(list(places_in(values)))
        holder[key] = dice.choice([None, 7, "text", [], {}, [7], {"a": 1}])
        if dice.random() < 0.3:
            del holder[key]
        try:
            read(values)
        except SettingsError:
            refused += 1
    assert refused > 10


def test_a_demonstration_of_swe_agent_is_neither_the_task_nor_a_turn(read):
    demo = [message | {"is_demo": True} for message in (user("An example."), says("Its answer."))]
    (run,) = read([{"trajectory": [], "history": [*demo, user("Go."), says("Done.")]}])
    assert "Its answer." in run.system and [m.text for turn in run.turns for m in turn.before] == ["Go."]


def test_one_sample_of_inspect_is_a_run(read):
    asking = {"role": "assistant", "tool_calls": [{"id": "a", "function": "ls", "arguments": {}}]}
    (run,) = read([{"epoch": 1, "target": "", "messages": [user("Go."), asking, result("a", "A")]}])
    assert run.turns[0].reply.tool_calls[0]["name"] == "ls" and [r.text for r in run.results.values()] == [
        "A"
    ]


def test_sessions_of_claude_code_in_one_file_are_runs_of_their_own(read):
    chats = {"a": SIDE, "b": CHAT}
    found = read([e for s, c in chats.items() for e in logs.claude_tree(logs.claude_code(c), s, sessionId=s)])
    assert [(run.name, len(run.turns), +run.repaired) for run in found] == [("a", 2, {}), ("b", 3, {})]


SET_UP = "This is the Gemini CLI. We are setting up the context for our chat."


def said_to_gemini(*texts, role="user"):
    return {"role": role, "parts": [{"text": text} for text in texts]}


@pytest.mark.parametrize(
    "opening",
    [
        [said_to_gemini(f"<session_context>\n{SET_UP}\n</session_context>"), said_to_gemini(TASK)],
        [
            said_to_gemini(SET_UP),
            said_to_gemini("Got it. Thanks for the context!", role="model"),
            said_to_gemini(TASK),
        ],
        [said_to_gemini(SET_UP, TASK)],
    ],
)
def test_gemini_clis_set_up_is_neither_the_task_nor_a_turn(read, opening):
    (found,) = read([[*opening, said_to_gemini(ANSWER, role="model")]])
    assert SET_UP in found.system and found.task == TASK and len(found.turns) == 1


def test_clearing_claude_code_is_not_the_task(read):
    typed = ["<local-command-caveat>x</local-command-caveat>", "<command-name>/clear</command-name>"]
    assert read(logs.claude_code([*map(user, typed), *CHAT]))[0].task == TASK
    assert TASK in read([user("\n".join([*typed, TASK])), says(ANSWER)])[0].task


def texts(role, *blocks):
    return {
        "role": role,
        "content": [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks],
    }


HEAD, DETAILS = "[execute_command for 'ls\n[a]'] Result:", "<environment_details>act</environment_details>"
USE = {"type": "tool_use", "id": "u", "name": "execute_command", "input": {"command": "ls\n[a]"}}
XML = "<execute_command>\n<command>ls\n[a]</command>\n</execute_command>"


@pytest.mark.parametrize(
    ("call", "answer"),
    [
        (XML, [HEAD, "orders.csv"]),
        (USE, [f"{HEAD}\norders.csv"]),
        (USE, [{"type": "tool_result", "tool_use_id": "u", "content": f"{HEAD}\norders.csv"}]),
    ],
)
def test_clines_results_are_results_and_its_users_words_are_not(read, call, answer):
    asking = "<ask_followup_question><question>Which?</question></ask_followup_question>"
    chosen = texts("user", "[ask_followup_question for 'Which?'] Result:", "<answer>All.</answer>")
    chat = [texts("user", TASK, DETAILS), texts("assistant", call), texts("user", *answer, DETAILS)]
    (found,) = read([[*chat, says(asking), chosen, says(ANSWER)]])
    first, second, third = found.turns
    assert [(c["name"], c["args"]) for c in first.reply.tool_calls] == [(USE["name"], USE["input"])]
    assert first.results[0].text == f"{HEAD}\norders.csv\n{DETAILS}" and not +found.repaired
    assert not second.before and "All." in third.opening


def test_each_of_clines_results_goes_to_its_call(read):
    answers = texts("user", HEAD, "one", HEAD, "two")
    (found,) = read([[user(TASK), texts("assistant", USE, USE | {"id": "v"}), answers]])
    assert [r.text for r in found.results.values()] == [f"{HEAD}\none", f"{HEAD}\ntwo"]
    assert [turn.made_up for turn in found.turns] == [False, True]


def test_a_span_that_lost_attributes_is_refused(read):
    span = logs.numbered_spans(CHAT)[-1]
    span["attributes"] = {k: v for k, v in span["attributes"].items() if ".prompt.0." not in k}
    with pytest.raises(SettingsError, match="OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"):
        read([span])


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


def test_a_number_too_long_for_a_checkpoint_is_played(replay):
    found = replay([user(TASK), asks("a", parcel=10**21 + 1), result("a", "On its way."), says(ANSWER)])
    assert [row["finished"] for row in found["rows"]] == [1, 1] and not found["notes"]
