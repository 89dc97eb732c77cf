"""The user's rules in code, and what they may say of a call."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from langchain_core.messages import BaseMessage
from langgraph.errors import GraphBubbleUp

from ...core.io import call_back
from ...core.secrets import redact, storable


@dataclass(frozen=True)
class Call:
    """What a rule is given."""

    name: str
    args: dict[str, Any]
    """As the tool's schema reads them, with its defaults, in JSON's types."""
    history: Sequence[BaseMessage] = ()
    """All that was said in the thread, whole, also what has left the context."""
    context: Any = None
    """The run's context."""
    state: Mapping[str, Any] = field(default_factory=dict[str, Any])


@dataclass(frozen=True)
class Allow:
    """The call runs, with no review."""

    kind: Literal["allow"] = field(default="allow", kw_only=True, repr=False)


@dataclass(frozen=True)
class Ask:
    """The call waits for a person's answer to the question."""

    question: str = ""
    kind: Literal["ask"] = field(default="ask", kw_only=True, repr=False)


@dataclass(frozen=True)
class Block:
    """The call does not run, and the agent reads the note."""

    note: str = ""
    kind: Literal["block"] = field(default="block", kw_only=True, repr=False)


Rule = Callable[[Call], Allow | Ask | Block | Awaitable[Allow | Ask | Block | None] | None]

_STRICTNESS = ("allow", "ask", "block")


@dataclass(frozen=True)
class RuleResult:
    rule: str
    decision: Allow | Ask | Block
    problem: str | None = None
    """How the rule failed. That blocks the call."""


async def strictest(asked: Sequence[tuple[Rule, Call]]) -> RuleResult | None:
    """Ask every rule, and return the strictest result. None if no rule has an opinion."""
    results = [result for rule, call in asked if (result := await _ask(rule, call))]
    return max(results, key=lambda result: _STRICTNESS.index(result.decision.kind), default=None)


async def _ask(rule: Rule, call: Call) -> RuleResult | None:
    name = getattr(rule, "__name__", type(rule).__name__)
    try:
        said: object = await call_back(rule, replace(call, args=deepcopy(call.args)))
    except GraphBubbleUp:
        raise
    except Exception as error:
        return RuleResult(name, Block(), redact(f"The rule {name} raised {error!r}."))
    match said:
        case Allow():
            return RuleResult(name, said)
        case Ask(words) | Block(words):  # also None, an error or a lazy translation
            return RuleResult(name, (Ask if isinstance(said, Ask) else Block)(storable(str(words or ""))))
        case None:
            return None
    problem = f"The rule {name} returned {said!r:.60}. Return Allow(), Block(note), Ask(question) or None."
    return RuleResult(name, Block(), redact(problem))
