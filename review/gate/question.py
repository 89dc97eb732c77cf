"""Asks the outer model whether a reply's calls may run."""

from collections.abc import Sequence

from langchain_core.messages import ToolCall

from ...core.messages import call_text
from ...core.thread import Thread
from ...core.tokens import text_tokens
from ..choices import choices_for, ranges
from ..evidence import Evidence, stashed
from ..reviewer import PROMPTS, Question, Reviewer, memory
from ..schedule import BEFORE
from ..verdict import Opinion
from ..view import Conversation, called_tools, quoted


class TooLong(Exception):
    """The reviewer cannot be shown the whole of the calls."""


async def judge_calls(
    thread: Thread,
    reviewer: Reviewer,
    evidence: Evidence,
    calls: Sequence[ToolCall],
    others: Sequence[Conversation] = (),
) -> Opinion:
    """Get the reviewer's opinion of calls that have not run. Only the spend is recorded in the thread.

    `others` has the conversations of other agents that the calls rest on.
    Raises `LimitReached`, `ModelError` or `TooLong`.
    """
    window, texts = await reviewer.model.window(thread), list(map(call_text, calls))
    if (size := sum(map(text_tokens, texts))) > window // 3:
        raise TooLong(f"The calls have {size:,} tokens, over a third of the reviewer's window of {window:,}.")
    choices = choices_for(thread, reviewer.options)
    sections = [
        *(other.shown(window // 6 // len(others)) for other in others),
        await stashed(thread, calls, window),
        await evidence.changes(thread, window // 12, whole_run=True),
        *called_tools(evidence.frame, window, {call["name"] for call in calls}),
        f"# Review after turn {thread.ledger.turn}: {BEFORE}",
        "These calls have not run yet:",
        *map(quoted, texts),
        "" if "rollback" in choices.barred else f"Turns to return to: {ranges(choices.points)}.",
        memory(thread, window // 20),
    ]
    question = Question(
        PROMPTS["before"] + PROMPTS["correction"] + reviewer.own_profile,
        "\n".join(filter(None, sections)),
        view="thorough",
        needed=[text for other in others for text in other.essentials()],
    )
    return await reviewer.objection(thread, evidence, question, BEFORE)
