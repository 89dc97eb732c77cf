"""What the harness knows of a message, kept where no provider's client sends it."""

import json
import uuid
from collections.abc import Sequence
from typing import Any, Literal, TypeVar, Unpack

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage
from typing_extensions import TypedDict

M = TypeVar("M", bound=BaseMessage)

NoteKind = Literal["marker", "log", "summary", "effects", "rewrite", "notice", "injected", "fallback"]
Form = Literal["compact", "preview", "summary", "stub"]

NOT_THE_USER = "[Automatic note, not from the user]"

_PLACEHOLDER = "sculpt-placeholder-"
_KEY = "sculpt"
_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode
_TEXT_BLOCKS = ("text", "output_text")
_MEDIA_BLOCKS = ("image", "image_url", "audio", "input_audio", "video", "file", "document", "media")


class LoggedCall(TypedDict):
    turn: int
    key: str
    """A fingerprint of the call."""
    subject: str
    """The file that it read or changed, or else the key."""
    changed: bool
    hidden: bool
    """It gave text that the context no longer shows."""


class Tag(TypedDict, total=False):
    turn: int
    """A user's message has the number of the turn that answers it."""
    sent: int
    """On a user's message in a chat task: how many of the task's messages have been sent."""
    until: int
    """The last turn that a marker stands for."""
    logged: list[LoggedCall]
    """On a log or its summary: the calls that it stands for."""
    from_person: bool
    """On a result: the tool paused the run, and a person answered."""
    note: NoteKind
    """Set on all that the harness wrote, which never counts as the user's."""
    pinned: bool | Literal["model"]
    """The model may release only its own pins."""
    form: Form
    """How the message was shortened."""
    ref: str
    """Where the stash holds the original."""
    tokens: int
    """The size of the original."""
    seconds: float
    """How long the call that gave this result took, where there is a time limit."""
    deeds: dict[str, list[Any]]
    """Irreversible calls by turn, for a sub-agent, or a caller who keeps only the messages."""
    delegated: list[Any]
    """On a sub-agent's result: the irreversible calls that it made."""
    withdrawn: bool
    """A verdict took it back, so the user should not see it."""
    not_run: bool
    """On a result: the gate stopped its call."""
    blocked_below: bool
    """On a sub-agent's result: the gate stopped one of its calls, which it then left undone."""


def tag_of(message: BaseMessage) -> Tag:
    return message.response_metadata.get(_KEY) or Tag()


def turn_of(message: BaseMessage) -> int:
    return tag_of(message).get("turn", 0)


def tagged(message: M, **tag: Unpack[Tag]) -> M:
    metadata = {**message.response_metadata, _KEY: {**tag_of(message), **tag}}
    return message.model_copy(update={"response_metadata": metadata, "id": message.id or new_id()})


def untagged(message: M) -> M:
    metadata = {key: value for key, value in message.response_metadata.items() if key != _KEY}
    return message.model_copy(update={"response_metadata": metadata})


def new_id() -> str:
    return uuid.uuid4().hex


def note(kind: NoteKind, text: str, turn: int) -> HumanMessage:
    """A message in the harness's words. It has the user's role, since a model copies what it said itself."""
    return tagged(HumanMessage(encodable(text)), note=kind, turn=turn)


def needs_label(message: BaseMessage) -> bool:
    return message.type == "human" and tag_of(message).get("note") in ("notice", "rewrite")


def labelled(message: BaseMessage) -> BaseMessage:
    """The message as the agent is sent it.

    With no label, a note could pass for a customer's wish or consent.
    """
    if not needs_label(message):
        return message
    own, label = message.content, {"type": "text", "text": NOT_THE_USER}
    return message.model_copy(
        update={"content": f"{NOT_THE_USER}\n{own}" if isinstance(own, str) else [label, *own]}
    )


def encodable(content: Any) -> Any:
    """A message's content with no half of a surrogate pair in its text, which no client could send."""
    if isinstance(content, list):
        return list(map(encodable, content))
    if isinstance(content, dict) and "text" in content:
        return {**content, "text": encodable(content["text"])}
    return content.encode(errors="replace").decode() if isinstance(content, str) else content


def from_user(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) and "note" not in tag_of(message)


def placeholder() -> AIMessage:
    """A reply that stands for none, and is removed again. Another agent's model step must give one."""
    return AIMessage("", id=_PLACEHOLDER + new_id())


def is_placeholder(message: BaseMessage) -> bool:
    return (message.id or "").startswith(_PLACEHOLDER)


