"""One made-up run, as each harness would log it: a task, two calls at once, one more call, an answer."""

import json

from transcripts import asks, result, says, user

TASK, ANSWER = "Count the orders.", "There are 3."
CHAT = [
    user(TASK),
    says("I look.")
    | {"tool_calls": [*asks("a", command="ls")["tool_calls"], *asks("b", command="pwd")["tool_calls"]]},
    result("a", "orders.csv"),
    result("b", "/shop"),
    asks("c", command="wc -l orders.csv"),
    result("c", "3"),
    says(ANSWER),
]


def lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values).encode()


def calls_in(message):
    calls = message.get("tool_calls") or ()
    return [(c["id"], c["function"]["name"], json.loads(c["function"]["arguments"])) for c in calls]


def results_in(chat):
    return {message["tool_call_id"]: message["content"] for message in chat if message["role"] == "tool"}


def requests_in(chat):
    return [(chat[:n], message) for n, message in enumerate(chat) if message["role"] == "assistant"]


def items(chat):
    found = []
    for m in chat:
        if m["role"] == "tool":
            found.append(
                {"type": "function_call_output", "call_id": m["tool_call_id"], "output": m["content"]}
            )
            continue
        kind = "output_text" if m["role"] == "assistant" else "input_text"
        found += [{"type": "reasoning", "summary": [], "content": None}] * (m["role"] == "assistant")
        if m["content"]:
            found.append(
                {"type": "message", "role": m["role"], "content": [{"type": kind, "text": m["content"]}]}
            )
        for key, name, args in calls_in(m):
            found.append(
                {"type": "function_call", "call_id": key, "name": name, "arguments": json.dumps(args)}
            )
    return found


def codex(chat):
    echo = {"type": "event_msg", "payload": {"type": "agent_message", "message": "Said twice."}}
    return [line for item in items(chat) for line in ({"type": "response_item", "payload": item}, echo)]


def claude_code(chat, **more):
    """Each block has a line of its own."""
    found = []
    for m in chat:
        blocks = [{"type": "text", "text": m["content"]}] * bool(m["content"])
        blocks += [
            {"type": "tool_use", "id": key, "name": name, "input": args} for key, name, args in calls_in(m)
        ]
        if m["role"] == "tool":
            blocks = [{"type": "tool_result", "tool_use_id": m["tool_call_id"], "content": m["content"]}]
        role = m["role"].replace("tool", "user")
        found += [
            {"type": role, "message": {"role": role, "content": [b], "id": str(m)}, **more} for b in blocks
        ]
    return found


def pi(chat):
    found = []
    for m in chat:
        blocks = [{"type": "text", "text": m["content"]}] * bool(m["content"])
        blocks += [
            {"type": "toolCall", "id": key, "name": name, "arguments": a} for key, name, a in calls_in(m)
        ]
        extra = {"role": "toolResult", "toolCallId": m["tool_call_id"]} if m["role"] == "tool" else {}
        found.append({"type": "message", "message": {"role": m["role"], "content": blocks, **extra}})
    return found


def pi_tree(entries):
    linked = [{"id": f"e{n}", "parentId": f"e{n - 1}" if n else None} | e for n, e in enumerate(entries)]
    return [{"type": "session", "version": 3, "id": "s"}, *linked]


def gemini(chat):
    def used(key, name, args):
        response = {"id": key, "name": name, "response": {"output": results_in(chat)[key]}}
        return {"id": key, "name": name, "args": args, "result": [{"functionResponse": response}]}

    return [
        {"id": str(m), "type": "user", "content": [{"text": m["content"]}]}
        if m["role"] == "user"
        else {
            "id": str(m),
            "type": "gemini",
            "content": m["content"],
            "toolCalls": [used(*c) for c in calls_in(m)],
        }
        for m in chat
        if m["role"] != "tool"
    ]


def gemini_lines(records):
    """A record is written before its calls end, and again after."""
    twice = [line for r in records for line in (r | {"toolCalls": []}, {"$set": {"lastUpdated": "now"}}, r)]
    return [{"sessionId": "s", "projectHash": "p"}, {"id": "i", "type": "info", "content": "Hello."}, *twice]


def atif_steps(chat):
    def step(m):
        calls = [{"tool_call_id": key, "function_name": name, "arguments": a} for key, name, a in calls_in(m)]
        results = [{"source_call_id": key, "content": results_in(chat)[key]} for key, _, _ in calls_in(m)]
        source = m["role"].replace("assistant", "agent")
        return {
            "source": source,
            "message": m["content"] or "",
            "tool_calls": calls,
            "observation": {"results": results},
        }

    return [step(m) for m in chat if m["role"] != "tool"]


def atif(steps):
    return {"schema_version": "ATIF-v1.7", "agent": {"name": "a", "version": "1"}, "steps": steps}


def inspect_messages(chat):
    return [
        m
        | {
            "id": str(m),
            "tool_calls": [{"id": k, "function": name, "arguments": a} for k, name, a in calls_in(m)],
        }
        for m in chat
    ]


def swe_agent(chat):
    history = [
        {"role": "tool", "content": m["content"], "tool_call_ids": [m["tool_call_id"]]}
        if m["role"] == "tool"
        else m
        for m in chat
    ]
    return {"trajectory": [], "history": [m | {"agent": "main"} for m in history]}


