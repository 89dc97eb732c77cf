"""A transcript put in order, so that it can be played: every call has an id of its own and one result."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from ...context.editing.groups import paired
from ...core.messages import tagged, text_of, untagged
from .formats import Compaction, tool_schema


@dataclass
class Turn:
    before: list[BaseMessage]
    """What the user said since the last turn. After a compaction, the whole context."""
    reply: AIMessage
    results: dict[int, ToolMessage] = field(default_factory=dict[int, ToolMessage])
    """By the call's place in the reply."""
    compacted: bool = False
    """The log's own harness replaced the context before this turn."""
    made_up: bool = False
    """No model wrote the reply: the log ends without one."""
    logged_tokens: int | None = None
    """The size of the request, where the log has it."""

    @property
    def opening(self) -> str:
        """The user's first message. In the first turn, or after a compaction, it is the task."""
        return next((text_of(m).strip() for m in self.before if isinstance(m, HumanMessage)), "")

    @property
    def messages(self) -> list[BaseMessage]:
        return [*self.before, self.reply, *self.results.values()]


class Recording:
    """One recorded run as turns. `repaired` counts what had to be fixed or left out, by kind."""

    def __init__(
        self,
        name: str,
        messages: Sequence[BaseMessage],
        tools: Sequence[dict[str, Any]] = (),
        model: str | None = None,
    ) -> None:
        self.name, self.model = name, model
        self.repaired = Counter[str]()
        opening = list(takewhile(lambda message: isinstance(message, SystemMessage), messages))
        self.system = "\n".join(map(text_of, opening))
        self.turns: list[Turn] = []
        self._gather(messages[len(opening) :])
        self._pair()
        self.results = {r.tool_call_id: r for turn in self.turns for r in turn.results.values()}
        self.tools = list((self._tools_called() | {t["function"]["name"]: t for t in tools}).values())

    @property
    def task(self) -> str:
        return self.turns[0].opening if self.turns else ""

    @property
    def tool_names(self) -> set[str]:
        return {tool["function"]["name"] for tool in self.tools}

    def _gather(self, messages: Sequence[BaseMessage]) -> None:
        said: list[BaseMessage] = []
        compacted = False
        for message in messages:
            if isinstance(message, Compaction):
                said, compacted = self._kept(message), bool(self.turns)
            elif isinstance(message, SystemMessage) and compacted and text_of(message) in self.system:
                continue
            elif isinstance(message, ToolMessage):
                self._add_result(message)
            elif not isinstance(message, AIMessage):
                said.append(message)
            elif not message.tool_calls and not text_of(message).strip():
                self.repaired["empty replies left out"] += 1
            elif not (said or compacted) and self.turns and _continues(self.turns[-1].reply, message):
                self.turns[-1].reply = joined(self.turns[-1].reply, message)
            else:
                self._add_turn(Turn(said, message, compacted=compacted))
                said, compacted = [], False
        # The last results are paid for in one more request.
        if self.turns and ((said and not compacted) or self.turns[-1].reply.tool_calls):
            self._add_turn(Turn(said, AIMessage("Done."), compacted=compacted, made_up=True))

    def _add_turn(self, turn: Turn) -> None:
        if not turn.before and (turn.compacted or not self.turns):
            turn.before = [HumanMessage("Begin.")]
        elif turn.before and isinstance(turn.before[-1], AIMessage):
            turn.before.append(HumanMessage("Continue."))
        if turn.compacted:
            self.repaired["compactions by their own harness, at which every row starts afresh"] += 1
        self.turns.append(turn)

    def _kept(self, compaction: Compaction) -> list[BaseMessage]:
        """The messages that a compaction kept, with calls paired, and with ids that no later turn has."""
        kept: list[BaseMessage] = []
        for message in compaction.kept:
            if isinstance(message, AIMessage):
                calls = [{**call, "id": f"kept_{call['id']}"} for call in message.tool_calls]
                kept += [AIMessage(message.content, tool_calls=calls)] if calls or message.content else []
            elif isinstance(message, ToolMessage):
                kept.append(message.model_copy(update={"tool_call_id": f"kept_{message.tool_call_id}"}))
            elif not isinstance(message, SystemMessage) or text_of(message) not in self.system:
                kept.append(message)
        return list(map(untagged, paired(kept)))

    def _add_result(self, result: ToolMessage) -> None:
        """Give a result to the latest open call that has its id. Ids may repeat or be missing."""
        for turn in reversed(self.turns):
            for place, call in enumerate(turn.reply.tool_calls):
                unnamed = turn is self.turns[-1] and not (call["id"] and result.tool_call_id)
                if place not in turn.results and (unnamed or call["id"] == result.tool_call_id):
                    turn.results[place] = result
                    return
        self.repaired["results without a call left out"] += 1

    def _pair(self) -> None:
        numbers = count(1)
        for turn in self.turns:
            calls = [{**call, "id": f"call_{next(numbers):04}"} for call in turn.reply.tool_calls]
            if missing := len(calls) - len(turn.results):
                self.repaired["calls without a result"] += missing
            blank = ToolMessage("(no result)", tool_call_id="")
            turn.logged_tokens = turn.reply.response_metadata.get("logged_tokens")
            turn.reply = AIMessage(turn.reply.content, tool_calls=calls)
            turn.results = {
                place: turn.results.get(place, blank).model_copy(
                    update={"tool_call_id": call["id"], "name": call["name"]}
                )
                for place, call in enumerate(calls)
            }

    def _tools_called(self) -> dict[str, dict[str, Any]]:
        """Make a minimal definition of each tool from its calls, for a transcript that has none."""
        arguments: dict[str, dict[str, Any]] = {}
        for call in (call for turn in self.turns for call in turn.reply.tool_calls):
            arguments.setdefault(call["name"], {}).update({key: {"description": key} for key in call["args"]})
        return {
            name: tool_schema(name, name, {"type": "object", "properties": properties})
            for name, properties in arguments.items()
        }


def with_replies(recordings: Sequence[Recording]) -> tuple[list[Recording], list[str]]:
    """Return those in which a model replied, and notes for the user on what was left out or repaired."""
    kept = [recording for recording in recordings if recording.turns]
    repaired = sum((recording.repaired for recording in kept), Counter[str]())
    repaired["runs with no reply left out"] = len(recordings) - len(kept)
    return kept, [f"In the transcripts, {what}: {count}." for what, count in repaired.items() if count]


def end_answer(messages: list[BaseMessage]) -> None:
    """Keep an answer apart from the reply that comes next, such as its correction. No user said this."""
    if messages and isinstance(last := messages[-1], AIMessage) and not last.tool_calls:
        messages.append(tagged(HumanMessage("Continue."), note="notice"))


def _continues(reply: AIMessage, following: AIMessage) -> bool:
    """Whether a message is a further part of the reply. Some logs have a line for each part."""
    return not reply.tool_calls or (reply.id is not None and reply.id == following.id)


def joined(first: AIMessage, second: AIMessage) -> AIMessage:
    text = "\n".join(filter(None, [text_of(first), text_of(second)]))
    calls, usage = [*first.tool_calls, *second.tool_calls], second.response_metadata | first.response_metadata
    return AIMessage(text, tool_calls=calls, id=second.id, response_metadata=usage)
