"""Compares pass rates between the arms of a run.

An arm is one value of an axis, such as one model. This module decides what may be compared with what. The tests and
intervals are in `harness.stats`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from ..harness.record import NO_VALUE, Axes
from ..harness.stats.comparisons import Difference, best_arm, contenders, gaps_by_arm, more_trials_to_win
from .scores import ByCase, Scores, fixtures_in, pair_up, trials_per_cell
from .tallies import Tally, axes_key, pool_cases, without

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
    scores: dict[str, ByCase]

    @cached_property
    def best(self) -> str | None:
        """The arm that clearly beats every other, unless errors kept a whole case out of that."""
        return None if self.lost_cases else best_arm(self.differences)

    @property
    def contenders(self) -> list[str]:
        return contenders(self.differences)

    @cached_property
    def lead(self) -> Lead | None:
        """The two arms between which a claim of "best" stands or falls. None if no two share a fixture."""
        gaps = gaps_by_arm({match: gap for match, gap in self.differences.items() if gap.pairs})
        if not gaps:
            return None
        first = best_arm(self.differences) or max(gaps, key=lambda arm: min(gap.mean for gap in gaps[arm].values()))
        leads = gaps[first]
        second = min(leads, key=lambda rival: (leads[rival].low > 0, leads[rival].mean, leads[rival].low))
        return Lead(first, second, leads[second])

    @cached_property
    def unmeasured(self) -> list[str]:
        """The arms that share no measured fixture with the leader, so that it cannot beat them."""
        gaps = gaps_by_arm(self.differences)
        return [rival for rival, gap in gaps[self.lead.first].items() if not gap.pairs] if self.lead else list(gaps)

    @cached_property
    def lost_cases(self) -> list[str]:
        """The cases that one of the two leading arms measured, and that errors keep out of their comparison."""
        if not self.lead:
            return []
        first, second = self.scores[self.lead.first], self.scores[self.lead.second]
        return [
            case[1]
            for case, scores in first.items()
            if case in second
            and fixtures_in({case: scores + second[case]})
            and not pair_up({case: scores}, second).size
        ]

    @cached_property
    def lost_fixtures(self) -> bool:
        """Whether one of the two leading arms measured a fixture that the other did not."""
        lead = self.lead
        return bool(lead) and any(fixtures_in(self.scores[arm]) > lead.gap.pairs for arm in (lead.first, lead.second))

    @cached_property
    def more_trials(self) -> int | None:
        """About how many more trials a cell would settle it among the measured arms. None if more would not help."""
        if self.lead is None or self.lead.gap.clear or self.lost_cases:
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


class Loading(NamedTuple):
    """A clear difference between arms in the trigger cases of one kind."""

    should_load: bool | None
    """None for both kinds together, where neither is clear alone."""
    comparison: Comparison

    @property
    def worse(self) -> list[str]:
        return [arm for arm in self.comparison.counts if arm not in self.comparison.contenders]


class Choice(NamedTuple):
    """What to use along one axis."""

    comparison: Comparison
    loading: list[Loading]


def choose_in_turn(pooled: list[Tally], triggers: dict[bool, list[Tally]], scores: Scores) -> list[Choice]:
    """Answers "what should I use?" one axis at a time: the model over all headers, say, then that model's header.

    `triggers` has the cells of the trigger cases, by whether the skill should load. The two kinds are compared apart,
    because an arm that always loads the skill and one that never does can pass equally often.
    """
    tallies = [tally for tally in pooled if tally.must_pass]
    groups = {**triggers, None: [cell for cells in triggers.values() for cell in cells]}
    kinds = {should: pool_cases(cell for cell in cells if cell.must_pass) for should, cells in groups.items()}
    chosen: Axes = {}
    choices = []
    for axis in sorted(_comparable_axes(tallies), key=lambda axis: (*_CHOSEN_FIRST, axis).index(axis)):
        if len(arms := _by_arm(axis, tallies)) < 2:
            continue
        found = _compare(axis, dict(chosen), arms, scores)
        loading = (
            Loading(should, _compare(axis, dict(chosen), its_arms, scores))
            for should, kind in kinds.items()
            if len(its_arms := _by_arm(axis, kind)) > 1
        )
        clear = [each for each in loading if each.worse]
        choices.append(Choice(found, [each for each in clear if each.should_load is not None] or clear))
        chosen |= {axis: found.best} if found.best else {}
        still_in = [arm for arm in ([found.best] if found.best else found.contenders) if found.counts[arm][1]]
        tallies = _keep(axis, still_in, tallies)
        kinds = {should: _keep(axis, still_in, kind) for should, kind in kinds.items()}
    return choices


def _by_arm(axis: str, tallies: list[Tally]) -> dict[str, list[Tally]]:
    arms: dict[str, list[Tally]] = {}
    for tally in tallies:
        if (arm := tally.axes.get(axis, NO_VALUE)) != NO_VALUE:
            arms.setdefault(arm, []).append(tally)
    return arms


def _keep(axis: str, arms: list[str], tallies: list[Tally]) -> list[Tally]:
    """Keeps the tallies of these arms, and those that the axis does not affect."""
    return [tally for tally in tallies if tally.axes.get(axis, NO_VALUE) in (NO_VALUE, *arms)]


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
    return Comparison(axis, within, differences, counts, list(dict.fromkeys(together)), scored)


def _arms_along(axis: str, tallies: list[Tally]) -> Iterator[tuple[Axes, _Arms]]:
    """Yields the groups that differ only in `axis`. An arm that uses no header meets the others under each header."""
    groups: dict[frozenset[tuple[str, str]], tuple[Axes, _Arms]] = {}
    for tally in tallies:
        if tally.axes.get(axis, NO_VALUE) != NO_VALUE:
            within = without(tally.axes, axis)
            groups.setdefault(axes_key(within), (within, {}))[1][tally.axes[axis]] = tally
    joined = set()
    for key, (within, arms) in groups.items():
        headerless = axes_key(within | {"header": NO_VALUE})
        if headerless != key and headerless in groups:
            arms |= groups[headerless][1]
            joined.add(headerless)
    return (group for key, group in groups.items() if key not in joined and len(group[1]) > 1)
