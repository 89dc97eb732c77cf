"""Chat Completions takes only text in a tool's result."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

from ..core.messages import media_of, text_of, with_text


def with_media_after_results(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Move the pictures and files of each turn's results into one user message after the last result."""
    moved: list[BaseMessage] = []
    waiting: list[str | dict[str, Any]] = []
    for message in messages:
        if not isinstance(message, ToolMessage):
            if waiting:
                moved.append(HumanMessage(waiting))
                waiting = []
        elif media := media_of(message):
            waiting += [
                {"type": "text", "text": f"Attached to the result of {message.tool_call_id}:"},
                *media,
            ]
            message = with_text(message, text_of(message) or "[See the attachment below.]")
        moved.append(message)
    return [*moved, HumanMessage(waiting)] if waiting else moved
