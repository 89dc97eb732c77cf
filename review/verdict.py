"""The verdict. It is flat, since strict structured output has no tagged unions."""

import json
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ..core.config.values import AnySpelling
from ..core.events import Action, Outcome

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


class Verdict(BaseModel):
    """Your decision. Unused fields are null."""

    reason: str = Field(default="", description="What you saw, briefly. The agent never reads it")
    action: Annotated[Action, AnySpelling]
    strategy_notes: str | None = Field(default=None, description="Replaces your notes; null keeps them")
    context: list[ContextItem] | None = Field(
        default=None, description="rewrite_context: the whole new context"
    )
    turn: int | None = Field(default=None, description="rollback: the last turn to keep; 0 is the start")
    note: str | None = Field(default=None, description="rollback: what was learned, shown to the agent")
    status: Annotated[Outcome | None, AnySpelling] = Field(
        default=None, description="terminate: how the task ended"
    )


class Reply(Verdict):
    """Your decision. Unused fields are null."""

    model_config = ConfigDict(title="Verdict")
    look_up: list[str] | None = None


def wanted_look_ups(text: str) -> list[str]:
    """The rest of such a reply is not read, so it need not be a verdict."""
    wanted = _fields(text).get("look_up")
    return [str(item) for item in wanted if item] if isinstance(wanted, list) else []


def read_objection(text: str) -> Verdict:
    """As `read_verdict`, but an objection stands even if its other fields are wrong."""
    try:
        return read_verdict(text)
    except Unusable:
        fields = _fields(text)
        verdict = read_verdict(
            {key: fields[key] for key in ("action", "reason", "note") if isinstance(fields.get(key), str)}
        )
        if verdict.action == "pass_through":
            raise
        return verdict


def _fields(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        return fields if isinstance(fields := json.loads(text), dict) else {}
    return {}


def read_verdict(value: Any) -> Verdict:
    """From JSON text, a mapping, or an action's name alone."""
    try:
        if isinstance(value, str) and value.lstrip().startswith("{"):
            return Verdict.model_validate_json(value)
        return Verdict.model_validate({"action": value} if isinstance(value, str) else value)
    except ValidationError as error:
        found = (f"{'.'.join(map(str, e['loc'])) or 'verdict'}: {e['msg']}" for e in error.errors()[:5])
        raise Unusable(f"It is not a verdict. {'; '.join(found)}.") from None
