"""Messages as plain text, for the stash, the summarizer and the reviewer."""

import json
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from ...core.messages import calls_of, is_media, is_text, media_of, tag_of, text_of
from .groups import span_text


class Part(NamedTuple):
    heading: str
    """One line, in the harness's words."""
    body: str
    """What a user, a model or a tool wrote."""
    kind: Literal["text", "call", "result"] = "text"


def readable(message: BaseMessage) -> str:
    """The text, with any blocks of data, such as search results, that a tool or a user gave."""
    blocks = [] if isinstance(message.content, str) or isinstance(message, AIMessage) else message.content
    data = [
        json.dumps(b, ensure_ascii=False, default=str) for b in blocks if not is_text(b) and not is_media(b)
    ]
    return "\n".join(filter(None, [text_of(message), *data]))


def parts_of(message: BaseMessage) -> list[Part]:
    text = readable(message) + "".join(f"\n({block['type']})" for block in media_of(message))
    if isinstance(message, ToolMessage):
        outcome = "error from" if message.status == "error" else "result of"
        return [Part(f"{outcome} {_plain(message.name)}", text, "result")]
    if isinstance(message, AIMessage):
        calls = [Part(f"call {_plain(c['name'])}", arguments_text(c), "call") for c in calls_of(message)]
        return [Part("assistant", text), *calls] if text.strip() or not calls else calls
    speaker = "user" if message.type == "human" else "system"
    return [Part("note" if "note" in tag_of(message) else speaker, text)]


def arguments_text(call: ToolCall) -> str:
    """A call's arguments as text. Strings stay unescaped, so that their lines can be searched and copied."""

    def show(value: object) -> str:
        if not isinstance(value, str):
            return " " + json.dumps(value, ensure_ascii=False, default=str)
        return ("\n" if "\n" in value and len(call["args"]) > 1 else " ") + value

    return "\n".join(f"{name}:{show(value)}" for name, value in call["args"].items())


def transcript(messages: Sequence[BaseMessage]) -> str:
    return "\n".join(
        f"--- {span_text([message])}, {heading}\n{body}"
        for message in messages
        for heading, body, _ in parts_of(message)
    )


def _plain(name: str | None) -> str:
    return re.sub(r"[^\w.-]", "_", name or "tool")[:64]
