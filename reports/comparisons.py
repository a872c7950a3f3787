"""Which arms may be compared with which, and on what fixtures."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import NamedTuple, Self

import pandas as pd

from ..harness.record import NO_HEADER, Axes, is_baseline
from ..harness.run import Plan
from ..harness.stats.comparisons import Difference, best_arm, compare_arms, contenders
from .tallies import Tally, identity, without

Scores = dict[tuple[str, int], float]
"""By case and trial number, which within one run name a fixture."""

Arms = dict[str, Tally]
"""By the value of the one axis in which they differ."""


class Lead(NamedTuple):
    first: str
    second: str
    gap: Difference


@dataclass(frozen=True)
class Comparison:
    axis: str
    within: Axes
    """The other axes, held fixed."""
    differences: dict[tuple[str, str], Difference]

    @property
    def best(self) -> str | None:
        return best_arm(self.differences)

    @property
    def contenders(self) -> list[str]:
        return contenders(self.differences)

    @cached_property
    def lead(self) -> Lead | None:
        """The two leading arms, between which a claim of "best" stands or falls. None if no two share a fixture."""
        gaps = {match: gap for match, gap in self.differences.items() if gap.pairs}
        gaps |= {match[::-1]: Difference(gap.pairs, -gap.mean, -gap.high, -gap.low) for match, gap in gaps.items()}
        if not gaps:
            return None
        leads: dict[str, float] = {}
        for (arm, _), gap in gaps.items():
            leads[arm] = leads.get(arm, 0) + gap.mean
        first = self.best or max(leads, key=lambda arm: leads[arm])
        second = min((rival for arm, rival in gaps if arm == first), key=lambda rival: gaps[first, rival].mean)
        return Lead(first, second, gaps[first, second])


@dataclass(frozen=True)
class Lift:
    """With the skill minus without it, in the share of assertions that hold."""

    axes: Axes
    difference: Difference


class Scorer:
    def __init__(self, plan: Plan, trials: pd.DataFrame, values: pd.Series) -> None:
        """`values` has a score for each trial. Errors, and trials without a score, are left out."""
        cases = {cell.index: cell.axes["case"] for cell in plan.cells}
        usable = (trials["outcome"] != "error") & values.notna()
        self._cells: dict[int, Scores] = {index: {} for index in cases}
        columns = (column[usable].tolist() for column in (trials["cell"], trials["number"], values))
        for cell, number, value in zip(*columns, strict=True):
            self._cells[cell][cases[cell], number] = float(value)

    @classmethod
    def of_passes(cls, plan: Plan, trials: pd.DataFrame) -> Self:
        return cls(plan, trials, trials["outcome"] == "pass")

    def __call__(self, tally: Tally) -> Scores:
        return {fixture: score for cell in tally.cells for fixture, score in self._cells[cell].items()}


def compare_axes(plan: Plan, pooled: list[Tally], trials: pd.DataFrame) -> list[Comparison]:
    """Pass rates along each axis that varies. All the intervals hold together 95% of the time."""
    tallies = [tally for tally in pooled if not is_baseline(tally.axes)]
    axes = dict.fromkeys(axis for tally in tallies for axis in without(tally.axes, "skill", "arm", "side"))
    matches = [(axis, within, arms) for axis in axes for within, arms in _arms_along(axis, tallies)]
    if not matches:
        return []
    scores = Scorer.of_passes(plan, trials)
    family = sum(comb(len(arms), 2) for _, _, arms in matches)
    return [
        Comparison(axis, within, compare_arms({name: scores(arm) for name, arm in arms.items()}, family))
        for axis, within, arms in matches
    ]


def measure_lift(plan: Plan, pooled: list[Tally], trials: pd.DataFrame) -> list[Lift]:
    def task(tally: Tally) -> object:
        # Without a skill there is no header or location, so one baseline serves them all.
        return identity(without(tally.axes, "arm", "header", "location"))

    baselines = {task(tally): tally for tally in pooled if is_baseline(tally.axes)}
    skilled = [tally for tally in pooled if tally.axes.get("arm") == "with" and task(tally) in baselines]
    if not skilled:
        return []
    scores = Scorer(plan, trials, trials["lift_score"])
    return [
        Lift(without(tally.axes, "arm"), difference(scores(tally), scores(baselines[task(tally)]), len(skilled)))
        for tally in skilled
    ]


def difference(first: Scores, second: Scores, comparisons: int) -> Difference:
    return compare_arms({1: first, 2: second}, comparisons)[1, 2]


def _arms_along(axis: str, tallies: list[Tally]) -> Iterator[tuple[Axes, Arms]]:
    """Groups that differ only in `axis`. An arm that uses no header meets the others under each of theirs."""
    groups: dict[frozenset[tuple[str, str]], tuple[Axes, Arms]] = {}
    for tally in tallies:
        if tally.axes.get(axis, NO_HEADER) != NO_HEADER:
            within = without(tally.axes, axis)
            groups.setdefault(identity(within), (within, {}))[1][tally.axes[axis]] = tally
    joined = set()
    for key, (within, arms) in groups.items():
        headerless = identity(within | {"header": NO_HEADER})
        if headerless != key and headerless in groups:
            arms |= groups[headerless][1]
            joined.add(headerless)
    return (group for key, group in groups.items() if key not in joined and len(group[1]) > 1)
