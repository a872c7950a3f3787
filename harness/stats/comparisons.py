"""Paired differences between arms: models, headers, two runs, or with and without a skill."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from math import fsum, sqrt
from typing import TypeVar

from .intervals import z_score

Arm = TypeVar("Arm", bound=Hashable)
Fixture = TypeVar("Fixture", bound=Hashable)


@dataclass(frozen=True)
class Difference:
    """The mean of first minus second, over the fixtures that both were measured on."""

    pairs: int
    mean: float
    low: float
    high: float

    @property
    def clear(self) -> bool:
        """Whether the data tell the two arms apart."""
        return self.low > 0 or self.high < 0


def difference_from_sums(pairs: int, total: float, squares: float, comparisons: int = 1) -> Difference:
    """From the sum of the differences and of their squares. For outcomes: wins - losses, and wins + losses.

    `comparisons` is how many intervals are shown together; they all hold at once 95% of the time.
    """
    if pairs == 0:
        return Difference(0, 0.0, -1.0, 1.0)
    mean, square, z = total / pairs, squares / pairs, z_score(comparisons)
    return Difference(pairs, mean, _lower_limit(pairs, mean, square, z), -_lower_limit(pairs, -mean, square, z))


def paired_difference(differences: Iterable[float], comparisons: int = 1) -> Difference:
    """From one difference of scores in [0, 1] for each pair. Leave out the pairs that have an error."""
    values = list(differences)
    return difference_from_sums(len(values), fsum(values), fsum(value * value for value in values), comparisons)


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
