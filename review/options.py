"""Every option of the reviewer."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from ..core.config.problems import suggestion
from ..core.config.values import AnySpelling, Count, Options, Positive, word
from ..core.events import Action
from .verdict import EDITS

PROFILES = ("conservative", "interventionist")
Schedule = Literal["adaptive", "every_turn", "chat"]


def _profile(value: str) -> str:
    if word(value) in PROFILES:
        return word(value)
    if len(value.split()) < 2 and value.isascii() and value.islower():  # one word is a slip, not a prompt
        raise ValueError(f"unknown profile {value!r}. {suggestion(value, PROFILES)} Or write a prompt.")
    return value


def _before(value: Any) -> Any:
    if value is True or word(value) == "irreversible":
        return "irreversible"
    if value is False or (isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)):
        return value
    hint = f" A tool's name goes in a list: [{value[:40]!r}]" if isinstance(value, str) else ""
    raise ValueError(f"expected irreversible, a list of tools' names, or false.{hint}")


_Before = Annotated[Literal["irreversible", False] | Sequence[str], BeforeValidator(_before)]


def _usual_before(given: dict[str, Any]) -> Literal["irreversible", False]:
    """Off for the settings whose programs expect no interrupt and no stop at a call."""
    edits = any(action in EDITS for action in given.get("verdicts", ()))
    usual = edits and not given.get("approve") and given.get("required") is not False
    return "irreversible" if usual or given.get("schedule") == "chat" else False


class Review(Options):
    """When the outer model reviews, and what it may do."""

    schedule: Annotated[Schedule, AnySpelling] = "adaptive"
    """adaptive reads a digest now and then. every_turn reads the whole context after each turn.
    chat reviews only before irreversible calls and on signs of trouble."""
    every: Positive = 10
    """Adaptive: the most turns between two reviews."""
    repeats: Count = 3
    """Review early when a turn or a cycle occurs so often with the same results. 0: never."""
    errors: Count = 3
    """Review early after so many failed turns in a row. 0: never."""
    answers: Annotated[bool | Literal["after_effects"], AnySpelling] = Field(
        default_factory=lambda given: given.get("schedule") != "chat"
    )
    """Review a final answer. after_effects: only if a call since the last review may have had any.
    Default: yes, but not in chat."""
    profile: Annotated[str, Field(min_length=1), AfterValidator(_profile)] = "conservative"
    """conservative, interventionist, or your own account of when to step in."""
    verdicts: Annotated[Sequence[Annotated[Action, AnySpelling]], BeforeValidator(lambda v: v or ())] = (
        get_args(Action)
    )
    """Those that may take effect. With none, the reviewer only observes."""
    cooldown: Count = 2
    """Turns after an edit in which there is no other."""
    max_edits: Count = 6
    """Rewrites and rollbacks in one invocation."""
    max_returns: Count = 2
    """Rollbacks to one turn."""
    approve: bool = False
    """A person accepts, changes or refuses each edit."""
    advisor: bool = False
    """Give the inner model a tool to ask the outer one for advice."""
    max_advice: Count = 3
    """Such questions in one invocation."""
    required: bool | None = None
    """Stop the run if the reviewer stays down. Default: yes with a workspace."""
    before: _Before = Field(default_factory=_usual_before)
    """Which calls are reviewed before they run: irreversible, a list of tools' names, or false.
    Default: irreversible, but false with a person as reviewer, approve, required: false, or no edits."""
    escalate: Count = 0
    """After an edit or a blocked call, the outer model takes so many of the agent's turns."""


def _review(value: Any) -> Any:
    if isinstance(value, str) and word(value) not in get_args(Schedule):
        raise ValueError(f"unknown schedule {value[:40]!r}. {suggestion(value, get_args(Schedule))}")
    return {"schedule": value} if isinstance(value, str) else value


ReviewSetting = Annotated[Review, BeforeValidator(_review, json_schema_input_type=Schedule | Review)]
