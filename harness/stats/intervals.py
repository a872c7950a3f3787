"""Computes confidence intervals: for one pass rate, and for the gap between two arms, paired or unpaired.

Each interval for a gap comes with an exact test, and leaves out zero exactly when that test does.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp, fsum, hypot, lgamma, log, log1p, perm, prod, sqrt
from operator import mul
from statistics import NormalDist
from typing import NamedTuple

ALPHA = 0.025
"""The chance that a 95% interval misses on one given side."""

_NORMAL = NormalDist()
_MOST_EXACT_STEPS = 1_000
_NEGLIGIBLE = 1e-13
_Frequencies = Sequence[tuple[float, float]]
"""Each value, and how often it occurs."""


def wilson(passed: float, total: float, alpha: float = ALPHA) -> tuple[float, float]:
    """Returns the Wilson score interval, by default at 95%. With no trials, any rate is possible."""
    if total == 0:
        return 0.0, 1.0
    z = -_NORMAL.inv_cdf(alpha)
    centre = (passed + z * z / 2) / (total + z * z)
    half = z * sqrt(passed * (total - passed) / total + z * z / 4) / (total + z * z)
    return (centre - half if passed else 0.0), (centre + half if passed < total else 1.0)


def pass_hat_k(passed: int, total: int, k: int) -> float | None:
    """Estimates, without bias, the chance that k fresh trials of one cell all pass. None with fewer than k trials."""
    return perm(passed, k) / perm(total, k) if total >= k else None


@dataclass(frozen=True)
class Paired:
    """The first arm's score minus the second's on each fixture, where scores lie in [0, 1]."""

    counts: tuple[tuple[float, int], ...]

    @classmethod
    def of(cls, gaps: Iterable[float]) -> "Paired":
        return cls(tuple(sorted(Counter(gaps).items())))

    @cached_property
    def size(self) -> int:
        return sum(count for _, count in self.counts)

    @cached_property
    def mean(self) -> float:
        # Rounded, so that thirds which cancel leave the arms level.
        return round(fsum(gap * count for gap, count in self.counts) / (self.size or 1), 12)

    @cached_property
    def swapped(self) -> "Paired":
        """The second arm against the first."""
        return Paired(tuple((-gap, count) for gap, count in reversed(self.counts)))

    @cached_property
    def p_value(self) -> float:
        """The one-sided p-value for "the first arm is no better"."""
        counts = dict(self.counts)
        if counts.keys() <= {-1, 0, 1}:
            return _sign_test(counts.get(1, 0), counts.get(-1, 0))
        return _mean_test(self.counts, 0)

    @property
    def smallest_p_value(self) -> float:
        """The p-value had the first arm won outright every pair that was not a tie."""
        return 0.5 ** sum(count for gap, count in self.counts if gap)

    def lower_limit(self, alpha: float) -> float:
        """Finds the lowest true gap that the test does not reject. It is above zero exactly when `p_value < alpha`."""
        ahead = self.p_value < alpha
        low, high = (0.0, 1.0) if ahead else (-1.0, 0.0)
        for _ in range(24):
            middle = (low + high) / 2
            low, high = (middle, high) if _mean_test(self.counts, middle) < alpha else (low, middle)
        return high if ahead else low

    def would_reject(self, gap: float, size: int, alpha: float, power: float) -> bool:
        """Says whether `size` fresh pairs like these would show, with chance `power`, a true gap above `gap`."""
        spread = sqrt(fsum(count * (value - self.mean) ** 2 for value, count in self.counts) / self.size)
        # Moves weight to the low values until the sample is as unlucky as `power` allows.
        tilt = _NORMAL.inv_cdf(power) / (spread * sqrt(size)) if spread > 1e-9 else 0
        unlucky = [
            (value - gap, size * count / self.size * max(0, 1 - tilt * (value - self.mean)))
            for value, count in self.counts
        ]
        return _saddlepoint_tail([*unlucky, (-1 - gap, 1)]) < alpha


def _sign_test(wins: int, losses: int) -> float:
    """Returns the chance of at most this many losses from a fair coin."""
    tosses = wins + losses
    common = lgamma(tosses + 1) - tosses * log(2)
    return min(1.0, fsum(exp(common - lgamma(k + 1) - lgamma(tosses - k + 1)) for k in range(losses + 1)))


def _mean_test(counts: Sequence[tuple[float, int]], mean: float) -> float:
    """Returns Gaffke's one-sided p-value for "the true mean is at most `mean`", for values in [-1, 1].

    It adds one total loss to the sample, gives each value a random exponential weight, and finds the chance that the
    weighted mean is at most `mean`. For wins, ties and losses against a mean of 0, that is the sign test. Flipping
    signs would test symmetry instead, and so call many small gains a lift even where rare total losses cancel them.
    """
    terms = [(value - mean, count) for value, count in (*counts, (-1, 1)) if value != mean]
    above, below = (sum(count for value, count in terms if sign * value > 0) for sign in (1, -1))
    return _exact_tail(terms) if above * below <= _MOST_EXACT_STEPS else _saddlepoint_tail(terms)


def _exact_tail(terms: Sequence[tuple[float, int]]) -> float:
    """Returns the chance that the values, each times an exponential weight of its own, add up to at most zero.

    The gains and the losses are two queues of exponential waits, and this is the chance that the gains end first.
    """
    gains = [value for value, count in terms if value > 0 for _ in range(count)]
    losses = [-value for value, count in terms if value < 0 for _ in range(count)]
    # By how many losses are left, for as many gains as have been taken in.
    chances = [1.0] * len(losses)
    for gain in gains:
        chance = 0.0
        for index, loss in enumerate(losses):
            chances[index] = chance = (loss * chances[index] + gain * chance) / (gain + loss)
    return chances[-1]


def _saddlepoint_tail(terms: _Frequencies) -> float:
    """Approximates `_exact_tail` by Lugannani and Rice's formula, whose cost does not grow with the counts.

    Only small chances matter, so it is 1 unless the sum is expected to be above zero.
    """
    if fsum(value * count for value, count in terms) <= 0:
        return 1.0
    low, high, point, curve = 0.0, -1 / min(value for value, _ in terms), 0.0, 0.0
    for _ in range(100):
        slope = sum(count * value / (1 + point * value) for value, count in terms)
        curve = sum(count * (value / (1 + point * value)) ** 2 for value, count in terms)
        if slope * slope < 1e-16 * curve:
            break
        low, high = (point, high) if slope > 0 else (low, point)
        step = point + slope / curve
        point = step if low < step < high else (low + high) / 2
    squared = 2 * fsum(count * log1p(point * value) for value, count in terms)
    if squared < 1e-6:
        return 0.5
    root = sqrt(squared)
    return _NORMAL.cdf(-root) + _NORMAL.pdf(root) * (1 / (point * sqrt(curve)) - 1 / root)


class CaseCounts(NamedTuple):
    """The passes and trials (at least one) of the first arm, then of the second."""

    passed: int
    total: int
    other_passed: int
    other_total: int

    @property
    def weight(self) -> float:
        """Mantel and Haenszel's weight. Both arms use it, so unequal counts cannot fake a difference."""
        return self.total * self.other_total / (self.total + self.other_total)

    @property
    def possible(self) -> range:
        """How many of the case's passes could have fallen to the first arm."""
        passes = self.passed + self.other_passed
        return range(max(0, passes - self.other_total), min(self.total, passes) + 1)

    def chance(self, passed: int) -> float:
        """Returns the chance that this many of them fall to the first arm, if the arms are equal."""
        passes = self.passed + self.other_passed
        ways = _log_comb(self.total, passed) + _log_comb(self.other_total, passes - passed)
        return exp(ways - _log_comb(self.total + self.other_total, passes))


