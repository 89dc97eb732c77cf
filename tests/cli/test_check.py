import json
import subprocess
from pathlib import Path

import pytest
from commands import COMMAND, PASS, configure, sculpt
from openai_server import OpenAIServer, call
from task_folders import make_task

STARTER = Path(__file__).parents[2] / "sculpt.yaml"


def test_the_starter_settings_are_valid_without_a_key(monkeypatch):
    monkeypatch.setattr("context_sculpting.models.clients.is_local", lambda url: False)
    Path("sculpt.yaml").write_bytes(STARTER.read_text().replace("\n", "\r\n").encode("utf-16"))
    ran = sculpt("check", "sculpt.yaml", "--json")
    assert (ran.code, ran.json["inner"], ran.json["outer"]) == (0, "openai:gpt-5.4-mini", "openai:gpt-5.4")
    assert "is code" not in ran.err


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("inner: openai:x\nmax_turn: 3", "s.yaml, line 2: max_turn"),
        ("inner: openai:x\nworkspace: absent", "is not a folder"),
        ("inner: opnai:x", "no known provider"),
        ("inner: {model: 'openai:x', use_previous_response_id: true}", "its own copy"),
    ],
)
def test_a_mistake_exits_with_2(text, said):
    Path("s.yaml").write_text(text)
    ran = sculpt("check", "s.yaml", "--json")
    assert (ran.code, ran.out) == (2, "") and said in ran.err


def test_settings_that_are_code_are_said_to_be_even_if_they_fail():
    Path("s.yaml").write_text("inner: openai:x\ntools: ['absent_module:f']\nsandbox: {wrapper: jail -x}")
    ran = sculpt("check", "s.yaml")
    assert ran.code == 2
    assert "imports the Python at absent_module:f" in ran.out and "starts the program `jail -x`" in ran.out


def test_a_task_is_checked_and_not_run():
    make_task(Path("mine"), verify="touch ran", more="timeout: 2m")
    assert sculpt("check", "mine", "--json").json["timeout"] == 120
    make_task(Path("mine"), more="timout: 2m")
    assert "line 3" in sculpt("check", "mine/task.yaml").err and not list(Path().rglob("ran"))


@pytest.mark.parametrize(
    ("script", "code", "said"),
    [
        ([call("echo", text="ready"), PASS], 0, "works"),
        (["Ready.", PASS], 1, "made no call"),
        ([call("echo", text="ready"), "Fine."], 1, "not a verdict"),
    ],
)
def test_live_tries_one_call_and_one_verdict(script, code, said):
    with OpenAIServer(script) as server:
        configure(server, outer=server.setting("gpt-5.4"))
        assert sculpt("check", "sculpt.yaml").code == 0 and not server.requests
        ran = sculpt("check", "sculpt.yaml", "--live")
    assert (ran.code, len(server.requests)) == (code, 2) and said in ran.out


def test_a_server_is_named_and_not_started():
    Path("s.yaml").write_text("inner: openai:x\ntools: [{mcp: touch started --token hush-hush}]")
    ran = sculpt("check", "s.yaml", "--json")
    assert ran.code == 0 and "starts an MCP server with `touch`" in ran.err
    assert not Path("started").exists() and "hush" not in ran.out + ran.err


@pytest.mark.parametrize(
    "line",
    ["workspace: nope", "outer: opnai:gpt", "outer: {model: 'openai:x', use_previous_response_id: true}"],
)
def test_a_mistake_that_shows_only_in_use_has_its_line_too(line):
    Path("s.yaml").write_text(f"inner: openai:gpt-5.4-mini\n{line}\n")
    assert "s.yaml, line 2: " in sculpt("check", "s.yaml").err


def test_a_program_that_a_tool_starts_does_not_spoil_the_json():
    Path("noisy.py").write_text('import os\nos.system("echo noise")\ndef hello():\n    "Say hello."')
    Path("s.yaml").write_text("inner: openai:gpt-5.4-mini\ntools: [noisy:hello]\n")
    done = subprocess.run([*COMMAND, "check", "s.yaml", "--json"], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["tools"] == ["noisy:hello"] and "noise" in done.stderr
