"""What single harnesses write in a way of their own: commands in text, set-up messages, sessions."""

import logs
import pytest
from harness_logs import SIDE
from logs import ANSWER, CHAT, TASK
from transcripts import result, says, user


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


def test_conversations_that_begin_alike_keep_their_names(read):
    def request(name, reply, *more):
        return {"id": name, "messages": [user("Hi."), *more], "response": says(reply)}

    hello = says("Hello.")
    log = [request(name, "Hello.") for name in (0, 1)]
    log += [request(name, "Good.", hello, user(f"I am {name}.")) for name in (0, 1)]
    assert {run.name: run.turns[1].opening for run in read(log)} == {"0": "I am 0.", "1": "I am 1."}

    left = {"id": "left", "messages": [user("Hi."), hello]}
    stayed = {"id": "stayed", "messages": [*left["messages"], user(TASK), says(ANSWER)]}
    assert read([left, stayed])[-1].name == "stayed"


def test_a_request_to_bedrock_has_its_tools_documents_failures_and_size(read):
    tool = {"name": "ls", "description": "List files.", "inputSchema": {"json": {"type": "object"}}}
    document = {"document": {"format": "pdf", "name": "bill", "source": {"bytes": "QUJD" * 100}}}
    failure = {"toolUseId": "a", "status": "error", "content": [{"text": "Denied."}]}
    said = [
        user([{"text": TASK}, document]),
        says([{"toolUse": {"toolUseId": "a", "name": "ls", "input": {}}}]),
        user([{"toolResult": failure}]),
    ]
    usage = {"inputTokens": 5, "cacheReadInputTokens": 90}
    response = {"output": {"message": says([{"text": ANSWER}])}, "usage": usage}
    (run,) = read([{"toolConfig": {"tools": [{"toolSpec": tool}]}, "messages": said, "response": response}])
    assert run.task == TASK and run.tools[0]["function"]["description"] == "List files."
    assert (run.turns[0].results[0].status, run.turns[1].logged_tokens) == ("error", 95)


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ({"type": "text", "value": "No."}, "success"),
        ({"type": "error-text", "value": "No."}, "error"),
        ({"type": "execution-denied", "reason": "No."}, "error"),
        ({"type": "json", "value": {"type": "plaintext", "body": "No."}}, "success"),
    ],
)
def test_an_approval_of_the_ai_sdk_is_neither_a_result_nor_anyones_words(read, output, status):
    call, approval = {"toolCallId": "a", "toolName": "refund"}, {"approvalId": "p"}
    asked = [{"type": "tool-call", "input": {}, **call}, {"type": "tool-approval-request", **approval}]
    answers = [
        {"type": "tool-approval-response", **approval},
        {"type": "tool-result", "output": output, **call},
    ]
    (run,) = read(
        [user(TASK), says(asked), *({"role": "tool", "content": [a]} for a in answers), says(ANSWER)]
    )
    (found,) = run.results.values()
    assert "No." in found.text and found.status == status
    assert not (run.turns[0].reply.text or run.turns[1].before or +run.repaired)


def test_calls_that_anthropic_ran_itself_are_counted(read):
    ran = [{"type": kind, "id": kind, "name": "find"} for kind in ("server_tool_use", "mcp_tool_use")]
    (run,) = read([user(TASK), says([*ran, {"type": "text", "text": ANSWER}])])
    assert +run.repaired == {"calls that the provider ran itself left out": 2}


@pytest.mark.parametrize(("mode", "role"), [("prompt", "human"), ("task-notification", "system")])
def test_what_came_while_claude_code_worked_is_read(read, mode, role):
    queued = {"type": "queued_command", "prompt": "Delete it too.", "commandMode": mode}
    (run,) = read([{"message": user(TASK)}, {"attachment": queued}, {"message": says(ANSWER)}])
    assert [(m.type, m.text) for m in run.turns[0].before] == [("human", TASK), (role, "Delete it too.")]
