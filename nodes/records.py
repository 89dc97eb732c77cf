"""Records what each check said, and what came of it: as an event, in the state and on the trace."""

from collections.abc import Sequence

from langchain_core.runnables import RunnableConfig, RunnableLambda

from ..context.editing.previews import clip
from ..core.events import CallsOutcome, ReviewOutcome, VerdictEvent
from ..core.io import either
from ..core.messages import tagged, turn_of, whole_reply
from ..core.thread import Thread
from ..review import Ask, Block
from ..review.schedule import BEFORE
from ..review.verdict import Opinion

_REMEMBERED = 6
_OF_RULE: dict[str, ReviewOutcome] = {"allow": "passed", "ask": "asked", "block": "blocked"}
_AFTERWARDS = {"blocked": " (calls blocked)", "not_applied": " (not applied)", "rejected": " (not applied)"}


async def record(
    thread: Thread, opinion: Opinion, outcome: ReviewOutcome, problem: str | None = None
) -> None:
    """Record an opinion and its outcome. With `problem`, the verdict's edit was not made."""
    verdict, rule = opinion.verdict, opinion.rule
    _remember(thread, opinion, outcome)
    event = VerdictEvent(
        type="verdict",
        turn=thread.ledger.turn,
        outcome=outcome,
        action=None,
        proposed=verdict.action if verdict else None,
        reason=verdict.reason if verdict else "",
        note=(verdict and verdict.for_the_agent) or None,
        notes=thread.ledger.notes,
        by=opinion.by,
        trigger=opinion.trigger,
        problem=problem or opinion.problem,
    )
    if rule:
        said = rule.decision
        event["proposed"], event["note"] = said.kind, said.note if isinstance(said, Block) else None
        event["reason"] = f"{rule.rule}: {said.question}" if isinstance(said, Ask) else rule.rule
    if outcome in ("passed", "observed", "not_applied") and not opinion.blocked:
        event["action"] = "pass_through"
    elif outcome in ("blocked", "rejected"):
        event["action"] = "block"
    elif outcome in ("applied", "corrected") and verdict:
        event["action"] = verdict.action
    if opinion.trigger == BEFORE:
        calls: CallsOutcome = "observed" if opinion.observes else "passed"
        event["calls"], event["blocked"] = "blocked" if opinion.blocked else calls, opinion.blocked
    if opinion.withdrawn:
        event["withdrawn"] = opinion.withdrawn
    thread.emit(event)
    await _trace(thread, event, outcome)


async def record_checks(thread: Thread, opinions: Sequence[Opinion], blocked: Sequence[str] = ()) -> None:
    """Record opinions of calls that lead to no edit. With none `blocked`, the calls run."""
    for opinion in opinions:
        objection = "blocked" if blocked else "not_applied"
        await record(
            thread, opinion.model_copy(update={"blocked": list(blocked)}), _outcome(opinion, objection)
        )


def _outcome(opinion: Opinion, of_objection: ReviewOutcome) -> ReviewOutcome:
    if opinion.rule:
        return _OF_RULE[opinion.rule.decision.kind]
    if not opinion.verdict:
        return "failed"
    if opinion.observes:
        return "observed"
    return "passed" if opinion.passes else of_objection


def withdraw_reply(thread: Thread) -> list[str]:
    """Mark the latest reply as one that the user should not see. Returns its messages' ids."""
    if not (reply := whole_reply(thread.messages)):
        return []
    thread.turns.withdraw(turn_of(reply[0]))
    ids = [message.id or "" for message in reply]
    thread.messages = [tagged(m, withdrawn=True) if m.id in ids else m for m in thread.messages]
    return ids


def _remember(thread: Thread, opinion: Opinion, outcome: ReviewOutcome) -> None:
    """Keep the reviewer's notes and its latest verdicts. A pass is soon of no interest."""
    if not (verdict := opinion.verdict):
        return
    ledger, afterwards = thread.ledger, _AFTERWARDS.get(outcome, "")
    notes = ledger.notes if verdict.strategy_notes is None else clip(verdict.strategy_notes, 2_000)
    action = "corrected" if outcome == "corrected" else verdict.action
    line = f"turn {ledger.turn}: {action}{afterwards}: {clip(verdict.reason, 40)}"
    if opinion.passes:
        ledger.remember(notes, ledger.verdicts, line)
    else:
        ledger.remember(notes, [*ledger.verdicts, line][-_REMEMBERED:])


async def _trace(thread: Thread, event: VerdictEvent, outcome: ReviewOutcome) -> None:
    """Add a run named `verdict`. A tracing service can raise an alert on its tag or its metadata."""
    if not getattr(thread.config.get("callbacks"), "handlers", None):
        return

    async def same(value: VerdictEvent) -> VerdictEvent:
        return value

    run = RunnableLambda[VerdictEvent, VerdictEvent](lambda value: value, same, name="verdict")
    labels = {
        "sculpt_outcome": outcome,
        "sculpt_proposed": event["proposed"],
        "sculpt_calls": event.get("calls"),
    }
    config: RunnableConfig = {
        "callbacks": thread.config.get("callbacks"),
        "tags": [f"sculpt:{outcome}"],
        "metadata": labels,
    }
    await either(run.invoke, run.ainvoke, event, config)
