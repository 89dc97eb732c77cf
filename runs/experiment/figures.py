"""The figures of a condition's finished runs, alone and compared with `inner_only`."""

from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import get_args

from typing_extensions import TypedDict

from ...core.events import Action
from ..reviews import NoVerdict
from ..summary import Summary
from .conditions import BASELINE
from .intervals import paired, wilson
from .trials import Trial

Measure = Callable[[Summary], float | None]
ByTask = dict[str, list[Summary]]


class Paired(TypedDict):
    """The pass rate minus that of `inner_only`, on the tasks that both have finished."""

    difference: float
    interval: tuple[float, float]
    by_task: dict[str, float]


class Figures(TypedDict):
    """One condition's results. None means unknown: no run finished or passed, or a price is missing."""

    condition: str
    finished: int
    errors: int
    """Runs that a provider or the machine stopped."""
    unfinished: int
    passed: int
    """By the verifier."""
    pass_rate: float | None
    pass_interval: tuple[float, float] | None
    claimed_success: int
    claimed_failure: int
    wrong_claims: int
    """The reviewer's claims that the verifier contradicts."""
    cost_usd: float | None
    cost_by_model: dict[str, float | None]
    cost_per_run: float | None
    cost_per_solved: float | None
    cost_multiple: float | None
    tokens_per_run: float | None
    tokens_per_solved: float | None
    token_multiple: float | None
    turns_per_run: float | None
    seconds_per_run: float | None
    peak_context_tokens: int | None
    verdicts: dict[Action, int]
    other_reviews: dict[NoVerdict, int]
    unsupervised: int
    """Runs whose reviewer was down."""
    limits: dict[str, int]
    paired: Paired | None


def figures_of(condition: str, trials: Sequence[Trial]) -> Figures:
    own = [trial for trial in trials if trial["condition"] == condition]
    by_task, baseline = _finished(condition, trials), _finished(BASELINE, trials)
    runs = [run for group in by_task.values() for run in group]
    passed, errors = sum(map(_passed, runs)), sum(trial["state"] == "error" for trial in own)
    claims = [run for run in runs if run["status"] in ("success", "failure", "unachievable")]
    successes = sum(run["status"] == "success" for run in claims)
    models = dict.fromkeys(model for run in runs for model in run["cost_by_model"])
    return Figures(
        condition=condition,
        finished=len(runs),
        errors=errors,
        unfinished=len(own) - len(runs) - errors,
        passed=passed,
        pass_rate=_mean(_passed, runs),
        pass_interval=wilson(passed, len(runs)) if runs else None,
        claimed_success=successes,
        claimed_failure=len(claims) - successes,
        wrong_claims=sum((run["status"] == "success") != _passed(run) for run in claims),
        cost_usd=_total([cost(run) for run in runs]),
        cost_by_model={m: _total([run["cost_by_model"].get(m, 0.0) for run in runs]) for m in models},
        cost_per_run=_mean(cost, runs),
        cost_per_solved=_over(_total([cost(run) for run in runs]), passed),
        cost_multiple=_multiple(cost, by_task, baseline),
        tokens_per_run=_mean(tokens, runs),
        tokens_per_solved=_over(sum(map(tokens, runs)), passed),
        token_multiple=_multiple(tokens, by_task, baseline),
        turns_per_run=_mean(lambda run: run["turns"], runs),
        seconds_per_run=_mean(lambda run: run["seconds"], runs),
        peak_context_tokens=max((run["peak_context_tokens"] for run in runs), default=None),
        verdicts={action: sum(run["verdicts"][action] for run in runs) for action in get_args(Action)},
        other_reviews={why: sum(run["other_reviews"][why] for run in runs) for why in get_args(NoVerdict)},
        unsupervised=sum(run["unsupervised"] for run in runs),
        limits=dict(Counter(t["limit"] for t in own if t["limit"] and t["state"] == "finished")),
        paired=None if condition == BASELINE else _paired(by_task, baseline),
    )


def cost(run: Summary) -> float | None:
    """A run's dollars. None if any price is unknown, since the known part would make the run look cheap."""
    return None if None in run["cost_by_model"].values() else run["cost_usd"]


def tokens(run: Summary) -> int:
    return sum(spend["input_tokens"] + spend["output_tokens"] for spend in run["usage"].values())


def _passed(run: Summary) -> bool:
    return bool(run["verified"])


def _finished(condition: str, trials: Sequence[Trial]) -> ByTask:
    by_task: ByTask = {}
    for trial in trials:
        if trial["condition"] == condition and trial["state"] == "finished" and trial["summary"]:
            by_task.setdefault(trial["task"], []).append(trial["summary"])
    return by_task


def _total(values: Sequence[float | None]) -> float | None:
    return None if not values or None in values else sum(value or 0 for value in values)


def _over(amount: float | None, divisor: float | None) -> float | None:
    return amount / divisor if amount is not None and divisor else None


def _mean(measure: Measure, runs: Sequence[Summary]) -> float | None:
    return _over(_total([measure(run) for run in runs]), len(runs))


def _multiple(measure: Measure, own: ByTask, baseline: ByTask) -> float | None:
    """The ratio to the baseline, task by task, so that a missing run cannot make it look cheap."""
    shared = [task for task in own if task in baseline]
    return _over(*(_total([_mean(measure, side[task]) for task in shared]) for side in (own, baseline)))


def _paired(own: ByTask, baseline: ByTask) -> Paired | None:
    by_task = {
        t: fmean(map(_passed, own[t])) - fmean(map(_passed, baseline[t])) for t in own if t in baseline
    }
    if not by_task:
        return None
    return Paired(difference=fmean(by_task.values()), interval=paired([*by_task.values()]), by_task=by_task)
