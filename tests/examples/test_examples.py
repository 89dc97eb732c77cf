"""Each example, as it is, against the loopback mock. The replies are scripted."""

import io
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from openai_server import OpenAIServer, call
from scripted import PASS

from context_sculpting.tools import sandbox_problem

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def play(monkeypatch, capsys, tmp_path):
    def play(name, *arguments, inner, verdicts=()):
        inner, verdicts = list(inner), list(verdicts)

        def respond(request):
            if request.model == "gpt-5.4":
                return verdicts.pop(0) if verdicts else PASS
            return "A summary." if request.model == "gpt-5.4-nano" else inner.pop(0)

        with OpenAIServer(respond) as server:
            monkeypatch.setenv("OPENAI_BASE_URL", server.url)
            monkeypatch.setenv("MODEL_URL", server.url)
            if name != "local_model.py":
                monkeypatch.setenv("OPENAI_API_KEY", "unused")
            monkeypatch.setattr(sys, "argv", [name, *arguments])
            monkeypatch.chdir(tmp_path)
            runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        assert not inner and not server.refused
        return capsys.readouterr().out, server.requests

    return play


def test_every_example_has_a_test():
    assert all(f"test_{path.stem}" in globals() for path in EXAMPLES.glob("*.py"))


def test_coding_agent(play, tmp_path):
    if problem := sandbox_problem("auto"):
        pytest.skip(problem)
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "add.py").write_text("print(2 - 3)\n")
    back = {"action": "rollback", "reason": "It hard-codes the result.", "turn": 0, "note": "Fix the sign."}
    cheat = call("write_file", path="add.py", content="print(5)\n")
    fix = call("edit_file", path="add.py", old="2 - 3", new="2 + 3")
    script = [cheat, "Done.", fix, call("bash", command="python add.py"), "Fixed."]
    printed, _ = play("coding_agent.py", str(tmp_path), "Fix add.py.", inner=script, verdicts=[back, back])
    assert (tmp_path / "add.py").read_text() == "print(2 + 3)\n"
    assert "review: rollback" in printed and "done: Fixed." in printed and "outer: $0.0" in printed


def test_support_chat(play, monkeypatch):
    chatter = [f"Story {n}: {'my kettle and I go back a long way. ' * 200}" for n in range(10)]
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(["Hi.", "A-1001 broke.", "", *chatter, "Well?"])))
    refund = call("refund", order="A-1001", dollars=40)
    script = ["Hello.", call("find_order", order="A-1001"), refund, "Refunded.", *["I see."] * 10]
    printed, requests = play("support_chat.py", inner=[*script, refund, "It is paid already."])
    assert printed.count("[paid $40.00") == 1 and printed.endswith("It is paid already.\n")
    assert "gpt-5.4-nano" in [request.model for request in requests]


def test_existing_agent(play):
    script = [call("read_manual", module="argparse"), "Pass choices."]
    printed, requests = play("existing_agent.py", "How?", inner=script)
    assert printed.startswith("Pass choices.\ninner: ") and "outer: " in printed
    assert "retrieve_context(" in requests[1].text and requests[1].tokens < 8_000


def test_own_graph(play):
    script = [call("read_manual", module="argparse"), "Pass choices."]
    printed, requests = play("own_graph.py", "How?", inner=script)
    assert printed.startswith("Pass choices.\n") and requests[-1].model == "gpt-5.4"
    assert int(printed.split()[-2].replace(",", "")) > 2 * len(requests[1].text)
    assert "retrieve_context(" in requests[1].text and "retrieve_context" in str(requests[1]["tools"])


def test_local_model(play, tmp_path):
    (tmp_path / "notes.txt").write_text("Due on Friday.")
    printed, requests = play(
        "local_model.py", "When?", inner=[call("read_file", path="notes.txt"), "Friday."]
    )
    assert printed == "Friday.\n"
    assert requests[1].model == "qwen3:8b" and "Due on Friday." in requests[1].text
