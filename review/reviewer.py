"""Asks the outer model for a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from ..context.editing.edits import irreversible_calls
from ..context.editing.previews import clip
from ..context.editing.sizes import Frame
from ..core.messages import calls_of, note, text_of
from ..core.thread import Thread
from ..core.tokens import MEDIA_TOKENS, text_tokens, total_tokens
from ..models import Model, Overflow
from ..models.structured import objects_in
from . import briefing
from .choices import Choices, ranges
from .evidence import Evidence, pictures
from .options import PROFILES, Review
from .schedule import ANSWER, BEFORE, ROLE
from .verdict import EDITS, Opinion, Reply, Unusable, Verdict, read_objection, read_verdict, wanted_look_ups
from .view import Conversation, added_text, all_tools, digest_view, full_view, quoted, setting

PROMPTS = {
    path.stem: path.read_text(encoding="utf-8") for path in (Path(__file__).parent / "prompts").glob("*.md")
}
DIGEST = (
    "This is a digest. If you choose rewrite_context or rollback, give only the reason now: you will see "
    "the agent's context in full before anything is changed."
)
_SCHEMA_TOKENS = 700
_SECTION_TOKENS = 800
_SMALLEST_WINDOW = 1_500
_ATTEMPTS = 3
_PICTURES = 8
_LOOK_UP_ROUNDS, _LOOK_UPS_A_ROUND = 2, 3
_LOOK_UP = """
If your verdict hangs on text that is cut from your view, list it in look_up, and you will be asked again: \
a turn's number, a reference{}, a tool's name, or words to search for. Else leave look_up null.
"""
_DOES_NOT_FIT = (
    "The system prompt, injected text, the user's words and the calls do not fit the reviewer's window of "
    "{:,} tokens. Use a reviewer with a larger one."
)


@dataclass(frozen=True)
class Question:
    prompt: str
    closing: str
    """All that differs between reviews."""
    view: Literal["digest", "full", "thorough"]
    """A thorough one is the full one with the tools' schemas and pictures, and cuts no instruction."""
    needed: Sequence[str] = ()
    """Texts of other agents' that a call rests on."""
    follow_up: Sequence[BaseMessage] = ()