def langsmith(chat, parent="root"):
    return [
        {
            "id": f"{parent}.{n}",
            "parent_run_id": parent,
            "run_type": "llm",
            "start_time": f"2026-01-01T00:00:{n:02}",
            "inputs": {"messages": [sent]},
            "outputs": {"generations": [[{"message": reply}]]},
        }
        for n, (sent, reply) in enumerate(requests_in(chat))
    ]


def spans(chat, parent="root"):
    def message(m):
        parts = [{"type": "text", "content": m["content"]}] * bool(m["content"])
        parts += [
            {"type": "tool_call", "id": key, "name": name, "arguments": a} for key, name, a in calls_in(m)
        ]
        if m["role"] == "tool":
            parts = [{"type": "tool_call_response", "id": m["tool_call_id"], "response": m["content"]}]
        return {"role": m["role"], "parts": parts}

    def span(n, sent, reply):
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": json.dumps(list(map(message, sent))),
            "gen_ai.output.messages": json.dumps([message(reply)]),
        }
        return {
            "context": {"span_id": f"{parent}.{n}"},
            "parent_id": parent,
            "start_time": f"{n:03}",
            "attributes": attributes,
        }

    return [span(n, *request) for n, request in enumerate(requests_in(chat))]


def otlp(printed):
    def span(s):
        pairs = [{"key": key, "value": {"stringValue": value}} for key, value in s["attributes"].items()]
        ids = {"spanId": s["context"]["span_id"], "parentSpanId": s.get("parent_id")}
        return {**ids, "startTimeUnixNano": s.get("start_time"), "attributes": pairs}

    return {"resourceSpans": [{"scopeSpans": [{"spans": list(map(span, printed))}]}]}


def claude_tree(entries, name="e", parent=None, **more):
    """Each entry is the child of the one before."""
    ids = [parent, *(f"{name}{n}" for n in range(len(entries)))]
    return [{"parentUuid": ids[n], "uuid": ids[n + 1], **more} | entry for n, entry in enumerate(entries)]


def posts_and_patches(runs):
    posts = [run | {"operation": "post", "outputs": None} for run in runs]
    return posts, [
        {"operation": "patch", "id": run["id"], "inputs": None, "outputs": run["outputs"]} for run in runs
    ]


def numbered_spans(chat, parent="root"):
    """As OpenLLMetry writes them."""

    def flat(prefix, m):
        fields = {key: m[key] for key in ("role", "content", "tool_call_id") if m.get(key)}
        for n, (key, name, args) in enumerate(calls_in(m)):
            call = {"id": key, "name": name, "arguments": json.dumps(args)}
            fields |= {f"tool_calls.{n}.{field}": value for field, value in call.items()}
        return {f"gen_ai.{prefix}.{key}": value for key, value in fields.items()}

    def attributes(sent, reply):
        asked = {key: value for n, m in enumerate(sent) for key, value in flat(f"prompt.{n}", m).items()}
        return dict(sorted((asked | flat("completion.0", reply)).items()))

    pairs = zip(spans(chat, parent), requests_in(chat), strict=True)
    return [span | {"attributes": attributes(*request)} for span, request in pairs]


def jaeger(printed):
    def span(s):
        return {
            "spanID": s["context"]["span_id"],
            "references": [{"refType": "CHILD_OF", "spanID": s.get("parent_id")}],
            "startTime": int(s.get("start_time", 0)),
            "tags": [
                {"key": key, "type": "string", "value": value} for key, value in s["attributes"].items()
            ],
        }

    return {"data": [{"traceID": "t", "spans": list(map(span, printed)), "processes": {}}]}


def openhands(chat, first=0):
    """A reply's calls run one by one, so each action has its observation right after it."""
    found = []
    for m in chat:
        if m["role"] != "tool" and not calls_in(m):
            source = m["role"].replace("assistant", "agent")
            found.append({"source": source, "action": "message", "args": {"content": m["content"]}})
            found.append({"source": "environment", "observation": "agent_state_changed", "content": ""})
        for key, name, args in calls_in(m):
            response = {"id": str(m), "choices": [{"message": m}]}
            about = {"function_name": name, "tool_call_id": key, "model_response": response}
            own = {"source": "agent", "tool_call_metadata": about}
            found.append(own | {"action": "run", "args": args | {"is_input": False}})
            found.append(own | {"observation": "run", "content": results_in(chat)[key]})
    return [event | {"id": n} for n, event in enumerate(found, first)]


def openhands_sdk(chat):
    found = []
    for m in chat:
        content = [{"type": "text", "text": m["content"]}] if m["content"] else []
        if m["role"] == "tool":
            found.append(
                {"tool_name": "bash", "tool_call_id": m["tool_call_id"], "observation": {"content": content}}
            )
        elif not calls_in(m):
            found.append({"llm_message": {"role": m["role"], "content": content, "tool_calls": None}})
        for n, (key, name, args) in enumerate(calls_in(m)):
            call = {"id": key, "name": name, "arguments": json.dumps(args)}
            action = {"tool_call": call, "tool_call_id": key, "tool_name": name, "action": args}
            found.append(action | {"thought": [] if n else content, "llm_response_id": str(m)})
    return [event | {"id": str(event), "source": "agent"} for event in found]