def is_fallback(message: BaseMessage) -> bool:
    """Whether it stands in for an answer. The user reads it, and no model does."""
    return tag_of(message).get("note") == "fallback"


def latest_reply(messages: Sequence[BaseMessage]) -> AIMessage | None:
    replies = (m for m in reversed(messages) if isinstance(m, AIMessage) and "note" not in tag_of(m))
    return next(replies, None)


def whole_reply(context: Sequence[BaseMessage]) -> list[AIMessage]:
    """The latest reply, with any words that a host has put around it in the same turn."""
    last = latest_reply(context)
    replies = (m for m in context if isinstance(m, AIMessage) and "note" not in tag_of(m))
    return [reply for reply in replies if last and turn_of(reply) == turn_of(last)]


def calls_of(message: BaseMessage) -> list[ToolCall]:
    """Every call that needs a result, the malformed ones too."""
    if not isinstance(message, AIMessage) or not (message.tool_calls or message.invalid_tool_calls):
        return []
    malformed = [
        ToolCall(name=call["name"] or "unknown", args={"unparsed": call["args"]}, id=call["id"])
        for call in message.invalid_tool_calls
    ]
    return [*message.tool_calls, *malformed]


def error_result(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call["id"] or "", name=call["name"], status="error")


def unanswered_calls(messages: Sequence[BaseMessage]) -> list[ToolCall]:
    """The calls of the latest reply that have no result yet."""
    answered: set[str | None] = set()
    for message in reversed(messages):
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
        elif message.type == "ai":
            return [call for call in calls_of(message) if call["id"] not in answered]
    return []


def call_text(call: ToolCall) -> str:
    return f"{call['name']}({_as_json(call['args'])})"


def is_text(block: str | dict[str, Any]) -> bool:
    return isinstance(block, str) or block.get("type") in _TEXT_BLOCKS


def is_media(block: str | dict[str, Any]) -> bool:
    return isinstance(block, dict) and block.get("type") in _MEDIA_BLOCKS


def text_of(message: BaseMessage) -> str:
    if isinstance(message.content, str):
        return message.content
    # Providers split a reply in mid-sentence, at a citation for one.
    between = "" if isinstance(message, AIMessage) else "\n"
    return between.join(b if isinstance(b, str) else b.get("text", "") for b in message.content if is_text(b))


def media_of(message: BaseMessage) -> list[dict[str, Any]]:
    blocks = [] if isinstance(message.content, str) else message.content
    return [block for block in blocks if isinstance(block, dict) and is_media(block)]


def with_text(message: M, text: str) -> M:
    """The message with other text and no media. A reply keeps its reasoning and calls byte for byte."""
    if isinstance(message.content, str) or not isinstance(message, AIMessage):
        return message.model_copy(update={"content": text})
    blocks: list[str | dict[str, Any]] = []
    for block in message.content:
        if is_text(block) and text:
            blocks.append(text if isinstance(block, str) else {**block, "text": text})
            text = ""
        elif not is_text(block) and not is_media(block):
            blocks.append(block)
    return message.model_copy(update={"content": blocks})


def with_calls(message: AIMessage, calls: Sequence[ToolCall]) -> AIMessage:
    """The reply with other ids or arguments for the calls of `calls_of`, in that order.

    Providers repeat each call in a content block, which wins over `tool_calls`, so both change.
    """
    waiting = list(zip(calls_of(message), calls, strict=True))

    def update(block: str | dict[str, Any]) -> str | dict[str, Any]:
        if isinstance(block, str) or block.get("type") not in ("tool_use", "function_call", "tool_call"):
            return block
        id_key = "call_id" if "call_id" in block else "id"
        pair = next((pair for pair in waiting if pair[0]["id"] == block.get(id_key)), None)
        if pair is None:
            return block
        waiting.remove(pair)
        args = pair[1]["args"]
        forms = {"input": args, "args": args, "arguments": json.dumps(args), "partial_json": json.dumps(args)}
        forms["name"] = pair[1]["name"]
        return {**block, id_key: pair[1]["id"], **{key: forms[key] for key in forms if key in block}}

    content = message.content if isinstance(message.content, str) else list(map(update, message.content))
    extra = {key: value for key, value in message.additional_kwargs.items() if key != "tool_calls"}
    return message.model_copy(
        update={
            "content": content,
            "tool_calls": [{**call, "type": "tool_call"} for call in calls],
            "invalid_tool_calls": [],
            "additional_kwargs": extra,
        }
    )
