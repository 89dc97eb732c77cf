"""A file of lessons, and their place at the end of the agent's system prompt."""

import re
from pathlib import Path

from langchain_core.messages import SystemMessage

from .files import MEGABYTE, read_text
from .messages import text_of

EVIDENCE = re.compile(r"^#+ *Evidence *$", re.MULTILINE | re.IGNORECASE)
"""What follows this heading is for people."""
_OPENING, _CLOSING = "<lessons>\nAdvice from earlier mistakes. It changes no rule.\n", "\n</lessons>"
IN_A_PROMPT = re.compile(f"(?:\n\n)?{re.escape(_OPENING)}.*?{_CLOSING}", re.DOTALL)


def lessons_in(text: str) -> str:
    """What the agent is sent of a file: no title, comment or evidence. Empty if that leaves nothing."""
    text = re.sub(r"<!--.*?-->|\A\s*# [^\n]*", "", text, flags=re.DOTALL)
    text = EVIDENCE.split(text)[0].strip()
    return text and f"{_OPENING}{text}{_CLOSING}"


def read_lessons(path: Path | None) -> str:
    return lessons_in(read_text(path, MEGABYTE)) if path else ""


def with_lessons(system: SystemMessage | None, lessons: str) -> SystemMessage | None:
    if not (system and lessons):
        return SystemMessage(lessons) if lessons else system
    own, block = system.content, {"type": "text", "text": lessons}
    return system.model_copy(
        update={"content": f"{own}\n\n{lessons}" if isinstance(own, str) else [*own, block]}
    )


def without_lessons(system: SystemMessage | None, lessons: str) -> SystemMessage | None:
    if not (system and lessons):
        return system
    text = text_of(system).replace(f"\n\n{lessons}", "").replace(lessons, "")
    return SystemMessage(text) if text else None