@dataclass(frozen=True)
class Reviewer:
    model: Model
    options: Review

    @property
    def prompt(self) -> str:
        profile = self.options.profile
        return PROMPTS["reviewer"] + (PROMPTS[profile] if profile in PROFILES else profile)

    @property
    def own_profile(self) -> str:
        """The user's own text on when to step in, which may hold rules for calls and answers."""
        return "" if self.options.profile in PROFILES else f"\n{self.options.profile}"

    async def standing(self, thread: Thread, evidence: Evidence, choices: Choices, trigger: str) -> str:
        """What has changed, and where the run stands."""
        window = await self.model.window(thread)
        changes = await evidence.changes(thread, window // 6, whole_run=thread.ledger.answered)
        return f"{changes}\n{status(thread, choices, trigger, window // 20)}".strip()

    async def judge_turns(
        self, thread: Thread, evidence: Evidence, choices: Choices, trigger: str
    ) -> Opinion:
        """Get an opinion of work that is under way. Raises `ModelError` if the model gives nothing."""
        standing = await self.standing(thread, evidence, choices, trigger)

        async def ask(closing: str, view: Literal["digest", "full"]) -> Opinion:
            question = Question(self.prompt, closing, view)
            return await self._usable(thread, evidence, choices, question, trigger)

        if self.options.schedule == "every_turn":
            return await ask(standing, "full")
        first = await ask(f"{standing}\n{DIGEST}", "digest")
        verdict = first.verdict
        if first.problem or not verdict or verdict.action not in EDITS or not self.options.verdicts:
            return first
        return (await ask(second_look(standing, verdict), "full")).with_notes_of(verdict)

    async def objection(
        self, thread: Thread, evidence: Evidence, question: Question, trigger: str
    ) -> Opinion:
        """Get an opinion of calls or of an answer. Raises `ModelError` if the model gives nothing.

        Nothing is barred and nothing is sent back for repair, since either would steer toward a pass.
        """
        problem, must_be_informed = None, trigger == BEFORE
        for _ in range(2):
            try:
                text, informed = await self._ask(thread, evidence, question, must_be_informed)
                return Opinion(verdict=read_objection(text), by="model", trigger=trigger, informed=informed)
            except Unusable as unusable:
                problem = str(unusable)
        return Opinion(verdict=None, by="model", trigger=trigger, problem=problem)

    async def _ask(
        self, thread: Thread, evidence: Evidence, question: Question, must_be_informed: bool = False
    ) -> tuple[str, bool]:
        """The text of its verdict, once it has had its look-ups, and whether it saw all that a call needs."""
        window, rounds = await self.model.window(thread), _LOOK_UP_ROUNDS
        where = ', "file:PATH" or "file:PATH:10-90"' if evidence.workspace else ""
        question = replace(question, prompt=question.prompt + _LOOK_UP.format(where))
        needed = [*Conversation.of(thread, evidence.frame).essentials(), *question.needed]
        if question.view != "thorough":  # it has no stash, so any cut may hide the fact that decides
            needed += map(text_of, thread.messages)
        while True:
            request = await request_for(thread, evidence.frame, self.model, question, window)
            shown = "\n".join(map(text_of, request))
            informed = question.view == "thorough" or not thread.ledger.trimmed
            informed = informed and all(quoted(text) in shown for text in needed if text)
            if must_be_informed and not informed:
                raise Unusable(_DOES_NOT_FIT.format(window))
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
                return text, informed
            rounds -= 1
            found = [await evidence.look_up(thread, one, window // 24) for one in wanted]
            last = "" if rounds else "You can look nothing more up. Decide."
            question = replace(question, closing="\n".join([question.closing, *found, last]))

    async def _usable(
        self, thread: Thread, evidence: Evidence, choices: Choices, question: Question, trigger: str
    ) -> Opinion:
        """Ask for a verdict that can be applied. One that cannot is sent back once."""
        while True:
            text, _ = await self._ask(thread, evidence, question)
            opinion, objects = Opinion(verdict=None, by="model", trigger=trigger), objects_in(text)
            try:
                opinion.verdict = verdict = read_verdict(objects[-1][0] if objects else text)
                if self.options.verdicts:
                    choices.check_action(verdict)
                    if question.view != "digest" or verdict.action not in EDITS:
                        choices.check(thread, verdict)
                return opinion
            except Unusable as problem:
                if question.follow_up:
                    return opinion.model_copy(update={"problem": str(problem)})
                fix = f"That verdict cannot be applied. {problem} Give one that can."
                repair = [AIMessage(clip(text, 300)), note("injected", fix, thread.ledger.turn)]
                question = replace(question, follow_up=repair)


def second_look(standing: str, first: Verdict) -> str:
    return (
        f"{standing}\nFrom a digest, you leaned to {first.action}:\n{quoted(clip(first.reason, 200))}\n"
        "Above is the agent's context in full. Give the complete verdict."
    )


async def request_for(
    thread: Thread, frame: Frame, model: Model, question: Question, window: int | None = None
) -> list[BaseMessage]:
    """The reviewer's request, with one message for each entry.

    What differs between reviews is last, so that the rest stays cached.
    """
    window, thorough = window or await model.window(thread), question.view == "thorough"
    added = added_text(briefing.injected(thread), None if thorough else window // 24)
    closing = "\n".join([*added, question.closing])
    most = min(_PICTURES, window // 8 // MEDIA_TOKENS)
    attached = await pictures(thread, thread.messages, most) if thorough else []
    # A fifth is spare, as the estimate has had no correction for this model.
    room = int((window - model.reply_room(window)) * 0.8) - _SCHEMA_TOKENS
    room = max(200, room - text_tokens(question.prompt + closing) - total_tokens(attached))
    tools = all_tools(frame, window) if thorough else []
    opening = setting(frame, room if thorough else room // 4, 0 if tools else room // 12)
    opening = "\n".join(filter(None, [opening, *tools]))
    room = max(100, room - text_tokens(opening))
    is_digest = question.view == "digest"
    entries = digest_view(thread, room) if is_digest else full_view(thread.messages, room, thorough)
    # The entry of calls that wait will grow by their results, so a cache mark after it would never be hit.
    waiting = [entries.pop()] if thorough and any(map(calls_of, thread.messages[-1:])) else []
    ending = [note("injected", text, thread.ledger.turn) for text in [*waiting, closing]]
    return [SystemMessage(question.prompt), *map(HumanMessage, [opening, *entries]), *attached, *ending]


def status(thread: Thread, choices: Choices, trigger: str, tokens: int = _SECTION_TOKENS) -> str:
    """Where the run stands, and what may be done about it. Each list in it takes `tokens` at most."""
    ledger, left = thread.ledger, thread.left()
    budget: list[str] = []
    if left.turns is not None:
        budget.append(f"{left.turns} turns")
    if left.dollars is not None:
        budget.append(f"${max(0, left.dollars):.2f}")
    if left.seconds is not None:
        budget.append(f"{max(0, left.seconds):.0f} seconds")
    lines = [f"# Review after turn {ledger.turn}: {trigger}"]
    if ledger.answered:
        lines.append("The last turn is the agent's answer. If you pass, it goes to the user.")
    if 0 < ledger.reviewed < ledger.turn - 1:
        lines.append(f"New since your last review: turns {ledger.reviewed + 1}-{ledger.turn}.")
    lines.append(f"Budget left: {', '.join(budget) or 'no limit'}.")
    if "rollback" not in choices.barred:
        lines.append(f"You can roll back to the end of turns: {ranges(choices.points)}.")
    if trigger != ANSWER:  # an objection to an answer counts, even if no edit can follow
        lines += [f"Not available: {action}, as {why}." for action, why in choices.barred.items()]
    return "\n".join(filter(None, [*lines, memory(thread, tokens)]))


def memory(thread: Thread, tokens: int) -> str:
    """What the reviewer keeps between reviews: irreversible calls, its verdicts and its notes."""
    ledger, tokens = thread.ledger, min(tokens, _SECTION_TOKENS)
    sections = {
        "Calls that no verdict can undo": "\n".join(line for _, line in irreversible_calls(thread)[-10:]),
        "Your earlier verdicts": "\n".join([*ledger.verdicts, ledger.latest_pass]).strip(),
        "Your notes": ledger.notes,
    }
    return "\n".join(f"{title}:\n{quoted(clip(text, tokens))}" for title, text in sections.items() if text)
