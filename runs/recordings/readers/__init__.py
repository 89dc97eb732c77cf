"""One reader for each kind of log. A reader knows its kind by one of the file's JSON values."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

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
    opentelemetry,
    pi,
    requests,
    swe_agent,
)
from .transcript import Items, Transcript


class Reader(NamedTuple):
    name: str
    fits: Callable[[Any], bool]
    read: Callable[[Items], Iterable[Transcript]]


# The first that fits is used, so the looser ones come last.
_READERS = (
    Reader("Codex rollouts", codex.fits, codex.read),
    Reader("pi sessions", pi.fits, pi.read),
    Reader("Gemini CLI sessions", gemini_cli.fits, gemini_cli.read),
    Reader("SWE-agent trajectories", swe_agent.fits, swe_agent.read),
    Reader("mini-swe-agent trajectories", mini_swe_agent.fits, mini_swe_agent.read),
    Reader("ATIF trajectories", atif.fits, atif.read),
    Reader("Inspect's JSON logs", inspect_ai.fits, inspect_ai.read),
    Reader("LangSmith run exports", langsmith.fits, langsmith.read),
    Reader("OpenTelemetry GenAI spans", opentelemetry.fits, opentelemetry.read),
    Reader("Claude Code sessions", claude_code.fits, claude_code.read),
    Reader("OpenAI, Anthropic or LangChain messages, and Responses items", messages.fits, messages.read),
    Reader("requests that hold them", requests.fits, requests.read),
)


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
        f"checkpoints, and these as JSON or JSONL: {'; '.join(reader.name for reader in _READERS)}."
    )
