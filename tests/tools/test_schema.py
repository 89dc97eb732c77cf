import json
from importlib.resources import files

import pytest
import yaml
from jsonschema import Draft202012Validator

from context_sculpting.graph import SettingsError
from context_sculpting.graph.schema import settings_schema
from context_sculpting.graph.sculptor import load_settings

SHIPPED = json.loads(files("context_sculpting.graph").joinpath("settings.schema.json").read_text("utf-8"))
INNER = "inner: openai:gpt-5.4-mini\n"
FULL = """
inner: {model: "openai:gpt-5.4-mini", base_url: "http://127.0.0.1:8080/v1", use_responses_api: false}
outer: openai:gpt-5.4
max_cost_usd: 2
context_manager:
  strategies:
    - {truncate: tool_results, when: {threshold: 2500}}
    - {summarize: "*", when: {utilization: 0.85, preserve_recent: 10}}
"""
GOOD = [
    "{window: 32k, max_cost_usd: $2.50, max_seconds: 10m, max_turns: null}",
    "{outer: human, review: Every-Turn, context_manager: false}",
    "{review: {schedule: everyTurn, verdicts: [rollback], approve: true}, context_manager: agentic}",
    "context_manager: {strategies: [auto, {drop: [bash], when: {utilization: 85%}}], stash: false}",
    "injectors: [{text: Be brief., trigger: everyTurn}]",
    "{workspace: ., sandbox: {network: true}, checkpointer: threads.db}",
    "subagents: {reader: {description: Reads., max_turns: 5}}",
    "tools: ['shlex:quote', {tool: 'shlex:join', effects: none}, {type: web_search}]",
    "tools: [{mcp: uvx mcp-server-time}, {mcp: {command: s, args: [--port, 80], env: {DEBUG: true}}}]",
]
BAD = [
    "max_turn: 5",
    "review: sometimes",
    "review: {evry: 3}",
    "context_manager: {strategies: [{truncate: tool_results, when: {treshold: 1}}]}",
    "subagents: {reader: {descripton: Reads.}}",
    "tools: [{mpc: server}]",
    "tools: [{mcp: {comand: s}}]",
]


def judged(settings, folder):
    """Whether the schema accepts the settings, and whether the loader does."""
    path = folder / "sculpt.yaml"
    path.write_text(yaml.safe_dump(settings))
    by_schema = Draft202012Validator(SHIPPED).is_valid(settings)
    try:
        return by_schema, bool(load_settings(path))
    except SettingsError:
        return by_schema, False


def test_the_shipped_schema_is_current():
    Draft202012Validator.check_schema(SHIPPED)
    current = settings_schema() == SHIPPED
    assert current, "Run: python -m context_sculpting.graph.schema > graph/settings.schema.json"


@pytest.mark.parametrize("text", [FULL, *GOOD, *BAD])
def test_the_schema_agrees_with_the_loader(text, tmp_path):
    assert judged(yaml.safe_load(INNER) | yaml.safe_load(text), tmp_path) == (text not in BAD,) * 2
