"""Decides how many trials a cell gets tonight: a few if it has been steady, and more for each one that fails."""

from collections.abc import Sequence
from functools import cache
from math import ceil, log, sqrt
from random import Random
from statistics import fmean
from typing import NamedTuple

from .statistics import VARIATION, Drift, Night

FIRST_SHARE = 0.25
FEWEST = 3
"""Fewer could not show even a total break."""
LEEWAY = 0.15
"""A night stops early only while it fails less often than its reference plus this."""
LOOKS_BAD = 2.0
"""Standard errors under their references at which a skill's cases get all their trials."""
PLAIN_MISS = 0.1
OVERLOOKED_MISSES = 0.05
"""The chance that a rate plainly under the threshold passes all of its first trials."""
_SIMULATED_TRIALS = 5_000


class Allowance(NamedTuple):
    """A cell's trials for one night."""

    first: int
    """Those that it gets whatever happens."""
    most: int
    per_failure: float = 0
    reference: float | None = None


class Score(NamedTuple):
    """A cell's trials so far tonight."""

    failed: int
    total: int


def allowance(drift: Drift, together: Drift, last: Night, most: int, threshold: float | None) -> Allowance:
    """Works out a cell's allowance from its drift, that of its skill's cases together, and its last measured night."""
    calm = drift.calm and (together.calm or together.reference is None)
    if not calm or drift.reference is None or drift.recent is None:
        return Allowance(most, most, reference=drift.reference)
    first, tolerated = max(FEWEST, ceil(FIRST_SHARE * most)), 1 - drift.reference + LEEWAY
    if threshold:
        # Only a full night may clear a miss, and a short one must end above the threshold.
        if threshold == 1 or min(drift.recent, last.passed / last.total) < threshold:
            return Allowance(most, most, reference=drift.reference)
        tolerated = min(tolerated, 1 - threshold)
        if threshold > PLAIN_MISS:
            first = max(first, ceil(log(OVERLOOKED_MISSES, threshold - PLAIN_MISS)))
    return Allowance(min(first, most), most, 1 / tolerated, drift.reference)


def trials_wanted(cases: Sequence[tuple[Allowance, Score]]) -> list[int]:
    """Says how many trials each of a skill's cases on one model should have by now. Ask again when they have ended."""
    wanted = [
        max(score.total, min(allowed.most, allowed.first + round(allowed.per_failure * score.failed)))
        for allowed, score in cases
    ]
    ended = all(count == score.total for count, (_, score) in zip(wanted, cases, strict=True))
    return [allowed.most for allowed, _ in cases] if ended and _look_bad(cases) else wanted


@cache
def expected_trials(allowed: Allowance, rate: float) -> float:
    """Simulates a night on coin tosses at this pass rate, and returns its mean number of trials."""
    toss = Random(0).random

    def simulate() -> int:
        failed = total = 0
        while more := trials_wanted([(allowed, Score(failed, total))])[0] - total:
            failed, total = failed + sum(toss() >= rate for _ in range(more)), total + more
        return total

    if allowed.first == allowed.most or allowed.reference is None:
        return allowed.first
    return fmean(simulate() for _ in range(ceil(_SIMULATED_TRIALS / allowed.most)))


def _look_bad(cases: Sequence[tuple[Allowance, Score]]) -> bool:
    """Whether the cases together have failed too often, though some of them passed their own few trials."""
    excess = variance = 0.0
    for allowed, score in cases:
        if allowed.reference is not None:
            failing = max(VARIATION, 1 - allowed.reference)
            excess += score.failed - failing * score.total
            variance += failing * (1 - failing) * score.total
    return excess > LOOKS_BAD * sqrt(variance)
