import ast
import asyncio
import gc
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import pytest
from hosts import ROLLBACK
from loopback import Reply
from model_calls import on_routes
from raw_mcp_server import NAMES, RESULTS
from scripted import Scripted, call, calls, reviewer, run, sculptor, text_in
from shorthand import arun

from context_sculpting.graph import SettingsError, load_sculptor
from context_sculpting.tools.effects import metadata_of
from context_sculpting.tools.mcp import Server, mcp_tools

pytest.importorskip("mcp")

SERVER = str(Path(__file__).parents[1] / "support" / "mcp_server.py")
STDIO = {"command": sys.executable, "args": [SERVER]}
RAW = {"command": sys.executable, "args": [SERVER.replace("mcp_server", "raw_mcp_server")]}


def results(out):
    return [message.text for message in out["messages"] if message.type == "tool"]


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_one_server_keeps_its_state_under_invoke_and_ainvoke_and_stops_with_its_graph():
    both = calls(("add_note", {"text": "b"}), ("add_note", {"text": "b"}))
    inner = Scripted(call("add_note", text="a"), "Ok.", both, "Ok.", call("read_notes"), call("server_about"))

    async def build():
        return sculptor(inner, tools=[{"mcp": STDIO}])

    before = set(threading.enumerate())
    graph = asyncio.run(build())
    [worker] = [thread for thread in set(threading.enumerate()) - before if thread.name == "mcp"]
    run(graph)
    arun(graph, "More.")
    *_, notes, about = results(run(graph, "Read."))
    assert notes == "a, b, b"

    del graph
    gc.collect()
    worker.join(20)
    assert not is_running(ast.literal_eval(about)["pid"])


