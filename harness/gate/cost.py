"""Measures whether the new skill uses more tokens or dollars than the old one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean, variance
from typing import Literal

from .results import Pair

CLEAR_RISE = 2.5
"""In standard errors."""

Measure = Literal["tokens", "cost"]
MEASURES: tuple[Measure, ...] = ("tokens", "cost")


@dataclass(frozen=True)
class Spending:
    """Each case's amounts, as (old, new). The cases weigh alike, however often each was run."""

    cases: list[list[tuple[float, float]]]

    @classmethod
    def of(cls, measure: Measure, cases: Iterable[Sequence[Pair]]) -> "Spending | None":
        """Collects the amounts. None where the host reports no tokens, or the model is free or has no price."""
        amounts = [
            [(getattr(pair.old, measure), getattr(pair.new, measure)) for pair in pairs if pair.old and pair.measured]
            for pairs in cases
        ]
        known = [case for case in amounts if case and not any(None in pair for pair in case)]
        return cls(known) if any(old for case in known for old, _ in case) else None

    @property
    def old(self) -> float:
        return fmean(fmean(old for old, _ in case) for case in self.cases)

    @property
    def new(self) -> float:
        return fmean(fmean(new for _, new in case) for case in self.cases)

    def exceeds(self, ratio: float) -> bool:
        return self.new > ratio * self.old

    def clearly_exceeds(self, ratio: float) -> bool:
        excesses = [[new - ratio * old for old, new in case] for case in self.cases]
        # A case with one pair is given that pair's own size as its error.
        spread = sum(variance(case) / len(case) if len(case) > 1 else case[0] ** 2 for case in excesses)
        return sum(map(fmean, excesses)) > CLEAR_RISE * sqrt(spread)


def may_have_risen(cases: Sequence[Sequence[Pair]], ratio: float) -> bool:
    """Whether the new side spends enough, beside the few old sides that were run, to make it worth running more."""
    for measure in MEASURES:
        if spending := Spending.of(measure, cases):
            amounts = ([getattr(pair.new, measure) or 0 for pair in pairs if pair.new.measured] for pairs in cases)
            if max(spending.new, fmean(fmean(case) for case in amounts if case)) > sqrt(ratio) * spending.old:
                return True
    return False
