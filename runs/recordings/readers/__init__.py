"""One reader for each kind of log. Its `fits` recognizes the kind from one of the file's JSON values."""

from ....core.errors import SettingsError
from . import (
    atif,
    claude_code,
    codex,
    gemini_cli,
    inspect_ai,
    langsmith,
    messages,
    mini_swe_agent,
    openhands,
    opentelemetry,
    pi,
    requests,
    swe_agent,
)
from .transcript import Items, Transcript

# The first that fits is used, so the looser ones come last.
_READERS = {
    codex: "Codex rollouts",
    pi: "pi sessions",
    gemini_cli: "Gemini CLI sessions",
    swe_agent: "SWE-agent trajectories",
    mini_swe_agent: "mini-swe-agent trajectories",
    openhands: "OpenHands events",
    atif: "ATIF trajectories",
    inspect_ai: "Inspect's JSON logs",
    langsmith: "LangSmith run exports",
    opentelemetry: "OpenTelemetry GenAI spans",
    claude_code: "Claude Code sessions",
    messages: "OpenAI, Anthropic or LangChain messages, and Responses items",
    requests: "requests that hold them",
}


def read_items(items: Items) -> list[Transcript]:
    for reader in _READERS:
        if any(reader.fits(item) for _, item in items):
            return list(reader.read(items))
    if items:
        raise unknown_kind()
    return []


def unknown_kind() -> SettingsError:
    return SettingsError(
        "this is not a kind of log that sculpt knows. It reads its own runs, LangGraph's "
        f"checkpoints, and these as JSON or JSONL: {'; '.join(_READERS.values())}."
    )
