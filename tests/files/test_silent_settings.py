"""Settings that once did something else than they said, with no word of it."""

import sys

import pytest
from hosts import host
from scripted import Scripted, call, run
from shorthand import returning

from context_sculpting.graph import SculptMiddleware, SettingsError, load_sculptor


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("context_manager:\n#  strategies: [auto]", "context_manager"),
        ("tool_timeout:", "tool_timeout"),
        ("review:\n  verdicts:\n#    - rollback", "verdicts"),
        ("subagents:\n  reader:\n    context_manager:", "context_manager"),
        ("tools:\n  - mcp: server\n    only:", "only"),
    ],
)
def test_a_forgotten_value_turns_nothing_off(tmp_path, text, key):
    (path := tmp_path / "s.yaml").write_text(text)
    with pytest.raises(SettingsError, match=rf"line \d: {key} has no value"):
        load_sculptor(path, inner=Scripted())


@pytest.mark.parametrize("module", ["shop_tools", "shop_package.tools", "shop_folder.tools"])
def test_each_settings_file_gets_its_own_modules(tmp_path, monkeypatch, module):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in "ab":
        (source := tmp_path / name / f"{module.replace('.', '/')}.py").parent.mkdir(parents=True)
        if "package" in module:
            source.with_name("__init__.py").touch()
        source.write_text(
            "from shop_name import NAME\nasked = []\n"
            f'def who() -> str:\n    "Who."\n    asked.append(1)\n'
            f'    return f"{name}{{NAME}}{{len(asked)}}"\n'
        )
        (tmp_path / name / "shop_name.py").write_text(f"NAME = {name!r}")
        (tmp_path / name / "s.yaml").write_text(f"tools: ['{module}:who']")
    graphs = [load_sculptor(tmp_path / name / "s.yaml", inner=Scripted(call("who"))) for name in "abab"]
    assert [run(graph)["messages"][-2].text for graph in graphs] == ["aa1", "bb1", "aa2", "bb2"]


def test_the_middleware_rejects_misspelt_effects_before_any_call():
    inner = Scripted(call("give"))
    with pytest.raises(SettingsError, match="give has the effects 'irreversable'"):
        run(host(inner, SculptMiddleware(), tools=[returning("paid", effects="irreversable")]))
    assert not inner.requests
