"""Compares pass rates: between the arms of a run, with and without the skill, and between two runs.

An arm is one value of an axis, such as one model. This module decides what may be compared with what, and on which
fixtures. The tests and intervals are in `harness.stats`.
"""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import ceil, fsum, isnan, nan
from typing import Literal, NamedTuple

from skilltrial.errors import InputError

from ..harness.record import NO_HEADER, Axes, is_baseline
from ..harness.run import Run
from ..harness.stats.comparisons import (
    Difference,
    best_arm,
    contenders,
    correct_together,
    gaps_by_arm,
    more_trials_to_win,
)
from ..harness.stats.intervals import CaseCounts, Paired, Unpaired
from ..harness.store import Store
from ..harness.store.platforms import Platform
from .tallies import Tally, axes_key, pool_cases, without

_ByCase = dict[tuple[str, str], "array[float]"]
"""For each skill and case, the scores by trial number, which within one run names a fixture. NaN is no score."""

_CHOSEN_FIRST = ("model", "variant", "header", "host", "location")

_Arms = dict[str, Tally]
"""Tallies by the value of the one axis in which they differ."""

_Match = tuple[Tally, Tally]
"""One cell in this run, and in the other."""


class Scores:
    """The score of each of a run's trials, in eight bytes."""

    def __init__(
        self, store: Store, run: Run, of: Literal["passes", "lift"] = "passes", *, fixed_sample: bool = True
    ) -> None:
        """`fixed_sample` leaves out the trials that a night ran only because others had failed."""
        self._plan = plan = run.plan
        self._cells = [array("d") for _ in plan.cells]
        score = "lift_score" if of == "lift" else "outcome = 'pass'"
        for cell, number, value in store.connection.execute(
            f"SELECT cell, number, {score} FROM trials WHERE run = ? AND latest AND outcome != 'error' ORDER BY 1, 2",
            (run.id,),
        ):
            is_extra = fixed_sample and cell in plan.rations and number > plan.rations[cell].first
            if value is not None and not is_extra:
                self._cells[cell].extend([nan] * (number - 1 - len(self._cells[cell])) + [value])

    def of(self, *tallies: Tally, by_skill: bool = True) -> _ByCase:
        """Returns the tallies' mean score on each fixture that all of their cells measured."""
        found: dict[tuple[str, str], list[array[float]]] = {}
        for cell in (self._plan.cells[index] for tally in tallies for index in tally.cells):
            found.setdefault((cell.axes["skill"] * by_skill, cell.axes["case"]), []).append(self._cells[cell.index])
        return {
            case: array("d", (fsum(scores) / len(cells) for scores in zip(*cells, strict=False)))
            for case, cells in found.items()
        }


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
        (first, second): Difference(_pair(scored[first], scored[second]), _trials_per_cell(*arms[first], *arms[second]))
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


@dataclass(frozen=True)
class Lift:
    """How much the skill helps: the share of assertions that hold with it, minus the share without it."""

    axes: Axes
    difference: Difference


def measure_lift(store: Store, run: Run, pooled: list[Tally]) -> list[Lift]:
    """Compares each arm that has the skill with the arm that does not."""

    def task(tally: Tally) -> object:
        # Without a skill there is no header or location, so one baseline serves them all, and every variant.
        return axes_key(without(tally.axes, "arm", "header", "location", "variant"))

    baselines = {task(tally): tally for tally in pooled if is_baseline(tally.axes)}
    skilled = [tally for tally in pooled if tally.axes.get("arm") == "with" and task(tally) in baselines]
    if not skilled:
        return []
    scores = Scores(store, run, "lift")
    lifts = []
    for tally in skilled:
        baseline = baselines[task(tally)]
        gap = Difference(_pair(scores.of(tally), scores.of(baseline)), _trials_per_cell(tally, baseline))
        lifts.append(Lift(without(tally.axes, "arm"), gap))
    return lifts


class RunResults(NamedTuple):
    """A run's tallies, as read from the store."""

    run: Run
    tallies: list[Tally]
    platforms: dict[str, Platform]


@dataclass(frozen=True)
class RateChange:
    """How one pass rate differs between two runs."""

    now: Tally
    before: Tally
    paired: bool
    """Whether both runs had the very same fixtures."""
    difference: Difference


@dataclass(frozen=True)
class Changes:
    """What changed since another run."""

    against: Run
    swapped: dict[str, tuple[str, str]]
    """The axes that each run held at a value of its own: this run's, then the other's."""
    edited_suites: list[str]
    """The skills whose cases or checks may differ between the runs."""
    platform: list[str]
    """How the sandbox or a host's version differs."""
    unmatched: int
    """Cells that only one of the runs measured."""
    rows: list[RateChange]
    """One for the cases that both runs measured, pooled, and one for each of those cases."""

    @cached_property
    def by_cell(self) -> dict[int, RateChange]:
        return {change.now.cells[0]: change for change in self.rows if len(change.now.cells) == 1}


