"""Differences between arms: models, headers, two runs, or with and without a skill."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import fsum, hypot, sqrt
from typing import TypeVar

from .intervals import wilson, z_score

Arm = TypeVar("Arm", bound=Hashable)
Fixture = TypeVar("Fixture", bound=Hashable)


@dataclass(frozen=True)
class Difference:
    """The mean of first minus second, with its interval."""

    pairs: int
    """The fixtures that both were measured on. If unpaired, the smaller side's trials."""
    mean: float
    low: float
    high: float

    @property
    def clear(self) -> bool:
        """Whether the data tell the two arms apart."""
        return self.low > 0 or self.high < 0


UNKNOWN = Difference(0, 0.0, -1.0, 1.0)


def difference_from_sums(pairs: int, total: float, squares: float, comparisons: int = 1) -> Difference:
    """From the sum of the differences and of their squares. For outcomes: wins - losses, and wins + losses.

    `comparisons` is how many intervals are shown together; they all hold at once 95% of the time.
    """
    if pairs == 0:
        return UNKNOWN
    mean, square, z = total / pairs, squares / pairs, z_score(comparisons)
    return Difference(pairs, mean, _lower_limit(pairs, mean, square, z), -_lower_limit(pairs, -mean, square, z))


def paired_difference(differences: Iterable[float], comparisons: int = 1) -> Difference:
    """From one difference of scores in [0, 1] for each pair. Leave out the pairs that have an error."""
    values = list(differences)
    return difference_from_sums(len(values), fsum(values), fsum(value * value for value in values), comparisons)


def unpaired_difference(cases: Iterable[tuple[int, int, int, int]], comparisons: int = 1) -> Difference:
    """For arms whose fixtures differ. Each case gives passed and total (above 0) of the first, then of the second.

    Both sides weigh a case alike (Mantel and Haenszel), so unequal counts cannot fake a difference. The limits combine
    the sides' Wilson intervals (Newcombe), continuity-corrected.
    """
    counts = list(cases)
    if not counts:
        return UNKNOWN
    first_passed, first_totals, second_passed, second_totals = zip(*counts, strict=True)
    weights = [first * second / (first + second) for first, second in zip(first_totals, second_totals, strict=True)]
    first, first_below, first_above = _weighted_rate(first_passed, first_totals, weights, comparisons)
    second, second_below, second_above = _weighted_rate(second_passed, second_totals, weights, comparisons)
    mean, size = first - second, min(sum(first_totals), sum(second_totals))
    low = mean - hypot(first_below, second_above) - 0.5 / size
    high = mean + hypot(first_above, second_below) + 0.5 / size
    return Difference(size, mean, max(-1.0, low), min(1.0, high))


def compare_arms(
    scores: Mapping[Arm, Mapping[Fixture, float]], comparisons: int | None = None
) -> dict[tuple[Arm, Arm], Difference]:
    """Every two arms, from each arm's score by fixture. Corrected for their number, or for a larger family's."""
    matches = list(combinations(scores, 2))
    return {
        (first, second): paired_difference(_differences(scores[first], scores[second]), comparisons or len(matches))
        for first, second in matches
    }


def contenders(differences: Mapping[tuple[Arm, Arm], Difference]) -> list[Arm]:
    """The arms that no other arm clearly beats."""
    beaten = {second if gap.low > 0 else first for (first, second), gap in differences.items() if gap.clear}
    return [arm for arm in dict.fromkeys(arm for match in differences for arm in match) if arm not in beaten]


def best_arm(differences: Mapping[tuple[Arm, Arm], Difference]) -> Arm | None:
    """The arm that clearly beats every other, or None where the data cannot tell."""
    for arm in contenders(differences):
        if all(gap.clear for match, gap in differences.items() if arm in match):
            return arm
    return None


def _differences(first: Mapping[Fixture, float], second: Mapping[Fixture, float]) -> list[float]:
    return [score - second[fixture] for fixture, score in first.items() if fixture in second]


def _weighted_rate(
    passed: Sequence[int], totals: Sequence[int], weights: Sequence[float], comparisons: int
) -> tuple[float, float, float]:
    """The rate, and how far its interval reaches below and above it."""
    rows, whole = list(zip(passed, totals, weights, strict=True)), fsum(weights)
    rate = fsum(weight * (passes / total) for passes, total, weight in rows) / whole
    size = whole**2 / fsum(weight**2 / total for _, total, weight in rows)
    low, high = wilson(rate * size, size, comparisons)
    return rate, rate - low, high - rate


def _lower_limit(pairs: int, mean: float, square: float, z: float) -> float:
    """Wilson's limit, continuity-corrected, carried over to values in [-1, 1].

    A lower mean is judged with the variance that the sample would have if unseen total losses pulled it down that
    far. So a short run of ties does not look like certainty.
    """
    corrected = mean - 0.5 / pairs
    if corrected <= -1:
        return -1.0
    growth, spread = (1 - square) / (1 + mean), z * z / pairs
    # The lower root of (corrected - limit)² = spread * (square + growth * (mean - limit) - limit²).
    a, b, c = 1 + spread, 2 * corrected - spread * growth, corrected**2 - spread * (square + growth * mean)
    return (b - sqrt(b * b - 4 * a * c)) / (2 * a)
