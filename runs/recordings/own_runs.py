"""One of our own runs as a recording: every turn in order, with its results whole and with no edit."""

from collections.abc import Iterable
from pathlib import Path

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage

from ...context import ContextManager
from ...core.messages import from_user, tag_of
from ...review.advisor import ADVISOR
from ..log import read_log
from .formats import read_message, read_tool
from .recording import Recording, end_answer


def read_run(folder: Path) -> Recording:
    log = read_log(folder)
    history: list[BaseMessage] = []
    heard: set[str | None] = set()
    model = None
    for record in log.records:
        entry, found = record.entry, record.messages
        if record.superseded or "agent" in entry:
            continue
        if entry["type"] == "call" and entry["role"] == "inner":
            request = [log.messages[key] for key in found["request"]]
            history = history or _plain(m for m in request[:1] if isinstance(m, SystemMessage))
            history += _plain(m for m in request if from_user(m) and m.id not in heard)
            if history and isinstance(history[-1], AIMessage):  # an answer was sent back, as by --verify
                history += _plain(
                    m for m in request if tag_of(m).get("note") == "notice" and m.id not in heard
                )
            heard.update(message.id for message in request)
            model = entry["spend"]["model"]
        elif entry["type"] in ("turn", "result"):
            end_answer(history)
            history += _plain(log.messages[key] for keys in found.values() for key in keys)
    # An agent with no management has none of the harness's tools, unless the run called them.
    ours = {ADVISOR, *(tool.name for tool in ContextManager(agentic=True).tools())}
    tools = [t for t in filter(None, map(read_tool, log.start["tools"])) if t["function"]["name"] not in ours]
    return Recording(log.start["id"], history, tools, model)


def _plain(messages: Iterable[BaseMessage]) -> list[BaseMessage]:
    return [plain for one in messages for plain in read_message(one.model_dump(exclude={"usage_metadata"}))]