def compare_runs(store: Store, this: RunResults, other: RunResults) -> Changes:
    """Compares the cells that both runs measured. Raises `InputError` if the runs cannot be compared."""
    run, against = this.run, other.run
    _check_comparable(run, against)
    swapped = _swapped_axes(run, against)
    now, before = _measured_cells(this.tallies, swapped), _measured_cells(other.tallies, swapped)
    matches = [(now[key], before[key]) for key in now if key in before]
    if not matches:
        raise InputError(
            f"Runs {run.id} and {against.id} measured no cell in common. Give --against a run of the same cases."
        )
    edited = {new.axes["skill"] for new, old in matches if _suite_digest(run, new) != _suite_digest(against, old)}
    same_draw = (run.plan.seed, run.plan.product_version) == (against.plan.seed, against.plan.product_version)
    scores_now, scores_before = (Scores(store, side, fixed_sample=False) for side in (run, against))

    rows = []
    for group in _row_groups(matches):
        new, old = (side[0] if len(side) == 1 else pool_cases(side)[0] for side in zip(*group, strict=True))
        paired = same_draw and new.axes["skill"] not in edited
        if paired:
            sample = _pair(scores_now.of(new, by_skill=False), scores_before.of(old, by_skill=False))
        else:
            sample = Unpaired(
                tuple(CaseCounts(one.passed, one.measured, two.passed, two.measured) for one, two in group)
            )
        rows.append(RateChange(new, old, paired, Difference(sample, _trials_per_cell(new, old))))
    # "What changed?" is one question, however many rows answer it.
    corrected = correct_together([row.difference for row in rows])
    rows = [replace(row, difference=gap) for row, gap in zip(rows, corrected, strict=True)]
    unmatched = len(run.plan.cells) + len(against.plan.cells) - 2 * len(matches)
    return Changes(against, swapped, sorted(edited), _platform_changes(this, other, matches), unmatched, rows)


def _platform_changes(this: RunResults, other: RunResults, matches: list[tuple[Tally, Tally]]) -> list[str]:
    changes = []
    for host, earlier in dict.fromkeys((new.axes["host"], old.axes["host"]) for new, old in matches):
        then = other.platforms[earlier]
        # Two hosts' versions have nothing to do with each other.
        changes += this.platforms[host].changes_since(then if host == earlier else Platform(then.sandbox))
    return list(dict.fromkeys(changes))


def _check_comparable(run: Run, against: Run) -> None:
    if run.id == against.id:
        raise InputError(f"--against {against.id}: is the run being reported. Name another.")
    for side in run, against:
        if kind := side.plan.stopped_by:
            raise InputError(
                f"Run {side.id} is a {kind}, which stops on its results, so its rates cannot be set against another "
                "run's. Use --against with two plain runs or nights."
            )


def _swapped_axes(run: Run, against: Run) -> dict[str, tuple[str, str]]:
    if not run.plan.cells or not against.plan.cells:
        return {}
    now, before = run.plan.cells[0].axes, against.plan.cells[0].axes
    fixed = without(now, "case", "arm", *run.plan.varying_axes, *against.plan.varying_axes)
    return {axis: (value, before[axis]) for axis, value in fixed.items() if before.get(axis, value) != value}


def _measured_cells(tallies: list[Tally], swapped: dict[str, tuple[str, str]]) -> dict[object, Tally]:
    def key(axes: Axes) -> object:
        # A run that measures no lift has no `arm`, and is all with the skill.
        return axes_key({"arm": "with"} | without(axes, *swapped))

    return {key(tally.axes): tally for tally in tallies if tally.measured}


def _suite_digest(run: Run, cell: Tally) -> str:
    return run.plan.versions[run.plan.cells[cell.cells[0]].snapshot].suite_digest


def _row_groups(matches: list[_Match]) -> Iterator[list[_Match]]:
    groups: dict[object, list[_Match]] = {}
    for match in matches:
        groups.setdefault((match[0].trigger, axes_key(without(match[0].axes, "case"))), []).append(match)
    for group in groups.values():
        if len(group) > 1:
            yield group
        yield from ([match] for match in group)


def _pair(first: _ByCase, second: _ByCase) -> Paired:
    """Pairs the scores on the fixtures that both have."""
    gaps = (
        one - two for case in first.keys() & second.keys() for one, two in zip(first[case], second[case], strict=False)
    )
    return Paired.of(round(gap, 12) for gap in gaps if not isnan(gap))


def _trials_per_cell(*arms: Tally) -> int:
    """Returns the trials that each cell ran, in the arm that ran fewest.

    Errors count, as a larger run will have them too.
    """
    return min(ceil((arm.measured + arm.errors) / len(arm.cells)) for arm in arms)