def test_from_a_file_the_server_runs_beside_it_and_gets_only_the_keys_named(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-the-server")
    monkeypatch.setenv("MY_NOTES", "mine")
    path = tmp_path / "sculpt.yaml"
    server = json.dumps(STDIO)[1:-1] + ', env: {NOTES: "${MY_NOTES}", PORT: 80}'
    path.write_text(f"tools:\n  - {{mcp: {{{server}}}, only: [server.about], prefix: my_}}")
    inner = Scripted(call("my_server_about"))
    about = ast.literal_eval(results(run(load_sculptor(path, inner=inner)))[0])
    assert (about["cwd"], about["NOTES"], about["PORT"]) == (str(tmp_path), "mine", "80")
    assert "OPENAI_API_KEY" not in about and "MY_NOTES" not in about
    assert [tool["function"]["name"] for tool in inner.tools] == ["my_server_about", "retrieve_context"]


def test_hints_feed_a_rollbacks_account():
    script = [call("read_notes")] * 2 + [call("add_note", text="a"), call("burn_notes"), call("server_about")]
    inner, tools = Scripted(*script), [{"mcp": STDIO, "effects": {"server.about": "none"}}]
    run(sculptor(inner, reviewer({5: ROLLBACK}), review="every_turn", tools=tools))
    told = text_in(inner.requests[-1][3:])
    assert "cannot be undone. Do not repeat them unless you mean to.]\nturn 4: burn_notes({})" in told
    assert 'effects may remain:\nadd_note({"text": "a"})' in told
    assert "read_notes" not in told and "server_about" not in told


@pytest.mark.parametrize("go", [run, arun])
def test_an_error_a_hang_and_a_crash_are_results_and_the_server_comes_back(go):
    inner = Scripted(*[call("fail", how=how) for how in ("raise", "hang", "exit")], call("read_notes"))
    graph = sculptor(inner, tools=[{"mcp": STDIO}])
    graph.builder.nodes["tools"].runnable.tools_by_name["fail"].metadata["timeout"] = 2
    raised, hung, crashed, after = results(go(graph))
    assert "No such note." in raised and "No result after" in hung and "server stopped" in crashed
    assert after == "None."


@contextmanager
def serving(transport):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd, port = listener.fileno(), listener.getsockname()[1]
        process = subprocess.Popen([sys.executable, SERVER, transport, str(fd)], pass_fds=[fd])
    try:
        yield f"http://127.0.0.1:{port}", process
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize(("transport", "path"), [("http", "/mcp"), ("sse", "/sse")])
def test_over_http(transport, path, monkeypatch):
    monkeypatch.setenv("TEAM", "blue")
    inner = Scripted(call("add_note", text="a"), call("server_about"), "Ok.", call("read_notes"))
    with serving(transport) as (url, _):
        server = {"url": url + path, "transport": transport, "headers": {"X-Team": "${TEAM}"}}
        graph = sculptor(inner, tools=[{"mcp": server}], tool_timeout=20)
        added, about = results(arun(graph))
        with pytest.raises(SettingsError, match="did not start"):
            sculptor(inner, tools=[{"mcp": f"{url}/nowhere"}])
    assert (added, ast.literal_eval(about)["x-team"]) == ("1 notes.", "blue")
    assert "server stopped" in results(run(graph, "Again."))[-1]


@pytest.mark.parametrize(("transport", "path"), [("http", "/mcp"), ("sse", "/sse")])
def test_over_http_only_tool_timeout_ends_a_call_and_the_session_lives_on(transport, path, monkeypatch):
    from mcp.client.sse import sse_client

    # The SDK gives up after 300 seconds of silence. Here it would do so after one.
    monkeypatch.setattr("mcp.shared._httpx_utils.MCP_DEFAULT_SSE_READ_TIMEOUT", 1)
    defaults = tuple(1 if value == 300 else value for value in sse_client.__wrapped__.__defaults__)
    monkeypatch.setattr(sse_client.__wrapped__, "__defaults__", defaults)
    inner = Scripted(call("wait", seconds=2), call("wait", seconds=60), call("read_notes"))
    with serving(transport) as (url, _):
        graph = sculptor(inner, tools=[{"mcp": {"url": url + path, "transport": transport}}], tool_timeout=6)
        waited, too_slow, after = results(arun(graph))
    assert (waited, after) == ("Waited.", "None.") and "No result after 6 seconds" in too_slow


@pytest.mark.parametrize("go", [run, arun])
def test_the_server_gets_every_argument_whatever_its_name(go):
    given = {name: {"dry_run": True} for name in NAMES}
    inner = Scripted(calls(("echo", given)))
    (echoed,) = results(go(sculptor(inner, tools=[{"mcp": RAW, "only": ["echo"]}])))
    assert json.loads(echoed) == given
    assert list(inner.tools[0]["function"]["parameters"]["properties"]) == NAMES


def test_a_very_long_number_goes_to_the_server_and_comes_back():
    given = {"numbers": [9400111899223197428490, 7], "label": "9400111899223197428490"}
    (echoed,) = results(run(sculptor(Scripted(calls(("track", given))), tools=[{"mcp": RAW}])))
    assert json.loads(echoed) == given


def test_structured_content_is_shown_once():
    inner = Scripted(call("orders"), call("count", to=2), call("count", to=1), call("weather"))
    orders, two, one, weather = results(run(sculptor(inner, tools=[{"mcp": RAW}, {"mcp": STDIO}])))
    assert "Found 1 order." in orders and '{"orders": [{"id": "A-1001"}]}' in orders
    assert (two, one, weather.count("21.5")) == ("01", "0", 1)


def test_odd_results_are_not_misread():
    names = ("western", "wide", "cancel", "noisy", "malformed", "off_schema")
    out = run(sculptor(Scripted(*map(call, names)), tools=[{"mcp": RAW}]))
    western, wide, cancel, noisy, *invalid = results(out)
    assert western == wide == "Zoë,Müller" and "not_found" in cancel and noisy == "Heard."
    assert all("may have taken effect" in text and "try again" not in text for text in invalid)


def test_only_a_hint_of_read_only_or_destructive_states_effects():
    tools = [*mcp_tools(Server(**STDIO)), *mcp_tools(Server(**RAW))]
    stated = {tool.name: effects for tool in tools if (effects := metadata_of(tool).get("effects"))}
    assert stated == {"read_notes": "none", "burn_notes": "irreversible"}


def test_a_server_with_no_handshake_works_or_the_error_names_the_sdk():
    tools = [{"mcp": RAW | {"args": [*RAW["args"], "modern"]}}]
    if version("mcp").startswith("1."):
        with pytest.raises(SettingsError, match="pip install --upgrade mcp"):
            sculptor(Scripted(), tools=tools)
    else:
        assert results(run(sculptor(Scripted(call("echo", state=1)), tools=tools))) == ['{"state": 1}']


def test_a_server_that_ignores_the_end_of_its_input_is_stopped_at_exit(tmp_path):
    stubborn = f"import runpy, time; runpy.run_path({SERVER!r}, run_name='__main__'); time.sleep(60)"
    program = f"""
import sys
from context_sculpting.tools.mcp import Server, mcp_tools
from context_sculpting.core.io import run_on_new_loop
tools = mcp_tools(Server(command=sys.executable, args=["-c", {stubborn!r}]))
print(run_on_new_loop(tools[3].ainvoke({{}}))[0]["text"])
"""
    quiet = ["-W", "ignore:Core Pydantic V1"]  # an older pydantic warns on a newer Python
    done = subprocess.run([sys.executable, *quiet, "-c", program], capture_output=True, text=True, timeout=50)
    assert done.stderr == ""
    assert not is_running(ast.literal_eval(done.stdout)["pid"])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"mcp": "no-such-program --flag"}, "'no-such-program' did not start. There is no no-such-program"),
        ({"mcp": f"{sys.executable} -c 'import missing'"}, "(?s)did not start.*No module named 'missing'"),
        ({"mcp": {"command": "sleep", "args": ["30"], "start_timeout": 0.2}}, "no answer in 0.2 seconds"),
        ({"mcp": STDIO | {"env": {"TOKEN": "${NOT_SET}"}}}, "Set NOT_SET in the environment"),
        ({"mcp": STDIO, "only": ["read_note"]}, "no tool 'read_note'. Did you mean 'read_notes'"),
    ],
)
def test_a_server_that_cannot_be_used_is_explained(source, message):
    with pytest.raises(SettingsError, match=message):
        sculptor(Scripted(), tools=[source])


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(SettingsError, match=r"context-sculpting\[mcp\]"):
        sculptor(Scripted(), tools=[{"mcp": STDIO}])


@on_routes("chat", "responses", "anthropic")
def test_bare_schemas_links_and_data_reach_a_provider_in_a_form_that_it_takes(wire):
    with wire.serve([Reply(calls=tuple((name, {}) for name in RESULTS)), "Done."]) as server:
        out = run(sculptor(wire.setting(server), tools=[{"mcp": RAW}]))
    assert (server.refused, out["status"]) == ([], "done")
    expected = ("file:///q3.pdf, Report", "21.5", "city,Oslo", "file:///all.zip", "audio/wav")
    assert [part for part in expected if part not in server.requests[-1].text] == []


@on_routes("bedrock")
def test_bedrock_takes_a_servers_pdf_also_twice(wire):
    with wire.serve([Reply(calls=(("report", {}),))] * 2 + ["Done."]) as server:
        run(sculptor(wire.setting(server), tools=[{"mcp": RAW}]))
    assert server.refused == [] and server.requests[-1].text.count('"document": {') == 2
