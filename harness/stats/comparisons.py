"""Decides whether two differ, which is best, and how many more trials would tell."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import ceil
from typing import TypeVar

from .intervals import ALPHA, Paired, Unpaired

Arm = TypeVar("Arm", bound=Hashable)
Sample = Paired | Unpaired

POWER = 0.8
"""The chance that a run with the advised number of trials settles the question."""

SMALL_GAP = 0.1
"""The gap that the advice aims to rule out between level arms, which can never be told apart."""


@dataclass(frozen=True)
class Difference:
    """The mean of first minus second, with an interval that leaves out zero exactly when the exact test does."""

    sample: Sample
    trials: int
    """The trials a cell that gave the sample."""
    alpha: float = ALPHA
    """The chance of a false verdict that is allowed in each direction."""
    later_alpha: float = ALPHA
    """What `alpha` is likely to be in a larger run."""

    @property
    def pairs(self) -> int:
        """The fixtures that both were measured on. If unpaired, the smaller side's trials."""
        return self.sample.size

    @property
    def mean(self) -> float:
        return self.sample.mean

    @property
    def low(self) -> float:
        return _lower_limit(self.sample, self.alpha)

    @property
    def high(self) -> float:
        return -_lower_limit(self.sample.swapped, self.alpha)

    @property
    def clear(self) -> bool:
        """Whether the data tell the two arms apart."""
        return self.low > 0 or self.high < 0

    @property
    def largest(self) -> float:
        """The largest gap, in either direction, that is still possible."""
        return max(-self.low, self.high)

    @property
    def swapped(self) -> "Difference":
        """Second minus first."""
        return replace(self, sample=self.sample.swapped)

    @cached_property
    def more_trials(self) -> int | None:
        """About how many more trials a cell would make the gap clear or, for level arms, rule out `SMALL_GAP`.

        None if it is clear already, or if nothing was measured.
        """
        if self.clear or not self.pairs:
            return None
        if not self.mean and self.largest < SMALL_GAP:
            return 0
        return more_trials_rounded(self.trials, self.trials_needed(POWER))

    def trials_needed(self, power: float) -> int:
        """Estimates the trials a cell that settle it with chance `power`, if the arms are as they seem."""
        return ceil(_size_needed(self.sample, self.later_alpha, power) * self.trials / self.pairs)


def correct_together(differences: Sequence[Difference], alpha: float = ALPHA) -> list[Difference]:
    """Tightens the differences of one question, so that chance makes any of them clear at most 5% of the time.

    The 5% is shared only among those with enough disagreement to become clear at all (Tarone's correction), so cells
    that always pass cost the others nothing. `alpha` is the part of it for each direction.
    """
    smallest = sorted(gap.sample.smallest_p_value for gap in differences)
    family = _smallest(lambda size: bisect_left(smallest, alpha / size) <= size)
    # With more trials, every difference that varies at all may take a share.
    later = max(family, bisect_left(smallest, 0.75))
    return [replace(gap, alpha=alpha / family, later_alpha=alpha / later) for gap in differences]


def gaps_by_arm(differences: Mapping[tuple[Arm, Arm], Difference]) -> dict[Arm, dict[Arm, Difference]]:
    """Returns, for each arm, its lead over each rival."""
    gaps: dict[Arm, dict[Arm, Difference]] = {}
    for (first, second), gap in differences.items():
        gaps.setdefault(first, {})[second] = gap
        gaps.setdefault(second, {})[first] = gap.swapped
    return gaps


def best_arm(differences: Mapping[tuple[Arm, Arm], Difference]) -> Arm | None:
    """Returns the arm that clearly beats every other, or None where the data cannot tell.

    This needs no correction for the number of arms: each one added is also one more that a winner has to beat.
    """
    gaps = gaps_by_arm(differences)
    return next((arm for arm in gaps if all(gap.sample.p_value < gap.alpha for gap in gaps[arm].values())), None)


def contenders(differences: Mapping[tuple[Arm, Arm], Difference]) -> list[Arm]:
    """Lists the arms that could still be best. The truly best one is left out at most 5% of the time."""
    # Any one rival can knock an arm out, so here the rivals do share the 5%.
    return [
        arm
        for arm, gaps in gaps_by_arm(differences).items()
        if all(gap.sample.swapped.p_value >= min(ALPHA, 2 * ALPHA / len(gaps)) for gap in gaps.values())
    ]


def more_trials_to_win(leads: Sequence[Difference]) -> int:
    """Estimates how many more trials a cell an arm needs to beat all its rivals, given its lead over each."""
    needs = [gap.trials_needed(POWER) for gap in leads]
    close = [gap for gap, need in zip(leads, needs, strict=True) if 2 * need > max(needs)]
    needed = max(gap.trials_needed(POWER ** (1 / len(close))) for gap in close)
    return more_trials_rounded(min(gap.trials for gap in leads), needed)


def more_trials_rounded(trials: int, needed: int) -> int:
    """Returns how many trials to add, with the total rounded up to two digits because it is only an estimate."""
    total = max(needed, trials + 1)
    unit = 10 ** max(0, len(str(total)) - 2)
    return ceil(total / unit) * unit - trials


# The cells of a large run repeat the same few samples.
@lru_cache(maxsize=4096)
def _lower_limit(sample: Sample, alpha: float) -> float:
    return sample.lower_limit(alpha)


@lru_cache(maxsize=4096)
def _size_needed(sample: Sample, alpha: float, power: float) -> int:
    if sample.mean:
        ahead = sample if sample.mean > 0 else sample.swapped
        return _smallest(lambda size: ahead.would_reject(0, size, alpha, power))
    # Either end of the interval can miss, so each gets half of the chance to.
    sides = sample, sample.swapped
    return _smallest(lambda size: all(side.would_reject(-SMALL_GAP, size, alpha, (1 + power) / 2) for side in sides))


def _smallest(enough: Callable[[int], bool]) -> int:
    """Finds the smallest positive number that is enough, where all larger ones are too."""
    low, high = 0, 1
    while not enough(high):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high
