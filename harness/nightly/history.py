"""One cell's nights, arranged so that any two spans of them can be compared in constant time."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import copysign, log, sqrt
from typing import NamedTuple

LEAST_WOBBLE = 0.03**2
"""The variance of a cell's true rate between nights is taken to be at least this: three points."""
PRIOR_NIGHTS = 7
LARGEST_JUMP = 0.1
"""One freak night adds no more than this to the sum behind the wobble."""


class Night(NamedTuple):
    passed: int
    total: int
    """Trials without an error. 0 if the cell was not run or could not be measured."""
    cells: int
    """How many cells were watched that night. They share one false alarm a month."""


class History:
    """The measured nights only. A span is a range of them."""

    def __init__(self, nights: Sequence[Night]) -> None:
        self.positions = [position for position, night in enumerate(nights) if night.total]
        measured = [nights[position] for position in self.positions]
        self.cells = [night.cells for night in measured]
        self.passed = [0, *accumulate(night.passed for night in measured)]
        self.total = [0, *accumulate(night.total for night in measured)]
        self._squared_totals = [0, *accumulate(night.total**2 for night in measured)]
        # Differences between neighbouring nights measure the wobble without mistaking a slide for it.
        self._jumps = [LEAST_WOBBLE, *(_excess_variance(*neighbours) for neighbours in pairwise(measured))]
        self._jump_sums = [0.0, *accumulate(self._jumps)]

    def __len__(self) -> int:
        return len(self.positions)

    def rate(self, span: range) -> float:
        passed, total = self._counts(span)
        return passed / total

    def fall(self, high: range, low: range) -> float:
        """By how many standard errors `low` is under `high`: the signed root of a likelihood ratio, less for wobble.

        The wobble is learned from the nights before `low`, so that a fall cannot excuse itself.
        """
        (high_passed, high_total), (low_passed, low_total) = self._counts(high), self._counts(low)
        shared = (high_passed + low_passed) / (high_total + low_total)
        if shared in (0, 1):
            return 0.0
        deviance = _deviance(high_passed, high_total, shared) + _deviance(low_passed, low_total, shared)
        sampling = shared * (1 - shared) * (1 / high_total + 1 / low_total)
        wobble = self._wobble(low.start) * (self._weight(high) + self._weight(low))
        size = sqrt(max(0.0, deviance) * sampling / (sampling + wobble))
        return copysign(size, high_passed / high_total - low_passed / low_total)

    def forget_wobble(self, span: range) -> None:
        """The steps into and out of a real drop are not noise, and must not hide the next one."""
        self._jumps[span.start : span.stop] = [self._wobble(span.start)] * len(span)
        self._jump_sums = [0.0, *accumulate(self._jumps)]

    def _counts(self, span: range) -> tuple[int, int]:
        return self.passed[span.stop] - self.passed[span.start], self.total[span.stop] - self.total[span.start]

    def _weight(self, span: range) -> float:
        """How much of one night's wobble is left in the span's rate: 1/n for n equal nights."""
        squared = self._squared_totals[span.stop] - self._squared_totals[span.start]
        return squared / (self.total[span.stop] - self.total[span.start]) ** 2

    def _wobble(self, before: int) -> float:
        return max(LEAST_WOBBLE, (self._jump_sums[before] + PRIOR_NIGHTS * LEAST_WOBBLE) / (before + PRIOR_NIGHTS))


def _deviance(passed: int, total: int, rate: float) -> float:
    failed = total - passed
    of_passes = passed * log(passed / (total * rate)) if passed else 0.0
    of_failures = failed * log(failed / (total * (1 - rate))) if failed else 0.0
    return 2 * (of_passes + of_failures)


def _excess_variance(first: Night, second: Night) -> float:
    """Half the squared step between two nights, less what sampling alone would explain."""
    total = first.total + second.total
    shared = (first.passed + second.passed) / total
    sampling = shared * (1 - shared) * total / (total - 1) * (1 / first.total + 1 / second.total)
    return min(LARGEST_JUMP, ((first.passed / first.total - second.passed / second.total) ** 2 - sampling) / 2)
