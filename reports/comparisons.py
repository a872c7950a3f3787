"""Which arms may be compared with which, and on what fixtures."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import ceil
from typing import NamedTuple, Self

import pandas as pd

from ..harness.record import NO_HEADER, Axes, is_baseline
from ..harness.run import Plan
from ..harness.stats.comparisons import Difference, best_arm, contenders, gaps_by_arm, more_trials_to_win
from ..harness.stats.paired import Paired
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

    @cached_property
    def best(self) -> str | None:
        return best_arm(self.differences)

    @property
    def contenders(self) -> list[str]:
        return contenders(self.differences)

    @cached_property
    def lead(self) -> Lead | None:
        """The two arms between which a claim of "best" stands or falls. None if no two share a fixture."""
        gaps = gaps_by_arm({match: gap for match, gap in self.differences.items() if gap.pairs})
        if not gaps:
            return None
        first = self.best or max(gaps, key=lambda arm: min(gap.mean for gap in gaps[arm].values()))
        leads = gaps[first]
        second = min(leads, key=lambda rival: (leads[rival].low > 0, leads[rival].mean, leads[rival].low))
        return Lead(first, second, leads[second])

    @cached_property
    def unmeasured(self) -> list[str]:
        """The arms that share no measured fixture with the leader, so that it cannot beat them."""
        gaps = gaps_by_arm(self.differences)
        return [rival for rival, gap in gaps[self.lead.first].items() if not gap.pairs] if self.lead else list(gaps)

    @cached_property
    def more_trials(self) -> int | None:
        """About how many more trials a cell would settle it among the measured arms. None if more would not help."""
        if self.lead is None or self.lead.gap.clear:
            return None
        if self.lead.gap.mean <= 0:
            return self.lead.gap.more_trials
        leads = gaps_by_arm(self.differences)[self.lead.first]
        return more_trials_to_win([gap for gap in leads.values() if gap.pairs])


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
    """Compares pass rates along each axis that varies. Each comparison is a question of its own."""
    tallies = [tally for tally in pooled if not is_baseline(tally.axes)]
    axes = dict.fromkeys(axis for tally in tallies for axis in without(tally.axes, "skill", "arm", "side"))
    matches = [(axis, within, arms) for axis in axes for within, arms in _arms_along(axis, tallies)]
    if not matches:
        return []
    scores = Scorer.of_passes(plan, trials)
    comparisons = []
    for axis, within, arms in matches:
        scored = {name: scores(arm) for name, arm in arms.items()}
        differences = {
            (first, second): Difference(pair(scored[first], scored[second]), trials_a_cell(arms[first], arms[second]))
            for first, second in combinations(arms, 2)
        }
        comparisons.append(Comparison(axis, within, differences))
    return comparisons


def measure_lift(plan: Plan, pooled: list[Tally], trials: pd.DataFrame) -> list[Lift]:
    def task(tally: Tally) -> object:
        # Without a skill there is no header or location, so one baseline serves them all.
        return identity(without(tally.axes, "arm", "header", "location"))

    baselines = {task(tally): tally for tally in pooled if is_baseline(tally.axes)}
    skilled = [tally for tally in pooled if tally.axes.get("arm") == "with" and task(tally) in baselines]
    if not skilled:
        return []
    scores = Scorer(plan, trials, trials["lift_score"])
    lifts = []
    for tally in skilled:
        baseline = baselines[task(tally)]
        gap = Difference(pair(scores(tally), scores(baseline)), trials_a_cell(tally, baseline))
        lifts.append(Lift(without(tally.axes, "arm"), gap))
    return lifts


def pair(first: Scores, second: Scores) -> Paired:
    """Pairs the scores on the fixtures that both have."""
    return Paired.of(score - second[fixture] for fixture, score in first.items() if fixture in second)


def trials_a_cell(*arms: Tally) -> int:
    """The trials that each cell ran, in the arm that ran fewest. Errors count, as a larger run will have them too."""
    return min(ceil((arm.measured + arm.errors) / len(arm.cells)) for arm in arms)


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
