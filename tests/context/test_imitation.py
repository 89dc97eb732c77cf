"""A reply that only looks like work does not end the run."""

import pytest
from hosts import host
from scripted import THREAD, Scripted, fetch, run, sculptor

from context_sculpting.graph import SculptMiddleware

CALL = '{"name": "fetch", "arguments": {"label": "a"}}'


@pytest.mark.parametrize(
    "reply",
    [
        "# t12-31a24b52 Next one.\nfetch label=a\n-> a line 1",
        "I will go on.\nfetch label=a tokens=10\n-> a line 1",
        "fetch label=a",
        "a line 1\n[End of the log.]",
        CALL,
        CALL.replace('"', "'"),
        f"[{CALL}, {CALL}]",
        f"{CALL}\n{CALL}",
        f"```json\n{CALL}\n```",
        f"<tool_call>\n{CALL}\n</tool_call>",
        '{"type": "function", "function": {"name": "fetch", "arguments": "{}"}}',
        '<calls><invoke name="fetch"><parameter name="label">a</parameter></invoke></calls>',
        "<function=fetch><parameter=label>a</parameter></function>",
        "<fetch><label>a</label></fetch>",
        f"<|python_tag|>{CALL}",
        '{"recipient_name": "functions.fetch", "parameters": {"label": "a"}}',
    ],
)
def test_it_gets_a_nudge(reply):
    inner = Scripted(reply)
    assert run(sculptor(inner))["messages"][-1].text == "Done."
    assert "or give your answer" in inner.requests[-1][-1].text


@pytest.mark.parametrize(
    "reply",
    [
        "Run this:\n```bash\nfetch label=a\n```",
        "```sh\nfetch label=a\n```",
        f"The call would be {CALL}, which I did not make.",
        f"{CALL}\nThat is how a call is written.",
        '{"name": "Ada", "arguments": 3}',
        '{"name": "fetch", "purpose": "It gets text."}',
        "{'name': 'fetch', 'arguments': open('a')}",
        "<answer>Use fetch.</answer>",
        "The text is under t3-31a24b52.\nold -> new",
    ],
)
def test_an_answer_is_an_answer(reply):
    assert run(sculptor(Scripted(reply)))["messages"][-1].text == reply


def test_the_middleware_nudges_too():
    agent = host(Scripted(CALL), SculptMiddleware(), tools=[fetch])
    assert agent.invoke({"messages": "Go."}, THREAD)["messages"][-1].text == "Done."
