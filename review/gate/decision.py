"""What the gate decides about the calls of one reply."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, model_validator

from ...core.events import Status
from ..verdict import Opinion
from .rules import Allow, Ask, Block

NOT_RUN = "This call was not run, and nothing was changed."
_UNEXPLAINED = "Check it against your instructions and what the tools returned."


@dataclass(frozen=True)
class Stop:
    """The calls do not run, and the invocation ends."""

    status: Status
    kind: Literal["stop"] = field(default="stop", kw_only=True, repr=False)


class Decision(BaseModel):
    calls: dict[str, str]
    """Each call's id, with the hash of what was checked."""
    result: Annotated[Allow | Ask | Block | Stop, Field(discriminator="kind")]
    opinions: list[Opinion] = []
    """Of each check that had one, in order. The last one decided."""
    checked: list[str] = []
    """The calls that needed a pass."""
    notes: dict[str, str] = {}
    """What the agent reads of single calls, in place of the block's note."""
    may_edit: bool = True
    """False where a caller's reviewer decided, since a sub-agent's context is its own."""

    def refusal(self, call_id: str) -> str:
        """What the agent reads in place of the call's result."""
        if not isinstance(self.result, Block):
            return NOT_RUN
        return f"{NOT_RUN} {self.notes.get(call_id, self.result.note) or _UNEXPLAINED}"

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: Any) -> Any:
        """Read what version 0.1 stored: one opinion, with the calls and a status."""
        if "result" in stored:
            return stored
        opinion = Opinion.model_validate(stored)
        calls = {"calls": stored["calls"], "checked": list(stored["calls"])}
        if status := stored.get("stop"):
            result = Stop(status)
        elif opinion.verdict:
            result = Allow() if opinion.passes else Block(opinion.verdict.for_the_agent)
        else:
            return {**calls, "result": Ask()}
        return {**calls, "result": result, "opinions": [opinion]}
