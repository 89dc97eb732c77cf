"""A whole run, or one request with or without its response, in each line or item."""

from typing import Any

from langchain_core.messages import BaseMessage

from ....core.errors import SettingsError
from ..formats import Json, fields_of, note_usage, read_message
from . import messages
from .chains import Request, chained
from .transcript import Items, Transcript, at


def fits(item: Any) -> bool:
    return any(map(messages.fits, item)) if isinstance(item, list) else body_of(item) is not None


def read(items: Items) -> list[Transcript]:
    reader, requests = RequestReader(), list[Request]()
    for place, item in items:
        line: Any = {"messages": item} if isinstance(item, list) else item
        if (body := body_of(line)) is None:
            raise SettingsError(f'{place} holds no messages. Expected a list, or an object with "messages".')
        with at(place):
            requests.append(reader.read(body, line.get("response") or {"output": line.get("output")}))
    return chained(requests)


def body_of(item: Any) -> Json | None:
    match item:
        case {"messages": list()} | {"input": [{"role": _} | {"type": _}, *_]}:
            return item
        case {"input": str(), "model": _}:
            return item
        case {"values": inner} | {"body": inner} | {"request": inner}:
            return body_of(inner)  # a LangGraph thread's state, a line of an OpenAI batch, or a proxy's log
        case _:
            return None


class RequestReader:
    """Reads one file's requests. It remembers them, as a Responses request may only name an earlier one."""

    def __init__(self) -> None:
        self._stored: dict[str, list[BaseMessage]] = {}

    def read(self, body: Json, response: Any) -> Request:
        records = body["messages"] if "messages" in body else body["input"]
        sent = messages.read_list(
            [{"role": "user", "content": records}] if isinstance(records, str) else records
        )
        sent.name, sent.model = body.get("id"), body.get("model") or sent.model
        sent.tools = (body.get("toolConfig") or body).get("tools") or body.get("functions")
        sent.messages[:0] = self._stored.get(str(body.get("previous_response_id")), [])
        reply = messages.messages_in(_reply_in(response))
        note_usage(reply, response.get("usage") if isinstance(response, dict) else None)
        if isinstance(response, dict) and response.get("id"):
            self._stored[str(response["id"])] = [*sent.messages, *reply]
        if system := body.get("system") or body.get("instructions"):
            sent.messages[:0] = read_message({"role": "system", "content": system})
        return Request(sent, reply)


def _reply_in(response: Any) -> list[Any]:
    match response:
        case {"choices": [{"message": message}, *_]}:
            return [message]
        case {"generations": [[{"message": message}, *_], *_] | [{"message": message}, *_]}:  # LangChain's
            return [message]
        case {"messages": [*_, message]}:
            return [message]
        case {"output": list(items)}:
            return list(filter(messages.fits, items))
        case {"body": inner} | {"output": dict(inner)}:
            return _reply_in(inner)
        case _:
            return [response] if fields_of(response) else []
