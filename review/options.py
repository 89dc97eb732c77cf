"""Every option of the reviewer."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, PlainValidator, ValidationInfo

from ..core.config.imports import import_path, imported
from ..core.config.problems import suggestion
from ..core.config.values import AnySpelling, Count, Options, Positive, word
from ..core.events import Action
from .ending import Fallback, default_reply
from .gate.rules import Rule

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


def _function(value: Any, info: ValidationInfo) -> Any:
    found = imported(value, info) if isinstance(value, str) else value
    if not callable(found):
        raise ValueError("expected a function, or its import path, such as my_rules:refund_limit")
    return found


def _fallback(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, str) and not value.strip():
        raise ValueError("expected the words for the user, or null for none")
    is_text = isinstance(value, str) and not re.fullmatch(r"[\w.]+:[\w.]+", value, re.ASCII)
    return value if value is None or is_text else _function(value, info)


_Written = PlainSerializer(lambda value: import_path(value) if callable(value) else value)
_Rule = Annotated[Rule, PlainValidator(_function, json_schema_input_type=str), _Written]
_Fallback = Annotated[
    str | Fallback | None, PlainValidator(_fallback, json_schema_input_type=str | None), _Written
]
_Answers = Annotated[bool | Literal["after_blocks", "after_effects", "decisions"], AnySpelling]


def default_answers(schedule: object) -> Literal[True, "after_blocks"]:
    return "after_blocks" if schedule == "chat" else True


class Review(Options):
    """When the outer model reviews, and what it may do."""

    schedule: Annotated[Schedule, AnySpelling] = "adaptive"
    """adaptive reads a digest now and then. every_turn reads the whole context after each turn.
    chat reviews only before calls, after a block and on signs of trouble."""
    every: Positive = 10
    """Adaptive: the most turns between two reviews."""
    repeats: Count = 3
    """Review early when a turn or a cycle occurs so often with the same results. 0: never."""
    errors: Count = 3
    """Review early after so many failed turns in a row. 0: never."""
    answers: _Answers = Field(default_factory=lambda given: default_answers(given.get("schedule")))
    """Which answers are reviewed: all, none, or after_blocks: one that follows a blocked call.
    after_effects adds one that follows a change, and decisions one that refuses or claims what no call did.
    Default: all, but after_blocks in chat."""
    profile: Annotated[str, Field(min_length=1), AfterValidator(_profile)] = "conservative"
    """conservative, interventionist, or your own account of when to step in."""
    verdicts: Annotated[Sequence[Annotated[Action, AnySpelling]], BeforeValidator(lambda v: v or ())] = (
        get_args(Action)
    )
    """Those that may take effect. With none, the reviewer only observes."""
    cooldown: Count = 2
    """Turns after an edit in which there is no other."""
    max_edits: Count = 6
    """Rewrites, corrections and rollbacks in one invocation."""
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
    rules: Sequence[_Rule] = ()
    """Functions, as module:function, that allow or block a call or ask a person. They need no outer."""
    before: _Before = "irreversible"
    """Which calls are reviewed before they run. irreversible: those of tools that are marked so, or state no
    effects. A list of tools' names: those, and the marked ones. false: none."""
    fallback_reply: _Fallback = Field(default_factory=lambda: default_reply)
    """What the user reads if there is no accepted answer: text, module:function, or null for nothing."""
    escalate: Count = 0
    """After an edit or a blocked call, the outer model takes so many of the agent's turns."""


def _review(value: Any) -> Any:
    if isinstance(value, str) and word(value) not in get_args(Schedule):
        raise ValueError(f"unknown schedule {value[:40]!r}. {suggestion(value, get_args(Schedule))}")
    return {"schedule": value} if isinstance(value, str) else value


ReviewSetting = Annotated[Review, BeforeValidator(_review, json_schema_input_type=Schedule | Review)]
