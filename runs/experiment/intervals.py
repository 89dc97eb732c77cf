"""95% intervals that stay wide when there are few runs."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, pvariance

_Z = NormalDist().inv_cdf(0.975)


def wilson(passes: int, runs: int) -> tuple[float, float]:
    centre = passes + _Z**2 / 2
    half = _Z * math.sqrt(passes * (runs - passes) / runs + _Z**2 / 4)
    low, high = ((centre + side * half) / (runs + _Z**2) for side in (-1, 1))
    return 0.0 if passes == 0 else low, 1.0 if passes == runs else high


def paired(differences: Sequence[float]) -> tuple[float, float]:
    """The interval for the mean of the tasks' differences in pass rate.

    One made-up task that is won and one that is lost are added, so that tasks which all agree do not give
    an interval of no width. With one repeat this is Bonett and Price's interval for paired proportions.
    """
    padded = [*differences, 1.0, -1.0]
    centre, half = fmean(padded), _Z * math.sqrt(pvariance(padded) / len(padded))
    return max(-1.0, centre - half), min(1.0, centre + half)
