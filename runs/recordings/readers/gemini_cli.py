"""A session of Gemini CLI: one JSON object, or JSONL whose later lines amend the earlier ones.

A chat that `/chat save` wrote is a list of the Gemini API's own contents, and is read too.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from ..formats import Compaction, Json, as_list, read_message
from .transcript import Items, Transcript, at, is_set_up

# No model wrote these.
_CANNED = [[{"text": f"Got it. Thanks for the {what}!"}] for what in ("context", "additional context")]


def fits(item: Any) -> bool:
    match item:
        case {"sessionId": _, "projectHash": _} | {"role": "model", "parts": list()}:
            return True
        case {"history": [{"role": _, "parts": list()}, *_]}:
            return True
        case {"sessionId": _, "messages": list(records)}:
            return any(isinstance(record, dict) and record.get("type") == "gemini" for record in records)
        case _:
            return False


@dataclass
class _Session:
    run: Transcript
    context: dict[str, Json] = field(default_factory=dict[str, Json])
    """A record is written again, under its id, when its calls end."""
    written: set[str] = field(default_factory=set[str])
    """The records of the context that the transcript has already."""

    def replace(self, records: dict[str, Json]) -> None:
        """Replace the context. To lose the latest records is a rewind, and earlier ones a compaction."""
        kept = [key for key in self.context if key in records]
        if kept == list(self.context)[: len(kept)] and (kept or not records or not self.context):
            self.run.left_out["rewound messages"] += len(self.context) - len(kept)
            self.context = records | {key: self.context[key] for key in kept}  # whole, not masked
            return
        self.write()
        self.run.messages.append(Compaction.to(_read(records.values())))
        self.context, self.written = records, set(records)

    def write(self) -> Transcript:
        self.run.messages += _read(r for key, r in self.context.items() if key not in self.written)
        return self.run


def read(items: Items) -> list[Transcript]:
    sessions = [_Session(Transcript())]
    for place, line in items:
        with at(place):
            if "sessionId" in line and sessions[-1].run.name != line["sessionId"]:
                sessions.append(_Session(Transcript(line["sessionId"])))
            _apply(sessions[-1], line, place)
    with at("a message"):
        return [session.write() for session in sessions if session.context or session.run.messages]


def _apply(session: _Session, line: Json, place: str) -> None:
    known = session.context
    match line:
        case {"messages": list(records)} | {"history": list(records)} | {"$set": {"messages": list(records)}}:
            session.replace({r.get("id") or f"{place}.{n}": r for n, r in enumerate(records)})
        case {"$rewindTo": key}:
            keys = list(known)
            session.replace({k: known[k] for k in keys[: keys.index(key) if key in known else 0]})
        case {"$patch": {"removeIds": [_, *_] as removed}}:
            order = dict.fromkeys([*line["$patch"].get("orderIds", ()), *known])
            session.replace({key: known[key] for key in order if key in known and key not in removed})
        case {"type": _} | {"role": _}:
            known[line.get("id") or place] = line
        case _:
            return
    models = (record.get("model") for record in session.context.values())
    session.run.model = session.run.model or next(filter(None, models), None)


def _read(records: Iterable[Json]) -> list[BaseMessage]:
    found: list[Json] = []
    answered: set[str] = set()  # newer versions have a result twice: with its call, and as the user's
    for record in records:
        kind = record.get("type") or record["role"]
        parts = _parts(record.get("content", record.get("parts")))
        if kind in ("gemini", "model") and parts not in _CANNED:
            calls = record.get("toolCalls") or [p["functionCall"] for p in parts if "functionCall" in p]
            found.append({"role": "assistant", "content": _content(parts), "tool_calls": calls})
            found[-1]["usage"] = record.get("tokens")
            for call in (call for call in calls if call.get("result")):
                found.append(_result(call.get("id"), _parts(call["result"]), call.get("status") == "error"))
                answered.add(call.get("id") or call["name"])
        elif kind == "user":
            for response, part in ((p["functionResponse"], p) for p in parts if "functionResponse" in p):
                if (response.get("id") or response.get("name")) not in answered:
                    found.append(_result(response.get("id"), [part], failed=False))
            said = _content([part for part in parts if "functionResponse" not in part])
            apart = [said[:1], said[1:]] if said and is_set_up(HumanMessage(str(said[0]))) else [said]
            found += [{"role": "user", "content": content} for content in apart if content]
    return [message for fields in found for message in read_message(fields)]


def _result(call_id: object, parts: list[Json], failed: bool) -> Json:
    status = "error" if failed else "success"
    return {"role": "tool", "tool_call_id": call_id, "content": _content(parts), "status": status}


def _parts(content: Any) -> list[Json]:
    return [{"text": part} if isinstance(part, str) else part for part in as_list(content)]


def _content(parts: list[Json]) -> list[Any]:
    blocks: list[Any] = []
    for part in parts:
        match part:
            case {"text": text} if not part.get("thought"):
                blocks.append(text)
            case {"functionResponse": {"response": response}}:
                blocks.append(response.get("output", response.get("error", response)))
            case {"inlineData": data} | {"fileData": data}:
                blocks.append({"type": "image", "source": data})
            case _:
                pass
    return blocks
