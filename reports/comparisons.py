"""Compares pass rates between the arms of a run.

An arm is one value of an axis, such as one model. This module decides what may be compared with what. The tests and
intervals are in `harness.stats`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from ..harness.record import NO_HEADER, Axes
from ..harness.stats.comparisons import (
    Difference,
    best_arm,
    contenders,
    gaps_by_arm,
    more_trials_to_win,
)
from .scores import Scores, pair_up, trials_per_cell
from .tallies import Tally, axes_key, without

_CHOSEN_FIRST = ("model", "variant", "header", "host", "location")
_Arms = dict[str, Tally]
"""Tallies by the value of the one axis in which they differ."""


class Lead(NamedTuple):
    """The leading arm, its closest rival, and the difference between them."""

    first: str
    second: str
    gap: Difference


@dataclass(frozen=True)
class Comparison:
    """The differences between every two arms along one axis."""

    axis: str
    within: Axes
    """The other axes, held fixed."""
    differences: dict[tuple[str, str], Difference]
    counts: dict[str, tuple[int, int]]
    """Each arm's passes and measured trials."""
    together: list[str]
    """The other axes over which each arm's results were averaged."""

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


def compare_axes(pooled: list[Tally], scores: Scores) -> list[Comparison]:
    """Compares pass rates along each axis that varies, with the others held fixed. Each is a question of its own."""
    tallies = [tally for tally in pooled if tally.must_pass]
    return [
        _compare(axis, within, {name: [arm] for name, arm in arms.items()}, scores)
        for axis in _comparable_axes(tallies)
        for within, arms in _arms_along(axis, tallies)
    ]


def choose_in_turn(pooled: list[Tally], scores: Scores) -> list[Comparison]:
    """Answers "what should I use?" one axis at a time: the model over all headers, say, then that model's header."""
    tallies = [tally for tally in pooled if tally.must_pass]
    chosen: Axes = {}
    choices = []
    for axis in sorted(_comparable_axes(tallies), key=lambda axis: (*_CHOSEN_FIRST, axis).index(axis)):
        arms: dict[str, list[Tally]] = {}
        for tally in tallies:
            arms.setdefault(tally.axes.get(axis, NO_HEADER), []).append(tally)
        unaffected = arms.pop(NO_HEADER, [])
        if len(arms) > 1:
            choices.append(choice := _compare(axis, dict(chosen), arms, scores))
            chosen |= {axis: choice.best} if choice.best else {}
            still_in = [choice.best] if choice.best else choice.contenders
            tallies = unaffected + [tally for arm in still_in if choice.counts[arm][1] for tally in arms[arm]]
    return choices


def _comparable_axes(tallies: list[Tally]) -> list[str]:
    return list(dict.fromkeys(axis for tally in tallies for axis in without(tally.axes, "skill", "arm", "side")))


def _compare(axis: str, within: Axes, arms: dict[str, list[Tally]], scores: Scores) -> Comparison:
    # Trials on one fixture are not independent, so an arm of several settings has one score for each fixture.
    scored = {name: scores.of(*arm) for name, arm in arms.items()}
    differences = {
        (first, second): Difference(
            pair_up(scored[first], scored[second]), trials_per_cell(*arms[first], *arms[second])
        )
        for first, second in combinations(arms, 2)
    }
    counts = {name: (sum(t.passed for t in arm), sum(t.measured for t in arm)) for name, arm in arms.items()}
    together = [other for arm in arms.values() for other in arm[0].axes if len({t.axes.get(other) for t in arm}) > 1]
    return Comparison(axis, within, differences, counts, list(dict.fromkeys(together)))


def _arms_along(axis: str, tallies: list[Tally]) -> Iterator[tuple[Axes, _Arms]]:
    """Yields the groups that differ only in `axis`. An arm that uses no header meets the others under each header."""
    groups: dict[frozenset[tuple[str, str]], tuple[Axes, _Arms]] = {}
    for tally in tallies:
        if tally.axes.get(axis, NO_HEADER) != NO_HEADER:
            within = without(tally.axes, axis)
            groups.setdefault(axes_key(within), (within, {}))[1][tally.axes[axis]] = tally
    joined = set()
    for key, (within, arms) in groups.items():
        headerless = axes_key(within | {"header": NO_HEADER})
        if headerless != key and headerless in groups:
            arms |= groups[headerless][1]
            joined.add(headerless)
    return (group for key, group in groups.items() if key not in joined and len(group[1]) > 1)