@dataclass(frozen=True)
class Unpaired:
    """The first arm's pass rate minus the second's, case by case."""

    cases: tuple[CaseCounts, ...]

    @cached_property
    def size(self) -> int:
        """The trials of the arm that has fewer."""
        return min(sum(case.total for case in self.cases), sum(case.other_total for case in self.cases))

    @cached_property
    def mean(self) -> float:
        return round(self._rate - self.swapped._rate, 12)

    @cached_property
    def swapped(self) -> "Unpaired":
        """The second arm against the first."""
        return Unpaired(tuple(CaseCounts(*case[2:], *case[:2]) for case in self.cases))

    @cached_property
    def p_value(self) -> float:
        """The one-sided p-value for "the first arm is no better", by Fisher's exact test, stratified by case."""
        fewest, chances = 0, [1.0]
        for case in self.cases:
            skipped, own = _trim([case.chance(passed) for passed in case.possible])
            dropped, chances = _trim(_convolve(chances, own))
            fewest += case.possible.start + skipped + dropped
        passed = sum(case.passed for case in self.cases)
        return min(1.0, max(_NEGLIGIBLE, fsum(chances[max(0, passed - fewest) :])))

    @property
    def smallest_p_value(self) -> float:
        """The smallest p-value that either arm could have had, given each case's passes."""
        return min(prod(case.chance(case.possible[end]) for case in self.cases) for end in (0, -1))

    def lower_limit(self, alpha: float) -> float:
        """Returns the lowest true gap that fits the data. It is above zero exactly when `p_value < alpha`."""
        weights = fsum(case.weight for case in self.cases)
        effective = weights**2 / fsum(case.weight**2 / case.total for case in self.cases)
        other = weights**2 / fsum(case.weight**2 / case.other_total for case in self.cases)
        limit = max(-1.0, self._newcombe(effective, other, alpha) - 0.5 / self.size)
        if (limit > 0) == (self.p_value < alpha):
            return limit
        # Near zero the two can disagree. There the exact test sets the limit, by the standard error that it implies.
        errors_above_zero = -_NORMAL.inv_cdf(min(self.p_value, 0.49))
        return max(-1.0, self.mean * (1 + _NORMAL.inv_cdf(alpha) / errors_above_zero))

    def would_reject(self, gap: float, size: int, alpha: float, power: float) -> bool:
        """Says whether `size` fresh trials of each arm would show, with chance `power`, a true gap above `gap`."""
        bad_luck = _NORMAL.inv_cdf(power) * sqrt((self._variance + self.swapped._variance) / size)
        if gap:
            return self._newcombe(size, size, alpha) - 0.5 / size - bad_luck > gap
        return self.mean + _NORMAL.inv_cdf(alpha) * sqrt(2 * self._pooled_variance / size) - 1 / size - bad_luck > 0

    def _newcombe(self, size: float, other_size: float, alpha: float) -> float:
        """Returns Newcombe's lower limit, which joins the Wilson intervals of the two arms."""
        first, second = self._rate, self.swapped._rate
        low, _ = wilson(first * size, size, alpha)
        _, high = wilson(second * other_size, other_size, alpha)
        return self.mean - hypot(first - low, high - second)

    @cached_property
    def _rate(self) -> float:
        return self._average(case.passed / case.total for case in self.cases)

    @cached_property
    def _variance(self) -> float:
        """The variance of one trial of the first arm, given its case."""
        rates = (case.passed / case.total for case in self.cases)
        return self._average(rate * (1 - rate) for rate in rates)

    @cached_property
    def _pooled_variance(self) -> float:
        """The variance of one trial, given its case, if the two arms are equal."""
        rates = ((case.passed / case.total + case.other_passed / case.other_total) / 2 for case in self.cases)
        return self._average(rate * (1 - rate) for rate in rates)

    def _average(self, values: Iterable[float]) -> float:
        weights = [case.weight for case in self.cases]
        return fsum(map(mul, weights, values)) / fsum(weights)


def _log_comb(total: int, chosen: int) -> float:
    return lgamma(total + 1) - lgamma(chosen + 1) - lgamma(total - chosen + 1)


def _trim(chances: list[float]) -> tuple[int, list[float]]:
    """Drops the negligible ends, which keeps large runs quick, and says how many went from the front."""
    kept = [index for index, chance in enumerate(chances) if chance > _NEGLIGIBLE]
    return kept[0], chances[kept[0] : kept[-1] + 1]


def _convolve(first: list[float], second: list[float]) -> list[float]:
    """Returns the distribution of the sum of two counts."""
    width, backwards = len(second), second[::-1]
    padded = [0.0] * (width - 1) + first
    return [sum(map(mul, padded[start : start + width], backwards)) for start in range(len(padded))]
