"""The review of an answer, and the cheap question that finds the answers which need one."""

from itertools import dropwhile, takewhile
from typing import Literal

from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage
from pydantic import BaseModel, ValidationError

from ..context.editing.previews import clip
from ..core.messages import call_text, calls_of, from_user, text_of, turn_of, whole_reply
from ..core.thread import LimitReached, Thread
from ..models import Model, ModelError
from .choices import Choices
from .evidence import Evidence, stashed
from .reviewer import DIGEST, PROMPTS, Question, Reviewer, second_look
from .schedule import ANSWER
from .verdict import EDITS, Opinion
from .view import all_tools, quoted

TRIAGE = "triage"


async def judge_answer(thread: Thread, reviewer: Reviewer, evidence: Evidence, choices: Choices) -> Opinion:
    """Get the reviewer's opinion of the answer. An objection stands, whether or not it can be applied."""
    window, schedule = await reviewer.model.window(thread), reviewer.options.schedule
    standing = await reviewer.standing(thread, evidence, choices, ANSWER)
    if schedule == "chat":
        prompt = PROMPTS["answer"] + PROMPTS["correction"] + reviewer.own_profile
        closing = f"{await stashed(thread, [], window)}\n{standing}".strip()
        return await reviewer.objection(thread, evidence, Question(prompt, closing, "thorough"), ANSWER)

    standing = "\n".join([*all_tools(evidence.frame, window), standing, PROMPTS["correction"].strip()])
    if schedule == "every_turn":
        return await reviewer.objection(thread, evidence, Question(reviewer.prompt, standing, "full"), ANSWER)
    question = Question(reviewer.prompt, f"{standing}\n{DIGEST} But give `calls` or `reply` now.", "digest")
    first = await reviewer.objection(thread, evidence, question, ANSWER)
    verdict = first.verdict
    if not verdict or verdict.action not in EDITS or verdict.corrects:
        return first
    if not reviewer.options.verdicts or all(edit in choices.barred for edit in EDITS):
        return first
    question = Question(reviewer.prompt, second_look(standing, verdict), "full")
    try:
        second = await reviewer.objection(thread, evidence, question, ANSWER)
    except (LimitReached, ModelError):
        return first
    return second.with_notes_of(verdict) if second.verdict else first


class _Kind(BaseModel):
    """What the reply does."""

    kind: Literal["question", "small_talk", "refusal", "false_claim", "done"]


async def is_decision(thread: Thread, inner: Model) -> bool:
    """Ask the inner model whether its answer refuses, gives up, or claims what no call did.

    If it cannot say, the answer counts as one that does.
    """
    # A host may have added messages of its own after the answer.
    backwards = list(dropwhile(lambda m: m.type not in ("ai", "tool"), reversed(thread.messages)))
    last, *earlier = takewhile(lambda message: not from_user(message), backwards)
    answer = whole_reply(thread.messages) if last.type == "ai" else [last]
    asked = next((text_of(m) for m in backwards if from_user(m)), "")
    ran = {m.tool_call_id for m in earlier if isinstance(m, ToolMessage) and m.status != "error"}
    calls = [clip(call_text(c), 40) for m in reversed(earlier) for c in calls_of(m) if c["id"] in ran]
    parts = {
        "The user": clip(asked, 200),
        "Calls that ran": "\n".join(calls[-12:]) or "none",
        "The reply": clip("\n".join(map(text_of, answer)), 800),
    }
    request = "\n".join(f"{title}:\n{quoted(text)}" for title, text in parts.items())
    try:
        said = await inner.ask_json(
            thread, TRIAGE, [SystemMessage(PROMPTS["triage"]), HumanMessage(request)], _Kind, attempts=2
        )
        kind = _Kind.model_validate_json(said).kind
    except (ModelError, ValidationError):
        return True
    first_turn = min(turn_of(message) for message in [last, *earlier] if message.type == "ai")
    acted = any(turn >= first_turn for turn, _ in thread.turns.side_effects())
    failed = any(isinstance(m, ToolMessage) and m.status == "error" for m in earlier)
    # A small model says "done" too readily, so that counts only if a call had effects and none failed.
    return kind not in ("question", "small_talk") and not (kind == "done" and acted and not failed)
