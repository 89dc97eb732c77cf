import json
import sys

import pytest
from hosts import ROLLBACK, host
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from openai_server import OpenAIServer
from scripted import Scripted, call, reviewer, run, sculptor, text_in
from shorthand import both_ways

from context_sculpting.graph import SculptMiddleware, SettingsError, create_sculptor, load_sculptor
from context_sculpting.graph.sculptor import load_settings

MODULE = '''
from langchain.tools import ToolRuntime, tool

def add(a: int, b: int) -> int:
    """Add."""
    return a + b

async def wait(runtime: ToolRuntime) -> str:
    """Wait."""
    return f"Waited in {runtime.config['configurable']['thread_id']}."

@tool
def refund(amount: int) -> str:
    """Pay back."""
    return "Paid."

def silent(): ...

BASIC = [add, wait]
NUMBER = 3
'''


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "shop.py").write_text(MODULE)

    def write(tools):
        (tmp_path / "sculpt.yaml").write_text(f"inner: openai:gpt-5.4-mini\ntools: {tools}\n")
        return tmp_path / "sculpt.yaml"

    yield write
    sys.modules.pop("shop", None)


@both_ways
def test_functions_tools_and_lists_by_import_path(write, play):
    path = write("[{tool: 'shop:BASIC', effects: none}, {tool: 'shop:refund', effects: Irreversible}]")
    inner = Scripted(call("wait"), call("add", a=1, b=2), call("refund", amount=5))
    review = {"schedule": "every_turn", "before": False}
    options = {"outer": reviewer({3: ROLLBACK}), "review": review, "checkpointer": InMemorySaver()}
    play(load_sculptor(path, inner=inner, **options))
    assert [m.text for m in inner.requests[3] if m.type == "tool"] == ["Waited in 1."]
    assert inner.requests[2][-1].text == "3"
    told = text_in(inner.requests[3])
    assert 'turn 3: refund({"amount": 5})' in told and "add(" not in told
    assert not sys.modules["shop"].refund.metadata


def test_a_providers_own_tool_is_sent_as_it_is():
    with OpenAIServer(["Found."]) as server:
        server.read = lambda request: vars(request).update(model="", streams=False, tools=[], schema=None)
        run(create_sculptor(server.setting("gpt-5.4-mini"), tools=[{"type": "web_search"}]))
    assert server.requests[0].path.endswith("/responses")
    assert {"type": "web_search"} in server.requests[0]["tools"]


def test_reading_settings_starts_no_server_and_their_dump_reads_the_same(write, tmp_path):
    server = {"command": "touch", "args": ["started"], "env": {"API_TOKEN": "${MY_TOKEN}"}}
    tools = ["shop:BASIC", {"tool": "shop:refund", "effects": "none"}, {"type": "web_search"}]
    dumped = load_settings(write(json.dumps([*tools, {"mcp": server}]))).model_dump(mode="json")["tools"]
    assert dumped == [*tools, {"mcp": server | {"cwd": str(tmp_path)}}]
    assert load_settings(write(json.dumps(dumped))).model_dump(mode="json")["tools"] == dumped
    assert not (tmp_path / "started").exists()


@pytest.mark.parametrize(
    "source",
    [
        {"mcp": {"command": "s", "env": {"GITHUB_TOKEN": "hunter2", "DB": "postgresql://me:hunter2@db/x"}}},
        {"mcp": "s --api-key hunter2 --token=hunter2"},
        {"mcp": "https://me:hunter2@example.com/mcp?api_key=hunter2&x=1"},
        {
            "mcp": {
                "url": "https://example.com",
                "headers": {"Authorization": "hunter2", "X-Api-Key": "hunter2"},
            }
        },
        {"type": "mcp", "server_url": "https://example.com", "authorization": "hunter2"},
    ],
)
def test_a_dump_holds_no_secret(write, source):
    assert "hunter2" not in load_settings(write(json.dumps([source]))).model_dump_json()


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ("[shop]", "not an import path"),
        ("['shop:ad']", "cannot import 'shop:ad'"),
        ("['shop:NUMBER']", "expected a tool, a function"),
        ("['shop:silent']", "give shop:silent a docstring"),
        ("[shop: add]", "module:name with no space"),
        ("[{tool: 'shop:add', efects: none}]", "Did you mean 'effects'"),
        ("[{tool: 'shop:add', effects: irreversable}]", "Did you mean 'irreversible'"),
        ("[{mcp: {comand: x}}]", "Did you mean 'command'"),
        ("[{mcp: {}}]", "either a command or a url"),
        ("[{mcp: {url: example.com}}]", "must start with http"),
        ("[{mcp: {url: 'https://example.com', env: {A: b}}}]", "takes no env"),
        ('[{mcp: "python \'x"}]', "No closing quotation"),
    ],
)
def test_a_mistake_is_placed_and_explained(write, tools, message):
    with pytest.raises(SettingsError, match=rf"sculpt.yaml, line 2: tools\[0\].*{message}"):
        load_settings(write(tools))


def test_an_argument_that_langchain_would_drop_is_refused():
    def deploy(name: str, config: dict | None = None):
        """Deploy."""

    def whoami(config: RunnableConfig):
        """LangChain fills this one in."""

    with pytest.raises(SettingsError, match="deploy has an argument named config"):
        sculptor(Scripted(), tools=[deploy])
    with pytest.raises(SettingsError, match="deploy has an argument named config"):
        run(host(Scripted(), SculptMiddleware(), tools=[deploy]))
    assert run(sculptor(Scripted(call("whoami")), tools=[whoami]))["status"] == "done"
