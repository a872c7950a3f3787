"""Decides from nightly counts whether a pass rate has clearly missed a threshold."""

from collections.abc import Sequence
from functools import cache
from math import exp, lgamma, log

from .statistics import VARIATION, WINDOWS, Night, false_alarm_chance


def clearly_misses(nights: Sequence[Night], threshold: float) -> bool:
    """Whether the nights since the threshold was last met are too far below it for chance and variation to explain."""
    passed = total = 0
    measured = (night for night in reversed(nights) if night.total)
    for length, night in enumerate(measured, 1):
        if length > WINDOWS[-1] or night.passed / night.total >= threshold:
            break
        passed, total = passed + night.passed, total + night.total
        if length in WINDOWS and _at_most(passed, total, threshold - VARIATION) < false_alarm_chance(night.rate_count):
            return True
    return False


@cache
def _at_most(passed: int, total: int, rate: float) -> float:
    """The exact binomial chance of this many passes or fewer."""
    if rate <= 0:
        return 1.0
    return sum(
        exp(lgamma(total + 1) - lgamma(n + 1) - lgamma(total - n + 1) + n * log(rate) + (total - n) * log(1 - rate))
        for n in range(passed + 1)
    )
