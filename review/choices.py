"""Which verdicts are open now. The reviewer is told this, and held to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import get_args

from ..core.events import Action
from ..core.messages import from_user, turn_of
from ..core.thread import Thread
from .options import Review
from .rewriting import check_rewrite
from .verdict import EDITS, Unusable, Verdict


@dataclass(frozen=True)
class Choices:
    barred: dict[Action, str]
    points: list[int]
    """The turns that a rollback can return to."""

    @property
    def allowed(self) -> list[Action]:
        return [action for action in get_args(Action) if action not in self.barred]

    def check_action(self, verdict: Verdict) -> None:
        if why := self.barred.get(verdict.action):
            raise Unusable(f"{verdict.action} is not available: {why}.")

    def check(self, thread: Thread, verdict: Verdict) -> None:
        self.check_action(verdict)
        if verdict.action == "rollback" and verdict.turn not in self.points:
            raise Unusable(f"A rollback needs a `turn` among {ranges(self.points)}, not {verdict.turn}.")
        if verdict.action == "terminate" and verdict.status is None:
            raise Unusable("terminate needs a `status`: success, failure or unachievable.")
        if verdict.corrects:
            raise Unusable("`calls` and `reply` correct only calls that wait, or an answer under review.")
        if verdict.action == "rewrite_context":
            check_rewrite(thread.messages, verdict.context)


def choices_for(thread: Thread, review: Review | None) -> Choices:
    """The verdicts that are open now. `review` has a model's limits, and is None for a person."""
    ledger, barred = thread.ledger, dict[Action, str]()
    points = _points(thread)
    if review:
        points = [point for point in points if ledger.used.returns.count(point) < review.max_returns]
        if ledger.used.edits >= review.max_edits:
            barred |= dict.fromkeys(EDITS, "the edits of this run are used up")
        elif ledger.steered is not None and ledger.turn - ledger.steered <= _cooldown(thread, review):
            why = f"the last edit has until turn {ledger.steered + review.cooldown + 1} to work"
            barred |= dict.fromkeys(EDITS, why)
        if awaits_reply(thread):
            barred["terminate"] = "the user's latest message has no reply yet"
        # An observer is not told that it is one, so that the record shows what it would have done.
        for action in (*EDITS, "terminate"):
            if review.verdicts and action not in review.verdicts:
                barred[action] = "it is turned off"
    if not points:
        barred.setdefault("rollback", "there is no checkpoint to return to")
    return Choices(barred, points)


def _cooldown(thread: Thread, review: Review) -> int:
    """The turns to wait after an edit. An answer shows the edit's effect, so it needs only one before it."""
    return min(1, review.cooldown) if thread.ledger.answered else review.cooldown


def awaits_reply(thread: Thread) -> bool:
    return latest_user_turn(thread) > thread.ledger.turn


def latest_user_turn(thread: Thread) -> int:
    return next((turn_of(message) for message in reversed(thread.messages) if from_user(message)), 0)


def _points(thread: Thread) -> list[int]:
    if awaits_reply(thread):
        return []
    latest = latest_user_turn(thread)
    points: list[int] = []
    for turn in thread.turns.ancestors(thread.ledger.head):
        if turn != thread.ledger.head and "checkpoint" in thread.turns[turn]:
            points.append(turn)
        if turn < latest:  # its checkpoint is the first that holds the latest user message
            break
    return points[::-1]


def ranges(turns: Sequence[int]) -> str:
    """Write turns as ranges, such as `0-4, 9`."""
    stretches = [[turn for _, turn in run] for _, run in groupby(enumerate(turns), lambda p: p[1] - p[0])]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in stretches) or "none"
