"""The keys of task.yaml."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from ..core.config.documents import Document
from ..core.config.values import Options, Seconds
from ..core.files import MEGABYTE, read_text


def _not_a_list(value: Any) -> Any:
    if isinstance(value, list):
        raise ValueError("expected text, not a list. Put it in quotes, or for a chat rename it to `messages`")
    return value


def _no_roles(value: Any) -> Any:
    if isinstance(value, Mapping) and value.keys() & {"role", "content", "user", "assistant"}:
        raise ValueError("write only the user's words, with no role. The agent writes the replies")
    return value


_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class TaskFile(Options):
    prompt: Annotated[_Text | None, BeforeValidator(_not_a_list)] = None
    """What the agent is asked to do."""
    messages: list[Annotated[_Text, BeforeValidator(_no_roles)]] = Field(default_factory=list, min_length=1)
    """For a chat, in place of `prompt`: what the user says, in order."""
    verify: _Text
    """A command that exits with 0 if the task was achieved."""
    setup: _Text | None = None
    """A command to run in the fresh workspace before the agent starts."""
    timeout: Seconds = 300
    """How long `setup` and `verify` may each take."""
    workspace_tools: bool = True
    """Whether the agent gets the file and shell tools."""


def read_task_file(document: Document) -> TaskFile:
    spec = document.validate(TaskFile)
    if spec.prompt and spec.messages:
        raise document.error(["prompt"], "a chat has no prompt. Make this the first item of `messages`.")
    if not spec.prompt and not spec.messages:
        raise document.error(["prompt"], "this key is required. Add it, or `messages` for a chat.")
    for at, message in enumerate(spec.messages):
        if problem := _cut_by_comment(document, message, spec.messages):
            raise document.error(["messages", at], problem)
    if spec.prompt and (problem := _cut_by_comment(document, spec.prompt, [spec.prompt])):
        # Only a warning, so that a stored run's copy of such a task still loads.
        logging.getLogger(__name__).warning("%s", document.error(["prompt"], problem))
    return spec


def _cut_by_comment(document: Document, text: str, values: Sequence[str]) -> str | None:
    """Explain the problem if YAML cut the text at a number such as #1234, taking it for a comment."""
    words = r"\s+".join(map(re.escape, text.split()))
    kept = " ".join(word for value in values for word in value.split())
    for cut in re.finditer(rf"[-:,\[]\s*({words}[ \t]+(#\w+))", read_text(document.path, MEGABYTE)):
        if " ".join(cut[1].split()) not in kept:
            return (
                f"YAML reads {cut[2]} as the start of a comment. Put the text in quotes. "
                "If it is a comment, put a space after the #."
            )
    return None
