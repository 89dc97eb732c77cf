"""The checks in their order: rules, then the outer model, then a person."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from langchain_core.messages import ToolCall

from ...core.thread import LimitReached
from ...models import ModelError
from ...tools.effects import Risk
from ..options import Review
from ..schedule import BEFORE
from ..verdict import Opinion
from .decision import Decision, Stop
from .question import TooLong
from .rules import Allow, Ask, Block, Call, Rule, RuleResult, strictest

_BESIDE = "Another call of the same reply was stopped. Make this one again if you still need it."
_NOBODY = "It needs a permission that nobody here can give. Go on without it."
_TOO_LONG = "It is too long. Make the call again, in smaller parts."


@dataclass(frozen=True)
class Waiting:
    """A call at the gate."""

    call: ToolCall
    key: str
    """The hash of its name and arguments."""
    risk: Risk

    @property
    def id(self) -> str:
        return self.call["id"] or ""


class Supervisor(Protocol):
    """One agent's rules and reviewer, with the evidence that they get."""

    @property
    def rules(self) -> Sequence[Rule]: ...
    @property
    def review(self) -> Review | None:
        """The options of its review. None where nobody reviews."""

    @property
    def is_person(self) -> bool: ...
    @property
    def is_own(self) -> bool:
        """Whether it supervises the agent that made the calls, and not an agent above that one."""
        ...

    async def for_rules(self, call: ToolCall) -> Call: ...
    async def judge(self, calls: Sequence[ToolCall]) -> Opinion:
        """Get the reviewer's opinion of the calls. Raises `LimitReached`, `ModelError` or `TooLong`."""
        ...


def holds(review: Review | None, name: str, risk: Risk) -> bool:
    """Whether such a call waits for the reviewer, if no rule has an opinion."""
    if review is None or review.before is False:
        return False
    if risk in ("needs_pass", "irreversible"):
        return True
    return risk == "unstated" if review.before == "irreversible" else name in review.before


def observes(supervisor: Supervisor) -> bool:
    return bool(supervisor.review and not supervisor.review.verdicts and not supervisor.is_person)


async def apply_rules(call: ToolCall, supervisors: Sequence[Supervisor]) -> RuleResult | None:
    asked: dict[int, tuple[Rule, Call]] = {}  # a sub-agent may have its caller's very rules
    for supervisor in supervisors:
        if supervisor.rules:
            given = await supervisor.for_rules(call)
            asked |= {id(rule): (rule, given) for rule in supervisor.rules}
    return await strictest(list(asked.values()))


async def decide(
    calls: Sequence[Waiting], supervisors: Sequence[Supervisor], vouched: Collection[str] = ()
) -> Decision:
    """Decide whether a reply's calls run: all of them, or none, since they may rest on each other.

    `supervisors` has the agent's own first, and a call goes to the first that holds it.
    `vouched` has the hashes of calls that the agent's own reviewer wrote.
    """
    ruled = {one.id: result for one in calls if (result := await apply_rules(one.call, supervisors))}
    keys = {one.id: one.key for one in calls}
    if blocks := {id: said.decision for id, said in ruled.items() if isinstance(said.decision, Block)}:
        notes = {id: block.note for id, block in blocks.items()}
        opinions = [_of_rule(ruled[id]) for id in blocks]
        return Decision(calls=keys, result=Block(_BESIDE), opinions=opinions, notes=notes)

    asks = {id: said.decision for id, said in ruled.items() if isinstance(said.decision, Ask)}
    decision = Decision(
        calls=keys,
        result=Ask("\n".join(ask.question for ask in asks.values())) if asks else Allow(),
        opinions=list(map(_of_rule, ruled.values())),
        checked=list(asks),
    )
    undecided = [one for one in calls if one.id not in ruled]
    for supervisor in supervisors:
        held = [one for one in undecided if holds(supervisor.review, one.call["name"], one.risk)]
        if held and observes(supervisor):
            opinion, _ = await _review(supervisor, calls)
            decision.opinions.append(opinion.model_copy(update={"observes": True}))
        elif held:
            decision.checked += [one.id for one in held]
            undecided = [one for one in undecided if one not in held]
            if not (supervisor.is_own and all(one.key in vouched for one in held)):
                await _add_review(decision, supervisor, calls)
            if isinstance(decision.result, Block | Stop):
                return decision
    if unchecked := [one.id for one in undecided if one.risk == "needs_pass"]:
        problem = "The call needs a pass, and there is no rule or reviewer to give one."
        opinion = _of_rule(RuleResult("", Block(_NOBODY), problem))
        notes = dict.fromkeys(unchecked, _NOBODY)
        return Decision(calls=keys, result=Block(_BESIDE), opinions=[opinion], notes=notes)
    return decision


async def _add_review(decision: Decision, supervisor: Supervisor, calls: Sequence[Waiting]) -> None:
    if supervisor.is_person:
        if not isinstance(decision.result, Ask):
            decision.result = Ask()
        return
    opinion, objection = await _review(supervisor, calls)
    decision.opinions.append(opinion)
    decision.result, decision.may_edit = objection or decision.result, supervisor.is_own


async def _review(supervisor: Supervisor, calls: Sequence[Waiting]) -> tuple[Opinion, Block | Stop | None]:
    def failed(problem: str) -> Opinion:
        return Opinion(verdict=None, by="model", trigger=BEFORE, problem=problem)

    try:
        opinion = await supervisor.judge([one.call for one in calls])
    except LimitReached as reached:
        return failed(f"The limit {reached.limit} is reached."), Stop(reached.limit)
    except ModelError as error:
        return failed(str(error)), Stop("unreviewed")
    except TooLong as problem:
        return failed(str(problem)), Block(_TOO_LONG)
    if not opinion.verdict:
        return opinion, Stop("unreviewed")
    return opinion, None if opinion.passes else Block(opinion.verdict.for_the_agent)


def _of_rule(result: RuleResult) -> Opinion:
    return Opinion(verdict=None, by="rule", trigger=BEFORE, problem=result.problem, rule=result)
