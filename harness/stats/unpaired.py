"""An exact test, and an interval that agrees with it, for two arms that ran the same cases on other fixtures."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import exp, fsum, hypot, lgamma, prod, sqrt
from operator import mul
from statistics import NormalDist
from typing import NamedTuple

from .intervals import wilson

_NORMAL = NormalDist()
_NEGLIGIBLE = 1e-13


class Case(NamedTuple):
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
        """The chance that this many of them fall to the first arm, if the arms are equal."""
        passes = self.passed + self.other_passed
        ways = _log_comb(self.total, passed) + _log_comb(self.other_total, passes - passed)
        return exp(ways - _log_comb(self.total + self.other_total, passes))


@dataclass(frozen=True)
class Unpaired:
    """The first arm's pass rate minus the second's, case by case."""

    cases: tuple[Case, ...]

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
        return Unpaired(tuple(Case(*case[2:], *case[:2]) for case in self.cases))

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
        """The lowest true gap that fits the data. It is above zero exactly when `p_value < alpha`."""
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
        """Whether `size` fresh trials of each arm would show, with chance `power`, that the true gap is above `gap`."""
        bad_luck = _NORMAL.inv_cdf(power) * sqrt((self._variance + self.swapped._variance) / size)
        if gap:
            return self._newcombe(size, size, alpha) - 0.5 / size - bad_luck > gap
        return self.mean + _NORMAL.inv_cdf(alpha) * sqrt(2 * self._pooled_variance / size) - 1 / size - bad_luck > 0

    def _newcombe(self, size: float, other_size: float, alpha: float) -> float:
        """Newcombe's lower limit, which joins the Wilson intervals of the two arms."""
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
        """The same, if the two arms are equal."""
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
    """The distribution of the sum of two counts."""
    width, backwards = len(second), second[::-1]
    padded = [0.0] * (width - 1) + first
    return [sum(map(mul, padded[start : start + width], backwards)) for start in range(len(padded))]
