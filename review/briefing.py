"""What the agent was sent beside its context, kept for the reviewer: its calls rest on that too.

It is kept in the digest's key of the state, which stores only what changes.
"""

from collections.abc import Collection
from dataclasses import replace

from langchain_core.messages import SystemMessage

from ..context.editing.sizes import Frame
from ..core.lessons import without_lessons
from ..core.secrets import storable
from ..core.thread import Thread, fingerprint
from .choices import latest_user_turn

PREFIX = "sent "
_SYSTEM, _TOOLS, _TEXT = (PREFIX + name for name in ("system", "tools", "text "))
_LATEST = 4


def record_injected(thread: Thread, text: str, turn: int) -> None:
    """Keep text that came with a turn's request: the first since the user last wrote, and the latest few."""
    since, text = latest_user_turn(thread), storable(text)
    thread.digest.update({key: None for key in _texts(thread) if int(key.split()[2]) < since})
    if text and text not in (known := _texts(thread)).values():
        thread.digest.update(dict.fromkeys(list(known)[1 : 1 - _LATEST]))
        thread.digest[f"{_TEXT}{turn} {fingerprint(text, 6)}"] = text


def injected(thread: Thread) -> list[str]:
    return list(_texts(thread).values())


def record_frame(thread: Thread, system: str, tools: Collection[str]) -> None:
    """Keep the system prompt and the tools as they were sent. Later middleware may have changed them."""
    for key, value in ((_SYSTEM, storable(system)), (_TOOLS, " ".join(tools))):
        if thread.digest.get(key) != value:
            thread.digest[key] = value


def as_sent(thread: Thread, frame: Frame) -> Frame:
    """The prompt and the tools that the agent had, without its lessons."""
    if (system := thread.digest.get(_SYSTEM)) is None:
        return replace(frame, system=without_lessons(frame.system, frame.lessons))
    names = (thread.digest.get(_TOOLS) or "").split()
    tools = [tool for tool in frame.tools if tool.get("function", tool).get("name") in names]
    sent = SystemMessage(system) if system else None
    return replace(frame, system=without_lessons(sent, frame.lessons), tools=tools)


def _texts(thread: Thread) -> dict[str, str]:
    return {key: text for key, text in thread.digest.items() if key.startswith(_TEXT) and text}
