"""The verdict. It is flat, since strict structured output has no tagged unions."""

import json
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ..core.config.values import AnySpelling
from ..core.events import Action, Outcome
from ..core.secrets import storable
from ..models.structured import objects_in
from .gate.rules import RuleResult

EDITS: tuple[Action, ...] = ("rewrite_context", "rollback")


class Unusable(Exception):
    """A verdict cannot be applied. The message says why, to whoever may repair it."""


def _text(value: Any) -> Any:
    return str(value) if isinstance(value, int) else value


class ContextItem(BaseModel):
    """Either turns to keep, or text to add."""

    turns: Annotated[str | None, BeforeValidator(_text)] = Field(
        default=None, description='Keep these: "3" or "5-8"'
    )
    role: Literal["user", "assistant"] | None = None
    text: str | None = None


def _arguments(value: Any) -> Any:
    return storable(json.loads(value or "{}")) if isinstance(value, str) else value


def _storable_turn(turn: int | None) -> int | None:
    """No checkpointer takes a larger number. The schema states no bound, since some providers refuse one."""
    return turn and max(-(2**63), min(turn, 2**63))


class RightCall(BaseModel):
    name: str
    # A strict schema cannot hold an object with any keys.
    args: Annotated[dict[str, Any], BeforeValidator(_arguments, json_schema_input_type=str)] = Field(
        default_factory=dict[str, Any], description="A JSON object, as text"
    )


class Verdict(BaseModel):
    """Your decision. Unused fields are null."""

    reason: str = Field(default="", description="What you saw, briefly. The agent never reads it")
    action: Annotated[Action, AnySpelling]
    strategy_notes: str | None = Field(default=None, description="Replaces your notes; null keeps them")
    context: list[ContextItem] | None = Field(
        default=None, description="rewrite_context: the whole new context"
    )
    calls: list[RightCall] | None = Field(default=None, description="rewrite_context: the right calls")
    reply: str | None = Field(default=None, description="rewrite_context: the right answer")
    turn: Annotated[int | None, AfterValidator(_storable_turn)] = Field(
        default=None, description="rollback: the last turn to keep; 0 is the start"
    )
    note: str | None = Field(default=None, description="What is wrong or was learned, shown to the agent")
    status: Annotated[Outcome | None, AnySpelling] = Field(
        default=None, description="terminate: how the task ended"
    )

    @property
    def corrects(self) -> bool:
        """Whether it gives the right step, in place of the agent's latest reply."""
        return self.action == "rewrite_context" and bool(self.calls or (self.reply or "").strip())

    @property
    def for_the_agent(self) -> str:
        """Of its words, those that the agent may read."""
        return " ".join(filter(None, [self.note, *(item.text for item in self.context or [])]))


class Opinion(BaseModel):
    """What one check said, with what its record needs."""

    verdict: Verdict | None
    """None from a rule, and from a review that failed."""
    by: Literal["model", "person", "rule"]
    trigger: str
    problem: str | None = None
    rule: RuleResult | None = None
    observes: bool = False
    informed: bool = False
    """The reviewer saw all that a call rests on, so the calls of its correction count as passed."""
    blocked: list[str] = []
    """The calls that it kept from running."""
    withdrawn: list[str] = []

    @property
    def passes(self) -> bool:
        return self.verdict is not None and self.verdict.action == "pass_through"

    def with_notes_of(self, earlier: Verdict) -> Self:
        if self.verdict and self.verdict.strategy_notes is None:
            self.verdict.strategy_notes = earlier.strategy_notes
        return self


class Reply(Verdict):
    """Your decision. Unused fields are null."""

    model_config = ConfigDict(title="Verdict")
    look_up: list[str] | None = None


def wanted_look_ups(text: str) -> list[str]:
    """What a reply asks to look up. The rest of such a reply is not read, so it need not be a verdict."""
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        return []
    wanted = fields.get("look_up") if isinstance(fields, dict) else None
    return [str(item) for item in wanted if item] if isinstance(wanted, list) else []


def read_objection(text: str) -> Verdict:
    """Read a verdict so that doubt never counts as a pass.

    An objection stands even if its other fields are wrong, or other verdicts come with it.
    """
    with suppress(Unusable):
        return read_verdict(text)
    for fields in reversed([found for found, _, _ in objects_in(text)]):
        words = {key: fields[key] for key in ("action", "reason", "note") if isinstance(fields.get(key), str)}
        for reading in (fields, words):
            with suppress(Unusable):
                if (verdict := read_verdict(reading)).action != "pass_through":
                    return verdict
    return read_verdict(text)


def read_verdict(value: Any) -> Verdict:
    """Read JSON text, a mapping, or an action's name alone."""
    try:
        if isinstance(value, str) and value.lstrip().startswith("{"):
            value = json.loads(value, object_pairs_hook=_each_key_once)
        verdict = Verdict.model_validate({"action": value} if isinstance(value, str) else storable(value))
    except ValidationError as error:
        found = (f"{'.'.join(map(str, e['loc'])) or 'verdict'}: {e['msg']}" for e in error.errors()[:5])
        raise Unusable(f"It is not a verdict. {'; '.join(found)}.") from None
    except (ValueError, RecursionError) as error:
        raise Unusable(f"It is not a verdict. Invalid JSON: {error}.") from None
    if verdict.action == "pass_through" and (verdict.calls or (verdict.reply or "").strip()):
        raise Unusable("It both passes and corrects. With pass_through, leave `calls` and `reply` out.")
    return verdict


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if any(fields[key] != value for key, value in pairs):
        raise ValueError("a key has two values")
    return fields
