"""The one entry to the gate. It gives the checks in `review/gate` their calls and their evidence."""

from collections import ChainMap
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import MappingProxyType

from langchain_core.messages import BaseMessage, ToolCall

from ..core.config.problems import suggestion
from ..core.errors import SettingsError
from ..core.messages import unanswered_calls
from ..core.thread import LimitReached, Thread
from ..review import Allow, Ask, Call, Review
from ..review.gate.checks import Waiting, decide, holds, observes
from ..review.gate.decision import Decision, Stop
from ..review.gate.question import judge_calls
from ..review.gate.rules import Rule
from ..review.verdict import Opinion
from ..review.view import Conversation
from ..tools.effects import SUBAGENT_TOOLS, risk_of
from .harness import Harness

NOT_CHECKED = "This call was not run, as it was changed or interrupted before it could be checked."


@dataclass(frozen=True)
class Agent:
    thread: Thread
    harness: Harness


_above: ContextVar[tuple[Agent, ...]] = ContextVar("agents_above", default=())


@contextmanager
def supervising(thread: Thread, harness: Harness) -> Generator[None]:
    """Make this agent's checks hold for any agent that the running tool starts."""
    token = _above.set((Agent(thread, harness), *_above.get()))
    try:
        yield
    finally:
        _above.reset(token)


def calling_agent() -> Agent | None:
    """The agent whose tool has started this one."""
    return next(iter(_above.get()), None)


@dataclass(frozen=True)
class Supervisor:
    """The rules and the reviewer of `agent`, on calls that `caller` makes."""

    agent: Agent
    caller: Agent
    above: Sequence[Agent]
    below: Sequence[BaseMessage] = ()
    """The conversation of a sub-agent that has no harness, if the calls are its."""

    @property
    def rules(self) -> Sequence[Rule]:
        return self.agent.harness.rules

    @property
    def review(self) -> Review | None:
        return self.agent.harness.review

    @property
    def is_person(self) -> bool:
        return self.agent.harness.reviewer is None

    @property
    def is_own(self) -> bool:
        return self.agent is self.caller

    async def for_rules(self, call: ToolCall) -> Call:
        thread, agents = self.agent.thread, [self.agent] if self.is_own else [self.agent, self.caller]
        said = [message for one in agents for message in await one.harness.host.history(one.thread)]
        given = found if isinstance(found := thread.state.get("state"), Mapping) else {}
        state = MappingProxyType(ChainMap(dict(given), dict(thread.state)))
        args = self.caller.harness.arguments(call)
        return Call(call["name"], args, [*said, *self.below], thread.runtime.context, state)

    async def judge(self, calls: Sequence[ToolCall]) -> Opinion:
        thread, reviewer = self.caller.thread, self.agent.harness.reviewer
        assert reviewer
        others = [
            Conversation.of(
                one.thread, one.harness.evidence(one.thread).frame, "An agent that handed this task down"
            )
            for one in reversed(self.above)
        ]
        if self.below:
            others.append(Conversation("The agent's sub-agent, which makes these calls", "", (), self.below))
        return await judge_calls(thread, reviewer, self.caller.harness.evidence(thread), calls, others)


def supervisors(thread: Thread, harness: Harness, below: Sequence[BaseMessage] = ()) -> list[Supervisor]:
    """Who checks the agent's calls: its own supervisor first, and then those of the agents above it."""
    own, above = Agent(thread, harness), [one for one in _above.get() if one.thread is not thread]
    checking = [one for one in (own, *above) if one.harness.rules or one.harness.review]
    return [Supervisor(one, own, above, below) for one in checking]


def is_supervised(thread: Thread, harness: Harness) -> bool:
    return bool(supervisors(thread, harness))


def must_wait(thread: Thread, harness: Harness, calls: Sequence[ToolCall]) -> bool:
    """Whether a rule or a reviewer gets to see the calls, even one that only observes."""
    found = supervisors(thread, harness)
    return any(any(one.rules for one in found) or _is_held(harness, call, found) for call in calls)


def needs_pass(thread: Thread, harness: Harness, call: ToolCall) -> bool:
    """Whether the call needs a reviewer's pass, if no rule has an opinion."""
    return _is_held(harness, call, [one for one in supervisors(thread, harness) if not observes(one)])


def _is_held(harness: Harness, call: ToolCall, by: Sequence[Supervisor]) -> bool:
    risk = risk_of(harness.metadata(call["name"]), call["args"])
    return risk == "needs_pass" or any(holds(one.review, call["name"], risk) for one in by)


async def check(
    thread: Thread, harness: Harness, calls: Sequence[ToolCall], below: Sequence[BaseMessage] = ()
) -> Decision:
    """Put calls through the gate. Only the spend is recorded in the thread."""
    waiting = [Waiting(c, harness.key(c), risk_of(harness.metadata(c["name"]), c["args"])) for c in calls]
    found = supervisors(thread, harness, below)
    if any(holds(s.review, "", "unstated") for s in found) and any(one.risk == "unstated" for one in waiting):
        _name_unstated(thread, harness)
    decision = await decide(waiting, found, thread.ledger.vouched)
    if decision.checked and isinstance(decision.result, Allow | Ask):
        try:
            thread.check_limits()  # the review may have used up what was left
        except LimitReached as reached:
            decision.result = Stop(reached.limit)
    return decision


def _name_unstated(thread: Thread, harness: Harness) -> None:
    unstated = (name for name in harness.tools if risk_of(harness.metadata(name), {}) == "unstated")
    if names := sorted(set(unstated) - harness.told_of):
        harness.told_of.update(names)
        thread.warn(
            "review",
            f"These tools state no effects, so each call is reviewed before it runs: {', '.join(names)}. "
            'Mark a tool with tool.metadata = {"effects": "none"}, or "workspace" or "irreversible".',
        )


def waiting_calls(thread: Thread) -> list[ToolCall]:
    """The calls of the latest reply that are about to run."""
    return [call for call in unanswered_calls(thread.messages) if call["id"] not in thread.ledger.refused]


def refusal_of(thread: Thread, harness: Harness, call: ToolCall) -> str | None:
    """Why a call may not run, if it may not. This is the last check, and holds whatever path led here."""
    if refusal := thread.ledger.refused.get(call["id"] or ""):
        return refusal
    waits = needs_pass(thread, harness, call) or any(one.rules for one in supervisors(thread, harness))
    return NOT_CHECKED if waits and thread.ledger.passed.get(call["id"] or "") != harness.key(call) else None


def check_names(harness: Harness) -> None:
    """Raise if `before` names no tool. A misspelt name would switch the review off in silence."""
    named = harness.review.before if harness.review else False
    if isinstance(named, str | bool) or _above.get():  # as a sub-agent, it may lack its caller's tools
        return
    below = [name for tool in harness.tools for name in harness.metadata(tool).get(SUBAGENT_TOOLS, {})]
    if missing := [name for name in named if name not in harness.tools and name not in below]:
        hint = suggestion(missing[0], [*harness.tools, *below])
        raise SettingsError(
            f"review.before: there is no tool named {missing[0]!r}. {hint} "
            "If the agent gets that tool only later, mark it as irreversible instead."
        )
