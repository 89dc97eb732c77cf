"""Whole logs of each kind: plain, with parts that are not the main agent's, and with a compaction."""

import logs
from logs import ANSWER, CHAT, requests_in
from transcripts import asks, reading, result, says, user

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
