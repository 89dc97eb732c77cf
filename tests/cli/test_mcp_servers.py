"""Settings take the `mcpServers` block that other agents use."""

import json
import sys
from pathlib import Path

import pytest
from commands import configure, sculpt
from openai_server import OpenAIServer, call
from workspaces import put

pytest.importorskip("mcp")

SERVER = str(Path(__file__).parents[1] / "support" / "mcp_server.py")
MARKER = {"command": "touch", "args": ["started"]}


def test_its_servers_give_tools_and_their_keys_are_not_recorded():
    notes = {"type": "stdio", "command": sys.executable, "args": [SERVER], "env": {"NOTES_TOKEN": "hush"}}
    with OpenAIServer([call("add_note", text="a"), "Done.", call("read_notes"), "Done."]) as server:
        configure(server, mcpServers={"notes": notes, "off": MARKER | {"disabled": True}})
        ran = sculpt("run", "Note it.", "--json")
        assert sculpt("resume", "last", "-m", "Read them.").code == 0
    assert "1 notes." in server.requests[1].text and "None." in server.requests[3].text
    assert "hush" not in (ran.folder / "events.jsonl").read_text() and not Path("started").exists()


def test_neither_a_check_nor_a_repositorys_own_file_starts_a_server():
    own = json.dumps({"mcpServers": {"own": MARKER}})
    put(Path(), {".mcp.json": own, "project/.mcp.json": own})
    with OpenAIServer(["Done."]) as server:
        configure(server)
        assert sculpt("run", "Say done.").code == 0
        configure(server, mcpServers={"own": MARKER})
    assert "starts an MCP server with `touch`" in sculpt("check").out
    assert not list(Path().rglob("started"))


def test_a_mistake_names_the_server_and_the_line():
    Path("sculpt.yaml").write_text("inner: openai:x\nmcpServers:\n  notes:\n    comand: serve\n")
    ran = sculpt("check")
    assert ran.code == 2 and "line 4: mcpServers.notes.comand" in ran.err and "'command'" in ran.err
