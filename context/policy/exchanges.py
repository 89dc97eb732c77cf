"""A context as the default policy sees it: each call with its result, and the calls that logs stand for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from langchain_core.messages import BaseMessage, ToolCall

from ...core.messages import LoggedCall, call_text, calls_of, from_user, tag_of, text_of, turn_of
from ...core.thread import fingerprint
from ...core.tokens import head, tail
from ..editing.groups import Group
from ..reducers import reduce
from .file_calls import FileCall, file_call, is_old_text, leaves, place_of


@dataclass(eq=False)
class Exchange:
    index: int
    """Of its group."""
    turn: int
    call: ToolCall
    result: BaseMessage
    file: FileCall | None

    @cached_property
    def key(self) -> str:
        """A fingerprint that is equal for calls that ask for the same."""
        return fingerprint(call_text(self.call), 8)

    @cached_property
    def subject(self) -> str:
        """The text that the call is about. The same path in another repository or sheet is another text."""
        if not self.file:
            return self.key
        place = place_of(self.call)
        return f"{self.file.path} ({place})" if place else self.file.path

    @property
    def failed(self) -> bool:
        return getattr(self.result, "status", None) == "error"

    @property
    def changes_file(self) -> bool:
        return self.file is not None and self.file.action != "read"

    @property
    def shortened(self) -> bool:
        return "form" in tag_of(self.result)

    @cached_property
    def text(self) -> str:
        """What it shows of its subject."""
        if not self.changes_file:
            return text_of(self.result)
        return "\n".join(str(value) for name, value in leaves(self.call["args"]) if not is_old_text(name))

    def excerpt(self, text: str, tokens: int, question: str) -> str:
        """An excerpt of its result's text."""
        path, ranged = (self.file.path, self.file.ranged) if self.file else ("", False)
        return reduce(text, tokens, question, path=path, ranged=ranged)

    def logged(self, hidden: bool = False) -> LoggedCall:
        return LoggedCall(
            turn=self.turn, key=self.key, subject=self.subject, changed=self.changes_file, hidden=hidden
        )


def exchanges(found: Sequence[Group]) -> list[Exchange]:
    return [
        Exchange(index, turn_of(reply), call, result, file_call(call))
        for index, (reply, *results) in enumerate(found)
        for call, result in zip(calls_of(reply), results, strict=False)
    ]


def logged_calls(found: Sequence[Group]) -> Iterator[LoggedCall]:
    return (call for group in found for call in tag_of(group[0]).get("logged", ()))


def user_question(messages: Sequence[BaseMessage]) -> str:
    """The task and the latest request."""
    users = [message for message in messages if from_user(message)]
    return "\n".join(head(text_of(message), 500) for message in users[:1] + users[1:][-1:])


def agent_question(reply: BaseMessage) -> str:
    """What the agent was after in this reply."""
    asked = (head(str(value), 100) for call in calls_of(reply) for value in call["args"].values())
    return "\n".join([tail(text_of(reply), 150), *asked])
