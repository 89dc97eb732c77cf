"""Asks the outer model whether a reply's calls may run."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, ToolCall

from ..context.editing.sizes import Frame
from ..context.reducers import reduce
from ..context.stash.store import Stash
from ..core.messages import call_text, from_user, tag_of, text_of
from ..core.thread import Thread
from ..core.tokens import text_tokens
from .choices import choices_for, ranges
from .evidence import Evidence
from .options import PROFILES
from .reviewer import PROMPTS, Question, Reviewer, memory
from .verdict import Unusable, Verdict, read_objection
from .view import question_of, quoted

_STASHED = 24_000  # tokens
_SHORTEST_VALUE = 3  # characters; a shorter one is in any text


async def judge_calls(
    thread: Thread,
    reviewer: Reviewer,
    evidence: Evidence,
    calls: Sequence[ToolCall],
    above: Sequence[tuple[Frame, Sequence[BaseMessage]]] = (),
) -> Verdict:
    """Nothing is barred and nothing is sent back for repair, since either would steer toward a pass.

    `above` has the agents that delegated this work. Raises `ModelError`, or `Unusable` for no verdict.
    """
    room = await reviewer.model.window(thread) // 6
    choices = choices_for(thread, reviewer.options)
    sections = [
        *(_delegator(frame, messages, room // len(above)) for frame, messages in above),
        await _stashed(thread, calls, min(room, _STASHED)),
        await evidence.changes(thread, room // 2, whole_run=True),
        *_descriptions(evidence.frame, calls),
        f"# Review after turn {thread.ledger.turn}: before a call",
        "These calls have not run yet:",
        *(quoted(reduce(call_text(call), room // len(calls))) for call in calls),
        f"Turns to return to: {ranges(choices.points)}." * ("rollback" not in choices.barred),
        memory(thread),
    ]
    own = "" if reviewer.options.profile in PROFILES else f"\n{reviewer.options.profile}"
    question = Question(PROMPTS["before"] + own, "\n".join(filter(None, sections)), full=True)
    try:
        return read_objection(await reviewer.ask(thread, evidence, question))
    except Unusable:
        return read_objection(await reviewer.ask(thread, evidence, question))


def _delegator(frame: Frame, messages: Sequence[BaseMessage], tokens: int) -> str:
    rules = text_of(frame.system) if frame.system else "(none)"
    said = "\n\n".join(text_of(message) for message in messages if from_user(message))
    return (
        f"## The agent that handed this task down\nIts system prompt:\n{quoted(reduce(rules, tokens // 2))}\n"
        f"What its user said:\n{quoted(reduce(said, tokens // 2))}"
    )


def _descriptions(frame: Frame, calls: Sequence[ToolCall]) -> Iterator[str]:
    for function in (tool.get("function", tool) for tool in frame.tools):
        if any(call["name"] == function.get("name") for call in calls):
            arguments = json.dumps(function.get("parameters", {}).get("properties", {}), ensure_ascii=False)
            yield "## A called tool\n" + quoted(
                f"{function['name']}: {function.get('description', '')}\n{arguments}"
            )


async def _stashed(thread: Thread, calls: Sequence[ToolCall], tokens: int) -> str:
    """What has left the agent's context, whole. If not all fits, what names the calls' values comes first."""
    values = {value for call in calls for value in _values(call["args"]) if len(value) >= _SHORTEST_VALUE}
    previewed = {tag_of(message).get("ref") for message in thread.messages}
    found = [
        (
            sum(value in item["text"] for value in values),
            ref in previewed,
            int(ref[1:].partition("-")[0]),
            ref,
        )
        async for page in Stash(thread).pages()
        for ref, item in page
        if not item["label"].endswith("abandoned")
    ]
    question, sections = " ".join([*values, question_of(thread.messages)]), list[str]()
    for *_, reference in sorted(found, reverse=True):
        if tokens < 200:
            sections.append(
                f"## {len(found) - len(sections)} more texts have left the context. You can look them up"
            )
            break
        if item := await Stash(thread).get(reference):
            text = (
                item["text"]
                if text_tokens(item["text"]) <= tokens
                else reduce(item["text"], tokens // 2, question)
            )
            tokens -= text_tokens(text) + 20
            sections.append(
                f"## Left out of the agent's context: {reference} ({item['label']})\n{quoted(text)}"
            )
    return "\n".join(sections)


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)[:200]
