"""An exact test and interval for the mean gap between two arms that ran on the same fixtures."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp, fsum, lgamma, log, log1p, sqrt
from statistics import NormalDist

_NORMAL = NormalDist()
_MOST_EXACT_STEPS = 1_000

Counts = Sequence[tuple[float, float]]
"""Each value, and how often it occurs."""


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
        """The lowest true gap that the test does not reject. It is above zero exactly when `p_value < alpha`."""
        ahead = self.p_value < alpha
        low, high = (0.0, 1.0) if ahead else (-1.0, 0.0)
        for _ in range(24):
            middle = (low + high) / 2
            low, high = (middle, high) if _mean_test(self.counts, middle) < alpha else (low, middle)
        return high if ahead else low

    def would_reject(self, gap: float, size: int, alpha: float, power: float) -> bool:
        """Whether `size` fresh pairs like these would show, with chance `power`, that the true gap is above `gap`."""
        spread = sqrt(fsum(count * (value - self.mean) ** 2 for value, count in self.counts) / self.size)
        # Moves weight to the low values until the sample is as unlucky as `power` allows.
        tilt = _NORMAL.inv_cdf(power) / (spread * sqrt(size)) if spread > 1e-9 else 0
        unlucky = [
            (value - gap, size * count / self.size * max(0, 1 - tilt * (value - self.mean)))
            for value, count in self.counts
        ]
        return _saddlepoint_tail([*unlucky, (-1 - gap, 1)]) < alpha


def _sign_test(wins: int, losses: int) -> float:
    """The chance of at most this many losses from a fair coin."""
    tosses = wins + losses
    common = lgamma(tosses + 1) - tosses * log(2)
    return min(1.0, fsum(exp(common - lgamma(k + 1) - lgamma(tosses - k + 1)) for k in range(losses + 1)))


def _mean_test(counts: Sequence[tuple[float, int]], mean: float) -> float:
    """Gaffke's one-sided p-value for "the true mean is at most `mean`", for values in [-1, 1].

    It adds one total loss to the sample, gives each value a random exponential weight, and finds the chance that the
    weighted mean is at most `mean`. For wins, ties and losses against a mean of 0, that is the sign test. Flipping
    signs would test symmetry instead, and so call many small gains a lift even where rare total losses cancel them.
    """
    terms = [(value - mean, count) for value, count in (*counts, (-1, 1)) if value != mean]
    above, below = (sum(count for value, count in terms if sign * value > 0) for sign in (1, -1))
    return _exact_tail(terms) if above * below <= _MOST_EXACT_STEPS else _saddlepoint_tail(terms)


def _exact_tail(terms: Sequence[tuple[float, int]]) -> float:
    """The chance that the values, each times an exponential weight of its own, add up to at most zero.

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


def _saddlepoint_tail(terms: Counts) -> float:
    """The same chance by Lugannani and Rice's formula, whose cost does not grow with the counts.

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
