"""What a strategy acts on, and when."""

import math
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from pydantic import BeforeValidator

from ...core.config.problems import suggestion
from ...core.config.values import Options, number, word
from ...core.messages import from_user, media_of, text_of

Kind = Literal["*", "tool_results", "tool_result_errors", "assistant_text", "user_text", "media"]


def _target(value: Any) -> Any:
    if isinstance(value, str):
        if word(value) not in get_args(Kind):
            hint = suggestion(value, get_args(Kind))
            raise ValueError(f"unknown target {value!r}. {hint} Tools' names go in a list: [{value!r}]")
        return word(value)
    if not isinstance(value, list | tuple) or not value or not all(isinstance(v, str) and v for v in value):
        raise ValueError("expected a target such as tool_results, or a list with at least one tool's name")
    if len({name.startswith("!") for name in value}) > 1:
        raise ValueError('name either the tools to act on, or with "!" those to spare, but not both')
    return list(value)


Target = Annotated[Kind | list[str], BeforeValidator(_target)]


def matches(target: Target, message: BaseMessage) -> bool:
    if isinstance(target, list):
        if not isinstance(message, ToolMessage):
            return False
        return f"!{message.name}" not in target if target[0].startswith("!") else message.name in target
    match target:
        case "*":
            return True
        case "tool_results" | "tool_result_errors":
            wanted = "success" if target == "tool_results" else "error"
            return isinstance(message, ToolMessage) and message.status == wanted
        case "assistant_text":
            return isinstance(message, AIMessage) and bool(text_of(message))
        case "user_text":
            return from_user(message)
        case "media":
            return not isinstance(message, ToolMessage) and bool(media_of(message))


def _count_or_share(value: Any) -> int | str:
    amount = number(value)
    if isinstance(value, str) and value.strip().endswith("%"):
        if not 0 <= amount <= 1:
            raise ValueError(f"{value} is not between 0% and 100%")
        return f"{amount * 100:g}%"
    if not isinstance(amount, int | float) or not 0 <= amount < math.inf or amount != int(amount):
        raise ValueError('expected a whole number from 0, or a share such as "5%"')
    return int(amount)


def _utilization(value: Any) -> float:
    amount = number(value)
    is_share = isinstance(value, str) and re.search(r"%\s*$", value)
    if isinstance(amount, int | float) and (
        0 <= amount <= 1 or (1_000 <= amount < math.inf and not is_share)
    ):
        return amount
    raise ValueError('expected a share of the window, such as 0.85 or "85%", or 1,000 tokens or more')


Amount = Annotated[int | str, BeforeValidator(_count_or_share)]


class When(Options):
    """The conditions of a strategy. All that are given must hold."""

    threshold: Amount | None = None
    """Act on single blocks above so many tokens, or above a share of the window such as "5%"."""
    utilization: (
        Annotated[float, BeforeValidator(_utilization, json_schema_input_type=float | str)] | None
    ) = None
    """Act once the request takes this share of the window, or so many tokens."""
    preserve_recent: Amount = 0
    """Spare so many of the latest matches, or a share of them such as "70%"."""

    def block_limit(self, window: int) -> int:
        return -1 if self.threshold is None else amount_of(self.threshold, window)

    def trigger(self, window: int) -> float:
        share = self.utilization or 0
        return share if share > 1 else share * window

    def unspared(self, matching: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
        return matching[: max(0, len(matching) - amount_of(self.preserve_recent, len(matching)))]


def amount_of(amount: int | str, whole: int) -> int:
    return amount if isinstance(amount, int) else math.ceil(float(amount.rstrip("%")) * whole / 100)
