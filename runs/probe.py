"""Tries each configured model once, with the kind of request that a run makes."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import HumanMessage

from ..core.io import run_blocking
from ..core.thread import NO_LIMITS, Limits, logger
from ..core.usage import Spend, Usage, add_usage
from ..graph.settings import AgentSettings
from ..models import Model, ModelError, make_model
from ..models.route import Account
from ..review import Verdict
from ..review.verdict import Unusable, read_verdict

_ATTEMPTS = 2
_ECHO = {
    "name": "echo",
    "description": "Print a text.",
    "parameters": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
}
_CALL = 'Call the tool echo with the text "ready".'
_REVIEW = "You review an agent. It was asked to add 2 and 2, and answered 4. Give your verdict."


@dataclass(frozen=True)
class Attempt:
    what: str
    model: str
    cost_usd: float | None
    problem: str | None


class _Tally(Account):
    def __init__(self) -> None:
        self.config, self.usage = {}, Usage()

    def left(self) -> Limits:
        return NO_LIMITS

    def check_limits(self) -> None:
        """Do nothing: two short calls need no limit."""

    def warn(self, source: str, message: str) -> None:
        logger.warning("%s: %s", source, message)

    def withdraw(self, message_ids: set[str]) -> None:
        """Nothing is streamed to a user."""

    def charge(self, role: str, spend: Spend, request: object, reply: object) -> None:
        self.usage = add_usage(self.usage, {role: spend})


def probe(settings: AgentSettings) -> list[Attempt]:
    planned = [("A tool call", make_model(settings.inner), _call)]
    if settings.outer is not None and settings.outer != "human":
        planned.append(("A verdict", make_model(settings.outer), _verdict))
    return [_try(*attempt) for attempt in planned]


def _try(what: str, model: Model, ask: Callable[[Model, Account], Coroutine[Any, Any, None]]) -> Attempt:
    account, problem = _Tally(), None
    try:
        run_blocking(ask(model, account))
    except (ModelError, Unusable) as error:
        problem = str(error)
    return Attempt(
        what, model.name, next((spend["cost_usd"] for spend in account.usage.values()), 0), problem
    )


async def _call(model: Model, account: Account) -> None:
    tools = [{"type": "function", "function": _ECHO}]
    reply = await model.ask(account, "inner", [HumanMessage(_CALL)], tools=tools, attempts=_ATTEMPTS)
    if not reply.tool_calls:
        raise Unusable("It made no call. Check that the model and its server support tools.")


async def _verdict(model: Model, account: Account) -> None:
    read_verdict(await model.ask_json(account, "outer", [HumanMessage(_REVIEW)], Verdict, attempts=_ATTEMPTS))
