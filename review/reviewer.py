"""Asks the outer model for a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from ..context.editing.edits import irreversible_calls
from ..context.editing.previews import clip
from ..context.editing.sizes import Frame
from ..core.messages import note
from ..core.thread import Thread
from ..core.tokens import text_tokens, total_tokens
from ..models import Model, Overflow
from .choices import Choices, ranges
from .evidence import Evidence
from .options import PROFILES, Review
from .schedule import ROLE
from .verdict import EDITS, Reply, Unusable, Verdict, read_verdict, wanted_look_ups
from .view import digest_view, full_view, quoted, setting

PROMPTS = {
    name: (Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8")
    for name in ("reviewer", "before", "advisor", *PROFILES)
}
_SCHEMA_TOKENS = 600
_SECTION_TOKENS = 800
_SMALLEST_WINDOW = 1_500
_ATTEMPTS = 3
_LOOK_UP_ROUNDS, _LOOK_UPS_A_ROUND = 2, 3
_LOOK_UP = """
If your verdict hangs on text that is cut from your view, list it in look_up, and you will be asked again: \
a turn's number, a reference{}, or words to search for. Else leave look_up null.
"""
_DIGEST = (
    "This is a digest. If you choose rewrite_context or rollback, give only the reason now: you will see "
    "the agent's context in full before anything is changed."
)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict | None
    problem: str | None = None
    """Why it cannot be applied."""


@dataclass(frozen=True)
class Question:
    prompt: str
    closing: str
    """All that differs between reviews."""
    full: bool
    """Whether it shows the agent's context, and not the digest."""
    follow_up: Sequence[BaseMessage] = ()


@dataclass(frozen=True)
class Reviewer:
    model: Model
    options: Review

    async def judge(self, thread: Thread, evidence: Evidence, choices: Choices, trigger: str) -> Judgement:
        """Raises `ModelError` if the model gives nothing."""
        window = await self.model.window(thread)
        changes = await evidence.changes(thread, window // 6, whole_run=thread.ledger.answered)
        standing = (
            f"{changes}\n{status(thread, choices, trigger, min(_SECTION_TOKENS, window // 20))}".strip()
        )
        if self.options.schedule == "every_turn":
            return await self._usable(thread, evidence, choices, standing, full=True)
        first = await self._usable(thread, evidence, choices, f"{standing}\n{_DIGEST}", full=False)
        verdict = first.verdict
        if first.problem or not verdict or verdict.action not in EDITS or not self.options.verdicts:
            return first
        again = (
            f"{standing}\nFrom a digest, you leaned to {verdict.action}:\n"
            f"{quoted(clip(verdict.reason, 200))}\n"
            "Above is the agent's context in full. Give the complete verdict, or pass if this clears it."
        )
        second = await self._usable(thread, evidence, choices, again, full=True)
        if second.verdict and second.verdict.strategy_notes is None:
            second.verdict.strategy_notes = verdict.strategy_notes
        return second

    async def ask(self, thread: Thread, evidence: Evidence, question: Question) -> str:
        """The text of its verdict, once it has had what it asks to look up."""
        window, rounds = await self.model.window(thread), _LOOK_UP_ROUNDS
        where = ', "file:PATH" or "file:PATH:10-90"' * bool(evidence.workspace)
        prompt, closing = question.prompt + _LOOK_UP.format(where), question.closing
        while True:
            request = await request_for(
                thread, evidence.frame, self.model, prompt, closing, question.full, window
            )
            try:
                text = await self.model.ask_json(
                    thread, ROLE, [*request, *question.follow_up], Reply, attempts=_ATTEMPTS
                )
            except Overflow as overflow:
                stated = overflow.limit or window
                window = stated if stated < window else min(window, total_tokens(request)) * 2 // 3
                if window < _SMALLEST_WINDOW:
                    raise
                continue
            if not (rounds and (wanted := wanted_look_ups(text)[:_LOOK_UPS_A_ROUND])):
                return text
            rounds -= 1
            found = [await evidence.look_up(thread, one, window // 24) for one in wanted]
            closing = "\n".join([closing, *found, "" if rounds else "You can look nothing more up. Decide."])

    async def _usable(
        self, thread: Thread, evidence: Evidence, choices: Choices, standing: str, full: bool
    ) -> Judgement:
        profile = self.options.profile
        prompt = PROMPTS["reviewer"] + (PROMPTS[profile] if profile in PROFILES else profile)
        repair: list[BaseMessage] = []
        while True:
            text = await self.ask(thread, evidence, Question(prompt, standing, full, repair))
            verdict = None
            try:
                verdict = read_verdict(text)
                if not self.options.verdicts:
                    return Judgement(verdict)
                choices.check_action(verdict)
                if full or verdict.action not in EDITS:
                    choices.check(thread, verdict)
                return Judgement(verdict)
            except Unusable as problem:
                if repair:
                    return Judgement(verdict, str(problem))
                fix = f"That verdict cannot be applied. {problem} Give one that can."
                repair = [AIMessage(clip(text, 300)), note("injected", fix, thread.ledger.turn)]


async def request_for(
    thread: Thread,
    frame: Frame,
    model: Model,
    prompt: str,
    closing: str,
    full: bool,
    window: int | None = None,
) -> list[BaseMessage]:
    """One message for each entry. What differs between reviews is last, so that the rest stays cached."""
    window = window or await model.window(thread)
    # A fifth is spare, as the estimate has had no correction for this model.
    room = int((window - model.reply_room(window)) * 0.8) - text_tokens(prompt + closing) - _SCHEMA_TOKENS
    room = max(200, room)
    opening = setting(frame, room // 3)
    room -= text_tokens(opening)
    entries = full_view(thread.messages, room) if full else digest_view(thread, room)
    ending = note("injected", closing, thread.ledger.turn)
    return [SystemMessage(prompt), *map(HumanMessage, [opening, *entries]), ending]


def status(thread: Thread, choices: Choices, trigger: str, tokens: int = _SECTION_TOKENS) -> str:
    """Where the run stands, and what may be done about it. Each list in it takes `tokens` at most."""
    ledger, left = thread.ledger, thread.left()
    budget = [
        *([f"{left.turns} turns"] if left.turns is not None else []),
        *([f"${max(0, left.dollars):.2f}"] if left.dollars is not None else []),
        *([f"{max(0, left.seconds):.0f} seconds"] if left.seconds is not None else []),
    ]
    lines = [f"# Review after turn {ledger.turn}: {trigger}"]
    if ledger.answered:
        lines.append("The last turn is the agent's answer. If you pass, it goes to the user.")
    if 0 < ledger.reviewed < ledger.turn - 1:
        lines.append(f"New since your last review: turns {ledger.reviewed + 1}-{ledger.turn}.")
    lines.append(f"Budget left: {', '.join(budget) or 'no limit'}.")
    if "rollback" not in choices.barred:
        lines.append(f"You can roll back to the end of turns: {ranges(choices.points)}.")
    lines += [f"Not available: {action}, as {why}." for action, why in choices.barred.items()]
    return "\n".join(filter(None, [*lines, memory(thread, tokens)]))


def memory(thread: Thread, tokens: int = _SECTION_TOKENS) -> str:
    ledger = thread.ledger
    sections = {
        "Calls that no verdict can undo": "\n".join(line for _, line in irreversible_calls(thread)[-10:]),
        "Your earlier verdicts": "\n".join(ledger.verdicts),
        "Your notes": ledger.notes,
    }
    return "\n".join(f"{title}:\n{quoted(clip(text, tokens))}" for title, text in sections.items() if text)
