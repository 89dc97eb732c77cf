"""An evaluation log of Inspect, in its JSON format. Each sample is a run."""

from collections.abc import Iterable, Iterator
from typing import Any

from langchain_core.messages import BaseMessage

from ..formats import Compaction, Json, note_usage
from .messages import messages_in
from .transcript import Items, Transcript, at, numbered

_ATTACHED = "attachment://"


def fits(item: Any) -> bool:
    match item:
        case {"version": _, "samples": list()} | {"eval": {"task": _}, "status": _}:
            return True
        case {"epoch": _, "target": _, "messages": list()}:  # one sample, as an .eval archive holds it
            return True
        case _:
            return False


def read(items: Items) -> Iterator[Transcript]:
    for place, log in items:
        with at(place):
            samples = [log] if "messages" in log else log.get("samples") or ()
            for sample_place, sample in numbered("sample", samples):
                with at(sample_place):
                    yield _run(sample, (log.get("eval") or {}).get("model"))


def _run(sample: Json, model: object) -> Transcript:
    """Read one sample. Its `messages` are the whole history, and its events tell what a compaction kept."""
    run = Transcript(f"sample {sample.get('id')}, epoch {sample.get('epoch', 1)}", model)
    attachments = sample.get("attachments") or {}
    own = {message.get("id") for message in sample["messages"]}
    compactions: dict[object, Compaction] = {}
    """By the id of the reply that came next."""
    compacted, usage = False, dict[object, Any]()
    for event in sample.get("events") or ():
        match event:
            case {"event": "compaction"}:
                compacted = True
            case {"event": "model", "output": {"choices": [{"message": {"id": reply}}, *_]}}:
                if reply in own:  # and not a sub-agent's or a scorer's
                    usage[reply] = event["output"].get("usage")
                    run.tools = run.tools or _resolved(event.get("tools"), attachments)
                    if compacted:
                        compactions[reply] = Compaction.to(_read(_input(event, sample), attachments))
                compacted = False
            case _:
                pass
    for message in _read(sample["messages"], attachments):
        run.messages += [compactions[message.id], message] if message.id in compactions else [message]
        note_usage([message], usage.get(message.id))
    return run


def _input(event: Json, sample: Json) -> list[Json]:
    """The messages of an event's request. Newer logs keep each message once, and an event has ranges."""
    pool = (sample.get("events_data") or {}).get("messages") or []
    return event.get("input") or [m for start, end in event.get("input_refs") or () for m in pool[start:end]]


def _read(records: Iterable[Json], attachments: Json) -> list[BaseMessage]:
    def plain(message: Json) -> Json:
        if error := message.get("error"):
            return message | {"content": f"Error: {error['message']}", "status": "error"}
        calls = message.get("tool_calls") or ()
        named = [{"id": c["id"], "name": c["function"], "arguments": c.get("arguments")} for c in calls]
        return message | {"tool_calls": named}

    return messages_in(plain(_resolved(record, attachments)) for record in records)


def _resolved(value: Any, attachments: Json) -> Any:
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, str) and value.startswith(_ATTACHED):
        return attachments.get(value.removeprefix(_ATTACHED), value)
    return value
