import json
from pathlib import Path

import pytest

from context_sculpting.graph import SettingsError
from context_sculpting.runs import Recipe


@pytest.mark.parametrize(
    "text",
    [
        "outer: {model: 'openai:x', base_url: 'http://me:hush@127.0.0.1:9'}",
        "outer: {model: 'openai:x', base_url: 'http://me:hush$@1@127.0.0.1:9'}",
        "system_prompt: Clone ssh://me:hush@127.0.0.1/x.git",
        "tools: [{mcp: serve --quiet --api-key hush}]",
        "tools: [{mcp: {command: serve, args: [--token, hush]}}]",
        "tools: [{mcp: 'http://127.0.0.1:9/mcp?token=hush'}]",
    ],
)
def test_a_password_is_read_from_the_file_again_and_never_recorded(text):
    (file := Path("s.yaml")).write_text(f"inner: openai:x\n{text}")
    recipe = Recipe.read(file)
    written = json.loads(json.dumps(recipe.written()))
    assert "hush" not in str(written) and Recipe.recall(written) == recipe
    file.unlink()
    with pytest.raises(SettingsError, match="Resume with -c"):
        Recipe.recall(written)


def test_what_only_looks_like_a_key_is_recorded():
    schema = {"type": "object", "properties": {"key": {"type": "string"}}}
    server = {"url": "http://127.0.0.1:9", "headers": {"Authorization": "Bearer ${TOKEN}"}}
    data = {
        "system_prompt": "Set key=1 in ssh://git@127.0.0.1/x.git",
        "response_format": schema,
        "tools": [{"mcp": server}],
    }
    assert Recipe.recall(Recipe(data).written()).data == data


def test_a_value_that_cannot_be_recalled_is_missed_aloud(caplog):
    (file := Path("s.yaml")).write_text("inner: openai:x\nsandbox: {env: {SORT_KEY: name}}")
    written = Recipe.read(file).written()
    file.unlink()
    assert Recipe.recall(written).data["sandbox"] == {"env": {}} and "`sandbox` lacks a value" in caplog.text
