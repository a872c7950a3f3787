"""Compares the pass rates of two runs, for `--against`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from skilltrial.errors import InputError

from ..harness.record import Axes
from ..harness.run import Run
from ..harness.stats.comparisons import Difference, correct_together
from ..harness.stats.intervals import CaseCounts, Unpaired
from ..harness.store import Store
from ..harness.store.platforms import Platform
from .scores import Scores, pair_up, trials_per_cell
from .tallies import Tally, axes_key, pool_cases, without

_Match = tuple[Tally, Tally]
"""One cell in this run, and in the other."""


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
            sample = pair_up(scores_now.of(new, by_skill=False), scores_before.of(old, by_skill=False))
        else:
            sample = Unpaired(
                tuple(CaseCounts(one.passed, one.measured, two.passed, two.measured) for one, two in group)
            )
        rows.append(RateChange(new, old, paired, Difference(sample, trials_per_cell(new, old))))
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
